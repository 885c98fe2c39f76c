//! Rounding a scaled number to the nearest code of a type.

use super::DataError;
use crate::DType;

pub(super) enum Rounding {
    /// The least and the greatest.
    Integers(f64, f64),
    /// The finite values in order, each with whether its code is even.
    Floats(Vec<(f64, bool)>),
}

impl Rounding {
    pub fn to(code: DType) -> Result<Self, DataError> {
        let count = 2f64.powi(code.bits() as i32);
        match code {
            _ if code.is_signed_integer() => Ok(Self::Integers(-count / 2.0, count / 2.0 - 1.0)),
            _ if code.is_integer() => Ok(Self::Integers(0.0, count - 1.0)),
            _ if code.is_float() && code.bits() <= 8 => {
                let all = (0..count as u16).map(|bits| (code.decode_code(bits as u8), bits % 2 == 0));
                let mut values: Vec<_> = all.filter(|value| value.0.is_finite()).collect();
                values.sort_by(|a, b| a.0.total_cmp(&b.0));
                Ok(Self::Floats(values))
            }
            _ => Err(DataError::Invalid("it is rounded to a type that holds no codes")),
        }
    }

    /// Ties go to the even code, and what is out of range to the nearest end.
    pub fn code(&self, number: f64, scale: f64, zero_point: f64) -> f64 {
        // Runtimes divide in single precision, which decides the near ties.
        let scaled = f64::from(number as f32 / scale as f32);
        match self {
            Self::Integers(least, greatest) => (scaled.round_ties_even() + zero_point).clamp(*least, *greatest),
            Self::Floats(_) if scaled.is_nan() => scaled,
            Self::Floats(values) => {
                let target = scaled + zero_point;
                let above = values.partition_point(|value| value.0 < target).clamp(1, values.len() - 1);
                let ((low, low_is_even), (high, _)) = (values[above - 1], values[above]);
                let middle = low.midpoint(high);
                if target < middle || (target == middle && low_is_even) { low } else { high }
            }
        }
    }
}
