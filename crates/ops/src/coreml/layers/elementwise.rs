//! Layers that keep or broadcast the shapes of their inputs.

use opscope_ir::{Activation, Binary, Kind, Normalization, Unary};

use super::CHANNELS;
use crate::{
    Definition,
    coreml::arguments::{float_or, integer},
    settings::Settings,
    shapes::{Inferred, Number, Site, rules},
};

pub fn define(name: &str, variant: &str) -> Option<Definition> {
    if let Some(function) = binary(name) {
        return Some(Definition::own(Kind::Binary(function), combine));
    }
    Some(match (name, variant) {
        ("softmax", _) => Definition::reading(Kind::Softmax, |_| Ok(Settings::Along { axis: CHANNELS.into() })),
        ("softmaxND", _) => {
            Definition::reading(Kind::Softmax, |site| Ok(Settings::Along { axis: integer(site, "axis").into() }))
        }
        // Their weights lack the batch axes, and may be packed.
        ("scale", _) => Definition::own(Kind::Binary(Binary::Multiply), rules::unchanged),
        ("bias", _) => Definition::own(Kind::Binary(Binary::Add), rules::unchanged),
        ("copy", _) | ("activation", "identity") => {
            Definition::own(Kind::Identity, |site| rules::map(site, Number::clone))
        }
        ("activation", "linear") => Definition::own(Kind::Binary(Binary::Multiply), |site| {
            let [factor, shift] = ["alpha", "beta"].map(|name| Number::Float(float_or(site, name, 0.0)));
            rules::map(site, |x| x.times(&factor).plus(&shift))
        }),
        // It scales and shifts first, so its elements are not followed.
        ("unary", _) => Definition::own(unary_function(variant), rules::unchanged),
        _ => Definition::of(kind(name, variant)?),
    })
}

fn kind(name: &str, variant: &str) -> Option<Kind> {
    Some(match name {
        "activation" => Kind::Activation(activation(variant)),
        "gelu" => Kind::Activation(Activation::Gelu),
        "tanh" => Kind::Activation(Activation::Tanh),
        "clampedReLU" => Kind::Activation(Activation::Other),
        "batchnorm" if variant == "instance" => Kind::Normalization(Normalization::Instance),
        "batchnorm" => Kind::Normalization(Normalization::Batch),
        "layerNormalization" => Kind::Normalization(Normalization::Layer),
        "mvn" | "l2normalize" | "lrn" => Kind::Normalization(Normalization::Other),
        "clip" => Kind::Clip,
        "whereBroadcastable" => Kind::Select,
        "fillLike" => Kind::FillLike,
        "randomNormalLike" | "randomUniformLike" | "randomBernoulliLike" => Kind::Random,
        "ceil" => Kind::Unary(Unary::Ceil),
        "cos" => Kind::Unary(Unary::Cos),
        "erf" => Kind::Unary(Unary::Erf),
        "floor" => Kind::Unary(Unary::Floor),
        "logicalNot" => Kind::Unary(Unary::Not),
        "round" => Kind::Unary(Unary::Round),
        "sign" => Kind::Unary(Unary::Sign),
        "sin" => Kind::Unary(Unary::Sin),
        "exp2" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "asinh" | "acosh" | "atanh" => {
            Kind::Unary(Unary::Other)
        }
        "scatter" | "scatterND" | "scatterAlongAxis" | "reverse" | "reverseSeq" | "matrixBandPart"
        | "lowerTriangular" | "upperTriangular" | "cumSum" | "argSort" => Kind::Other,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name.strip_suffix("Broadcastable").unwrap_or(name) {
        "add" => Binary::Add,
        "subtract" => Binary::Subtract,
        "multiply" => Binary::Multiply,
        "divide" => Binary::Divide,
        "floorDiv" => Binary::FloorDivide,
        "mod" => Binary::Modulo,
        "pow" => Binary::Power,
        "min" => Binary::Min,
        "max" => Binary::Max,
        "average" => Binary::Other,
        "logicalAnd" => Binary::And,
        "logicalOr" => Binary::Or,
        "logicalXor" => Binary::Xor,
        "equal" => Binary::Equal,
        "notEqual" => Binary::NotEqual,
        "lessThan" => Binary::Less,
        "lessEqual" => Binary::LessOrEqual,
        "greaterThan" => Binary::Greater,
        "greaterEqual" => Binary::GreaterOrEqual,
        _ => return None,
    })
}

/// With one input, the other operand is `alpha`.
fn combine(site: &mut Site) -> Inferred {
    let (Kind::Binary(function), Some(dtype)) = (site.operator().kind, site.output_dtype(0)) else { return Ok(()) };
    let alpha = Number::Float(float_or(site, "alpha", 0.0));
    match (site.input_count(), site.name()) {
        (2.., _) => rules::fold(site, 0..site.input_count(), function),
        (_, "min" | "max") => rules::unchanged(site),
        _ => rules::map(site, |x| rules::binary(function, x, &alpha, dtype)),
    }
}

fn activation(variant: &str) -> Activation {
    match variant {
        "ReLU" => Activation::Relu,
        "leakyReLU" => Activation::LeakyRelu,
        "PReLU" => Activation::PRelu,
        "tanh" => Activation::Tanh,
        "sigmoid" => Activation::Sigmoid,
        "sigmoidHard" => Activation::HardSigmoid,
        "ELU" => Activation::Elu,
        "softplus" => Activation::Softplus,
        _ => Activation::Other,
    }
}

fn unary_function(variant: &str) -> Kind {
    Kind::Unary(match variant {
        "THRESHOLD" => return Kind::Clip,
        "POWER" => return Kind::Binary(Binary::Power),
        "SQRT" => Unary::Sqrt,
        "RSQRT" => Unary::Rsqrt,
        "INVERSE" => Unary::Reciprocal,
        "EXP" => Unary::Exp,
        "LOG" => Unary::Log,
        "ABS" => Unary::Abs,
        _ => Unary::Other,
    })
}
