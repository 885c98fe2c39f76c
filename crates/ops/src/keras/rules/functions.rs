//! `keras.ops`, and the functions of TensorFlow that Keras 2 wraps in layers. They differ in little but names.

use opscope_ir::{AttributeValue, Binary, Dim, Kind, Reduction, Unary};

use super::{activation, attention, dims, elementwise::along, indexing, list, merging, required_list, spatial};
use crate::{
    Definition,
    settings::{MatMul, Operands, Settings},
    shapes::{
        Element, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims},
        element::{BOOL, INT32},
        require,
    },
};

const ASKED: &[Element] = &[Element::FirstOf(&[Element::Named("dtype"), Element::Like(0)])];
const FLOAT: &[Element] = &[Element::Floating(&Element::Like(0))];

/// `function` is in lower case, without underscores.
pub fn define(function: &str) -> Option<Definition> {
    let activation = || activation(function).map(|it| Definition::of(Kind::Activation(it)).giving(FLOAT));
    arithmetic(function).or_else(activation).or_else(|| reduction(function)).or_else(|| other(function))
}

fn arithmetic(function: &str) -> Option<Definition> {
    let unary = |function| Some(Definition::of(Kind::Unary(function)));
    let real = |function| Some(unary(function)?.giving(FLOAT));
    let binary = match function {
        "abs" | "absolute" => return unary(Unary::Abs),
        "negative" | "neg" => return unary(Unary::Negate),
        "square" => return unary(Unary::Square),
        "sign" => return unary(Unary::Sign),
        "round" => return unary(Unary::Round),
        "logicalnot" => return unary(Unary::Not),
        "ceil" => return real(Unary::Ceil),
        "floor" => return real(Unary::Floor),
        "exp" => return real(Unary::Exp),
        "log" => return real(Unary::Log),
        "sqrt" => return real(Unary::Sqrt),
        "rsqrt" => return real(Unary::Rsqrt),
        "sin" => return real(Unary::Sin),
        "cos" => return real(Unary::Cos),
        "erf" => return real(Unary::Erf),
        "reciprocal" => return real(Unary::Reciprocal),
        "tan" | "sinh" | "cosh" | "log1p" | "log2" | "log10" | "expm1" | "exp2" => return real(Unary::Other),
        "divide" | "truedivide" | "truediv" | "realdiv" | "dividenonan" => {
            let quotient = Definition::of(Kind::Binary(Binary::Divide));
            return Some(quotient.giving(&[Element::Floating(&Element::Promoted(0, 1))]));
        }
        "add" | "addv2" | "biasadd" => Binary::Add,
        "subtract" | "sub" => Binary::Subtract,
        "multiply" | "mul" => Binary::Multiply,
        "floordivide" | "floordiv" => Binary::FloorDivide,
        "mod" | "floormod" => Binary::Modulo,
        "power" | "pow" => Binary::Power,
        "maximum" => Binary::Max,
        "minimum" => Binary::Min,
        "squareddifference" => Binary::SquaredDifference,
        "equal" | "eq" => Binary::Equal,
        "notequal" | "ne" => Binary::NotEqual,
        "less" => Binary::Less,
        "lessequal" => Binary::LessOrEqual,
        "greater" => Binary::Greater,
        "greaterequal" => Binary::GreaterOrEqual,
        "logicaland" => Binary::And,
        "logicalor" => Binary::Or,
        "logicalxor" => Binary::Xor,
        _ => return None,
    };
    Some(Definition::of(Kind::Binary(binary)).giving(if binary.is_test() { BOOL } else { &[Element::Promoted(0, 1)] }))
}

fn reduction(function: &str) -> Option<Definition> {
    let (reduction, elements) = match function.strip_prefix("reduce").unwrap_or(function) {
        "mean" => (Reduction::Mean, FLOAT),
        "sum" => (Reduction::Sum, ASKED),
        "prod" => (Reduction::Product, ASKED),
        "max" | "amax" => (Reduction::Max, ASKED),
        "min" | "amin" => (Reduction::Min, ASKED),
        "std" | "var" | "variance" | "logsumexp" | "norm" | "median" => (Reduction::Other, FLOAT),
        "all" | "any" => (Reduction::Other, BOOL),
        "argmax" | "argmin" => (Reduction::Other, &[Element::Unknown][..]),
        _ => return None,
    };
    let settings = |site: &Site| {
        written_only(site)?;
        Ok(Settings::Reduce { axes: list(site, &["axis"]).map(|it| dims(&it)), keeps_axes: site.flag("keepdims") })
    };
    Some(Definition::reading(Kind::Reduce(reduction), settings).giving(elements))
}

fn other(function: &str) -> Option<Definition> {
    Some(match function {
        "identity" | "stopgradient" | "copy" | "converttotensor" => Definition::of(Kind::Identity),
        "cast" => Definition::of(Kind::Cast).giving(&[Element::Named("dtype")]),
        "clip" | "clipbyvalue" => Definition::of(Kind::Clip),
        "where" => Definition::of(Kind::Select).giving(&[Element::Promoted(1, 2)]),
        "softmax" => Definition::reading(Kind::Softmax, along),
        "logsoftmax" => Definition::reading(Kind::LogSoftmax, along),
        "roll" => Definition::of(Kind::Roll),
        "dropout" => Definition::of(Kind::Dropout),
        "oneslike" | "zeroslike" => Definition::of(Kind::FillLike).giving(ASKED),
        "normalize" | "l2normalize" | "cumsum" | "flip" | "reverse" | "sort" | "tril" | "triu" => {
            Definition::of(Kind::Other)
        }
        "shape" => Definition::own(Kind::Measure, shape).giving(INT32),
        "getitem" => Definition::own(Kind::Slice, indexing::get_item),
        "dotproductattention" => Definition::own(Kind::Attention, attention::dot_product),
        "matmul" => Definition::reading(Kind::MatMul, |site| {
            let [transposes_left, transposes_right] =
                ["a", "b"].map(|side| site.flag(&format!("transpose_{side}")) || site.flag(&format!("adjoint_{side}")));
            Ok(MatMul { transposes_left, transposes_right, ..MatMul::of(0, 1) }.into())
        }),
        "einsum" => Definition::reading(Kind::Einsum, |site| {
            let equation = site.text("subscripts").or(site.text("equation")).ok_or(UNKNOWN_ARGUMENT)?;
            Ok(Settings::Einsum { equation: equation.to_owned().into(), operands: Operands::ALL })
        }),
        "reshape" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Reshape { shape: lengths(site, &["newshape", "shape"])? })
        }),
        "broadcastto" => Definition::reading(Kind::Broadcast, |site| {
            Ok(Settings::Broadcast { shape: lengths(site, &["shape"])?, is_mutual: false })
        }),
        "tile" => Definition::reading(Kind::Tile, |site| {
            Ok(Settings::Tile { repeats: lengths(site, &["repeats", "multiples"])? })
        }),
        "resize" => Definition::reading(Kind::Resize, |site| {
            Ok(Settings::Resize { lengths: lengths(site, &["size"])?, layout: spatial::layout(site) })
        }),
        "expanddims" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Unsqueeze { axes: dims(&required_list(site, &["axis"])?) })
        }),
        "squeeze" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Squeeze { axes: list(site, &["axis"]).map(|axes| dims(&axes)) })
        }),
        "transpose" => Definition::reading(Kind::Transpose, |site| {
            written_only(site)?;
            Ok(Settings::Transpose { order: list(site, &["axes", "perm"]).map(Into::into) })
        }),
        "swapaxes" => Definition::reading(Kind::Transpose, swap),
        "concatenate" | "concat" => Definition::reading(Kind::Concat, |site| merging::concatenation(site, 0)),
        "stack" => Definition::reading(Kind::Stack, |site| {
            Ok(Settings::Stack { parts: Operands::ALL, axis: site.int("axis").unwrap_or(0) })
        }),
        "unstack" => Definition::own(Kind::Split, |site| {
            let shape = site.shape(0)?;
            site.set_all(&algebra::reduce(shape, &[algebra::axis(site.int("axis").unwrap_or(0), shape.len())?], false))
        }),
        "split" => Definition::reading(Kind::Split, split),
        "pad" => Definition::reading(Kind::Pad, pad),
        "take" | "gather" => Definition::reading(Kind::Gather, |site| {
            let batch_axes = usize::try_from(site.int("batch_dims").unwrap_or(0)).map_err(|_| UNKNOWN_ARGUMENT)?;
            // Without an axis, NumPy's `take` flattens its input.
            let usual = (site.name() != "Take").then_some(batch_axes as i64);
            Ok(Settings::Gather {
                data: 0,
                indices: 1,
                axis: site.int("axis").or(usual).ok_or(UNKNOWN_ARGUMENT)?,
                batch_axes,
            })
        }),
        "topk" => Definition::reading(Kind::TopK, |site| {
            Ok(Settings::TopK { axis: -1, count: lengths(site, &["k"])?.iter().product() })
        })
        .giving(&[Element::Like(0), Element::Is(opscope_ir::DType::Int32)]),
        _ => return None,
    })
}

/// An axis that is computed comes as a further input, and would otherwise pass for one that is left out.
fn written_only(site: &Site) -> Inferred {
    if site.input_count() > 1 { Err(UNKNOWN_ARGUMENT) } else { Ok(()) }
}

/// Lengths that are written, or else given as the inputs after the first.
fn lengths(site: &Site, names: &[&str]) -> Inferred<Dims> {
    if site.input_count() == 1 {
        return Ok(dims(&required_list(site, names)?));
    }
    Ok((1..site.input_count()).map(|slot| site.integers(slot)).collect::<Inferred<Vec<_>>>()?.concat().into())
}

fn shape(site: &mut Site) -> Inferred {
    let lengths = site.shape(0)?;
    site.set_shape(0, &[(lengths.len() as i64).into()])?;
    site.fill(0, |index| lengths[index[0]].clone().into());
    Ok(())
}

fn swap(site: &Site) -> Inferred<Settings> {
    let rank = site.shape(0)?.len();
    let mut order: Vec<_> = (0..rank as i64).collect();
    order.swap(algebra::axis(site.required_int("axis1")?, rank)?, algebra::axis(site.required_int("axis2")?, rank)?);
    Ok(Settings::Transpose { order: Some(order.into()) })
}

fn split(site: &Site) -> Inferred<Settings> {
    let (axis, shape) = (site.int("axis").unwrap_or(0), site.shape(0)?);
    let whole = &shape[algebra::axis(axis, shape.len())?];
    let lengths = match (site.attribute("indices_or_sections"), site.attribute("num_or_size_splits")) {
        (Some(AttributeValue::Ints(cuts)), _) => {
            let place = |&cut: &i64| if cut < 0 { whole + cut } else { Dim::from(cut) };
            let ends: Vec<_> = [Dim::ZERO].into_iter().chain(cuts.iter().map(place)).chain([whole.clone()]).collect();
            ends.array_windows().map(|[start, end]| end - start).collect()
        }
        (_, Some(AttributeValue::Ints(sizes))) => {
            let rest = whole - sizes.iter().filter(|&&size| size >= 0).map(|&size| Dim::from(size)).sum::<Dim>();
            sizes.iter().map(|&size| if size < 0 { rest.clone() } else { size.into() }).collect()
        }
        (None, None) => return Err(UNKNOWN_ARGUMENT),
        _ => vec![whole.floor_div(site.output_count() as i64); site.output_count()].into(),
    };
    Ok(Settings::Split { input: 0, axis, lengths })
}

/// One pair stands for all axes.
fn pad(site: &Site) -> Inferred<Settings> {
    let (given, rank) = (required_list(site, &["pad_width", "paddings"])?, site.shape(0)?.len());
    require!([1, 2, 2 * rank].contains(&given.len()), "{} amounts do not pad {rank} axes", given.len());
    let amount = |side: usize| Dim::from(given[side % given.len()]);
    Ok(Settings::Pad { amounts: (0..rank).map(|axis| (axis as i64, amount(2 * axis), amount(2 * axis + 1))).collect() })
}
