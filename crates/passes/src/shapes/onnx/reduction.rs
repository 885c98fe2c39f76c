//! Reductions, sorting and losses.

use opscope_ir::{DType, Dim};

use super::{INT64, SAME, listed, unchanged};
use crate::shapes::{
    algebra::{self, Dims, fixed},
    number::Number,
    rule::{
        Element::{Is, Like},
        Inferred,
        Rule::{self, Plain},
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMean" | "ReduceSumSquare" => {
            Plain(SAME, |site| reduce(site, 1))
        }
        "ReduceSum" => Plain(SAME, |site| fold(site, Number::plus)),
        "ReduceProd" => Plain(SAME, |site| fold(site, Number::times)),
        "ReduceMin" => Plain(SAME, |site| fold(site, Number::min)),
        "ReduceMax" => Plain(SAME, |site| fold(site, Number::max)),
        "ArgMax" | "ArgMin" => Plain(INT64, arg_extreme),
        "TopK" => Plain(&[Like(0), Is(DType::Int64)], top_k),
        "Det" => Plain(SAME, |site| {
            let input = site.shape(0)?;
            site.set_shape(0, &input[..algebra::axis(-2, input.len())?])
        }),
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => Plain(SAME, loss),
        _ => return None,
    })
}

/// The axes are an attribute or the input in this slot.
pub fn reduce(site: &mut Site, axes_slot: usize) -> Inferred {
    let keep = site.int("keepdims") != Some(0);
    let axes = listed(site, "axes", axes_slot)?.unwrap_or_default();
    if axes.is_empty() && site.flag("noop_with_empty_axes") {
        return unchanged(site);
    } else if axes.is_empty() && !keep {
        return site.set_shape(0, &[]);
    }
    let input = site.shape(0)?;
    let axes = match fixed(&axes) {
        Some(axes) if axes.is_empty() => (0..input.len()).collect(),
        Some(axes) => algebra::axes(&axes, input.len())?,
        None => return site.set_rank(0, input.len().saturating_sub(if keep { 0 } else { axes.len() })),
    };
    site.set_shape(0, &algebra::reduce(input, &axes, keep))
}

fn fold(site: &mut Site, operation: fn(&Number, &Number) -> Number) -> Inferred {
    reduce(site, 1)?;
    let is_total =
        site.output(0).and_then(|output| output.ty.shape()).is_some_and(|dims| dims.iter().all(|dim| *dim == Dim::ONE));
    if let Some(((first, rest), dtype)) =
        site.numbers(0).filter(|_| is_total).and_then(<[_]>::split_first).zip(site.dtype(0))
    {
        site.fill(0, |_| rest.iter().fold(first.clone(), |result, next| operation(&result, next).cast(dtype)));
    }
    Ok(())
}

fn arg_extreme(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let axis = algebra::axis(site.int("axis").unwrap_or(0), input.len())?;
    site.set_shape(0, &algebra::reduce(input, &[axis], site.int("keepdims") != Some(0)))
}

fn top_k(site: &mut Site) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    let axis = algebra::axis(site.int("axis").unwrap_or(-1), dims.len())?;
    let k = site.int("k").map_or_else(|| site.integer(1), |k| Ok(k.into()))?;
    dims[axis] = site.shared(k);
    site.set_shape(0, &dims)?;
    site.set_shape(1, &dims)
}

fn loss(site: &mut Site) -> Inferred {
    site.copy_shape(0, 1)?;
    if site.text("reduction") == Some("none") { site.copy_shape(1, 0) } else { site.set_shape(0, &[]) }
}
