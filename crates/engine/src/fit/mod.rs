//! Whether a model fits: its memory, the largest sizes that a given memory holds, and the least time that it takes.

mod assumptions;
mod context;
mod largest;
mod memory;
mod text;
mod time;
mod warnings;

use std::{collections::BTreeMap, fmt};

use opscope_ir::{DType, Kind, limits::SEARCHED_DIMENSIONS};
use opscope_passes::fit::StoredParameters;
pub use opscope_passes::fit::{Optimizer, Storage};
use serde::Serialize;

use self::{
    largest::Largest,
    memory::{Bytes, Memory, Question},
    time::Times,
};
use crate::{Error, Model, Result, json::document, progress};

/// The dimension that counts the tokens of a graph that is built from a description.
const SEQUENCE: &str = "sequence";

#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    pub memory: Option<u64>,
    pub weights_as: Option<Storage>,
    pub cache_as: Option<Storage>,
    pub activations_as: Option<DType>,
    pub training: Option<Optimizer>,
    /// How many tokens of a prompt are read at once.
    pub chunk: Option<u64>,
    /// These two are per second.
    pub flops: Option<f64>,
    pub bandwidth: Option<f64>,
}

/// The memory and the time that a model needs. It displays as the text of `opscope fit`.
#[derive(Debug)]
pub struct Fit {
    report: Report,
}

#[derive(Debug, Serialize)]
struct Report {
    #[serde(flatten)]
    needed: Memory,
    total_bytes: Bytes,
    /// What is known of the total, with unset dimensions at 1.
    least_bytes: u64,
    memory_bytes: Option<u64>,
    fits: Option<bool>,
    /// As they are set.
    #[serde(skip)]
    dimensions: Vec<(String, Option<u64>)>,
    largest: BTreeMap<String, Largest>,
    /// The longest sequence that the model's makers state.
    context_length: Option<u64>,
    time: Option<Times>,
    /// Why a number is missing.
    unknown: Vec<String>,
    assumptions: Vec<String>,
    warnings: Vec<String>,
    /// The types of the weights, the cache and the activations.
    #[serde(skip)]
    types: [String; 3],
}

impl Model {
    pub fn fit(&self, options: &FitOptions) -> Result<Fit> {
        let model = self.expanded();
        let parameters = StoredParameters::new(&model.ir, model.costs(), options.weights_as);
        if options.training.is_some() && model.computes_on_codes() {
            return Err(Error::new("a graph that computes on quantized activations cannot be trained")
                .with_hint("ask about the model as it was before it was quantized"));
        }
        if options.training.is_some() && parameters.all.iter().any(|it| it.holds_codes && it.is_learned) {
            return Err(Error::new("quantized weights cannot be trained")
                .with_hint("ask for the weights as a floating-point type, such as bfloat16"));
        }
        progress::phase("adding up memory");
        let question = Question::new(model, options, parameters);
        let (needed, unknown_value) = question.as_set();
        let (total_bytes, dimensions) = (needed.total(), question.dimensions());
        let cannot_run = question.cannot_run();
        let fits = options.memory.and_then(|memory| match total_bytes {
            Bytes { least, .. } if least > memory => Some(false),
            Bytes { is_exact, .. } => (is_exact && !cannot_run).then_some(true),
        });
        let search =
            |memory| dimensions.iter().map(|(name, _)| (name.clone(), question.largest(name, memory))).collect();
        let searched = options.memory.filter(|_| dimensions.len() <= SEARCHED_DIMENSIONS);
        let largest: BTreeMap<_, _> = searched.map(search).unwrap_or_default();
        let unsearched = (searched != options.memory).then(|| {
            format!("the largest sizes are unknown past {SEARCHED_DIMENSIONS} dimensions, which is opscope's limit")
        });
        let (time, context_length) = (question.times(), context::context_length(&model.ir.metadata));
        let unknown = [
            question.unknown_weights(),
            question.unset(),
            question.unknown_size(unknown_value),
            cannot_run.then(|| "the model cannot run at these sizes, whatever the memory; see the warnings".to_owned()),
            unsearched,
            question.unknown_time(&time),
        ];
        let own_warnings = question.warnings(total_bytes.least, context_length.filter(|_| !cannot_run));
        let report = Report {
            least_bytes: total_bytes.least,
            memory_bytes: options.memory,
            unknown: unknown.into_iter().flatten().collect(),
            assumptions: question.assumptions(&needed, time.as_ref()),
            warnings: self.warnings().map(str::to_owned).chain(own_warnings).collect(),
            types: question.types(),
            needed,
            total_bytes,
            fits,
            dimensions,
            largest,
            context_length,
            time,
        };
        Ok(Fit { report })
    }

    /// No gradient passes through integers.
    fn computes_on_codes(&self) -> bool {
        let is_codes =
            |value| !self.costs().is_stored(value) && self.shapes().ty(value).dtype().is_some_and(DType::is_integer);
        let may_make_codes = |kind: Kind| kind.multiplies() || matches!(kind, Kind::Quantize | Kind::DynamicQuantize);
        self.ir.nodes.values().any(|node| may_make_codes(self.ir[node.op].kind) && node.output(0).is_some_and(is_codes))
    }
}

impl Fit {
    /// The bytes of weights, cache, activations and all that training adds; `None` while a size is unset or unknown.
    pub fn total_bytes(&self) -> Option<u64> {
        self.report.total_bytes.exact()
    }

    /// Whether the given memory is enough; `None` if none was given, or if that cannot be told.
    pub fn fits(&self) -> Option<bool> {
        self.report.fits
    }

    /// The largest length of a dimension that fits while the others stay as set; `None` if it is unknown or unbounded.
    pub fn largest(&self, dimension: &str) -> Option<u64> {
        self.report.largest.get(dimension)?.length()
    }

    /// The model's warnings, and those about settings that took no effect.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.report.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope fit --json` prints.
    pub fn to_json(&self) -> String {
        document(&self.report)
    }

    /// Whether a memory was given, and it cannot be told whether that is enough.
    #[doc(hidden)]
    pub fn is_undecidable(&self) -> bool {
        self.report.memory_bytes.is_some() && self.report.fits.is_none()
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        text::render(&self.report)
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::styled::plain(&self.styled()))
    }
}
