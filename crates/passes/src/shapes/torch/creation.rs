//! Operators that make a tensor from sizes and numbers.

use opscope_ir::{DType, Dim, Type};

use super::{
    Call, Recipe,
    call::{UNKNOWN_ARGUMENT, number_of},
    element::{Element, Element::*, SAME},
    pointwise,
};
use crate::shapes::{
    algebra::{self, Dims},
    number::Number,
    rule::Inferred,
};

const DEFAULT: &[Element] = &[Is(DType::Float32)];
const LONG: &[Element] = &[Is(DType::Int64)];

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name {
        "empty" | "empty_permuted" | "empty_strided" | "ones" | "rand" | "randn" | "zeros" => (DEFAULT, sized),
        "randint" => (LONG, sized),
        "full" => (&[Like(1)], sized),
        "new_empty" | "new_empty_strided" | "new_full" | "new_ones" | "new_zeros" => (SAME, sized),
        "empty_like" | "full_like" | "ones_like" | "rand_like" | "randint_like" | "randn_like" | "zeros_like" => {
            (SAME, pointwise::same)
        }
        "normal" => (&[Floating(&Promoted(0, 1))], normal),
        "arange" => (&[], range),
        "linspace" | "logspace" => (&[], spaced),
        "randperm" => (LONG, |call| call.give(&[call.dim(0)])),
        "bartlett_window" | "blackman_window" | "hamming_window" | "hann_window" | "kaiser_window" => {
            (DEFAULT, |call| call.give(&[call.dim(0)]))
        }
        "eye" => (DEFAULT, |call| call.give(&[call.dim("n"), call.dim(if call.has("m") { "m" } else { "n" })])),
        "scalar_tensor" => (DEFAULT, from_data),
        "as_tensor" | "tensor" => (SAME, from_data),
        "NumToTensor" => (&[], number_to_tensor),
        "shape_as_tensor" => (LONG, shape_as_tensor),
        _ => return None,
    })
}

fn sized(call: &mut Call) -> Inferred {
    call.give(&call.dims("size")?)
}

fn normal(call: &mut Call) -> Inferred {
    if call.has("size") {
        sized(call)
    } else if call.has("self") {
        pointwise::same(call)
    } else {
        pointwise::binary(call)
    }
}

fn range(call: &mut Call) -> Inferred {
    let is_float = |name| call.get(name).map_or(Some(false), |bound| Some(bound.ty.dtype()?.is_float()));
    let floats: Option<Vec<_>> = ["start", "end", "step"].into_iter().map(is_float).collect();
    call.declare_outputs(floats.map_or(&[Requested], |floats| if floats.contains(&true) { DEFAULT } else { LONG }));
    let bound = |name, default: i64| if call.has(name) { call.number(name) } else { default.into() };
    let length = match (bound("start", 0), bound("end", 0), bound("step", 1)) {
        (Number::Int(start), Number::Int(end), Number::Int(step)) => algebra::range_length(&start, &end, &step),
        (start, end, step) => end.minus(&start).cast(DType::Float64).over(&step).ceil().truncated().max(0),
    };
    call.give(&[length])
}

fn spaced(call: &mut Call) -> Inferred {
    let is_complex = [0, 1].into_iter().any(|bound| call.dtype(bound).is_some_and(DType::is_complex));
    call.declare_outputs(if is_complex { &[Is(DType::Complex64)] } else { DEFAULT });
    call.give(&[call.dim("steps")])
}

/// From a number, a tensor, or nested lists of numbers.
fn from_data(call: &mut Call) -> Inferred {
    let data = call.fact(0)?;
    let (mut shape, mut inner) = (Dims::new(), &data);
    while let Some(items) = inner.items() {
        shape.push((items.len() as i64).into());
        let Some(first) = items.first() else { return call.give(&shape) };
        inner = first;
    }
    shape.extend(super::call::shape_of(inner)?.iter().cloned());
    call.give(&shape)?;
    match (data.items(), data.numbers()) {
        (Some(items), _) if shape.len() == 1 => call.give_numbers(&items.iter().map(number_of).collect::<Vec<_>>()),
        (_, Some(numbers)) => call.give_numbers(numbers),
        _ => {}
    }
    Ok(())
}

/// Unlike `tensor`, it keeps a Python float's 64 bits.
fn number_to_tensor(call: &mut Call) -> Inferred {
    let number = call.fact(0)?;
    call.site.set_dtype(0, if let Type::Scalar(dtype) = number.ty { Some(dtype) } else { None });
    call.give(&[])?;
    call.give_numbers(number.numbers().ok_or(UNKNOWN_ARGUMENT)?);
    Ok(())
}

fn shape_as_tensor(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    call.give(&[Dim::from(shape.len() as i64)])?;
    call.give_numbers(&shape.iter().cloned().map(Number::from).collect::<Vec<_>>());
    Ok(())
}
