//! The first state of a stack that starts from no input, as DETR's decoder does from zeros and Perceiver from latents.
//!
//! Left hidden, it would make the first block differ from the others, which read the block before them.

use opscope_ir::{Binary, GraphId, Kind, Model, NodeId, Type, ValueId};
use rustc_hash::FxHashMap;

use super::Roles;

/// How many conversions may lie between a state and the layer that reads it.
const LONGEST_DETOUR: usize = 4;

/// For each value that is such a state, the first of its copies. It goes into a layer and also round it, into a sum.
pub fn find<'t>(model: &Model, roles: &Roles, ty: &impl Fn(ValueId) -> &'t Type) -> FxHashMap<ValueId, ValueId> {
    let visible = || roles.order(GraphId::MAIN).iter().copied().filter(|&node| roles.is_visible(node));
    let is_sequence = |value: &ValueId| ty(*value).shape().is_some_and(|shape| shape.len() == 3);
    let is_unfed_layer = |&node: &NodeId| {
        matches!(model.op(node).kind, Kind::MatMul | Kind::Linear | Kind::Normalization(_))
            && model[node].present_inputs().all(|value| roles.source(value).is_none())
    };
    let earlier = |&value: &ValueId| {
        model[model[value].producer().filter(|&node| model.op(node).kind.only_rearranges())?].input(0)
    };
    let operands = visible().filter(is_unfed_layer).map(|node| model[node].input(0));
    let mut read: Vec<_> = operands.flat_map(|it| std::iter::successors(it, earlier).take(LONGEST_DETOUR)).collect();
    read.retain(is_sequence);
    let mut starts = FxHashMap::default();
    if read.is_empty() {
        return starts;
    }
    read.sort_unstable();
    // An exporter stores zeros again for each of their readers.
    let are_zeros = |value| {
        let bytes = model.stored_tensor(value).and_then(|tensor| tensor.dense_bytes().ok());
        bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    };
    let zeros = read.iter().copied().find(|&value| are_zeros(value));
    let is_copy = |value| zeros.is_some_and(|zeros| ty(zeros) == ty(value)) && are_zeros(value);
    let sums = visible().filter(|&node| model.op(node).kind == Kind::Binary(Binary::Add));
    for term in sums.flat_map(|node| model[node].present_inputs()).filter(|&it| roles.source(it).is_none()) {
        if starts.contains_key(&term) {
            continue;
        }
        if is_copy(term) {
            let operands = roles.order(GraphId::MAIN).iter().flat_map(|&node| model[node].present_inputs());
            let copies: Vec<_> = operands.filter(|&value| is_copy(value)).collect();
            let first = copies.iter().copied().min_by_key(|&copy| model[copy].producer()).unwrap_or(term);
            starts.extend(copies.iter().map(|&copy| (copy, first)));
        } else if read.binary_search(&term).is_ok() {
            starts.insert(term, term);
        }
    }
    starts
}
