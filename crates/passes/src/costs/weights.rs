//! Parameters and their bytes, each charged to one operator.

use std::{iter::Sum, ops::Add, sync::Arc};

use opscope_ir::{Kind, Model, NodeId, SecondaryMap, ValueId, Weight};
use rustc_hash::{FxHashMap, FxHashSet};

use super::parameters::{Parameters, graphs_in_use};

/// Stored tensors, with sparse ones at their dense size and packed ones by their logical elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    pub parameters: u64,
    pub bytes: u64,
}

impl Weights {
    pub fn of(weight: Weight) -> Self {
        Self { parameters: weight.elements(), bytes: weight.tensor.byte_size() }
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

impl Sum for Weights {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// The part of a model's costs that needs no shapes.
#[derive(Debug)]
pub struct Attribution {
    pub parameters: Parameters,
    pub(crate) total: Weights,
    pub(super) owned: FxHashMap<NodeId, Weights>,
    /// Whether a value is a weight or a constant, or is made from those alone, and so is no activation.
    pub(super) is_stored: SecondaryMap<ValueId, bool>,
}

impl Attribution {
    pub fn new(model: &Model) -> Self {
        let parameters = Parameters::new(model);
        let total = parameters.arrays(model).iter().map(|array| array.size).sum();
        let (owned, is_stored) = attribute(model, &parameters);
        Self { parameters, total, owned, is_stored }
    }
}

fn attribute(model: &Model, parameters: &Parameters) -> (FxHashMap<NodeId, Weights>, SecondaryMap<ValueId, bool>) {
    let (mut owned, mut is_stored) = (FxHashMap::default(), SecondaryMap::with_capacity(model.values.len()));
    // The parameter that a value is, behind `Identity`.
    let mut originals = SecondaryMap::<ValueId, Option<ValueId>>::new();
    let mut counted = FxHashSet::default();
    model.graphs.values().flat_map(|graph| &graph.weights).for_each(|&weight| is_stored[weight] = true);
    for node in graphs_in_use(model).into_iter().flat_map(|graph| &model[graph].nodes).copied() {
        let (operator, inputs) = (model.op(node), || model[node].present_inputs());
        let is_folded = inputs().next().is_some() && inputs().all(|input| is_stored[input]) && folds(model, node);
        if is_folded || operator.is_constant() {
            model[node].present_outputs().for_each(|output| is_stored[output] = true);
        }
        let parameter = |value| {
            let is_own = is_stored[value] && parameters.contains(model, value);
            if is_own { Some(value) } else { originals[value] }
        };
        if operator.is_identity() {
            if let Some((original, output)) = model[node].input(0).and_then(parameter).zip(model[node].output(0)) {
                originals[output] = Some(original);
            }
            continue;
        }
        let is_new = |&value: &ValueId| counted.insert(model.stored_tensor(value).map(Arc::as_ptr));
        let read = inputs().filter_map(parameter).filter(is_new).filter_map(|value| model.weight(value));
        let size: Weights =
            read.map(Weights::of).chain(parameters.in_attributes(node).iter().map(|array| array.size)).sum();
        if size != Weights::default() {
            owned.insert(node, size);
        }
    }
    (owned, is_stored)
}

/// Whether a node's results are the same in every run if its inputs are. A fill is scratch space or state.
fn folds(model: &Model, node: NodeId) -> bool {
    let varies =
        matches!(model.op(node).kind, Kind::Unknown | Kind::Random | Kind::Dropout | Kind::Fill | Kind::FillLike);
    !varies && !model.has_bodies(node)
}
