//! Operators whose result has the shape of their input, or of their inputs broadcast together.

use opscope_ir::{DType, Dim};

use super::{
    Call, Recipe,
    call::shape_of,
    element::{BOOL, Element::*, FLOAT, INDEX, SAME, WITH_INDICES},
    scalars,
};
use crate::shapes::{
    algebra::{self, Dims},
    rule::Inferred,
};

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name {
        "alias"
        | "clone"
        | "contiguous"
        | "cpu"
        | "cuda"
        | "data"
        | "detach"
        | "lift_fresh"
        | "pin_memory"
        | "positive"
        | "resolve_conj"
        | "resolve_neg"
        | "to"
        | "convert_element_type" => (SAME, converted),
        "type_as" => (&[Like(1)], converted),
        "neg" | "negative" | "ceil" | "floor" | "trunc" => (SAME, unary),
        "alpha_dropout"
        | "bernoulli"
        | "bitwise_not"
        | "cauchy"
        | "celu"
        | "channel_shuffle"
        | "conj"
        | "conj_physical"
        | "copy"
        | "dropout"
        | "elu"
        | "embedding_renorm"
        | "exponential"
        | "feature_alpha_dropout"
        | "feature_dropout"
        | "fill"
        | "fill_diagonal"
        | "fix"
        | "flip"
        | "fliplr"
        | "flipud"
        | "frac"
        | "gelu"
        | "hardshrink"
        | "hardsigmoid"
        | "hardswish"
        | "hardtanh"
        | "index_add"
        | "index_copy"
        | "index_fill"
        | "index_put"
        | "index_put_impl"
        | "index_reduce"
        | "inverse"
        | "invert"
        | "leaky_relu"
        | "linalg_inv"
        | "log_sigmoid"
        | "log_softmax"
        | "logcumsumexp"
        | "masked_softmax"
        | "mish"
        | "nan_to_num"
        | "prelu"
        | "prelu_kernel"
        | "msort"
        | "square"
        | "put"
        | "random"
        | "relu"
        | "relu6"
        | "renorm"
        | "requires_grad"
        | "roll"
        | "round"
        | "rrelu"
        | "safe_softmax"
        | "scatter"
        | "scatter_add"
        | "scatter_reduce"
        | "select_scatter"
        | "selu"
        | "sgn"
        | "sign"
        | "silu"
        | "slice_scatter"
        | "softmax"
        | "softplus"
        | "softshrink"
        | "threshold"
        | "tril"
        | "triu"
        | "uniform"
        | "weight_norm"
        | "zero"
        | "as_strided_scatter"
        | "diagonal_scatter"
        | "unsafe_index_put"
        | "fft_fftshift"
        | "fft_ifftshift"
        | "fake_quantize_per_channel_affine"
        | "fake_quantize_per_tensor_affine"
        | "int_repr"
        | "quantize_per_channel"
        | "quantize_per_tensor"
        | "quantize_per_tensor_dynamic" => (SAME, same),
        "batch_norm" | "instance_norm" => (&[Weighted(1)], same),
        "group_norm" | "layer_norm" | "rms_norm" => (&[Weighted(2)], same),
        "native_batch_norm"
        | "native_batch_norm_legit"
        | "native_batch_norm_legit_functional"
        | "native_batch_norm_legit_no_training"
        | "native_group_norm"
        | "native_layer_norm" => (SAME, with_statistics),
        "acos" | "acosh" | "arccos" | "arcsin" | "arctan" | "asin" | "asinh" | "atan" | "atanh" | "cos" | "cosh"
        | "deg2rad" | "digamma" | "erf" | "erfc" | "erfinv" | "exp" | "exp2" | "expm1" | "i0" | "lgamma" | "log"
        | "log10" | "log1p" | "log2" | "logit" | "rad2deg" | "reciprocal" | "rsqrt" | "sigmoid" | "sin" | "sinc"
        | "sinh" | "special_erf" | "special_expit" | "sqrt" | "tan" | "tanh" => (FLOAT, same),
        "abs" | "absolute" | "imag" | "real" => (&[Real(&Like(0))], same),
        "angle" => (&[Real(&Floating(&Like(0)))], same),
        "cumprod" | "cumsum" => (&[Summed], same),
        "cummax" | "cummin" | "sort" => (WITH_INDICES, same),
        "argsort" => (INDEX, same),
        "native_dropout" => (&[Like(0), Is(DType::Bool)], same),
        "dequantize" => (&[Is(DType::Float32)], same),
        "isfinite" | "isin" | "isinf" | "isnan" | "isneginf" | "isposinf" | "isreal" | "logical_not" | "signbit" => {
            (BOOL, same)
        }
        "add"
        | "and"
        | "bitwise_and"
        | "bitwise_left_shift"
        | "bitwise_or"
        | "bitwise_right_shift"
        | "bitwise_xor"
        | "clamp_max"
        | "clamp_min"
        | "floor_divide"
        | "fmax"
        | "fmin"
        | "fmod"
        | "gcd"
        | "heaviside"
        | "lcm"
        | "iand"
        | "ior"
        | "ixor"
        | "lshift"
        | "maximum"
        | "minimum"
        | "mul"
        | "multiply"
        | "or"
        | "pow"
        | "remainder"
        | "rshift"
        | "rsub"
        | "sub"
        | "subtract"
        | "xor"
        | "cross"
        | "linalg_cross" => (&[Promoted(0, 1)], binary),
        "atan2" | "arctan2" | "copysign" | "hypot" | "logaddexp" | "true_divide" | "xlogy" => {
            (&[Floating(&Promoted(0, 1))], binary)
        }
        "div" | "divide" => (&[Floating(&Promoted(0, 1))], divide),
        "complex" | "polar" => (&[Complex(&Like(0))], binary),
        "eq" | "ge" | "greater" | "greater_equal" | "gt" | "isclose" | "le" | "less" | "less_equal" | "logical_and"
        | "logical_or" | "logical_xor" | "lt" | "ne" | "not_equal" => (BOOL, binary),
        "masked_fill" | "masked_scatter" => (SAME, |call| broadcast(call, 2)),
        "addcdiv" | "addcmul" | "clamp" | "clip" | "lerp" => (&[Promoted(0, 2)], |call| broadcast(call, 3)),
        "where" => (&[Promoted(1, 2)], select),
        "glu" => (SAME, gate),
        _ => return None,
    })
}

pub fn quantized(name: &str) -> Option<Recipe> {
    Some(match name {
        "add" | "add_relu" | "mul" | "mul_relu" => (SAME, |call| broadcast(call, 2)),
        "add_scalar" | "add_scalar_relu" | "clamp" | "mul_scalar" | "mul_scalar_relu" | "sigmoid" => (SAME, same),
        _ if name.starts_with("batch_norm") || name.starts_with("quantize_per") => (SAME, same),
        _ if name.starts_with("dequantize_per") => (&[], dequantized),
        _ => return None,
    })
}

pub fn same(call: &mut Call) -> Inferred {
    call.give(&call.shape(0)?)
}

/// Here `dtype` is the type of the input.
fn dequantized(call: &mut Call) -> Inferred {
    if call.site.output(0).is_some_and(|output| output.ty.dtype().is_none()) && !call.has("out_dtype") {
        call.site.set_dtype(0, Some(DType::Float32));
    }
    same(call)
}

fn converted(call: &mut Call) -> Inferred {
    if call.name() == "to" && call.has("other") {
        call.site.set_dtype(0, call.dtype("other"));
    }
    same(call)?;
    if let Some(numbers) = call.fact(0)?.numbers() {
        call.give_numbers(numbers);
    }
    Ok(())
}

fn unary(call: &mut Call) -> Inferred {
    same(call)?;
    if let Some(number) = call.fact(0)?.number().and_then(|number| scalars::unary(call.name(), number)) {
        call.give_numbers(&[number]);
    }
    Ok(())
}

/// Tracing does its arithmetic on sizes with scalar tensors, so their values are followed.
pub fn binary(call: &mut Call) -> Inferred {
    broadcast(call, 2)?;
    let operation =
        if call.has("rounding_mode") { call.text("rounding_mode")? + "_divide" } else { call.name().to_owned() };
    let (left, right) = (call.fact(0)?, call.fact(1)?);
    let unscaled = call.get("alpha").is_none_or(|alpha| alpha.number().and_then(|n| n.as_float()) == Some(1.0));
    let result = left.number().zip(right.number()).and_then(|(left, right)| scalars::binary(&operation, left, right));
    if let Some(result) = result.filter(|_| unscaled) {
        call.give_numbers(&[result]);
    }
    Ok(())
}

fn divide(call: &mut Call) -> Inferred {
    if call.has("rounding_mode") {
        call.declare_outputs(&[Promoted(0, 1)]);
    }
    binary(call)
}

/// Broadcasts so many leading arguments, leaving out those that are `None`.
fn broadcast(call: &mut Call, count: usize) -> Inferred {
    let mut operands = (0..count).filter_map(|position| call.get(position));
    let shape = operands.try_fold(Dims::new(), |shape, operand| algebra::broadcast(&shape, &shape_of(&operand)?))?;
    call.give(&shape)
}

fn select(call: &mut Call) -> Inferred {
    if call.has(1) { broadcast(call, 3) } else { super::indexing::nonzero_tuple(call) }
}

fn gate(call: &mut Call) -> Inferred {
    let (mut shape, axis) = call.along("dim")?;
    shape[axis] = shape[axis].floor_div(2);
    call.give(&shape)
}

/// The normalised input, then the mean and the inverse deviation.
fn with_statistics(call: &mut Call) -> Inferred {
    let input = call.shape(0)?;
    call.site.set_shape(0, &input)?;
    let statistics = match call.name() {
        "native_group_norm" => Dims::from_iter([call.dim("N"), call.dim("group")]),
        "native_layer_norm" => {
            let kept = input.len().saturating_sub(call.items("normalized_shape")?.len());
            algebra::reduce(&input, &(kept..input.len()).collect::<Vec<_>>(), true)
        }
        _ if call.flag("training")? => Dims::from_iter([input.get(1).cloned().unwrap_or(Dim::UNKNOWN)]),
        // Out of training their lengths depend on the device.
        _ => return Ok(()),
    };
    (1..call.site.output_count()).try_for_each(|slot| call.site.set_shape(slot, &statistics))
}
