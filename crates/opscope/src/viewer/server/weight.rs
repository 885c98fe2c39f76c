//! A stored tensor's values, read when the inspector asks for them.

use opscope_ir::{DType, Data, DataError, EntityRef, Tensor, ValueId};
use serde_json::json;

use crate::{Error, Model, Result};

const FIRST_VALUES: usize = 64;
const BINS: usize = 40;
/// Elements are decoded this many at a time. It fills whole bytes at any width.
const CHUNK: u64 = 1 << 20;

/// The statistics, histogram and first values, as JSON.
pub fn describe(model: &Model, value: usize) -> Result<String> {
    let tensor = tensor(model, value)?;
    let mut sums = Sums { least: f64::INFINITY, most: f64::NEG_INFINITY, ..Sums::default() };
    visit(tensor, |number| sums.add(number)).map_err(explain)?;
    let (mean, span) = (sums.total / sums.finite as f64, sums.most - sums.least);
    let (mut squares, mut histogram) = (0.0, vec![0u64; BINS]);
    let count = |number: f64| {
        if number.is_finite() {
            squares += (number - mean).powi(2);
            histogram[(((number - sums.least) / span * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
    };
    visit(tensor, count).map_err(explain)?;
    let deviation = (squares / sums.finite as f64).sqrt();
    let statistics = json!({ "min": sums.least, "max": sums.most, "mean": mean, "deviation": deviation });
    let description = json!({
        "statistics": (sums.finite > 0).then_some(statistics),
        "count": sums.finite + sums.not_finite,
        "zeros": sums.zeros,
        "notFinite": sums.not_finite,
        "histogram": histogram,
        "values": tensor.literal(FIRST_VALUES),
    });
    Ok(description.to_string())
}

#[derive(Default)]
struct Sums {
    finite: u64,
    not_finite: u64,
    zeros: u64,
    total: f64,
    least: f64,
    most: f64,
}

impl Sums {
    fn add(&mut self, number: f64) {
        if number.is_finite() {
            (self.finite, self.zeros) = (self.finite + 1, self.zeros + u64::from(number == 0.0));
            (self.total, self.least, self.most) = (self.total + number, self.least.min(number), self.most.max(number));
        } else {
            self.not_finite += 1;
        }
    }
}

fn visit(tensor: &Tensor, mut visitor: impl FnMut(f64)) -> Result<(), DataError> {
    let (dtype, elements) = (tensor.dtype, tensor.elements());
    let source = match &tensor.data {
        Data::Strings(_) => return Ok(()),
        Data::Raw(source) => source.clone(),
        _ => opscope_ir::Source::Memory(tensor.dense_bytes()?),
    };
    for start in (0..elements).step_by(CHUNK as usize) {
        let end = elements.min(start.saturating_add(CHUNK));
        let bytes = source.read_part(dtype.bytes_for(start)..dtype.bytes_for(end))?;
        dtype.decode(&bytes, (end - start) as usize).into_iter().for_each(&mut visitor);
    }
    Ok(())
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
