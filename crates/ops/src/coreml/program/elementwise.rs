//! Operations that keep or broadcast the shapes of their operands.

use opscope_ir::{Activation, Binary, Kind, Normalization, Unary};

use crate::{Definition, coreml::arguments::integer_or, settings::Settings};

pub fn define(name: &str) -> Option<Definition> {
    Some(Definition::of(match name {
        "softmax" => {
            return Some(Definition::reading(Kind::Softmax, |site| {
                Ok(Settings::Along { axis: integer_or(site, "axis", -1)?.into() })
            }));
        }
        "batch_norm" => Kind::Normalization(Normalization::Batch),
        "instance_norm" => Kind::Normalization(Normalization::Instance),
        "layer_norm" => Kind::Normalization(Normalization::Layer),
        "l2_norm" | "local_response_norm" => Kind::Normalization(Normalization::Other),
        "cast" => Kind::Cast,
        "clip" | "threshold" => Kind::Clip,
        "identity" => Kind::Identity,
        "select" => Kind::Select,
        "quantize" => Kind::Quantize,
        "dequantize" => Kind::Dequantize,
        "band_part" | "cumsum" | "argsort" | "reverse" | "reverse_sequence" | "scatter" | "scatter_along_axis"
        | "scatter_nd" | "slice_update" | "read_state" | "write_state" => Kind::Other,
        _ => {
            binary(name).map(Kind::Binary).or(unary(name).map(Kind::Unary)).or(activation(name).map(Kind::Activation))?
        }
    }))
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Binary::Add,
        "sub" => Binary::Subtract,
        "mul" => Binary::Multiply,
        "real_div" => Binary::Divide,
        "floor_div" => Binary::FloorDivide,
        "mod" => Binary::Modulo,
        "pow" => Binary::Power,
        "minimum" => Binary::Min,
        "maximum" => Binary::Max,
        "logical_and" => Binary::And,
        "logical_or" => Binary::Or,
        "logical_xor" => Binary::Xor,
        "equal" => Binary::Equal,
        "not_equal" => Binary::NotEqual,
        "less" => Binary::Less,
        "less_equal" => Binary::LessOrEqual,
        "greater" => Binary::Greater,
        "greater_equal" => Binary::GreaterOrEqual,
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "abs" => Unary::Abs,
        "ceil" => Unary::Ceil,
        "cos" => Unary::Cos,
        "erf" => Unary::Erf,
        "exp" => Unary::Exp,
        "floor" => Unary::Floor,
        "inverse" => Unary::Reciprocal,
        "log" => Unary::Log,
        "logical_not" => Unary::Not,
        "round" => Unary::Round,
        "rsqrt" => Unary::Rsqrt,
        "sign" => Unary::Sign,
        "sin" => Unary::Sin,
        "sqrt" => Unary::Sqrt,
        "square" => Unary::Square,
        "acos" | "asin" | "atan" | "atanh" | "cosh" | "exp2" | "sinh" | "tan" => Unary::Other,
        _ => return None,
    })
}

fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "elu" => Activation::Elu,
        "gelu" => Activation::Gelu,
        "leaky_relu" => Activation::LeakyRelu,
        "prelu" => Activation::PRelu,
        "relu" => Activation::Relu,
        "relu6" => Activation::Relu6,
        "sigmoid" => Activation::Sigmoid,
        "sigmoid_hard" => Activation::HardSigmoid,
        "silu" => Activation::Silu,
        "softplus" => Activation::Softplus,
        "tanh" => Activation::Tanh,
        "clamped_relu"
        | "linear_activation"
        | "scaled_tanh"
        | "softplus_parametric"
        | "softsign"
        | "thresholded_relu" => Activation::Other,
        _ => return None,
    })
}
