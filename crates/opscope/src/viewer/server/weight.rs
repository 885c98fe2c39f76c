//! A stored tensor's values, read when the inspector asks for them.

use opscope_ir::{DType, DataError, EntityRef, Tensor, ValueId};
use opscope_passes::weights::{Statistics, histogram};
use serde_json::json;

use crate::{Error, Model, Result};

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

/// The tensor as a file for `numpy.load`. A type that NumPy lacks is widened to `float32`.
pub fn npy(model: &Model, value: usize) -> Result<Vec<u8>> {
    let tensor = tensor(model, value)?;
    let (code, data) = match tensor.dtype {
        DType::String => return Err(Error::new("strings cannot be saved as .npy")),
        dtype => match numpy_code(dtype) {
            Some(code) => (code, tensor.dense_bytes().map_err(explain)?),
            None => {
                let numbers = tensor.to_f64s().map_err(explain)?;
                let bytes: Vec<_> = numbers.into_iter().flat_map(|number| (number as f32).to_le_bytes()).collect();
                (if dtype.is_complex() { "c8" } else { "f4" }.to_owned(), bytes.into())
            }
        },
    };
    let shape: String = tensor.dims.iter().map(|length| format!("{length},")).collect();
    let header = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({shape})}}");
    // The data starts at a multiple of 64, after 12 bytes, the header and its newline.
    let header = format!("{header:0$}\n", (header.len() + 13).next_multiple_of(64) - 13);
    Ok([&b"\x93NUMPY\x02\x00"[..], &(header.len() as u32).to_le_bytes(), header.as_bytes(), &data].concat())
}

fn numpy_code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::Bool => 'b',
        DType::Float16 | DType::Float32 | DType::Float64 => 'f',
        DType::Complex64 | DType::Complex128 => 'c',
        _ if !dtype.is_integer() || dtype.bits() < 8 => return None,
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.bits() / 8))
}

fn tensor(model: &Model, value: usize) -> Result<&Tensor> {
    let tensor = (value < model.ir.values.len()).then(|| model.ir.stored_tensor(ValueId::new(value))).flatten();
    tensor.map(|tensor| &**tensor).ok_or_else(|| Error::new("that value is not stored in the model"))
}

fn explain(error: DataError) -> Error {
    Error::new(error.to_string())
}
