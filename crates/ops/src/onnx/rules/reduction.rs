//! Reductions, sorting and losses.

use opscope_ir::{Kind, Reduction};

use super::{dims, listed};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Inferred, Site, algebra,
        element::{INT64, WITH_INDICES},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let reducing = |reduction| Definition::reading(Kind::Reduce(reduction), |site| reduce(site, 1));
    Some(match name {
        "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceSumSquare" => reducing(Reduction::Other),
        "ReduceMean" => reducing(Reduction::Mean),
        "ReduceSum" => reducing(Reduction::Sum),
        "ReduceProd" => reducing(Reduction::Product),
        "ReduceMin" => reducing(Reduction::Min),
        "ReduceMax" => reducing(Reduction::Max),
        "ArgMax" | "ArgMin" => Definition::reading(Kind::Reduce(Reduction::Other), arg_extreme).giving(INT64),
        "TopK" => Definition::reading(Kind::TopK, top_k).giving(WITH_INDICES),
        "Det" => Definition::other(|site| {
            let input = site.shape(0)?;
            site.set_shape(0, &input[..algebra::axis(-2, input.len())?])
        }),
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => Definition::other(loss),
        _ => return None,
    })
}

/// The axes are an attribute or the input in this slot.
pub fn reduce(site: &Site, axes_slot: usize) -> Inferred<Settings> {
    let axes = listed(site, "axes", axes_slot)?.unwrap_or_default();
    let axes = Some(axes).filter(|axes| !axes.is_empty() || site.flag("noop_with_empty_axes"));
    Ok(Settings::Reduce { axes, keeps_axes: site.int("keepdims") != Some(0) })
}

fn arg_extreme(site: &Site) -> Inferred<Settings> {
    let axes = Some(dims(&[site.int("axis").unwrap_or(0)]));
    Ok(Settings::Reduce { axes, keeps_axes: site.int("keepdims") != Some(0) })
}

fn top_k(site: &Site) -> Inferred<Settings> {
    let count = site.int("k").map_or_else(|| site.integer(1), |k| Ok(k.into()))?;
    Ok(Settings::TopK { axis: site.int("axis").unwrap_or(-1), count })
}

fn loss(site: &mut Site) -> Inferred {
    site.copy_shape(0, 1)?;
    if site.text("reduction") == Some("none") { site.copy_shape(1, 0) } else { site.set_shape(0, &[]) }
}
