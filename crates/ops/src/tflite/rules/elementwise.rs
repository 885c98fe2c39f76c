//! Operators that keep or broadcast the shapes of their inputs.

use opscope_ir::{Activation, Binary, Kind, Normalization, Unary};

use crate::{
    Definition,
    settings::Settings,
    shapes::{Halt, Inferred, Site, algebra::Dims, require, rules},
};

pub fn define(name: &str) -> Option<Definition> {
    if let Some(function) = binary(name) {
        return Some(Definition::of(Kind::Binary(function)).of_one_type(0..2));
    }
    let along_last = |_: &Site| Ok(Settings::Along { axis: (-1).into() });
    Some(match name {
        "SOFTMAX" => Definition::reading(Kind::Softmax, along_last),
        "LOG_SOFTMAX" => Definition::reading(Kind::LogSoftmax, along_last),
        "L2_NORMALIZATION" | "LOCAL_RESPONSE_NORMALIZATION" => {
            Definition::of(Kind::Normalization(Normalization::Other))
        }
        "PRELU" => Definition::own(Kind::Activation(Activation::PRelu), |site| rules::broadcast(site, 0..2)),
        "ADD_N" => Definition::own(Kind::Binary(Binary::Add), |site| {
            rules::fold(site, 0..site.input_count().max(1), Binary::Add)
        }),
        "SELECT" => Definition::own(Kind::Select, select_rows).of_one_type(1..3),
        "SELECT_V2" => Definition::of(Kind::Select).of_one_type(1..3),
        "CAST" => Definition::of(Kind::Cast),
        "QUANTIZE" => Definition::of(Kind::Quantize),
        "DEQUANTIZE" => Definition::of(Kind::Dequantize),
        "FAKE_QUANT" => Definition::of(Kind::FakeQuantize).quantized(),
        "DENSIFY" => Definition::of(Kind::Identity),
        "BITCAST" => Definition::other(bitcast),
        "REAL" | "IMAG" | "COMPLEX_ABS" | "BUCKETIZE" => Definition::of(Kind::Unary(Unary::Other)),
        "CUMSUM" | "REVERSE_V2" | "REVERSE_SEQUENCE" | "MATRIX_SET_DIAG" | "DYNAMIC_UPDATE_SLICE" => {
            Definition::other(rules::unchanged)
        }
        _ => Definition::of(unary(name).map(Kind::Unary).or(activation(name).map(Kind::Activation))?),
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "ADD" | "STABLEHLO_ADD" => Binary::Add,
        "SUB" | "STABLEHLO_SUBTRACT" => Binary::Subtract,
        "MUL" | "STABLEHLO_MULTIPLY" => Binary::Multiply,
        "DIV" | "STABLEHLO_DIVIDE" => Binary::Divide,
        "FLOOR_DIV" => Binary::FloorDivide,
        "FLOOR_MOD" => Binary::Modulo,
        "POW" | "STABLEHLO_POWER" => Binary::Power,
        "MINIMUM" | "STABLEHLO_MINIMUM" => Binary::Min,
        "MAXIMUM" | "STABLEHLO_MAXIMUM" => Binary::Max,
        "SQUARED_DIFFERENCE" => Binary::SquaredDifference,
        "STABLEHLO_AND" => Binary::BitwiseAnd,
        "STABLEHLO_OR" => Binary::BitwiseOr,
        "LOGICAL_AND" => Binary::And,
        "LOGICAL_OR" => Binary::Or,
        "EQUAL" => Binary::Equal,
        "NOT_EQUAL" => Binary::NotEqual,
        "LESS" => Binary::Less,
        "LESS_EQUAL" => Binary::LessOrEqual,
        "GREATER" => Binary::Greater,
        "GREATER_EQUAL" => Binary::GreaterOrEqual,
        "ATAN2"
        | "BITWISE_XOR"
        | "RIGHT_SHIFT"
        | "STABLEHLO_REMAINDER"
        | "STABLEHLO_SHIFT_LEFT"
        | "STABLEHLO_COMPARE" => Binary::Other,
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "ABS" | "STABLEHLO_ABS" => Unary::Abs,
        "CEIL" => Unary::Ceil,
        "COS" | "STABLEHLO_COSINE" => Unary::Cos,
        "EXP" | "STABLEHLO_EXPONENTIAL" => Unary::Exp,
        "FLOOR" | "STABLEHLO_FLOOR" => Unary::Floor,
        "LOG" | "STABLEHLO_LOG" => Unary::Log,
        "NEG" | "STABLEHLO_NEGATE" => Unary::Negate,
        "LOGICAL_NOT" => Unary::Not,
        "ROUND" => Unary::Round,
        "RSQRT" | "STABLEHLO_RSQRT" => Unary::Rsqrt,
        "SIGN" => Unary::Sign,
        "SIN" => Unary::Sin,
        "SQRT" => Unary::Sqrt,
        "SQUARE" => Unary::Square,
        "STABLEHLO_CBRT" => Unary::Other,
        _ => return None,
    })
}

fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "ELU" => Activation::Elu,
        "GELU" => Activation::Gelu,
        "HARD_SWISH" => Activation::HardSwish,
        "LEAKY_RELU" => Activation::LeakyRelu,
        "LOGISTIC" | "STABLEHLO_LOGISTIC" => Activation::Sigmoid,
        "RELU" => Activation::Relu,
        "RELU6" => Activation::Relu6,
        "TANH" | "STABLEHLO_TANH" => Activation::Tanh,
        "RELU_N1_TO_1" | "RELU_0_TO_1" => Activation::Other,
        _ => return None,
    })
}

/// The first version of `SELECT` does not broadcast: a mask with one axis picks whole rows.
fn select_rows(site: &mut Site) -> Inferred {
    let picks_rows = site.shape(0)?.len() == 1 && site.shape(1)?.len() > 1;
    if picks_rows { rules::broadcast(site, 1..3) } else { rules::of_kind(site) }
}

/// A wider element is made of a last axis of narrower ones.
fn bitcast(site: &mut Site) -> Inferred {
    let dtypes = site.dtype(0).zip(site.output_dtype(0)).filter(|(from, to)| from.bits().min(to.bits()) > 0);
    let (from, to) = dtypes.ok_or(Halt::unknown("an element type is unknown"))?;
    let mut shape = Dims::from(site.shape(0)?);
    if from.bits() > to.bits() {
        shape.push(i64::from(from.bits() / to.bits()).into());
    } else if from.bits() < to.bits() {
        let needed = i64::from(to.bits() / from.bits());
        let fits = shape.pop().is_some_and(|last| last.fixed().is_none_or(|last| last == needed));
        require!(fits, "a cast of the bits from {from} to {to} needs a last axis of length {needed}");
    }
    site.set_shape(0, &shape)
}
