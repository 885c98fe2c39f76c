//! Operators that work element by element. Those that occur in shape arithmetic also compute.

use opscope_ir::{DType, Dim};

use super::{BOOL, OWN, SAME, check_same_type, unchanged};
use crate::shapes::{
    algebra::{Dims, broadcast},
    number::Number,
    rule::{
        Element::{FirstOf, Given, Is, Like},
        Inferred,
        Rule::{self, Plain},
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Acos" | "Acosh" | "Affine" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitwiseNot" | "Celu" | "Cos" | "Cosh"
        | "CumProd" | "Elu" | "Erf" | "Exp" | "Expm1" | "GeGLU" | "Gelu" | "HardSigmoid" | "HardSwish"
        | "ImageScaler" | "LeakyRelu" | "Log" | "Log1p" | "LogCumSumExp" | "Mish" | "PRelu" | "ParametricSoftplus"
        | "Scale" | "ScaledTanh" | "Selu" | "Shrink" | "Sigmoid" | "Sin" | "Sinh" | "Softplus" | "Softsign"
        | "SwiGLU" | "Swish" | "Tan" | "Tanh" | "ThresholdedRelu" => Plain(SAME, unchanged),
        "IsInf" | "IsNaN" | "RegexFullMatch" => Plain(BOOL, unchanged),
        "Identity" | "MemcpyFromHost" | "MemcpyToHost" => Plain(OWN, identity),
        "Dropout" => Plain(&[Like(0), Is(DType::Bool)], dropout),
        "Cast" => Plain(&[Given("to")], |site| unary(site, Number::clone)),
        "CastLike" => Plain(&[Like(1)], |site| unary(site, Number::clone)),
        "BitCast" => Plain(&[Given("to")], unchanged),
        "Bernoulli" | "RandomNormalLike" | "RandomUniformLike" => Plain(&[FirstOf(&[Given("dtype"), Like(0)])], random),
        "Abs" => Plain(SAME, |site| unary(site, |x| x.max(&x.negated()))),
        "Ceil" => Plain(SAME, |site| unary(site, Number::ceil)),
        "Clip" => Plain(SAME, clip),
        "CumSum" => Plain(SAME, cumulative_sum),
        "Floor" => Plain(SAME, |site| unary(site, Number::floor)),
        "Neg" => Plain(SAME, |site| unary(site, Number::negated)),
        "Not" => Plain(BOOL, |site| unary(site, |x| x.truth().map(|truth| !truth).into())),
        "Reciprocal" => Plain(SAME, |site| unary(site, |x| Number::Float(1.0).over(x))),
        "Relu" => Plain(SAME, |site| unary(site, |x| x.max(&0.into()))),
        "Round" => Plain(SAME, |site| unary(site, round)),
        "Sign" => Plain(SAME, |site| unary(site, sign)),
        "Sqrt" => {
            Plain(SAME, |site| unary(site, |x| x.as_float().map_or(Number::UNKNOWN, |x| Number::Float(x.sqrt()))))
        }
        "Add" | "Sum" => Plain(SAME, |site| fold(site, Number::plus)),
        "Sub" => Plain(SAME, |site| fold(site, Number::minus)),
        "Mul" => Plain(SAME, |site| fold(site, Number::times)),
        "Div" => Plain(SAME, |site| fold(site, Number::over)),
        "Min" => Plain(SAME, |site| fold(site, Number::min)),
        "Max" => Plain(SAME, |site| fold(site, Number::max)),
        "Mod" => Plain(SAME, modulo),
        "Pow" => Plain(SAME, power),
        "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "Mean" | "StringConcat" => Plain(SAME, broadcast_all),
        "Equal" => Plain(BOOL, |site| fold(site, |a, b| a.equals(b).into())),
        "Less" => Plain(BOOL, |site| fold(site, |a, b| a.less_than(b).into())),
        "Greater" => Plain(BOOL, |site| fold(site, |a, b| b.less_than(a).into())),
        "LessOrEqual" => Plain(BOOL, |site| fold(site, |a, b| a.at_most(b).into())),
        "GreaterOrEqual" => Plain(BOOL, |site| fold(site, |a, b| b.at_most(a).into())),
        "And" => Plain(BOOL, |site| fold(site, |a, b| decided_by(false, a, b))),
        "Or" => Plain(BOOL, |site| fold(site, |a, b| decided_by(true, a, b))),
        "Xor" => Plain(BOOL, |site| fold(site, |a, b| a.equals(b).map(|equal| !equal).into())),
        "Where" => Plain(&[Like(1)], select),
        _ => return None,
    })
}

/// Gives the first output the shape to which these inputs broadcast.
pub fn broadcast_slots(site: &mut Site, slots: impl IntoIterator<Item = usize>) -> Inferred {
    let mut dims = Dims::new();
    for slot in slots {
        dims = broadcast(&dims, site.shape(slot)?)?;
    }
    site.set_shape(0, &dims)
}

fn broadcast_all(site: &mut Site) -> Inferred {
    // Before opset 7 the second input is stretched to the first.
    if site.opset() < 7 && site.flag("broadcast") {
        return unchanged(site);
    }
    // Most operands have one shape, or are scalars.
    if let (2, Ok(a), Ok(b)) = (site.input_count(), site.shape(0), site.shape(1))
        && (b.is_empty() || std::ptr::eq(a, b))
    {
        return site.copy_shape(0, 0);
    }
    broadcast_slots(site, 0..site.input_count().max(1))
}

fn identity(site: &mut Site) -> Inferred {
    site.set(0, site.required(0)?.clone());
    Ok(())
}

fn dropout(site: &mut Site) -> Inferred {
    if site.opset() < 10 {
        site.set_dtype(1, site.dtype(0));
    }
    unchanged(site)
}

fn random(site: &mut Site) -> Inferred {
    site.set_random();
    unchanged(site)
}

fn unary(site: &mut Site, operation: impl Fn(&Number) -> Number) -> Inferred {
    unchanged(site)?;
    if let Some((array, dtype)) = site.known_array(0).zip(site.output(0).and_then(|output| output.ty.dtype())) {
        site.fill(0, |index| operation(array.at(index)).cast(dtype));
    }
    Ok(())
}

fn fold(site: &mut Site, operation: fn(&Number, &Number) -> Number) -> Inferred {
    check_same_type(site, 0..site.input_count())?;
    compute(site, operation)
}

fn compute(site: &mut Site, operation: fn(&Number, &Number) -> Number) -> Inferred {
    broadcast_all(site)?;
    if site.attribute("axis").is_none() {
        site.combine(|numbers| numbers[1..].iter().fold(numbers[0].clone(), |result, next| operation(&result, next)));
    }
    Ok(())
}

/// `And` or `Or`: one input with the deciding value is enough.
fn decided_by(deciding: bool, a: &Number, b: &Number) -> Number {
    let (a, b) = (a.truth(), b.truth());
    if a == Some(deciding) || b == Some(deciding) { Some(deciding) } else { a.and(b) }.into()
}

fn round(x: &Number) -> Number {
    match x {
        Number::Ratio(_, 1) => x.clone(),
        _ => x.as_float().map_or(Number::UNKNOWN, |x| Number::Float(x.round_ties_even())),
    }
}

fn sign(x: &Number) -> Number {
    let (positive, negative) = (Number::from(0).less_than(x), x.less_than(&0.into()));
    positive.zip(negative).map_or(Number::UNKNOWN, |(up, down)| (i64::from(up) - i64::from(down)).into())
}

fn modulo(site: &mut Site) -> Inferred {
    fn of_integers(a: &Number, b: &Number, remainder: fn(&Dim, &Dim) -> Dim) -> Number {
        a.as_int().zip(b.as_int()).map_or(Number::UNKNOWN, |(a, b)| remainder(a, b).into())
    }
    if site.flag("fmod") {
        fold(site, |a, b| of_integers(a, b, |a, b| a - a.trunc_div(b) * b))
    } else {
        fold(site, |a, b| of_integers(a, b, |a, b| a.modulo(b)))
    }
}

fn power(site: &mut Site) -> Inferred {
    compute(site, |base, exponent| match (base, exponent.as_float()) {
        (Number::Float(base), Some(exponent)) => Number::Float(base.powf(exponent)),
        (_, Some(n @ 0.0..64.0)) if n.fract() == 0.0 => {
            (0..n as u8).fold(1.into(), |power: Number, _| power.times(base))
        }
        _ => Number::UNKNOWN,
    })
}

fn clip(site: &mut Site) -> Inferred {
    let [low, high] = [("min", 1), ("max", 2)].map(|(name, slot)| match site.input(slot) {
        Some(input) => Some(input.number().cloned().unwrap_or(Number::UNKNOWN)),
        None => site.attribute(name)?.as_float().map(Number::Float),
    });
    unary(site, |x| {
        let raised = low.as_ref().map_or_else(|| x.clone(), |low| x.max(low));
        high.as_ref().map_or_else(|| raised.clone(), |high| raised.min(high))
    })
}

fn cumulative_sum(site: &mut Site) -> Inferred {
    unchanged(site)?;
    let is_plain = !site.flag("exclusive") && !site.flag("reverse") && site.shape(0)?.len() == 1;
    if let Some((numbers, dtype)) = site.numbers(0).filter(|_| is_plain).zip(site.dtype(0)) {
        site.fill(0, |index| {
            numbers.iter().take(index[0] + 1).fold(0.into(), |sum: Number, x| sum.plus(x).cast(dtype))
        });
    }
    Ok(())
}

fn select(site: &mut Site) -> Inferred {
    check_same_type(site, 1..3)?;
    broadcast_slots(site, 0..3)?;
    site.combine(|numbers| match numbers[0].truth() {
        Some(false) => numbers[2].clone(),
        None if numbers[1] != numbers[2] => Number::UNKNOWN,
        _ => numbers[1].clone(),
    });
    Ok(())
}
