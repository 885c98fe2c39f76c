//! Graphs and what they are made of.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Attribute, AttributeValue, Attributes, FunctionId, GraphId, NodeId, OpId, ScopeId, Tensor, Type, ValueId};

/// A node's inputs or outputs, in order. Any may be absent, and one value may appear twice.
pub type Slots = SmallVec<[Option<ValueId>; 4]>;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub name: String,
    pub owner: Owner,
    /// What a caller must supply. Weights are left out.
    pub inputs: Vec<ValueId>,
    pub weights: Vec<ValueId>,
    /// In file order, which need not be topological.
    pub nodes: Vec<NodeId>,
    /// A body's output may be a value of an enclosing graph.
    pub outputs: Vec<ValueId>,
    pub notes: Option<Box<Notes>>,
}

/// What a graph belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Model,
    /// The graph is a body, held in one of this node's attributes.
    Node(NodeId),
    Function(FunctionId),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: OpId,
    pub name: String,
    pub graph: GraphId,
    pub inputs: Slots,
    pub outputs: Slots,
    pub attributes: Attributes,
    /// The module that the file itself puts this node in. Modules implied by names are found later.
    pub scope: Option<ScopeId>,
    pub notes: Option<Box<Notes>>,
}

impl Node {
    pub fn new(op: OpId, graph: GraphId) -> Self {
        let (inputs, outputs, attributes) = Default::default();
        Self { op, name: String::new(), graph, inputs, outputs, attributes, scope: None, notes: None }
    }

    #[inline]
    pub fn input(&self, slot: usize) -> Option<ValueId> {
        self.inputs.get(slot).copied().flatten()
    }

    #[inline]
    pub fn output(&self, slot: usize) -> Option<ValueId> {
        self.outputs.get(slot).copied().flatten()
    }

    #[inline]
    pub fn present_inputs(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.inputs.iter().flatten().copied()
    }

    #[inline]
    pub fn present_outputs(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.outputs.iter().flatten().copied()
    }

    #[inline]
    pub fn attribute(&self, name: &str) -> Option<&AttributeValue> {
        self.attributes.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.value)
    }

    /// The node's bodies, each with the name of the attribute that holds it.
    pub fn bodies(&self) -> impl Iterator<Item = (&str, GraphId)> {
        self.attributes.iter().flat_map(|attribute| attribute.value.graphs().map(|graph| (&*attribute.name, graph)))
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    /// The graph that defines it.
    pub graph: GraphId,
    pub origin: Origin,
    /// The type as the file declares it. Inferred types are a side table.
    pub ty: Type,
    pub notes: Option<Box<Notes>>,
}

impl Value {
    /// A value that nothing defines yet.
    pub fn new(name: impl Into<String>, graph: GraphId) -> Self {
        Self { name: name.into(), graph, origin: Origin::Undefined, ty: Type::Unknown, notes: None }
    }

    #[inline]
    pub fn producer(&self) -> Option<NodeId> {
        match self.origin {
            Origin::Node { node, .. } => Some(node),
            _ => None,
        }
    }

    #[inline]
    pub fn weight(&self) -> Option<&Arc<Tensor>> {
        match &self.origin {
            Origin::Weight(tensor) => Some(tensor),
            _ => None,
        }
    }
}

/// Where a value comes from.
#[derive(Clone, Debug)]
pub enum Origin {
    Input,
    /// Tied weights are separate values that share one `Arc`.
    Weight(Arc<Tensor>),
    Node {
        node: NodeId,
        slot: u32,
    },
    /// The model is broken: something reads this value and nothing makes it.
    Undefined,
}

/// A function defined in the model. Operators point at it.
#[derive(Clone, Debug)]
pub struct Function {
    pub domain: String,
    pub name: String,
    pub overload: String,
    pub graph: GraphId,
    /// The attributes that it takes, with their defaults or [`AttributeValue::None`].
    pub attributes: Vec<Attribute>,
}

/// A module of the source program. Scopes are presentation; they never change what a model computes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub parent: Option<ScopeId>,
    /// The name within the parent: `self_attn`, `layers.0`.
    pub name: String,
    /// The bare class, such as `LlamaAttention`; empty if unknown.
    pub class: String,
}

/// What a file says about something for people's sake.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub doc: String,
    /// The line of the source program, as `path:line`.
    pub source: String,
    pub properties: Vec<(String, String)>,
    /// Whether the file asks viewers not to show it.
    pub hidden: bool,
}

/// What a weight is to training, where its source tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightRole {
    Trainable,
    /// A parameter that takes no gradient.
    Frozen,
    /// State that is no parameter, such as a running mean.
    Buffer,
    /// No parameter, though stored like one: a list of axes, or a module's plain attribute such as a derived weight.
    Unregistered,
    /// Scales, zero points or settings of another weight's quantization, in a file without operators to say so.
    Quantization,
}

impl WeightRole {
    pub const ALL: [Self; 5] = [Self::Trainable, Self::Frozen, Self::Buffer, Self::Unregistered, Self::Quantization];

    pub fn of_parameter(requires_grad: bool) -> Self {
        if requires_grad { Self::Trainable } else { Self::Frozen }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Trainable => "trainable",
            Self::Frozen => "frozen",
            Self::Buffer => "buffer",
            Self::Unregistered => "unregistered",
            Self::Quantization => "quantization",
        }
    }

    /// Whether it counts among the model's parameters.
    pub fn is_counted(self) -> bool {
        self != Self::Unregistered
    }
}
