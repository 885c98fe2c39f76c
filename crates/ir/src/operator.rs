//! Operators: open names, with the facts that a reader knows about them.

use crate::{FunctionId, Kind};

/// An operator, stored once per model. An unknown one is just a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operator {
    /// The operator set that says what it means; empty if none does.
    pub set: &'static str,
    /// Empty for standard ONNX and for operators without a namespace; else `com.microsoft`, `aten`, `prim`…
    pub domain: String,
    /// The bare name, which is also a card's title: `Conv`, `conv2d`.
    pub name: String,
    pub overload: String,
    /// The version that the node was written against, in a set that has versions.
    pub opset: Option<i64>,
    /// The full name as the file's own tools spell it: `com.microsoft::Attention`, `aten.linear.default`.
    pub key: String,
    pub kind: Kind,
    /// Whether it computes on integer codes, so that some of its operands or attributes are scales and zero points.
    pub is_quantized: bool,
    pub category: Category,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The definition, if the model holds one.
    pub function: Option<FunctionId>,
}

/// The name of an input or output slot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Port {
    pub name: String,
    /// Whether this port, the last, takes all further slots.
    pub variadic: bool,
    /// Whether the file asks viewers not to show it.
    pub hidden: bool,
}

impl Port {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Operator {
    /// An operator of which only the name is known.
    pub fn new(domain: &str, name: &str) -> Self {
        let key = if domain.is_empty() { name.to_owned() } else { format!("{domain}::{name}") };
        Self { domain: domain.to_owned(), name: name.to_owned(), key, ..Self::default() }
    }

    /// The same operator as a call of the model's own definition of it.
    pub fn calling(self, function: FunctionId) -> Self {
        Self { function: Some(function), kind: Kind::Call, is_quantized: false, ..self }
    }

    pub fn is_constant(&self) -> bool {
        self.kind == Kind::Constant
    }

    pub fn is_identity(&self) -> bool {
        self.kind == Kind::Identity
    }

    pub fn input_port(&self, slot: usize) -> Option<&Port> {
        port(&self.inputs, slot)
    }

    pub fn output_port(&self, slot: usize) -> Option<&Port> {
        port(&self.outputs, slot)
    }
}

fn port(ports: &[Port], slot: usize) -> Option<&Port> {
    ports.get(slot).or_else(|| ports.last().filter(|port| port.variadic))
}

macro_rules! categories {
    ($($(#[$meta:meta])* $variant:ident $name:literal,)*) => {
        /// The family of an operator, which gives its card a colour.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Category { $($(#[$meta])* $variant),* }

        impl Category {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

categories! {
    /// Convolutions, matrix products, recurrent layers and classical models.
    Layer "layer",
    Attention "attention",
    Activation "activation",
    Normalization "normalization",
    Pool "pool",
    /// Reductions, sorting and losses.
    Reduction "reduction",
    /// Element-wise arithmetic, comparison and logic.
    Math "math",
    Dropout "dropout",
    /// Changes or reads a shape and leaves the elements alone: Reshape, Shape, Unsqueeze.
    Shape "shape",
    /// Moves or converts elements: Transpose, Gather, Resize, Cast.
    Transform "transform",
    /// Joins, cuts and pads: Concat, Slice, Pad.
    Tensor "tensor",
    /// Sequences, tuples, strings and other containers.
    Data "data",
    Quantization "quantization",
    /// Makes a tensor from nothing but a size: Constant, Range, RandomNormal.
    Constant "constant",
    Control "control",
    /// Calls of functions, and operators from a vendor.
    Custom "custom",
    #[default]
    Other "other",
}

impl Category {
    /// The inverse of [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|category| category.name().eq_ignore_ascii_case(name))
    }
}
