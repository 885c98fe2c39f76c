//! Reductions and losses.

use opscope_ir::{DType, Dim, Kind, Reduction};

use super::text;
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{Floating, Like, Promoted, Real, Summed},
        Inferred, Site,
        algebra::{self, Dims},
        element::{BOOL, INDEX, SAME, WITH_INDICES},
        rules::{self, unchanged},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let reducing = |reduction| Definition::reading(Kind::Reduce(reduction), reduce);
    Some(match name {
        "sum" => reducing(Reduction::Sum).giving(&[Summed]),
        "prod" => reducing(Reduction::Product).giving(&[Summed]),
        "nansum" | "trace" => reducing(Reduction::Other).giving(&[Summed]),
        "amax" | "max" => reducing(Reduction::Max).giving(WITH_INDICES),
        "amin" | "min" => reducing(Reduction::Min).giving(WITH_INDICES),
        "mean" => reducing(Reduction::Mean),
        "aminmax" | "nanmean" => reducing(Reduction::Other),
        "logsumexp" => reducing(Reduction::Other).giving(&[Floating(&Like(0))]),
        "frobenius_norm" | "linalg_matrix_norm" | "linalg_norm" | "linalg_vector_norm" | "norm" | "std" | "var" => {
            reducing(Reduction::Other).giving(&[Real(&Like(0))])
        }
        "std_mean" | "var_mean" => reducing(Reduction::Other).giving(&[Real(&Like(0)), Like(0)]),
        "argmax" | "argmin" | "count_nonzero" => reducing(Reduction::Other).giving(INDEX),
        "all" | "any" => Definition::own(Kind::Reduce(Reduction::Other), truth).giving(BOOL),
        "kthvalue" | "median" | "mode" | "nanmedian" => reducing(Reduction::Other).giving(WITH_INDICES),
        "cosine_similarity" => Definition::other(|site| reduce_pair(site, site.fixed("dim")?)),
        "pairwise_distance" => Definition::other(|site| reduce_pair(site, -1)).giving(&[Floating(&Like(0))]),
        "cdist" | "cdist_forward" => Definition::other(distances),
        "binary_cross_entropy"
        | "binary_cross_entropy_with_logits"
        | "huber_loss"
        | "kl_div"
        | "l1_loss"
        | "mse_loss"
        | "smooth_l1_loss" => {
            Definition::other(|site| loss(site, &algebra::broadcast(site.shape(0)?, site.shape(1)?)?))
                .giving(&[Real(&Promoted(0, 1))])
        }
        "cross_entropy_loss" | "nll_loss" | "nll_loss2d" | "nll_loss2d_forward" | "nll_loss_forward"
        | "nll_loss_nd" => Definition::other(classification_loss),
        _ => return None,
    })
}

/// No `dim`, or an empty one, stands for all axes.
fn reduce(site: &Site) -> Inferred<Settings> {
    let axes = site.has("dim").then(|| site.integers("dim")).transpose()?.filter(|axes| !axes.is_empty());
    Ok(Settings::Reduce { axes, keeps_axes: site.is_true("keepdim")? })
}

/// Here an empty `dim` stands for no axis, and bytes stay bytes.
fn truth(site: &mut Site) -> Inferred {
    if site.dtype(0) == Some(DType::Uint8) {
        site.declare_outputs(SAME);
    }
    if site.has("dim") && site.fixed_list("dim")?.is_empty() {
        unchanged(site)
    } else {
        rules::apply(site, &reduce(site)?)
    }
}

fn reduce_pair(site: &mut Site, along: i64) -> Inferred {
    let shape = algebra::broadcast(site.shape(0)?, site.shape(1)?)?;
    site.set_all(&algebra::reduce(&shape, &[algebra::axis(along, shape.len().max(1))?], site.is_true("keepdim")?))
}

fn distances(site: &mut Site) -> Inferred {
    let (points, others) = (algebra::unsqueeze(site.shape(0)?, &[-2])?, algebra::unsqueeze(site.shape(1)?, &[-3])?);
    let pairs = algebra::broadcast(&points, &others)?;
    site.set_all(&pairs[..pairs.len() - 1])
}

/// A second output is the total weight.
fn loss(site: &mut Site, unreduced: &[Dim]) -> Inferred {
    let is_reduced = text(site, "reduction").map(|name| name != "none").or_else(|_| site.is_true("reduction"))?;
    site.set_each(&[if is_reduced { &[] } else { unreduced }, &[]])
}

fn classification_loss(site: &mut Site) -> Inferred {
    let scores = site.shape(0)?;
    let unreduced: Dims = algebra::reduce(scores, &[usize::from(scores.len() > 1)], false);
    loss(site, &unreduced)
}
