//! Turning raw bytes into numbers.

use half::{f16, slice::HalfFloatSliceExt};

use super::{DataError, Tensor, dense::get_narrow};
use crate::DType;

impl Tensor {
    /// The elements of an integer or boolean tensor. Unsigned ones past `i64::MAX` saturate.
    pub fn to_i64s(&self) -> Result<Vec<i64>, DataError> {
        match self.dtype {
            DType::Int64 => Ok(wide(&self.dense_bytes()?, i64::from_le_bytes)),
            DType::Uint64 => Ok(wide(&self.dense_bytes()?, |b| u64::from_le_bytes(b).min(i64::MAX as u64) as i64)),
            dtype if dtype.is_integer() || dtype == DType::Bool => {
                Ok(self.to_f64s()?.into_iter().map(|value| value as i64).collect())
            }
            _ => Err(DataError::Invalid("the elements are not integers")),
        }
    }

    /// The elements of a numeric tensor. A complex element gives two numbers.
    pub fn to_f64s(&self) -> Result<Vec<f64>, DataError> {
        Ok(self.dtype.decode(&self.dense_bytes()?, self.elements() as usize))
    }
}

impl DType {
    /// The numbers in raw `bytes`, which hold `count` elements. A complex element gives two, a string none.
    pub fn decode(self, bytes: &[u8], count: usize) -> Vec<f64> {
        match self {
            Self::Int16 => wide(bytes, |b| i16::from_le_bytes(b).into()),
            Self::Int32 => wide(bytes, |b| i32::from_le_bytes(b).into()),
            Self::Int64 => wide(bytes, |b| i64::from_le_bytes(b) as f64),
            Self::Uint16 => wide(bytes, |b| u16::from_le_bytes(b).into()),
            Self::Uint32 => wide(bytes, |b| u32::from_le_bytes(b).into()),
            Self::Uint64 => wide(bytes, |b| u64::from_le_bytes(b) as f64),
            Self::Bfloat16 => wide(bytes, |b| f32::from_bits(u32::from(u16::from_le_bytes(b)) << 16).into()),
            Self::Float16 | Self::Complex32 => {
                let mut numbers = vec![0.0; bytes.len() / 2];
                wide(bytes, f16::from_le_bytes).convert_to_f64_slice(&mut numbers);
                numbers
            }
            Self::Float32 | Self::Complex64 => wide(bytes, |b| f32::from_le_bytes(b).into()),
            Self::Float64 | Self::Complex128 => wide(bytes, f64::from_le_bytes),
            Self::String => Vec::new(),
            Self::Int8 => bytes.iter().map(|&code| (code as i8).into()).collect(),
            Self::Uint8 => bytes.iter().map(|&code| code.into()).collect(),
            _ if self.bits() == 8 => bytes.iter().map(|&code| self.decode_code(code)).collect(),
            _ if self.bits() == 4 => {
                let table: [f64; 16] = std::array::from_fn(|code| self.decode_code(code as u8));
                (0..count).map(|i| table[usize::from(bytes[i / 2] >> (i % 2 * 4) & 15)]).collect()
            }
            _ => (0..count).map(|i| self.decode_code(get_narrow(bytes, i, self.bits() as usize))).collect(),
        }
    }

    /// The value of one element of at most eight bits.
    pub(super) fn decode_code(self, code: u8) -> f64 {
        let unused = 8 - self.bits();
        match (self, code) {
            (Self::Bool, _) => f64::from(code != 0),
            (Self::Float8E4M3Fn, 0x7f | 0xff)
            | (Self::Float8E4M3Fnuz | Self::Float8E5M2Fnuz, 0x80)
            | (Self::Float8E8M0Fnu, 0xff) => f64::NAN,
            (Self::Float8E8M0Fnu, _) => 2f64.powi(i32::from(code) - 127),
            (Self::Float8E5M2, _) => f16::from_bits(u16::from(code) << 8).into(),
            (Self::Float8E5M2Fnuz, _) => minifloat(code, 5, 2, 16),
            (Self::Float8E4M3Fn, _) => minifloat(code, 4, 3, 7),
            (Self::Float8E4M3Fnuz, _) => minifloat(code, 4, 3, 8),
            (Self::Float6E2M3Fn, _) => minifloat(code, 2, 3, 1),
            (Self::Float6E3M2Fn, _) => minifloat(code, 3, 2, 3),
            (Self::Float4E2M1Fn, _) => minifloat(code, 2, 1, 1),
            _ if self.is_signed_integer() => ((code << unused) as i8 >> unused).into(),
            _ => code.into(),
        }
    }
}

fn wide<const N: usize, T>(bytes: &[u8], number: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&chunk| number(chunk)).collect()
}

fn minifloat(code: u8, exponent_bits: u32, mantissa_bits: u32, bias: i32) -> f64 {
    let fraction = f64::from(code & ((1 << mantissa_bits) - 1)) / f64::from(1 << mantissa_bits);
    let magnitude = match i32::from(code >> mantissa_bits & ((1 << exponent_bits) - 1)) {
        0 => fraction * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction) * 2f64.powi(exponent - bias),
    };
    if code >> (exponent_bits + mantissa_bits) & 1 == 1 { -magnitude } else { magnitude }
}
