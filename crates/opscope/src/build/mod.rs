//! Making a graph of your own.
//!
//! ```
//! use opscope::build::{Builder, Node, Tensor, Type};
//!
//! let mut builder = Builder::new();
//! let x = builder.input("x", Type::tensor("float32", ["batch", "4"]))?;
//! let weight = builder.weight("head.weight", Tensor::new("float32", [4, 2]))?;
//! let y = builder.apply(Node::new("Dense").inputs([x, weight]).scope("head"))?;
//! builder.output(y)?;
//! println!("{}", builder.finish()?.info());
//! # Ok::<(), opscope::Error>(())
//! ```

mod attribute;
mod node;
mod types;

use std::sync::atomic::{AtomicU64, Ordering};

pub use attribute::{Attribute, AttributeValue};
pub use node::{Node, Port};
use opscope_formats::{
    Loaded, ScopePaths, category_named, imply_outputs, operator_named, role_named, structural_faults,
};
use opscope_ir::{self as ir, GraphId, Owner, ValueId, limits};
use opscope_ops::torch;
pub use types::{Dim, Tensor, Type};

use crate::{Error, Model, Result};

/// An input, a weight or a node's result, in the [`Builder`] that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    builder: u64,
    id: ValueId,
}

/// A finished inner graph, to be given to one node as an attribute.
#[derive(Debug)]
pub struct Body {
    builder: u64,
    parent: GraphId,
    graph: GraphId,
}

/// Makes a [`Model`] node by node. Names are only labels, and may be empty or repeated.
#[derive(Debug)]
pub struct Builder {
    identity: u64,
    model: ir::Model,
    /// The bodies that are begun and not ended, outermost first.
    bodies: Vec<GraphId>,
    scopes: ScopePaths,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// An empty graph.
    pub fn new() -> Self {
        static BUILDERS: AtomicU64 = AtomicU64::new(0);
        let identity = BUILDERS.fetch_add(1, Ordering::Relaxed);
        Self { identity, model: ir::Model::new("builder"), bodies: Vec::new(), scopes: ScopePaths::default() }
    }

    /// Names the main graph.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.model[GraphId::MAIN].name = name.into();
        self
    }

    /// Says which program the graph comes from.
    pub fn producer(&mut self, producer: impl Into<String>) -> &mut Self {
        self.model.metadata.producer = producer.into();
        self
    }

    /// Describes the model.
    pub fn description(&mut self, description: impl Into<String>) -> &mut Self {
        self.model.metadata.description = description.into();
        self
    }

    /// Adds any other fact about the model, such as its `author` or `license`.
    pub fn metadata(&mut self, key: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.model.metadata.properties.push((key.into(), value.into()));
        self
    }

    /// From here on, operators of this domain are ONNX's, with their ports, shapes and costs. `""` is the default one.
    pub fn opset(&mut self, domain: impl Into<String>, version: i64) -> &mut Self {
        self.model.metadata.opsets.push(ir::Opset { domain: domain.into(), version });
        self
    }

    /// Gives the class of the module at a path such as `encoder.layers.0`. The empty path is the model itself.
    pub fn scope_class(&mut self, path: &str, class: impl Into<String>) -> Result<()> {
        match self.scopes.find_or_add(&mut self.model, path).map_err(Error::new)? {
            Some(scope) => self.model[scope].class = class.into(),
            None => self.model.metadata.class = class.into(),
        }
        Ok(())
    }

    /// Adds an input to the current graph.
    pub fn input(&mut self, name: impl Into<String>, ty: Type) -> Result<Value> {
        let id = self.model.add_input(self.graph(), name, ty.resolve()?);
        Ok(self.handle(id))
    }

    /// Adds a weight to the current graph.
    pub fn weight(&mut self, name: impl Into<String>, tensor: Tensor) -> Result<Value> {
        let id = self.model.add_weight(self.graph(), name, tensor.resolve()?.into());
        Ok(self.handle(id))
    }

    /// Adds another name for a weight's storage, whose parameters count once.
    pub fn tied_weight(&mut self, name: impl Into<String>, weight: Value) -> Result<Value> {
        let tensor =
            self.model[self.visible(weight)?].weight().ok_or_else(|| Error::new("only a weight can be tied"))?;
        let id = self.model.add_weight(self.graph(), name, tensor.clone());
        Ok(self.handle(id))
    }

    /// Says what a weight is to training: `trainable`, `frozen` or `buffer`.
    pub fn set_role(&mut self, weight: Value, role: &str) -> Result<()> {
        let id = self.visible(weight)?;
        self.model[id].weight().ok_or_else(|| Error::new("only a weight has a role"))?;
        self.model.weight_roles[id] = Some(role_named(role).map_err(Error::new)?);
        Ok(())
    }

    /// Adds a node to the current graph and returns one value for each [`Node::output`].
    pub fn add(&mut self, node: Node) -> Result<Vec<Value>> {
        if self.model.nodes.len() >= limits::OPERATORS {
            return Err(Error::from_read(opscope_formats::ReadError::too_many_operators()));
        }
        let graph = self.graph();
        let inputs = node.inputs.iter().map(|slot| slot.map(|value| self.visible(value)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let attributes = node.attributes.into_iter().map(|attribute| attribute.resolve(self.identity, graph));
        let mut attributes: Vec<_> = attributes.collect::<Result<_>>()?;
        let results: Vec<_> =
            node.outputs.into_iter().map(|(name, ty)| Ok((name, ty.resolve()?))).collect::<Result<_>>()?;
        let mut operator = operator_named(&self.model, &node.op);
        spell_enumerations(&operator, &mut attributes);
        if let Some(category) = &node.category {
            operator.category = category_named(category).map_err(Error::new)?;
        }
        operator.inputs = node.input_ports.unwrap_or(operator.inputs);
        operator.outputs = node.output_ports.unwrap_or(operator.outputs);
        let scope = self.scopes.find_or_add(&mut self.model, &node.scope).map_err(Error::new)?;

        let results = results
            .into_iter()
            .map(|(name, ty)| self.model.values.push(ir::Value { ty, ..ir::Value::new(name, graph) }));
        let outputs = results.map(Some).collect();
        let (op, notes) = (self.model.intern(operator), node.notes);
        let id = self.model.add_node(ir::Node {
            op,
            name: node.name,
            graph,
            inputs,
            outputs,
            attributes: attributes.into(),
            scope,
            notes,
        });
        Ok(self.model[id].present_outputs().map(|id| self.handle(id)).collect())
    }

    /// Like [`add`](Self::add), for a node with one result, which need not be declared.
    pub fn apply(&mut self, node: Node) -> Result<Value> {
        match node.outputs.len() {
            0 => Ok(self.add(node.output("", Type::unknown()))?[0]),
            1 => Ok(self.add(node)?[0]),
            count => Err(Error::new(format!("{} has {count} results, not one", node.op)).with_hint("use Builder::add")),
        }
    }

    /// Makes a value an output of the current graph. A graph given none has the results that nothing reads.
    pub fn output(&mut self, value: Value) -> Result<()> {
        let (graph, id) = (self.graph(), self.visible(value)?);
        self.model[graph].outputs.push(id);
        Ok(())
    }

    /// Begins an inner graph, such as a branch or a loop's body. Its nodes may read the values around it.
    pub fn begin_body(&mut self, name: impl Into<String>) -> Result<()> {
        if self.bodies.len() >= limits::NESTING {
            return Err(Error::from_read(opscope_formats::ReadError::too_deep("bodies")));
        }
        self.bodies.push(self.model.add_graph(name));
        Ok(())
    }

    /// Ends the body that was begun last.
    pub fn end_body(&mut self) -> Result<Body> {
        let graph = self.bodies.pop().ok_or_else(|| Error::new("no body has been begun"))?;
        self.complete(graph);
        Ok(Body { builder: self.identity, parent: self.graph(), graph })
    }

    /// The finished model.
    pub fn finish(mut self) -> Result<Model> {
        if let Some(stray) = self.model.graphs.values().skip(1).find(|graph| graph.owner == Owner::Model) {
            return Err(Error::new(format!("no node holds the body '{}'", stray.name))
                .with_hint("end it, and give it to a node as an attribute"));
        }
        self.complete(GraphId::MAIN);
        opscope_ops::annotate_quantization(&mut self.model);
        let diagnostics = structural_faults(&self.model);
        Ok(Model::new(opscope_engine::Model::new(Loaded { model: self.model, diagnostics })))
    }

    fn complete(&mut self, graph: GraphId) {
        if self.model[graph].outputs.is_empty() {
            imply_outputs(&mut self.model, graph);
        }
    }

    fn graph(&self) -> GraphId {
        self.bodies.last().copied().unwrap_or(GraphId::MAIN)
    }

    fn handle(&self, id: ValueId) -> Value {
        Value { builder: self.identity, id }
    }

    fn visible(&self, value: Value) -> Result<ValueId> {
        if value.builder != self.identity {
            return Err(Error::new("the value belongs to another builder"));
        }
        let ir::Value { graph, name, .. } = &self.model[value.id];
        if *graph != GraphId::MAIN && !self.bodies.contains(graph) {
            return Err(Error::new(format!("the value '{name}' is used outside its body"))
                .with_hint("make it an output of the body, and use the result of the node that holds the body"));
        }
        Ok(value.id)
    }
}

/// A PyTorch operator's `dtype=6` reads `float32`, as it does in a file.
fn spell_enumerations(operator: &ir::Operator, attributes: &mut [ir::Attribute]) {
    let Some(schema) = torch::schema_of(operator) else { return };
    for attribute in attributes {
        if let Some(argument) = schema.argument(&attribute.name) {
            attribute.value = torch::spell(argument, attribute.value.clone());
        }
    }
}
