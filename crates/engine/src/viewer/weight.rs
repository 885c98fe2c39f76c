//! A stored tensor's values, read when the inspector asks for them.

use opscope_ir::{DType, DataError, EntityRef, ValueId, Weight};
use opscope_passes::weights::{Statistics, histogram};
use serde_json::json;

use crate::{
    Error, Model, Result,
    weights::{numpy, text},
};

const FIRST_VALUES: usize = 64;
const BINS: usize = 40;

/// The statistics, histogram and first values of what it stands for, as JSON.
pub fn describe(model: &Model, value: usize) -> Result<String> {
    let weight = weight(model, value)?;
    let has_numbers = weight.dtype() != DType::String;
    let found = if has_numbers { Statistics::of(weight).map_err(explain)? } else { Statistics::default() };
    let figures =
        [("min", found.min()), ("max", found.max()), ("mean", found.mean()), ("deviation", found.deviation())];
    let range = found.min().zip(found.max()).filter(|(low, high)| low < high);
    let counts = if range.is_some() { histogram(weight, &found, BINS).map_err(explain)? } else { Vec::new() };
    let edges = range.iter().flat_map(|&(low, high)| (0..=BINS).map(move |bin| text::edge(low, high, bin, BINS)));
    let not_finite = found.nans + found.infinities();
    let description = json!({
        "statistics": figures.map(|(name, figure)| (name, text::number(figure))),
        "count": found.finite.saturating_add(not_finite),
        "zeros": found.zeros,
        "notFinite": not_finite,
        "histogram": counts,
        "edges": edges.collect::<Vec<_>>(),
        "values": weight.literal(FIRST_VALUES),
    });
    Ok(description.to_string())
}

/// The tensor as it is stored, in a file for `numpy.load`.
pub fn npy(model: &Model, value: usize) -> Result<Vec<u8>> {
    let (weight, mut file) = (weight(model, value)?, Vec::new());
    let name = &model.ir[ValueId::new(value)].name;
    numpy::write_array(name, weight.tensor.into(), &mut file).map_err(|error| Error::new(error.to_string()))?;
    Ok(file)
}

fn weight(model: &Model, value: usize) -> Result<Weight<'_>> {
    let weight = (value < model.ir.values.len()).then(|| model.ir.weight(ValueId::new(value))).flatten();
    weight.ok_or_else(|| Error::new("that value is not stored in the model"))
}

fn explain(error: DataError) -> Error {
    Error::new(error.to_string())
}
