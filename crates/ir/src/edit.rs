//! The one way to change a finished model.

use std::{ops::Deref, sync::Arc};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Attribute, GraphId, Model, Node, NodeId, Operator, Origin, Tensor, Type, ValueId};

/// What a node does: an operator with its operands and settings.
pub struct Operation {
    pub operator: Operator,
    pub inputs: Vec<ValueId>,
    pub attributes: Vec<Attribute>,
}

/// Edits a model and keeps producers and readers in step. It reads like the model itself.
///
/// Ids stay valid, so side tables do too: what is removed leaves its graph but keeps its place in the model's tables.
pub struct Editor {
    model: Model,
    /// The nodes that read each value, or once did.
    readers: SecondaryMap<ValueId, SmallVec<[NodeId; 2]>>,
}

impl Editor {
    pub fn new(model: Model) -> Self {
        let mut editor = Self { model, readers: SecondaryMap::new() };
        editor.model.nodes.keys().for_each(|node| editor.record_reads(node));
        editor
    }

    /// The edited model, with every graph in topological order.
    pub fn finish(mut self) -> Model {
        for graph in self.model.graphs.keys() {
            self.model[graph].nodes = self.model.topological_order(graph);
        }
        self.model
    }

    pub fn add_weight(&mut self, graph: GraphId, name: impl Into<String>, tensor: Arc<Tensor>) -> ValueId {
        self.model.add_weight(graph, name, tensor)
    }

    pub fn rename(&mut self, node: NodeId, name: impl Into<String>) {
        self.model[node].name = name.into();
    }

    pub fn rename_value(&mut self, value: ValueId, name: impl Into<String>) {
        self.model[value].name = name.into();
    }

    /// Changes the type that the model states for a value.
    pub fn declare(&mut self, value: ValueId, ty: Type) {
        self.model[value].ty = ty;
    }

    /// Adds a node with one result, which has its name.
    pub fn add(&mut self, graph: GraphId, name: &str, operation: Operation) -> ValueId {
        let result = self.model.add_value(graph, name);
        self.add_making(result, name, operation);
        result
    }

    /// Adds a node that makes a value whose producer has been removed.
    pub fn add_making(&mut self, result: ValueId, name: &str, operation: Operation) {
        let mut node = Node::new(self.model.intern(operation.operator.clone()), self.model[result].graph);
        node.name = name.to_owned();
        node.outputs.push(Some(result));
        let node = self.model.add_node(node);
        self.replace(node, operation);
    }

    pub fn set_input(&mut self, node: NodeId, slot: usize, value: ValueId) {
        self.model[node].inputs[slot] = Some(value);
        self.readers[value].push(node);
    }

    /// Makes the producer of `old` make `new` instead, which all that read `old` then read.
    pub fn replace_result(&mut self, old: ValueId, new: ValueId) {
        if let Origin::Node { node, slot } = self.model[old].origin {
            self.model[node].outputs[slot as usize] = Some(new);
            self.model[new].origin = Origin::Node { node, slot };
            self.redirect(old, new);
        }
    }

    /// Takes the nodes and weights that fail the tests out of their graphs.
    pub fn retain(&mut self, keeps_node: impl Fn(NodeId) -> bool, keeps_weight: impl Fn(ValueId) -> bool) {
        for graph in self.model.graphs.values_mut() {
            graph.nodes.retain(|&node| keeps_node(node));
            graph.weights.retain(|&weight| keeps_weight(weight));
        }
    }

    /// Makes a node do something else. It keeps its name and its outputs.
    pub fn replace(&mut self, node: NodeId, operation: Operation) {
        self.model[node].op = self.model.intern(operation.operator);
        self.model[node].inputs = operation.inputs.into_iter().map(Some).collect();
        self.model[node].attributes = operation.attributes.into();
        self.record_reads(node);
    }

    /// Puts a new node between a value's producer and its readers. The new node makes the value; its first input,
    /// before those of `operation`, is what the producer now makes, which has the type `between`.
    pub fn insert_after(
        &mut self,
        value: ValueId,
        between: Type,
        name: impl Into<String>,
        operation: Operation,
    ) -> NodeId {
        let graph = self.model[value].graph;
        let inner = self.model.add_value(graph, "");
        (self.model[inner].origin, self.model[inner].ty) = (self.model[value].origin.clone(), between);
        if let Origin::Node { node, slot } = self.model[inner].origin {
            self.model[node].outputs[slot as usize] = Some(inner);
        }
        let mut node = Node::new(self.model.intern(operation.operator), graph);
        (node.name, node.attributes) = (name.into(), operation.attributes.into());
        node.inputs = std::iter::once(inner).chain(operation.inputs).map(Some).collect();
        node.outputs.push(Some(value));
        let node = self.model.add_node(node);
        self.record_reads(node);
        node
    }

    /// Makes all that reads `old`, graph outputs too, read `new`. Its producer stays until it is removed as dead.
    pub fn redirect(&mut self, old: ValueId, new: ValueId) {
        for node in std::mem::take(&mut self.readers[old]) {
            self.model[node]
                .inputs
                .iter_mut()
                .filter(|input| **input == Some(old))
                .for_each(|input| *input = Some(new));
            self.readers[new].push(node);
        }
        let outputs = self.model.graphs.values_mut().flat_map(|graph| &mut graph.outputs);
        outputs.filter(|output| **output == old).for_each(|output| *output = new);
    }

    /// Removes the nodes and weights of a graph on which none of its outputs depends.
    pub fn remove_dead(&mut self, graph: GraphId) {
        let model = &self.model;
        let (mut live_values, mut live_nodes) = (SecondaryMap::<_, bool>::new(), SecondaryMap::<_, bool>::new());
        let mut pending = model[graph].outputs.clone();
        while let Some(value) = pending.pop() {
            live_values[value] = true;
            if let Some(node) = model[value].producer().filter(|&node| !live_nodes[node]) {
                live_nodes[node] = true;
                pending.extend(model.reads(node));
            }
        }
        self.model[graph].nodes.retain(|&node| live_nodes[node]);
        self.model[graph].weights.retain(|&weight| live_values[weight]);
    }

    fn record_reads(&mut self, node: NodeId) {
        self.model[node].present_inputs().for_each(|value| self.readers[value].push(node));
    }
}

impl Deref for Editor {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}
