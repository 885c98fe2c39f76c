//! Functions of single numbers, for the tensors whose elements are followed.

use opscope_ir::{Binary, DType, Unary};

use crate::shapes::Number;

pub fn unary(function: Unary, x: &Number) -> Number {
    let of_float = |function: fn(f64) -> f64| x.as_float().map_or(Number::UNKNOWN, |x| Number::Float(function(x)));
    match function {
        Unary::Abs => x.max(&x.negated()),
        Unary::Ceil => x.ceil(),
        Unary::Floor => x.floor(),
        Unary::Negate => x.negated(),
        Unary::Not => x.truth().map(|truth| !truth).into(),
        Unary::Reciprocal => Number::Float(1.0).over(x),
        Unary::Round if matches!(x, Number::Ratio(_, 1)) => x.clone(),
        Unary::Round => of_float(f64::round_ties_even),
        Unary::Sign => {
            let (positive, negative) = (Number::from(0).less_than(x), x.less_than(&0.into()));
            positive.zip(negative).map_or(Number::UNKNOWN, |(up, down)| (i64::from(up) - i64::from(down)).into())
        }
        Unary::Sqrt => of_float(f64::sqrt),
        Unary::Square => x.times(x),
        Unary::Truncate => x.truncated().into(),
        Unary::Cos | Unary::Erf | Unary::Erfc | Unary::Exp | Unary::Log | Unary::Rsqrt | Unary::Sin | Unary::Other => {
            Number::UNKNOWN
        }
    }
}

/// `dtype` is the result's.
pub fn binary(function: Binary, a: &Number, b: &Number, dtype: DType) -> Number {
    let quotient = || if a.as_int().is_some() { a.cast(DType::Float64).over(b) } else { a.over(b) };
    let floored = || a.as_int().zip(b.as_int()).map_or_else(|| quotient().floor(), |(a, b)| a.floor_div(b).into());
    let is_flag = |x: &Number| x.as_int().is_some_and(|x| matches!(x.fixed(), Some(0 | 1)));
    match function {
        Binary::Add => a.plus(b),
        Binary::Subtract => a.minus(b),
        Binary::Multiply => a.times(b),
        Binary::Divide if dtype.is_float() => quotient(),
        Binary::Divide => a.over(b),
        Binary::FloorDivide => floored(),
        Binary::Modulo => {
            a.as_int().zip(b.as_int()).map_or_else(|| a.minus(&floored().times(b)), |(a, b)| a.modulo(b).into())
        }
        Binary::Power => power(a, b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::BitwiseAnd if is_flag(a) && is_flag(b) || [a, b].contains(&&0.into()) => decided_by(false, a, b),
        Binary::BitwiseOr if is_flag(a) && is_flag(b) => decided_by(true, a, b),
        Binary::And => decided_by(false, a, b),
        Binary::Or => decided_by(true, a, b),
        Binary::Xor => a.truth().zip(b.truth()).map(|(a, b)| a != b).into(),
        Binary::Equal => a.equals(b).into(),
        Binary::NotEqual => a.equals(b).map(|equal| !equal).into(),
        Binary::Less => a.less_than(b).into(),
        Binary::LessOrEqual => a.at_most(b).into(),
        Binary::Greater => b.less_than(a).into(),
        Binary::GreaterOrEqual => b.at_most(a).into(),
        Binary::SquaredDifference | Binary::BitwiseAnd | Binary::BitwiseOr | Binary::Other => Number::UNKNOWN,
    }
}

/// One operand with the deciding value is enough.
fn decided_by(deciding: bool, a: &Number, b: &Number) -> Number {
    let (a, b) = (a.truth(), b.truth());
    if a == Some(deciding) || b == Some(deciding) { Some(deciding) } else { a.and(b) }.into()
}

fn power(base: &Number, exponent: &Number) -> Number {
    match (base, exponent.as_float()) {
        (Number::Int(_) | Number::Ratio(..), Some(n @ 0.0..=64.0)) if n.fract() == 0.0 => {
            (0..n as u8).fold(1.into(), |power: Number, _| power.times(base))
        }
        (_, exponent) => base.as_float().zip(exponent).map_or(Number::UNKNOWN, |(x, n)| Number::Float(x.powf(n))),
    }
}
