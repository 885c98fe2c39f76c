//! Which stored numbers are a model's parameters, wherever it keeps them.

use std::sync::Arc;

use opscope_ir::{
    Activation, Attribute, AttributeValue, Binary, Category, DType, GraphId, Kind, Model, NodeId, SecondaryMap,
    ValueId, Weight, WeightRole,
};
use opscope_ops::set_of;
use rustc_hash::FxHashSet;

use super::Weights;
use crate::modules::NUMBER_LIST;

/// How many operators may reshape or convert a constant before a layer reads it.
const STEPS: usize = 4;

/// A weight is a parameter, unless its module does not register it. So is a constant that holds learned numbers, as converters store weights that way.
#[derive(Debug)]
pub struct Parameters {
    constants: FxHashSet<ValueId>,
}

/// One stored array of parameters.
pub struct Array {
    /// `None` for an attribute.
    pub value: Option<ValueId>,
    /// The type of an element, once unpacked.
    pub type_name: &'static str,
    pub size: Weights,
}

impl Parameters {
    pub fn new(model: &Model) -> Self {
        let is_array = |value| model.weight(value).is_some_and(|weight| !weight.tensor.dims.is_empty());
        let results =
            model.nodes.values().filter(|node| model[node.op].is_constant()).filter_map(|node| node.output(0));
        let (mut constants, mut short) = (FxHashSet::default(), FxHashSet::default());
        for (value, weight) in results.filter(|&value| is_array(value)).filter_map(|it| Some((it, model.weight(it)?))) {
            if weight.quantization.is_some() || (holds_reals(weight.dtype()) && weight.elements() > NUMBER_LIST) {
                constants.insert(value);
            } else if holds_reals(weight.dtype()) || (weight.dtype().is_integer() && weight.dtype().bits() <= 8) {
                short.insert(value);
            }
        }
        // A few numbers may be a bound or the factors of a resize. Their reader tells.
        if !short.is_empty() {
            let read = model.nodes.keys().flat_map(|node| learned_operands(model, node));
            constants.extend(read.filter_map(|operand| origins(model, operand).find(|value| short.contains(value))));
        }
        Self { constants }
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
            arrays.extend(nodes().flat_map(|node| in_attributes(model, node)));
        }
        arrays
    }
}

impl Array {
    fn new(value: Option<ValueId>, weight: Weight) -> Self {
        Self { value, type_name: weight.type_name(), size: Weights::of(weight) }
    }
}

/// The parameters that a node keeps in its attributes, as classical models and plugins do. A call's are often copies
/// of its inputs, and count only where they become constants of the expanded function.
pub fn in_attributes(model: &Model, node: NodeId) -> impl Iterator<Item = Array> {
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

fn holds_reals(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_complex()
}

/// The operands in which a node expects learned numbers: a layer's, a slope, or a bias that follows a layer.
fn learned_operands(model: &Model, node: NodeId) -> impl Iterator<Item = ValueId> {
    let op = model.op(node);
    let is_layer = |value: ValueId| model[value].producer().is_some_and(|from| model.op(from).kind.multiplies());
    let expects = match op.kind {
        Kind::Binary(Binary::Add) => model[node].present_inputs().any(is_layer),
        Kind::Activation(Activation::PRelu) | Kind::Normalization(_) => true,
        _ => op.category == Category::Layer,
    };
    model[node].present_inputs().filter(move |_| expects)
}

/// A value, and those of which it is another arrangement.
fn origins(model: &Model, value: ValueId) -> impl Iterator<Item = ValueId> {
    let source = |&value: &ValueId| {
        let (node, kind) = model[value].producer().map(|node| (node, model.op(node).kind))?;
        model[node].input(0).filter(|_| kind == Kind::Identity || kind.only_rearranges())
    };
    std::iter::successors(Some(value), source).take(1 + STEPS)
}
