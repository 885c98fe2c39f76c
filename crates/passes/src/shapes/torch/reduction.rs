//! Reductions and losses.

use opscope_ir::{DType, Dim};

use super::{
    Call, Recipe,
    element::{BOOL, Element::*, INDEX, SAME, WITH_INDICES},
    pointwise,
};
use crate::shapes::{
    algebra::{self, Dims},
    rule::Inferred,
};

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name {
        "nansum" | "prod" | "sum" | "trace" => (&[Summed], reduce),
        "amax" | "amin" | "aminmax" | "mean" | "nanmean" => (SAME, reduce),
        "logsumexp" => (&[Floating(&Like(0))], reduce),
        "frobenius_norm" | "linalg_matrix_norm" | "linalg_norm" | "linalg_vector_norm" | "norm" | "std" | "var" => {
            (&[Real(&Like(0))], reduce)
        }
        "std_mean" | "var_mean" => (&[Real(&Like(0)), Like(0)], reduce),
        "argmax" | "argmin" | "count_nonzero" => (INDEX, reduce),
        "all" | "any" => (BOOL, truth),
        "kthvalue" | "median" | "mode" | "nanmedian" => (WITH_INDICES, reduce),
        "max" | "min" => (WITH_INDICES, extreme),
        "cosine_similarity" => (SAME, |call| reduce_pair(call, call.int("dim")?)),
        "pairwise_distance" => (&[Floating(&Like(0))], |call| reduce_pair(call, -1)),
        "cdist" | "cdist_forward" => (SAME, distances),
        "binary_cross_entropy"
        | "binary_cross_entropy_with_logits"
        | "huber_loss"
        | "kl_div"
        | "l1_loss"
        | "mse_loss"
        | "smooth_l1_loss" => {
            (&[Real(&Promoted(0, 1))], |call| loss(call, &algebra::broadcast(&call.shape(0)?, &call.shape(1)?)?))
        }
        "cross_entropy_loss" | "nll_loss" | "nll_loss2d" | "nll_loss2d_forward" | "nll_loss_forward"
        | "nll_loss_nd" => (SAME, classification_loss),
        _ => return None,
    })
}

/// No `dim`, or an empty one, stands for all axes.
fn reduce(call: &mut Call) -> Inferred {
    let (listed, keep) = (call.ints("dim")?, call.flag("keepdim")?);
    if listed.is_empty() && !keep {
        return call.give(&[]);
    }
    let shape = call.shape(0)?;
    let axes = if listed.is_empty() { (0..shape.len()).collect() } else { algebra::axes(&listed, shape.len().max(1))? };
    call.give(&algebra::reduce(&shape, &axes, keep))
}

/// Here an empty `dim` stands for no axis, and bytes stay bytes.
fn truth(call: &mut Call) -> Inferred {
    if call.dtype(0) == Some(DType::Uint8) {
        call.declare_outputs(SAME);
    }
    if call.has("dim") && call.ints("dim")?.is_empty() { pointwise::same(call) } else { reduce(call) }
}

fn extreme(call: &mut Call) -> Inferred {
    if !call.has("other") {
        return reduce(call);
    }
    call.declare_outputs(&[Promoted(0, 1)]);
    pointwise::binary(call)
}

fn reduce_pair(call: &mut Call, along: i64) -> Inferred {
    let shape = algebra::broadcast(&call.shape(0)?, &call.shape(1)?)?;
    call.give(&algebra::reduce(&shape, &[algebra::axis(along, shape.len().max(1))?], call.flag("keepdim")?))
}

fn distances(call: &mut Call) -> Inferred {
    let (points, others) = (algebra::unsqueeze(&call.shape(0)?, &[-2])?, algebra::unsqueeze(&call.shape(1)?, &[-3])?);
    let pairs = algebra::broadcast(&points, &others)?;
    call.give(&pairs[..pairs.len() - 1])
}

/// A second output is the total weight.
fn loss(call: &mut Call, unreduced: &[Dim]) -> Inferred {
    let is_reduced = call.text("reduction").map(|name| name != "none").or_else(|_| call.flag("reduction"))?;
    call.give_each(&[if is_reduced { &[] } else { unreduced }, &[]])
}

fn classification_loss(call: &mut Call) -> Inferred {
    let scores = call.shape(0)?;
    let unreduced: Dims = algebra::reduce(&scores, &[usize::from(scores.len() > 1)], false);
    loss(call, &unreduced)
}
