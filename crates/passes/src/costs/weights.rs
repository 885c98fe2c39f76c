//! Parameters and their bytes, each charged to one operator.

use std::{ops::Add, sync::Arc};

use opscope_ir::{GraphId, Model, NodeId, SecondaryMap, Tensor, ValueId};
use rustc_hash::FxHashSet;

/// Stored tensors, with sparse ones at their dense size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    pub parameters: u64,
    pub bytes: u64,
}

impl Weights {
    fn of(tensor: &Tensor) -> Self {
        Self { parameters: tensor.elements(), bytes: tensor.byte_size() }
    }
}

impl Add for Weights {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            parameters: self.parameters.saturating_add(other.parameters),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

pub(super) struct Attribution {
    pub total: Weights,
    pub owned: SecondaryMap<NodeId, Weights>,
    pub is_stored: SecondaryMap<ValueId, bool>,
}

pub(super) fn attribute(model: &Model) -> Attribution {
    let mut counted = FxHashSet::default();
    let tensors = model.main().weights.iter().filter_map(|&weight| model[weight].weight());
    let distinct = tensors.filter(|tensor| counted.insert(Arc::as_ptr(tensor)));
    let total = distinct.map(|tensor| Weights::of(tensor)).fold(Weights::default(), Add::add);

    let (mut owned, mut is_stored) = (SecondaryMap::<_, Weights>::new(), SecondaryMap::new());
    // The weight that a value is, perhaps behind `Identity`.
    let mut weight_behind = SecondaryMap::<ValueId, Option<&Arc<Tensor>>>::new();
    for &weight in model.graphs.values().flat_map(|graph| &graph.weights) {
        (weight_behind[weight], is_stored[weight]) = (model[weight].weight(), true);
    }
    counted.clear();
    for node in model.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| &model[graph].nodes).copied() {
        let (operator, outputs) = (model.op(node), model[node].present_outputs());
        if operator.is_constant() {
            outputs.for_each(|output| is_stored[output] = true);
        } else if let Some(input) = model[node].input(0).filter(|_| operator.is_identity()) {
            outputs.for_each(|output| {
                (weight_behind[output], is_stored[output]) = (weight_behind[input], is_stored[input])
            });
        } else {
            let read = model[node].present_inputs().filter_map(|input| weight_behind[input]);
            for tensor in read.filter(|tensor| counted.insert(Arc::as_ptr(tensor))) {
                owned[node] = owned[node] + Weights::of(tensor);
            }
        }
    }
    Attribution { total, owned, is_stored }
}
