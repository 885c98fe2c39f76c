//! A stored tensor's values, read when the inspector asks for them.

use opscope_ir::{DType, DataError, EntityRef, Tensor, ValueId};
use opscope_passes::weights::{Statistics, histogram};
use serde_json::json;

use crate::{Error, Model, Result, weights::numpy};

const FIRST_VALUES: usize = 64;
const BINS: usize = 40;

/// The statistics, histogram and first values, as JSON.
pub fn describe(model: &Model, value: usize) -> Result<String> {
    let tensor = tensor(model, value)?;
    let has_numbers = tensor.dtype != DType::String;
    let found = if has_numbers { Statistics::of(tensor).map_err(explain)? } else { Statistics::default() };
    let figures =
        json!({ "min": found.min(), "max": found.max(), "mean": found.mean(), "deviation": found.deviation() });
    let counts = if found.finite > 0 { histogram(tensor, &found, BINS).map_err(explain)? } else { Vec::new() };
    let not_finite = found.nans + found.infinities();
    let description = json!({
        "statistics": (found.finite > 0).then_some(figures),
        "count": found.finite.saturating_add(not_finite),
        "zeros": found.zeros,
        "notFinite": not_finite,
        "histogram": counts,
        "values": tensor.literal(FIRST_VALUES),
    });
    Ok(description.to_string())
}

/// The tensor as a file for `numpy.load`.
pub fn npy(model: &Model, value: usize) -> Result<Vec<u8>> {
    let (tensor, mut file) = (tensor(model, value)?, Vec::new());
    let name = &model.ir[ValueId::new(value)].name;
    numpy::write_array(name, tensor, &mut file).map_err(|error| Error::new(error.to_string()))?;
    Ok(file)
}

fn tensor(model: &Model, value: usize) -> Result<&Tensor> {
    let tensor = (value < model.ir.values.len()).then(|| model.ir.stored_tensor(ValueId::new(value))).flatten();
    tensor.map(|tensor| &**tensor).ok_or_else(|| Error::new("that value is not stored in the model"))
}

fn explain(error: DataError) -> Error {
    Error::new(error.to_string())
}
