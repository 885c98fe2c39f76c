//! Which stored numbers are a model's parameters, wherever it keeps them.

use std::{collections::BTreeMap, sync::Arc};

use opscope_ir::{
    Attribute, AttributeValue, DType, GraphId, Kind, Model, NodeId, SecondaryMap, ValueId, Weight, WeightRole,
};
use opscope_ops::set_of;
use rustc_hash::FxHashSet;

use super::{
    Weights,
    constants::{holds_reals, learned_constants},
};
use crate::modules::NUMBER_LIST;

/// A weight is a parameter, unless its module does not register it. So is a constant that holds learned numbers, as converters store weights that way.
#[derive(Debug)]
pub struct Parameters {
    constants: FxHashSet<ValueId>,
    /// The few nodes that keep parameters in their attributes.
    holders: BTreeMap<NodeId, Vec<Array>>,
}

/// One stored array of parameters.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    /// `None` for an attribute.
    pub value: Option<ValueId>,
    /// The type of an element, once unpacked.
    pub type_name: &'static str,
    pub size: Weights,
}

impl Parameters {
    pub fn new(model: &Model) -> Self {
        let held = model.nodes.keys().map(|node| (node, in_attributes(model, node).collect::<Vec<_>>()));
        Self { constants: learned_constants(model), holders: held.filter(|(_, arrays)| !arrays.is_empty()).collect() }
    }

    /// Those that a node keeps in its attributes, as classical models and plugins do.
    pub fn in_attributes(&self, node: NodeId) -> &[Array] {
        self.holders.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn contains(&self, model: &Model, value: ValueId) -> bool {
        let is_weight = model[value].weight().is_some() && model.weight_roles[value].is_none_or(WeightRole::is_counted);
        is_weight || self.constants.contains(&value)
    }

    /// Those of the main graph, its bodies and the functions that it calls. Tied ones come once.
    pub fn arrays(&self, model: &Model) -> Vec<Array> {
        let (mut arrays, mut seen) = (Vec::new(), FxHashSet::default());
        for graph in graphs_in_use(model) {
            let nodes = || model[graph].nodes.iter().copied();
            let constants = nodes().filter_map(|node| model[node].output(0).filter(|it| self.constants.contains(it)));
            for value in model[graph].weights.iter().copied().filter(|&it| self.contains(model, it)).chain(constants) {
                let is_new = model.stored_tensor(value).is_some_and(|tensor| seen.insert(Arc::as_ptr(tensor)));
                arrays.extend(model.weight(value).filter(|_| is_new).map(|weight| Array::new(Some(value), weight)));
            }
            arrays.extend(nodes().flat_map(|node| self.in_attributes(node)));
        }
        arrays
    }
}

impl Array {
    fn new(value: Option<ValueId>, weight: Weight) -> Self {
        Self { value, type_name: weight.type_name(), size: Weights::of(weight) }
    }
}

/// A call's are often copies of its inputs, and count only where they become constants of the expanded function.
fn in_attributes(model: &Model, node: NodeId) -> impl Iterator<Item = Array> {
    let op = model.op(node);
    model[node].attributes.iter().filter_map(move |Attribute { name, value, .. }| {
        let is_learned = || set_of(op).learned_attributes(op).contains(&&**name);
        match value {
            AttributeValue::Floats(list) if is_learned() || (op.is_constant() && list.len() as u64 > NUMBER_LIST) => {
                let (dtype, parameters) = (DType::Float32, list.len() as u64);
                let size = Weights { parameters, bytes: dtype.bytes_for(parameters) };
                Some(Array { value: None, type_name: dtype.name(), size })
            }
            AttributeValue::Tensor(tensor)
                if !matches!(op.kind, Kind::Constant | Kind::Call) && holds_reals(tensor.dtype) =>
            {
                (is_learned() || tensor.elements() > NUMBER_LIST).then(|| Array::new(None, (&**tensor).into()))
            }
            _ => None,
        }
    })
}

/// The main graph, the functions that it calls, and all their bodies.
pub(super) fn graphs_in_use(model: &Model) -> Vec<GraphId> {
    let (mut graphs, mut is_called) = (model.graphs_within(GraphId::MAIN), SecondaryMap::<_, bool>::new());
    let mut next = 0;
    while let Some(&graph) = graphs.get(next).filter(|_| !model.functions.is_empty()) {
        for function in model[graph].nodes.iter().filter_map(|&node| model.op(node).function) {
            if !std::mem::replace(&mut is_called[function], true) {
                graphs.extend(model.graphs_within(model[function].graph));
            }
        }
        next += 1;
    }
    graphs
}
