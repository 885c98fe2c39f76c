//! Python's numbers and truth values: sizes, the arithmetic on them, and the tests that scripted code branches on.

use opscope_ir::{DType, Dim, Type};
use opscope_ops::torch;

use super::{
    Call,
    call::{integer, list, number_of, scalar},
};
use crate::shapes::{fact::Fact, number::Number, rule::Inferred};

pub fn rule(name: &str) -> Option<fn(&mut Call) -> Inferred> {
    Some(match name {
        "size" | "shape" | "sym_size" => size,
        "dim" => |call| call.give_fact(integer(call.shape(0)?.len() as i64)),
        "numel" | "sym_numel" => |call| call.give_fact(integer(call.shape(0)?.iter().product::<Dim>())),
        "dtype" => dtype,
        "is_floating_point" => |call| truth(call, call.dtype(0).map(DType::is_float)),
        // A nested tensor has no shape.
        "is_nested" => |call| truth(call, call.shape(0).ok().map(|_| false)),
        "is" => |call| truth(call, both_none(call)),
        "isnot" => |call| truth(call, both_none(call).map(|same| !same)),
        "Int" | "IntImplicit" | "sym_int" => |call| convert(call, Some(DType::Int64)),
        "Float" | "FloatImplicit" | "sym_float" => |call| convert(call, Some(DType::Float64)),
        "Bool" => |call| convert(call, Some(DType::Bool)),
        "item" | "local_scalar_dense" | "ScalarImplicit" => |call| convert(call, call.dtype(0).and_then(python_type)),
        "not" | "sym_not" => |call| truth(call, call.number(0).truth().map(|holds| !holds)),
        "ceil" | "floor" | "trunc" => {
            |call| call.give_fact(integer(unary(call.name(), &call.number(0)).map_or(Dim::UNKNOWN, |n| n.truncated())))
        }
        "neg" | "pos" | "sqrt" | "sym_sqrt" | "abs" => of_one,
        "eq" | "ne" | "lt" | "le" | "gt" | "ge" => compare,
        "add" | "and" | "div" | "floordiv" | "max" | "min" | "mod" | "mul" | "or" | "pow" | "remainder" | "sub"
        | "sym_max" | "sym_min" | "truediv" => arithmetic,
        "sym_sum" => |call| call.give_fact(integer(call.dims(0)?.iter().sum::<Dim>())),
        "range_length" => |call| {
            call.give_fact(integer(crate::shapes::algebra::range_length(&call.dim(0), &call.dim(1), &call.dim(2))))
        },
        "derive_index" => |call| call.give_fact(integer(call.dim(0) * call.dim(2) + call.dim(1))),
        _ => return None,
    })
}

fn size(call: &mut Call) -> Inferred {
    if call.has("dim") {
        let (shape, axis) = call.along("dim")?;
        call.give_fact(integer(&shape[axis]))
    } else {
        call.give_fact(list(call.shape(0)?.iter().map(integer).collect()))
    }
}

/// A quantized tensor has the element type of the integers that store it, so those say nothing.
fn dtype(call: &mut Call) -> Inferred {
    let code = call.dtype(0).filter(|dtype| !matches!(dtype, DType::Int8 | DType::Uint8)).and_then(torch::dtype_code);
    call.give_fact(integer(code.map_or(Dim::UNKNOWN, Dim::from)))
}

pub fn truth(call: &mut Call, holds: Option<bool>) -> Inferred {
    call.give_fact(scalar(DType::Bool, holds.into()))
}

/// Python's `is`, where one side is `None`.
fn both_none(call: &Call) -> Option<bool> {
    let is_something = |fact: Fact| {
        matches!(fact.ty, Type::Tensor(_) | Type::Scalar(_) | Type::Sequence(_) | Type::Tuple(_) | Type::Map(..))
    };
    match (call.get(0), call.get(1)) {
        (None, None) => Some(true),
        (Some(fact), None) | (None, Some(fact)) => is_something(fact).then_some(false),
        _ => None,
    }
}

fn python_type(dtype: DType) -> Option<DType> {
    match dtype {
        DType::Bool => Some(dtype),
        _ if dtype.is_integer() => Some(DType::Int64),
        _ => dtype.is_float().then_some(DType::Float64),
    }
}

fn convert(call: &mut Call, dtype: Option<DType>) -> Inferred {
    let number = number_of(&call.fact(0)?);
    dtype.map_or(Ok(()), |dtype| call.give_fact(scalar(dtype, number.cast(dtype))))
}

fn of_one(call: &mut Call) -> Inferred {
    let dtype = if call.name().ends_with("sqrt") { Some(DType::Float64) } else { call.dtype(0) };
    let number = unary(call.name(), &call.number(0)).unwrap_or(Number::UNKNOWN);
    dtype.map_or(Ok(()), |dtype| call.give_fact(scalar(dtype, number)))
}

fn compare(call: &mut Call) -> Inferred {
    let (left, right) = (call.fact(0)?, call.fact(1)?);
    let equal = match (left.items(), right.items(), call.text(0), call.text(1)) {
        (Some(left), Some(right), ..) if left.len() != right.len() => Some(false),
        (Some(left), Some(right), ..) => {
            let pairs: Vec<_> = left.iter().zip(right).map(|(a, b)| number_of(a).equals(&number_of(b))).collect();
            if pairs.contains(&Some(false)) { Some(false) } else { pairs.iter().all(Option::is_some).then_some(true) }
        }
        (.., Ok(left), Ok(right)) => Some(left == right),
        _ => return truth(call, binary(call.name(), &number_of(&left), &number_of(&right)).and_then(|n| n.truth())),
    };
    truth(call, equal.filter(|_| matches!(call.name(), "eq" | "ne")).map(|equal| equal == (call.name() == "eq")))
}

fn arithmetic(call: &mut Call) -> Inferred {
    let (left, right) = (call.fact(0)?, call.fact(1)?);
    let (Type::Scalar(a), Type::Scalar(b)) = (&left.ty, &right.ty) else { return Ok(()) };
    let dtype = match (call.site.output(0).map(|output| &output.ty), call.name()) {
        (Some(Type::Scalar(declared)), _) => *declared,
        (_, "div" | "truediv") => DType::Float64,
        _ => *a.max(b),
    };
    let result = binary(call.name(), &number_of(&left), &number_of(&right));
    call.give_fact(scalar(dtype, result.map_or(Number::UNKNOWN, |result| result.cast(dtype))))
}

pub fn unary(operation: &str, x: &Number) -> Option<Number> {
    Some(match operation {
        "abs" => x.max(&x.negated()),
        "ceil" => x.ceil(),
        "floor" => x.floor(),
        "neg" | "negative" => x.negated(),
        "pos" => x.clone(),
        "sqrt" | "sym_sqrt" => Number::Float(x.as_float()?.sqrt()),
        "trunc" => x.truncated().into(),
        _ => return None,
    })
}

pub fn binary(operation: &str, a: &Number, b: &Number) -> Option<Number> {
    let quotient = || a.cast(DType::Float64).over(b);
    let floored = || match (a.as_int(), b.as_int()) {
        (Some(a), Some(b)) => a.floor_div(b).into(),
        _ => quotient().floor(),
    };
    let is_flag = |x: &Number| x.as_int().is_some_and(|x| matches!(x.fixed(), Some(0 | 1)));
    Some(match operation {
        "add" => a.plus(b),
        "sub" | "subtract" => a.minus(b),
        "rsub" => b.minus(a),
        "mul" | "multiply" => a.times(b),
        "div" | "divide" | "truediv" | "true_divide" => quotient(),
        "floordiv" | "floor_divide" => floored(),
        "trunc_divide" => a.over(b).truncated().into(),
        "mod" | "remainder" => a.minus(&floored().times(b)),
        "pow" => match b.as_int().and_then(Dim::fixed) {
            Some(exponent @ 0..=64) => (0..exponent).fold(1.into(), |power: Number, _| power.times(a)),
            _ => Number::Float(a.as_float()?.powf(b.as_float()?)),
        },
        "max" | "maximum" | "sym_max" => a.max(b),
        "min" | "minimum" | "sym_min" => a.min(b),
        "and" if is_flag(a) && is_flag(b) || [a, b].contains(&&0.into()) => a.times(b).truth().or(Some(false)).into(),
        "or" if is_flag(a) && is_flag(b) => a.max(b),
        "eq" => a.equals(b).into(),
        "ne" => a.equals(b).map(|equal| !equal).into(),
        "lt" => a.less_than(b).into(),
        "gt" => b.less_than(a).into(),
        "le" => a.at_most(b).into(),
        "ge" => b.at_most(a).into(),
        _ => return None,
    })
}
