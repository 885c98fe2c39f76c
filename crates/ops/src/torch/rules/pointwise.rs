//! Operators whose result has the shape of their input, or of their inputs broadcast together.

use opscope_ir::{Activation, Binary, DType, Dim, Kind, Normalization, Unary};
use smallvec::SmallVec;

use super::{family, text};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{self, Complex, Floating, Is, Like, Promoted, Real, Summed, Unknown, Weighted},
        Inferred, Number, Site,
        algebra::{self, Dims},
        element::{BOOL, FLOAT32, INDEX, OWN, SAME, WITH_INDICES},
        rules::{self, unchanged},
    },
    torch::Schema,
};

const FLOAT: &[Element] = &[Floating(&Like(0))];
const PROMOTED: &[Element] = &[Promoted(0, 1)];

/// Operators of no kind whose result has the type and shape of their first argument.
const KEEPING_SHAPE: &str = "as_strided_scatter channel_shuffle copy diagonal_scatter embedding_renorm fft_fftshift \
    fft_ifftshift fill fill_diagonal flip fliplr flipud index_add index_copy index_fill index_put index_put_impl \
    index_reduce int_repr inverse linalg_inv logcumsumexp msort put renorm requires_grad scatter scatter_add \
    scatter_reduce select_scatter slice_scatter tril triu unsafe_index_put weight_norm zero";

pub fn define(name: &str, schema: &Schema) -> Option<Definition> {
    let normalizing = Kind::Normalization;
    Some(match name {
        "roll" => Definition::own(Kind::Roll, |site| site.copy_shape(0, 0)),
        "alias" | "detach" | "lift_fresh" => Definition::of(Kind::Identity),
        "clone" | "contiguous" | "cpu" | "cuda" | "data" | "pin_memory" | "positive" | "resolve_conj"
        | "resolve_neg" => Definition::of(Kind::Copy),
        "to" | "convert_element_type" => Definition::own(Kind::Cast, convert),
        "type_as" => Definition::of(Kind::CastLike).giving(&[Like(1)]),
        "alpha_dropout" | "dropout" | "feature_alpha_dropout" | "feature_dropout" => Definition::of(Kind::Dropout),
        "native_dropout" => Definition::of(Kind::Dropout).giving(&[Like(0), Is(DType::Bool)]),
        "bernoulli" | "cauchy" | "exponential" | "random" | "uniform" => Definition::of(Kind::Random),
        "sigmoid" | "special_expit" => Definition::of(Kind::Activation(Activation::Sigmoid)).giving(FLOAT),
        "tanh" => Definition::of(Kind::Activation(Activation::Tanh)).giving(FLOAT),
        _ if let Some(activation) = activation(name) => Definition::of(Kind::Activation(activation)),
        "round" if schema.argument("decimals").is_some() => Definition::of(Kind::Unary(Unary::Other)),
        _ if let Some((function, elements)) = unary(name) => Definition::of(Kind::Unary(function)).giving(elements),
        "safe_softmax" | "softmax" => Definition::reading(Kind::Softmax, along),
        "masked_softmax" => Definition::of(Kind::Softmax),
        "log_softmax" => Definition::reading(Kind::LogSoftmax, along),
        _ if KEEPING_SHAPE.split_whitespace().any(|known| known == name) => Definition::of(Kind::Other),
        "fake_quantize_per_channel_affine" | "fake_quantize_per_tensor_affine" => Definition::of(Kind::FakeQuantize),
        "quantize_per_channel" | "quantize_per_tensor" => Definition::of(Kind::Quantize),
        "quantize_per_tensor_dynamic" => Definition::of(Kind::DynamicQuantize),
        "dequantize" => Definition::of(Kind::Dequantize).giving(FLOAT32),
        "batch_norm" => Definition::of(normalizing(Normalization::Batch)).giving(&[Weighted(1)]),
        "instance_norm" => Definition::of(normalizing(Normalization::Instance)).giving(&[Weighted(1)]),
        "group_norm" => Definition::of(normalizing(Normalization::Group)).giving(&[Weighted(2)]),
        "layer_norm" => Definition::of(normalizing(Normalization::Layer)).giving(&[Weighted(2)]),
        "rms_norm" => Definition::of(normalizing(Normalization::Rms)).giving(&[Weighted(2)]),
        "native_batch_norm"
        | "native_batch_norm_legit"
        | "native_batch_norm_legit_functional"
        | "native_batch_norm_legit_no_training" => Definition::own(normalizing(Normalization::Batch), with_statistics),
        "batch_norm_no_update" => Definition::own(normalizing(Normalization::Batch), |site| site.copy_shape(0, 0)),
        "fused_rms_norm" => {
            Definition::own(normalizing(Normalization::Rms), |site| site.copy_shape(0, 0)).giving(&[Like(0), Unknown])
        }
        "weight_norm_interface" => Definition::other(|site| site.set_each(&[site.shape(0)?, site.shape(1)?])),
        "native_group_norm" => Definition::own(normalizing(Normalization::Group), with_statistics),
        "native_layer_norm" => Definition::own(normalizing(Normalization::Layer), with_statistics),
        "cumprod" | "cumsum" => Definition::of(Kind::Other).giving(&[Summed]),
        "cummax" | "cummin" | "sort" => Definition::of(Kind::Other).giving(WITH_INDICES),
        "argsort" => Definition::of(Kind::Other).giving(INDEX),
        "isin" => Definition::of(Kind::Other).giving(BOOL),
        "max" | "min" if schema.argument("other").is_none() => return None,
        "add" => Definition::own(Kind::Binary(Binary::Add), scaled).giving(PROMOTED),
        "sub" | "subtract" => Definition::own(Kind::Binary(Binary::Subtract), scaled).giving(PROMOTED),
        "rsub" => Definition::own(Kind::Binary(Binary::Other), subtract_from).giving(PROMOTED),
        "div" | "divide" | "true_divide" => {
            Definition::own(Kind::Binary(Binary::Divide), divide).giving(&[Floating(&Promoted(0, 1))])
        }
        _ if let Some(function) = binary(name) => {
            Definition::of(Kind::Binary(function)).giving(if function.is_test() { BOOL } else { PROMOTED })
        }
        "atan2" | "ldexp" | "logaddexp2" | "arctan2" | "copysign" | "hypot" | "logaddexp" | "xlogy" => {
            Definition::of(Kind::Binary(Binary::Other)).giving(&[Floating(&Promoted(0, 1))])
        }
        "complex" | "polar" => Definition::of(Kind::Binary(Binary::Other)).giving(&[Complex(&Like(0))]),
        "isclose" => Definition::of(Kind::Binary(Binary::Other)).giving(BOOL),
        "cross" | "linalg_cross" => Definition::other(|site| broadcast(site, 2)).giving(PROMOTED),
        "masked_fill" => Definition::own(Kind::Select, |site| broadcast(site, 2)),
        "masked_scatter" => Definition::other(|site| broadcast(site, 2)),
        "clamp" | "clip" => Definition::own(Kind::Clip, |site| broadcast(site, 3)).giving(&[Promoted(0, 2)]),
        "addcdiv" | "addcmul" | "lerp" => Definition::other(|site| broadcast(site, 3)).giving(&[Promoted(0, 2)]),
        "where" if schema.arguments.len() == 1 => Definition::other(super::indexing::nonzero_tuple),
        "where" => Definition::of(Kind::Select).giving(&[Promoted(1, 2)]),
        "glu" => Definition::other(gate),
        _ => return None,
    })
}

pub fn quantized(name: &str) -> Option<Definition> {
    Some(match name {
        "add" | "add_relu" => Definition::own(Kind::Binary(Binary::Add), |site| broadcast(site, 2)),
        "mul" | "mul_relu" => Definition::own(Kind::Binary(Binary::Multiply), |site| broadcast(site, 2)),
        "add_scalar" | "add_scalar_relu" | "mul_scalar" | "mul_scalar_relu" => Definition::of(Kind::Other),
        "clamp" => Definition::of(Kind::Clip),
        "sigmoid" => Definition::of(Kind::Activation(Activation::Sigmoid)),
        _ if name.starts_with("batch_norm") => Definition::of(Kind::Normalization(Normalization::Batch)),
        _ if name.starts_with("quantize_per") => Definition::of(Kind::Quantize),
        _ if name.starts_with("dequantize_per") => Definition::own(Kind::Dequantize, dequantized).giving(OWN),
        _ => return None,
    })
}

fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "elu" => Activation::Elu,
        "gelu" => Activation::Gelu,
        "hardsigmoid" => Activation::HardSigmoid,
        "hardswish" => Activation::HardSwish,
        "leaky_relu" => Activation::LeakyRelu,
        "mish" => Activation::Mish,
        "prelu" | "prelu_kernel" => Activation::PRelu,
        "relu" => Activation::Relu,
        "relu6" => Activation::Relu6,
        "silu" => Activation::Silu,
        "softplus" => Activation::Softplus,
        "celu" | "hardshrink" | "hardtanh" | "log_sigmoid" | "rrelu" | "selu" | "softshrink" | "threshold" => {
            Activation::Other
        }
        _ => return None,
    })
}

pub fn unary(name: &str) -> Option<(Unary, &'static [Element])> {
    Some(match name {
        "abs" | "absolute" => (Unary::Abs, &[Real(&Like(0))]),
        "ceil" => (Unary::Ceil, SAME),
        "cos" => (Unary::Cos, FLOAT),
        "erf" | "special_erf" => (Unary::Erf, FLOAT),
        "exp" => (Unary::Exp, FLOAT),
        "floor" => (Unary::Floor, SAME),
        "log" => (Unary::Log, FLOAT),
        "logical_not" => (Unary::Not, BOOL),
        "neg" | "negative" => (Unary::Negate, SAME),
        "reciprocal" => (Unary::Reciprocal, FLOAT),
        "round" => (Unary::Round, SAME),
        "rsqrt" => (Unary::Rsqrt, FLOAT),
        "sgn" | "sign" => (Unary::Sign, SAME),
        "sin" => (Unary::Sin, FLOAT),
        "sqrt" | "sym_sqrt" => (Unary::Sqrt, FLOAT),
        "square" => (Unary::Square, SAME),
        "fix" | "trunc" => (Unary::Truncate, SAME),
        "bitwise_not" | "conj" | "conj_physical" | "frac" | "invert" | "nan_to_num" => (Unary::Other, SAME),
        "acos" | "acosh" | "arccos" | "arcsin" | "arctan" | "asin" | "asinh" | "atan" | "atanh" | "cosh"
        | "deg2rad" | "digamma" | "erfc" | "erfinv" | "exp2" | "expm1" | "i0" | "lgamma" | "log10" | "log1p"
        | "log2" | "logit" | "rad2deg" | "arccosh" | "arcsinh" | "arctanh" | "special_logit" | "sinc" | "sinh"
        | "tan" => (Unary::Other, FLOAT),
        "imag" | "real" => (Unary::Other, &[Real(&Like(0))]),
        "angle" => (Unary::Other, &[Real(&Floating(&Like(0)))]),
        "isfinite" | "isinf" | "isnan" | "isneginf" | "isposinf" | "isreal" | "signbit" => (Unary::Other, BOOL),
        _ => return None,
    })
}

/// Of tensors and of Python's numbers.
pub fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Binary::Add,
        "sub" => Binary::Subtract,
        "mul" | "multiply" => Binary::Multiply,
        "div" | "truediv" => Binary::Divide,
        "floor_divide" | "floordiv" => Binary::FloorDivide,
        "mod" | "remainder" => Binary::Modulo,
        "pow" => Binary::Power,
        "clamp_max" | "min" | "minimum" | "sym_min" => Binary::Min,
        "clamp_min" | "max" | "maximum" | "sym_max" => Binary::Max,
        "and" | "bitwise_and" | "iand" => Binary::BitwiseAnd,
        "or" | "bitwise_or" | "ior" => Binary::BitwiseOr,
        "logical_and" => Binary::And,
        "logical_or" => Binary::Or,
        "logical_xor" => Binary::Xor,
        "eq" => Binary::Equal,
        "ne" | "not_equal" => Binary::NotEqual,
        "lt" | "less" => Binary::Less,
        "le" | "less_equal" => Binary::LessOrEqual,
        "gt" | "greater" => Binary::Greater,
        "ge" | "greater_equal" => Binary::GreaterOrEqual,
        "bitwise_left_shift"
        | "bitwise_right_shift"
        | "bitwise_xor"
        | "fmax"
        | "fmin"
        | "fmod"
        | "gcd"
        | "heaviside"
        | "ixor"
        | "lcm"
        | "lshift"
        | "rshift"
        | "xor" => Binary::Other,
        _ => return None,
    })
}

fn along(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Along { axis: site.length("dim") })
}

/// Here `dtype` is the type of the input.
fn dequantized(site: &mut Site) -> Inferred {
    if site.output(0).is_some_and(|output| output.ty.dtype().is_none()) && !site.has("out_dtype") {
        site.set_dtype(0, Some(DType::Float32));
    }
    unchanged(site)
}

fn convert(site: &mut Site) -> Inferred {
    if site.has("other") {
        site.set_dtype(0, site.dtype("other"));
    }
    rules::of_kind(site)
}

fn is_unscaled(site: &Site) -> bool {
    site.input("alpha").is_none_or(|alpha| alpha.number().and_then(Number::as_float) == Some(1.0))
}

/// A sum or difference, whose second operand may be scaled by `alpha`.
fn scaled(site: &mut Site) -> Inferred {
    if is_unscaled(site) { rules::of_kind(site) } else { broadcast(site, 2) }
}

fn subtract_from(site: &mut Site) -> Inferred {
    broadcast(site, 2)?;
    if is_unscaled(site) {
        site.combine(&[site.required(0)?, site.required(1)?], |numbers| numbers[1].minus(numbers[0]));
    }
    Ok(())
}

fn divide(site: &mut Site) -> Inferred {
    if !site.has("rounding_mode") {
        return rules::of_kind(site);
    }
    site.declare_outputs(PROMOTED);
    if text(site, "rounding_mode") == Ok("floor") {
        return rules::fold(site, 0..2, Binary::FloorDivide);
    }
    broadcast(site, 2)?;
    if text(site, "rounding_mode") == Ok("trunc") {
        site.combine(&[site.required(0)?, site.required(1)?], |numbers| numbers[0].over(numbers[1]).truncated().into());
    }
    Ok(())
}

/// Broadcasts so many leading arguments, leaving out those that are `None`.
fn broadcast(site: &mut Site, count: usize) -> Inferred {
    let present: SmallVec<[usize; 3]> = (0..count).filter(|&position| site.has(position)).collect();
    rules::broadcast(site, present)
}

fn gate(site: &mut Site) -> Inferred {
    let (mut shape, axis) = site.along("dim")?;
    shape[axis] = shape[axis].floor_div(2);
    site.set_all(&shape)
}

/// The normalised input, then the mean and the inverse deviation.
fn with_statistics(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    site.set_shape(0, input)?;
    let statistics = match family(site) {
        "native_group_norm" => Dims::from_iter([site.length("N"), site.length("group")]),
        "native_layer_norm" => {
            let kept = input.len().saturating_sub(site.items("normalized_shape")?.len());
            algebra::reduce(input, &(kept..input.len()).collect::<Vec<_>>(), true)
        }
        _ if site.is_true("training")? => Dims::from_iter([input.get(1).cloned().unwrap_or(Dim::UNKNOWN)]),
        // Out of training their lengths depend on the device.
        _ => return Ok(()),
    };
    (1..site.output_count()).try_for_each(|slot| site.set_shape(slot, &statistics))
}
