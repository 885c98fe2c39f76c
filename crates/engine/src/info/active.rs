//! The parameters that one token passes in a mixture of experts.

use std::sync::Arc;

use opscope_ir::{Dim, Kind, NodeId, WeightRole};
use opscope_ops::{described::is_described, settings::Fused};
use rustc_hash::FxHashSet;

use crate::Model;

/// All that the graph reads, but for scales and for the experts that are not chosen. `None` without described experts.
pub fn active_parameters(model: &Model) -> Option<u64> {
    let ir = &model.ir;
    let nodes = || ir.main().nodes.iter().copied();
    let mixtures: Vec<_> = nodes().filter(|&node| ir.op(node).kind == Kind::Experts).collect();
    if mixtures.is_empty() || !is_described(ir) {
        return None;
    }
    let mut seen = FxHashSet::default();
    let weights = nodes()
        .flat_map(|node| ir[node].present_inputs())
        .filter(|&value| ir.weight_roles[value] != Some(WeightRole::Quantization))
        .filter(|&value| ir.stored_tensor(value).is_some_and(|tensor| seen.insert(Arc::as_ptr(tensor))));
    let read = weights.filter_map(|value| ir.weight(value)).try_fold(0, |sum, it| it.elements().checked_add(sum))?;
    mixtures.into_iter().try_fold(read, |active, node| active.checked_sub(unchosen(model, node)?))
}

fn unchosen(model: &Model, node: NodeId) -> Option<u64> {
    let Fused::Experts { chosen } = model.shapes().fused(&model.ir, node)? else { return None };
    let mut stacks = model.ir[node].present_inputs().filter(|&input| model.costs().is_stored(input));
    stacks.try_fold(0, |sum, stack| {
        let (experts, each) = model.shapes().ty(stack).shape()?.split_first()?;
        let idle = experts.fixed()?.checked_sub(chosen?)?.checked_mul(each.iter().product::<Dim>().fixed()?)?;
        u64::try_from(idle).ok()?.checked_add(sum)
    })
}
