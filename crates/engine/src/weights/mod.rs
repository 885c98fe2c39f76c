//! The values of a model's weights: their statistics, and NumPy files of them.

pub(crate) mod numpy;
pub(crate) mod text;

use std::fmt;

pub use numpy::Arrays;
use opscope_ir::{DType, DataError, ValueId, Weight};
use opscope_passes::{
    modules::{Child, is_learned},
    weights::{Statistics, histogram},
};
use opscope_view::{NoMatch, groups_named};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;
use wildmatch::WildMatch;

use crate::{Error, Model, Result, json::document, progress};

const BINS: usize = 16;
const FIRST_VALUES: usize = 12;

/// Statistics for each weight. It displays as the text of `opscope weights`.
#[derive(Debug)]
pub struct Weights {
    weights: Vec<Row>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Row {
    name: String,
    bytes: u64,
    bits_per_weight: Option<f64>,
    #[serde(skip)]
    is_in_blocks: bool,
    #[serde(flatten)]
    stored: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    quantization: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dequantized: Option<Figures>,
}

#[derive(Debug, Default, Serialize)]
struct Figures {
    dtype: &'static str,
    shape: Vec<u64>,
    elements: u64,
    min: Option<f64>,
    max: Option<f64>,
    mean: Option<f64>,
    std: Option<f64>,
    zeros: Option<u64>,
    nans: Option<u64>,
    infinities: Option<u64>,
    /// Why the values cannot be had.
    unreadable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    histogram: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_values: Option<String>,
}

impl Model {
    /// Reads the weights, or those that `name` selects: a weight's name, a module's, or a pattern with `*` and `?`.
    pub fn weights(&self, name: Option<&str>) -> Result<Weights> {
        let selected = self.select_weights(name)?;
        progress::phase("reading weights");
        let in_detail = name.is_some() && selected.len() == 1;
        let weights = selected.par_iter().map(|&(name, weight)| Row::new(name, weight, in_detail)).collect();
        Ok(Weights { weights, warnings: self.unexamined_entries().into_iter().collect() })
    }

    /// The same selection as it is stored, to be saved for `numpy.load`.
    pub fn arrays(&self, name: Option<&str>) -> Result<Arrays<'_>> {
        Ok(Arrays(self.select_weights(name)?.into_iter().map(|(name, weight)| (name, weight.tensor.into())).collect()))
    }

    /// Likewise, with quantized weights as the values that they stand for.
    pub fn dequantized_arrays(&self, name: Option<&str>) -> Result<Arrays<'_>> {
        self.select_weights(name).map(Arrays)
    }

    /// Small constants, such as axes, are found only by their whole name.
    fn select_weights(&self, name: Option<&str>) -> Result<Vec<(&str, Weight<'_>)>> {
        let ir = &self.ir;
        let entry = |value: ValueId| Some((ir[value].name.as_str(), ir.weight(value)?));
        let parameters = &self.attribution().parameters;
        let is_listed = |value| is_learned(ir, value) || parameters.contains(ir, value);
        let constants = ir.values.keys().filter(|&value| ir[value].producer().is_some() && is_listed(value));
        let weights = ir.graphs.values().flat_map(|graph| &graph.weights).copied();
        let listed: Vec<_> = weights.chain(constants).filter_map(entry).collect();
        let Some(name) = name else { return Ok(listed) };

        let mut found: Vec<_> = ir.values.keys().filter(|&value| ir[value].name == name).filter_map(entry).collect();
        if found.is_empty() {
            let patterns = [name.to_owned(), format!("{name}.*"), format!("*.{name}"), format!("*.{name}.*")];
            let mut patterns = patterns.iter().map(|pattern| WildMatch::new(pattern));
            let pattern = patterns.find(|pattern| listed.iter().any(|(name, _)| pattern.matches(name)));
            let is_named = |name: &str| pattern.as_ref().is_some_and(|pattern| pattern.matches(name));
            let of_modules = self.expanded().weights_of_modules(name);
            found.extend(listed.iter().filter(|(name, _)| is_named(name) || of_modules.contains(name)));
        }
        if found.is_empty() {
            return Err(Error::no_match(NoMatch::new("weight", name, listed.iter().map(|&(name, _)| name))));
        }
        Ok(found)
    }

    /// An exporter gives many weights names such as `onnx::MatMul_12`, so only their readers tell their module.
    fn weights_of_modules(&self, pattern: &str) -> FxHashSet<&str> {
        let (ir, outline) = (&self.ir, self.outline());
        let mut waiting = groups_named(outline, pattern).unwrap_or_default();
        let (mut seen, mut names) = (FxHashSet::default(), FxHashSet::default());
        while let Some(group) = waiting.pop() {
            if !seen.insert(group) {
                continue;
            }
            names.extend(outline[group].weights.iter().map(|&weight| ir[weight].name.as_str()));
            for &child in &outline[group].children {
                match child {
                    Child::Group(inner) => waiting.push(inner),
                    Child::Node(node) => waiting.extend(ir[node].bodies().map(|(_, body)| outline.root(body))),
                }
            }
        }
        names
    }
}

impl Row {
    fn new(name: &str, weight: Weight, in_detail: bool) -> Self {
        Self {
            name: name.to_owned(),
            bytes: weight.tensor.byte_size(),
            bits_per_weight: weight.bits_per_element(),
            is_in_blocks: weight.tensor.blocks().is_some(),
            stored: Figures::new(weight.tensor.into(), in_detail),
            quantization: weight.describe_quantization(),
            dequantized: weight.quantization.map(|_| Figures::new(weight, in_detail)),
        }
    }

    /// The figures of what the weight stands for.
    fn real(&self) -> &Figures {
        self.dequantized.as_ref().unwrap_or(&self.stored)
    }
}

/// Of all together, if each tells its own.
fn bits_per_weight(rows: &[Row]) -> Option<f64> {
    let filled = || rows.iter().filter(|row| row.stored.elements > 0);
    let bits: Option<f64> = filled().map(|row| row.bits_per_weight.map(|_| 8.0 * row.bytes as f64)).sum();
    Some(bits? / filled().map(|row| row.stored.elements as f64).sum::<f64>()).filter(|bits| bits.is_finite())
}

impl Figures {
    fn new(weight: Weight, in_detail: bool) -> Self {
        let mut figures = Self {
            dtype: weight.type_name(),
            shape: weight.dims(),
            elements: weight.elements(),
            first_values: in_detail.then(|| weight.literal(FIRST_VALUES)).flatten(),
            ..Self::default()
        };
        if weight.dtype() != DType::String {
            figures.unreadable = figures.measure(weight, in_detail).err().map(|error| error.to_string());
        }
        figures
    }

    fn measure(&mut self, weight: Weight, in_detail: bool) -> Result<(), DataError> {
        let found = Statistics::of(weight)?;
        (self.min, self.max, self.mean, self.std) = (found.min(), found.max(), found.mean(), found.deviation());
        (self.zeros, self.nans, self.infinities) = (Some(found.zeros), Some(found.nans), Some(found.infinities()));
        if in_detail && found.min() < found.max() {
            self.histogram = Some(histogram(weight, &found, BINS)?);
        }
        Ok(())
    }
}

impl Weights {
    /// The document that `opscope weights --json` prints.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Members<'a> {
            weights: &'a [Row],
            bits_per_weight: Option<f64>,
            warnings: &'a [String],
        }
        document(Members {
            weights: &self.weights,
            bits_per_weight: bits_per_weight(&self.weights),
            warnings: &self.warnings,
        })
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        text::render(&self.weights)
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {}", crate::styled::printable(warning)))
    }
}
