//! The broadcasts that some operator sets must spell out, and that others leave to an operator's own rule.

use opscope_ir::{Dim, Kind, Model, NodeId, SecondaryMap, Type, ValueId};
use opscope_ops::set_of;

/// The nodes that stretch a value, or give it axes of length 1, only for operators that work element by element.
pub fn implicit<'t>(model: &Model, ty: impl Fn(ValueId) -> &'t Type) -> SecondaryMap<NodeId, bool> {
    let (mut implicit, mut needs_shape) = (SecondaryMap::new(), SecondaryMap::<ValueId, bool>::new());
    if !model.operators().values().any(|op| set_of(op).broadcasts_explicitly()) {
        return implicit;
    }
    model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&output| needs_shape[output] = true);
    let lengths = |value: Option<ValueId>| Some(ty(value?).shape()?.iter().filter(|&length| *length != Dim::ONE));
    for (id, node) in model.nodes.iter().rev() {
        let kind = model.op(id).kind;
        let keeps_lengths = || lengths(node.input(0)).zip(lengths(node.output(0))).is_some_and(|(a, b)| a.eq(b));
        implicit[id] = (kind == Kind::Broadcast || kind == Kind::Reshape && keeps_lengths())
            && node.present_outputs().all(|output| !needs_shape[output]);
        if !implicit[id] && !matches!(kind, Kind::Binary(_) | Kind::Select | Kind::Clip) {
            node.present_inputs().for_each(|input| needs_shape[input] = true);
        }
    }
    implicit
}
