//! One element of a small tensor whose contents are followed.

use opscope_ir::{DType, Dim, Tensor};

/// Floats with a larger denominator could round differently from the exact fraction.
const DENOMINATOR: i64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    /// An integer, or a boolean as 0 or 1.
    Int(Dim),
    Float(f64),
    /// A float that is a formula over a positive number.
    Ratio(Dim, i64),
}

impl From<Dim> for Number {
    fn from(dim: Dim) -> Self {
        Self::Int(dim)
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<Option<bool>> for Number {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::UNKNOWN, |truth| i64::from(truth).into())
    }
}

impl Number {
    pub const UNKNOWN: Self = Self::Int(Dim::UNKNOWN);

    /// The element of a tensor that has one.
    pub fn only_of(tensor: &Tensor) -> Option<Self> {
        match tensor.dtype.is_float() {
            true => tensor.to_f64s().ok()?.first().copied().map(Self::Float),
            false => tensor.to_i64s().ok()?.first().copied().map(Self::from),
        }
    }

    pub fn is_known(&self) -> bool {
        match self {
            Self::Int(dim) | Self::Ratio(dim, _) => dim.is_known(),
            Self::Float(_) => true,
        }
    }

    pub fn as_int(&self) -> Option<&Dim> {
        match self {
            Self::Int(dim) => Some(dim),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(dim) => Some(dim.fixed()? as f64),
            Self::Float(value) => Some(*value),
            Self::Ratio(dim, below) => Some(dim.fixed()? as f64 / *below as f64),
        }
    }

    pub fn truth(&self) -> Option<bool> {
        self.equals(&0.into()).map(|zero| !zero)
    }

    /// The integer part.
    pub fn truncated(&self) -> Dim {
        match self {
            Self::Int(dim) => dim.clone(),
            Self::Float(value) if value.abs() < i64::MAX as f64 => (*value as i64).into(),
            Self::Float(_) => Dim::UNKNOWN,
            Self::Ratio(dim, below) => dim.trunc_div(*below),
        }
    }

    /// The value as an element of this type; unknown where the conversion would wrap or round unpredictably.
    pub fn cast(&self, dtype: DType) -> Self {
        match (dtype, self.as_float(), self) {
            (DType::Int64, ..) => self.truncated().into(),
            (DType::Bool, ..) => self.truth().into(),
            _ if dtype.is_integer() => Some(self.truncated()).filter(|dim| fits(dim, dtype)).unwrap_or_default().into(),
            (DType::Float64, Some(value), _) => Self::Float(value),
            (DType::Float32, Some(value), _) => Self::Float(f64::from(value as f32)),
            (DType::Float16, Some(value), _) => Self::Float(half::f16::from_f64(value).into()),
            (DType::Bfloat16, Some(value), _) => Self::Float(half::bf16::from_f64(value).into()),
            (DType::Float32 | DType::Float64, None, Self::Int(dim)) => Self::Ratio(dim.clone(), 1),
            (DType::Float32 | DType::Float64, None, _) => self.clone(),
            _ => Self::UNKNOWN,
        }
    }

    /// The value as a fraction, if floats hold that exactly.
    fn fraction(&self) -> Option<(Dim, i64)> {
        match self {
            Self::Int(dim) => Some((dim.clone(), 1)),
            Self::Ratio(dim, below) => (DENOMINATOR % below == 0).then(|| (dim.clone(), *below)),
            Self::Float(value) => {
                let below = (0..=DENOMINATOR.ilog2()).map(|n| 1 << n).find(|&q| (value * q as f64).fract() == 0.0)?;
                Some((Self::Float(value * below as f64).truncated(), below))
            }
        }
    }

    /// Applies an operation that commutes with scaling both sides, such as a sum or a maximum.
    fn linear(&self, other: &Self, exact: fn(&Dim, &Dim) -> Dim, float: fn(f64, f64) -> f64) -> Self {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            exact(a, b).into()
        } else if let Some((a, b)) = self.as_float().zip(other.as_float()) {
            Self::Float(float(a, b))
        } else if let Some(((a, p), (b, q))) = self.fraction().zip(other.fraction()) {
            let below = p.max(q);
            Self::Ratio(exact(&(a * (below / p)), &(b * (below / q))), below)
        } else {
            Self::UNKNOWN
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.linear(other, |a, b| a + b, |a, b| a + b)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.linear(other, |a, b| a - b, |a, b| a - b)
    }

    pub fn min(&self, other: &Self) -> Self {
        self.linear(other, |a, b| a.min(b), f64::min)
    }

    pub fn max(&self, other: &Self) -> Self {
        self.linear(other, |a, b| a.max(b), f64::max)
    }

    pub fn negated(&self) -> Self {
        self.times(&(-1).into())
    }

    pub fn times(&self, other: &Self) -> Self {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            (a * b).into()
        } else if let Some((a, b)) = self.as_float().zip(other.as_float()) {
            Self::Float(a * b)
        } else {
            self.fraction().zip(other.fraction()).map_or(Self::UNKNOWN, |((a, p), (b, q))| Self::Ratio(a * b, p * q))
        }
    }

    /// Integers divide as in C.
    pub fn over(&self, other: &Self) -> Self {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            return a.trunc_div(b).into();
        } else if let Some((a, b)) = self.as_float().zip(other.as_float()) {
            return Self::Float(a / b);
        }
        let Some(((a, p), (b, q))) = self.fraction().zip(other.fraction()) else { return Self::UNKNOWN };
        match (a * q, b * p) {
            (above, below) if let Some(below @ 1..) = below.fixed() => Self::Ratio(above, below),
            (above, below) => Self::Ratio(above.exact_div(&below).unwrap_or_default(), 1),
        }
    }

    pub fn floor(&self) -> Self {
        match self {
            Self::Int(_) => self.clone(),
            Self::Float(value) => Self::Float(value.floor()),
            Self::Ratio(dim, below) => Self::Ratio(dim.floor_div(*below), 1),
        }
    }

    pub fn ceil(&self) -> Self {
        match self {
            Self::Int(_) => self.clone(),
            Self::Float(value) => Self::Float(value.ceil()),
            Self::Ratio(dim, below) => Self::Ratio(dim.ceil_div(*below), 1),
        }
    }

    pub fn equals(&self, other: &Self) -> Option<bool> {
        self.compare(other, Dim::equals, |a, b| a == b)
    }

    pub fn less_than(&self, other: &Self) -> Option<bool> {
        self.compare(other, Dim::less_than, |a, b| a < b)
    }

    pub fn at_most(&self, other: &Self) -> Option<bool> {
        self.compare(other, |a, b| b.less_than(a).map(|greater| !greater), |a, b| a <= b)
    }

    fn compare(
        &self,
        other: &Self,
        exact: fn(&Dim, &Dim) -> Option<bool>,
        float: fn(f64, f64) -> bool,
    ) -> Option<bool> {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            exact(a, b)
        } else if let Some((a, b)) = self.as_float().zip(other.as_float()) {
            Some(float(a, b))
        } else {
            let ((a, p), (b, q)) = (self.fraction()?, other.fraction()?);
            exact(&(a * q), &(b * p))
        }
    }
}

fn fits(dim: &Dim, dtype: DType) -> bool {
    let signed = dtype.is_signed_integer();
    let limit = 1i128 << (dtype.bits() - u32::from(signed));
    match dim.fixed() {
        Some(value) => (if signed { -limit } else { 0 }..limit).contains(&value.into()),
        None => dtype.bits() >= 32 && (signed || Dim::ZERO.at_most(dim)),
    }
}
