//! Operators that work element by element.

use opscope_ir::{Activation, Binary, Kind, Unary};

use crate::{Definition, shapes::rules, stablehlo::RECTIFYING};

pub fn define(name: &str, overload: &str) -> Option<Definition> {
    // CHLO's operators that broadcast do so as NumPy does.
    let name = name.strip_prefix("broadcast_").unwrap_or(name);
    Some(Definition::of(match name {
        "compare" => Kind::Binary(comparison(overload)),
        "maximum" if overload == RECTIFYING => Kind::Activation(Activation::Relu),
        "logistic" => Kind::Activation(Activation::Sigmoid),
        "tanh" => Kind::Activation(Activation::Tanh),
        "copy" => Kind::Copy,
        "uniform_quantize" => return Some(Definition::own(Kind::Quantize, rules::unchanged)),
        "uniform_dequantize" => return Some(Definition::own(Kind::Dequantize, rules::unchanged)),
        _ => binary(name).map(Kind::Binary).or(unary(name).map(Kind::Unary))?,
    }))
}

fn comparison(direction: &str) -> Binary {
    match direction {
        "EQ" => Binary::Equal,
        "NE" => Binary::NotEqual,
        "LT" => Binary::Less,
        "LE" => Binary::LessOrEqual,
        "GT" => Binary::Greater,
        "GE" => Binary::GreaterOrEqual,
        _ => Binary::Other,
    }
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Binary::Add,
        "subtract" => Binary::Subtract,
        "multiply" => Binary::Multiply,
        "divide" => Binary::Divide,
        "power" => Binary::Power,
        "minimum" => Binary::Min,
        "maximum" => Binary::Max,
        "and" => Binary::BitwiseAnd,
        "or" => Binary::BitwiseOr,
        "atan2"
        | "complex"
        | "mulhi"
        | "next_after"
        | "polygamma"
        | "remainder"
        | "shift_left"
        | "shift_right_arithmetic"
        | "shift_right_logical"
        | "xor"
        | "zeta" => Binary::Other,
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "abs" => Unary::Abs,
        "ceil" => Unary::Ceil,
        "cosine" => Unary::Cos,
        "erf" => Unary::Erf,
        "erfc" => Unary::Erfc,
        "exponential" => Unary::Exp,
        "floor" => Unary::Floor,
        "log" => Unary::Log,
        "negate" => Unary::Negate,
        "round_nearest_even" => Unary::Round,
        "rsqrt" => Unary::Rsqrt,
        "sign" => Unary::Sign,
        "sine" => Unary::Sin,
        "sqrt" => Unary::Sqrt,
        "square" => Unary::Square,
        // `not` flips the bits of integers too.
        "acos"
        | "acosh"
        | "asin"
        | "asinh"
        | "atan"
        | "atanh"
        | "bessel_i1e"
        | "cbrt"
        | "conj"
        | "cosh"
        | "count_leading_zeros"
        | "digamma"
        | "erf_inv"
        | "exponential_minus_one"
        | "imag"
        | "is_finite"
        | "is_inf"
        | "is_neg_inf"
        | "is_pos_inf"
        | "lgamma"
        | "log_plus_one"
        | "not"
        | "popcnt"
        | "real"
        | "reduce_precision"
        | "round_nearest_afz"
        | "sinh"
        | "tan" => Unary::Other,
        _ => return None,
    })
}
