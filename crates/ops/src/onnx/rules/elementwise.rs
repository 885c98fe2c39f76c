//! Operators that work element by element.

use opscope_ir::{Activation, Binary, DType, Kind, Unary};

use crate::{
    Definition, Rule,
    shapes::{
        Element::{FirstOf, Is, Like, Named},
        Inferred, Number, Site, algebra,
        element::{BOOL, OWN},
        rules::{self, unchanged},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let of_kind = || activation(name).map(Kind::Activation).or_else(|| unary(name).map(Kind::Unary));
    Some(match name {
        "IsInf" | "IsNaN" | "RegexFullMatch" => Definition::of(Kind::Unary(Unary::Other)).giving(BOOL),
        "CumProd" | "GeGLU" | "ImageScaler" | "LogCumSumExp" | "SwiGLU" => Definition::of(Kind::Other),
        "Identity" => Definition::of(Kind::Identity).giving(OWN),
        "MemcpyFromHost" | "MemcpyToHost" => Definition::of(Kind::Copy).giving(OWN),
        "Dropout" => Definition::own(Kind::Dropout, dropout).giving(&[Like(0), Is(DType::Bool)]),
        "Cast" => Definition::of(Kind::Cast).giving(&[Named("to")]),
        "CastLike" => Definition::of(Kind::CastLike).giving(&[Like(1)]),
        "BitCast" => Definition::of(Kind::Other).giving(&[Named("to")]),
        "Bernoulli" | "RandomNormalLike" | "RandomUniformLike" => {
            Definition::of(Kind::Random).giving(&[FirstOf(&[Named("dtype"), Like(0)])])
        }
        "Clip" => Definition::own(Kind::Clip, clip),
        "PRelu" => Definition::own(Kind::Activation(Activation::PRelu), parametric_relu),
        "CumSum" => Definition::other(cumulative_sum),
        "Sum" => variadic(Binary::Add),
        "Min" => variadic(Binary::Min),
        "Max" => variadic(Binary::Max),
        "Mean" => variadic(Binary::Other),
        "Mod" => Definition::own(Kind::Binary(Binary::Modulo), modulo).of_one_type(0..2),
        "Pow" => Definition::of(Kind::Binary(Binary::Power)),
        "Where" => Definition::of(Kind::Select).giving(&[Like(1)]).of_one_type(1..3),
        _ if let Some(function) = binary(name) => Definition::of(Kind::Binary(function)).of_one_type(0..2),
        _ => Definition::of(of_kind()?),
    })
}

/// Before opset 7 the second input may be stretched to the first, from an axis on.
pub fn with_old_broadcasting(definition: Definition) -> Definition {
    let rule = |site: &mut Site| if site.flag("broadcast") { unchanged(site) } else { rules::of_kind(site) };
    match (definition.kind, definition.rule) {
        (Kind::Binary(_), Rule::OfKind) => Definition { rule: Rule::Own(rule), ..definition },
        _ => definition,
    }
}

/// onnxruntime lets the slope stretch the input too.
fn parametric_relu(site: &mut Site) -> Inferred {
    let both = site.shape(0).and_then(|input| algebra::broadcast(input, site.shape(1)?));
    match both {
        Ok(both) if site.opset() >= 7 => site.set_shape(0, &both),
        _ => unchanged(site),
    }
}

pub fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "Elu" => Activation::Elu,
        "Gelu" => Activation::Gelu,
        "HardSigmoid" => Activation::HardSigmoid,
        "HardSwish" => Activation::HardSwish,
        "LeakyRelu" => Activation::LeakyRelu,
        "Mish" => Activation::Mish,
        "PRelu" => Activation::PRelu,
        "Relu" => Activation::Relu,
        "Sigmoid" => Activation::Sigmoid,
        "Softplus" => Activation::Softplus,
        "Swish" => Activation::Silu,
        "Tanh" => Activation::Tanh,
        "Celu" | "ParametricSoftplus" | "ScaledTanh" | "Selu" | "Shrink" | "Softsign" | "ThresholdedRelu" => {
            Activation::Other
        }
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "Abs" => Unary::Abs,
        "Ceil" => Unary::Ceil,
        "Cos" => Unary::Cos,
        "Erf" => Unary::Erf,
        "Exp" => Unary::Exp,
        "Floor" => Unary::Floor,
        "Log" => Unary::Log,
        "Neg" => Unary::Negate,
        "Not" => Unary::Not,
        "Reciprocal" => Unary::Reciprocal,
        "Round" => Unary::Round,
        "Sign" => Unary::Sign,
        "Sin" => Unary::Sin,
        "Sqrt" => Unary::Sqrt,
        "Acos" | "Acosh" | "Affine" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitwiseNot" | "Cosh" | "Expm1"
        | "Log1p" | "Scale" | "Sinh" | "Tan" => Unary::Other,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "Add" => Binary::Add,
        "Sub" => Binary::Subtract,
        "Mul" => Binary::Multiply,
        "Div" => Binary::Divide,
        "BitwiseAnd" => Binary::BitwiseAnd,
        "BitwiseOr" => Binary::BitwiseOr,
        "And" => Binary::And,
        "Or" => Binary::Or,
        "Xor" => Binary::Xor,
        "Equal" => Binary::Equal,
        "Less" => Binary::Less,
        "LessOrEqual" => Binary::LessOrEqual,
        "Greater" => Binary::Greater,
        "GreaterOrEqual" => Binary::GreaterOrEqual,
        "BitShift" | "BitwiseXor" | "StringConcat" => Binary::Other,
        _ => return None,
    })
}

fn variadic(function: Binary) -> Definition {
    let rule = |site: &mut Site| match site.operator().kind {
        Kind::Binary(Binary::Other) => rules::broadcast(site, 0..site.input_count().max(1)),
        Kind::Binary(function) => rules::fold(site, 0..site.input_count().max(1), function),
        _ => Ok(()),
    };
    Definition::own(Kind::Binary(function), rule).of_one_type(0..usize::MAX)
}

/// With `fmod`, the remainder has the sign of the dividend.
fn modulo(site: &mut Site) -> Inferred {
    if !site.flag("fmod") {
        return rules::of_kind(site);
    }
    rules::broadcast(site, 0..2)?;
    site.combine(&[site.required(0)?, site.required(1)?], |numbers| {
        numbers[0].as_int().zip(numbers[1].as_int()).map_or(Number::UNKNOWN, |(a, b)| (a - a.trunc_div(b) * b).into())
    });
    Ok(())
}

fn dropout(site: &mut Site) -> Inferred {
    if site.opset() < 10 {
        site.set_dtype(1, site.dtype(0));
    }
    unchanged(site)
}

fn clip(site: &mut Site) -> Inferred {
    let [low, high] = [("min", 1), ("max", 2)].map(|(name, slot)| match site.input(slot) {
        Some(input) => Some(input.number().cloned().unwrap_or(Number::UNKNOWN)),
        None => site.attribute(name)?.as_float().map(Number::Float),
    });
    rules::map(site, |x| {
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
