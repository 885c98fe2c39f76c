//! Python's numbers and truth values: sizes, the arithmetic on them, and the tests that scripted code branches on.

use opscope_ir::{DType, Dim, Kind, Type};

use super::{family, pointwise, text};
use crate::{
    Definition,
    shapes::{Fact, Inferred, Number, Site, UNKNOWN_ARGUMENT, algebra, element::OWN, rules},
    torch,
};

pub fn define(name: &str) -> Option<Definition> {
    let kind = match name {
        "dim" | "dtype" | "is" | "is_floating_point" | "is_nested" | "isnot" | "numel" | "shape" | "size"
        | "sym_numel" | "sym_size" => Kind::Measure,
        _ if let Some(function) = pointwise::binary(name) => Kind::Binary(function),
        _ => pointwise::unary(name).map_or(Kind::Other, |(function, _)| Kind::Unary(function)),
    };
    Some(Definition::own(kind, rule(name)?).giving(OWN))
}

pub fn kind_without_rule(name: &str) -> Kind {
    match name {
        "assert_tensor_metadata"
        | "device"
        | "is_cuda"
        | "isinstance"
        | "layout"
        | "requires_grad"
        | "stride"
        | "sym_storage_offset"
        | "sym_stride"
        | "type" => Kind::Measure,
        "assert_async"
        | "assert_scalar"
        | "RaiseException"
        | "sym_constrain_range"
        | "sym_constrain_range_for_size"
        | "warn" => Kind::Assert,
        _ => Kind::Other,
    }
}

fn rule(name: &str) -> Option<fn(&mut Site) -> Inferred> {
    Some(match name {
        "size" | "shape" | "sym_size" => size,
        "dim" => |site| site.set_result(Fact::integer(site.shape(0)?.len() as i64)),
        "numel" | "sym_numel" => |site| site.set_result(Fact::integer(site.shape(0)?.iter().product::<Dim>())),
        "dtype" => dtype,
        "is_floating_point" => |site| truth(site, site.dtype(0).map(DType::is_float)),
        // A nested tensor has no shape.
        "is_nested" => |site| truth(site, site.shape(0).ok().map(|_| false)),
        "is" => |site| truth(site, both_none(site)),
        "isnot" => |site| truth(site, both_none(site).map(|same| !same)),
        "Int" | "IntImplicit" | "sym_int" => |site| convert(site, Some(DType::Int64)),
        "Float" | "FloatImplicit" | "sym_float" => |site| convert(site, Some(DType::Float64)),
        "Bool" => |site| convert(site, Some(DType::Bool)),
        "item" | "local_scalar_dense" | "ScalarImplicit" => |site| convert(site, site.dtype(0).and_then(python_type)),
        "not" | "sym_not" => |site| truth(site, site.number_or_unknown(0).truth().map(|holds| !holds)),
        "ceil" | "floor" | "trunc" => |site| site.set_result(Fact::integer(unary(site).truncated())),
        "neg" | "pos" | "sqrt" | "sym_sqrt" | "abs" => of_one,
        "eq" | "ne" | "lt" | "le" | "gt" | "ge" => compare,
        "add" | "and" | "div" | "floordiv" | "max" | "min" | "mod" | "mul" | "or" | "pow" | "remainder" | "sub"
        | "sym_max" | "sym_min" | "truediv" => arithmetic,
        "sym_sum" => |site| site.set_result(Fact::integer(site.integers(0)?.iter().sum::<Dim>())),
        "range_length" => |site| {
            site.set_result(Fact::integer(algebra::range_length(&site.length(0), &site.length(1), &site.length(2))))
        },
        "derive_index" => |site| site.set_result(Fact::integer(site.length(0) * site.length(2) + site.length(1))),
        _ => return None,
    })
}

fn size(site: &mut Site) -> Inferred {
    if site.has("dim") {
        let (shape, axis) = site.along("dim")?;
        site.set_result(Fact::integer(&shape[axis]))
    } else {
        site.set_result(Fact::list(site.shape(0)?.iter().map(Fact::integer).collect()))
    }
}

/// A quantized tensor has the element type of the integers that store it, so those say nothing.
fn dtype(site: &mut Site) -> Inferred {
    let code = site.dtype(0).filter(|dtype| !matches!(dtype, DType::Int8 | DType::Uint8)).and_then(torch::dtype_code);
    site.set_result(Fact::integer(code.map_or(Dim::UNKNOWN, Dim::from)))
}

pub fn truth(site: &mut Site, holds: Option<bool>) -> Inferred {
    site.set_result(Fact::bare(DType::Bool, holds.into()))
}

/// Python's `is`, where one side is `None`.
fn both_none(site: &Site) -> Option<bool> {
    let is_something = |fact: &Fact| {
        matches!(fact.ty, Type::Tensor(_) | Type::Scalar(_) | Type::Sequence(_) | Type::Tuple(_) | Type::Map(..))
    };
    match (site.input(0), site.input(1)) {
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

fn convert(site: &mut Site, dtype: Option<DType>) -> Inferred {
    let number = site.required(0)?.number_or_unknown();
    dtype.map_or(Ok(()), |dtype| site.set_result(Fact::bare(dtype, number.cast(dtype))))
}

fn of_one(site: &mut Site) -> Inferred {
    let dtype = if family(site).ends_with("sqrt") { Some(DType::Float64) } else { site.dtype(0) };
    let number = unary(site);
    dtype.map_or(Ok(()), |dtype| site.set_result(Fact::bare(dtype, number)))
}

fn compare(site: &mut Site) -> Inferred {
    let (left, right) = (site.required(0)?, site.required(1)?);
    let equal = match (left.items(), right.items(), text(site, 0), text(site, 1)) {
        (Some(left), Some(right), ..) if left.len() != right.len() => Some(false),
        (Some(left), Some(right), ..) => {
            let pairs: Vec<_> =
                left.iter().zip(right).map(|(a, b)| a.number_or_unknown().equals(&b.number_or_unknown())).collect();
            if pairs.contains(&Some(false)) { Some(false) } else { pairs.iter().all(Option::is_some).then_some(true) }
        }
        (.., Ok(left), Ok(right)) => Some(left == right),
        _ => return truth(site, binary(site, DType::Bool)?.truth()),
    };
    truth(site, equal.filter(|_| matches!(family(site), "eq" | "ne")).map(|equal| equal == (family(site) == "eq")))
}

fn arithmetic(site: &mut Site) -> Inferred {
    let (left, right) = (site.required(0)?, site.required(1)?);
    let (Type::Scalar(a), Type::Scalar(b)) = (&left.ty, &right.ty) else { return Ok(()) };
    let dtype = match (site.output(0).map(|output| &output.ty), family(site)) {
        (Some(Type::Scalar(declared)), _) => *declared,
        (_, "div" | "truediv") => DType::Float64,
        _ => *a.max(b),
    };
    site.set_result(Fact::bare(dtype, binary(site, dtype)?.cast(dtype)))
}

/// Only `+x` is of no kind.
fn unary(site: &Site) -> Number {
    let x = site.number_or_unknown(0);
    pointwise::unary(family(site)).map_or_else(|| x.clone(), |(function, _)| rules::unary(function, &x))
}

fn binary(site: &Site, dtype: DType) -> Inferred<Number> {
    let function = pointwise::binary(family(site)).ok_or(UNKNOWN_ARGUMENT)?;
    Ok(rules::binary(function, &site.required(0)?.number_or_unknown(), &site.required(1)?.number_or_unknown(), dtype))
}
