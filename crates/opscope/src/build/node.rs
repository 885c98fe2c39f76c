//! The description of a node.

use opscope_ir::{self as ir, Notes};

use super::{Attribute, AttributeValue, Type, Value};

/// One use of an operator, to be given to [`Builder::add`](super::Builder::add).
#[derive(Debug, Default)]
#[must_use]
pub struct Node {
    pub(super) op: String,
    pub(super) name: String,
    pub(super) inputs: Vec<Option<Value>>,
    pub(super) outputs: Vec<(String, Type)>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) scope: String,
    pub(super) category: Option<String>,
    pub(super) input_ports: Option<Vec<ir::Port>>,
    pub(super) output_ports: Option<Vec<ir::Port>>,
    pub(super) notes: Option<Box<Notes>>,
}

impl Node {
    /// Any name will do: `Dense`, `mine::Warp`, `aten::add.Tensor`.
    pub fn new(op: impl Into<String>) -> Self {
        Self { op: op.into(), ..Self::default() }
    }

    /// Names the node.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Adds inputs, in order. `None` leaves an optional one out.
    pub fn inputs(mut self, values: impl IntoIterator<Item = impl Into<Option<Value>>>) -> Self {
        self.inputs.extend(values.into_iter().map(Into::into));
        self
    }

    /// Adds a result.
    pub fn output(mut self, name: impl Into<String>, ty: Type) -> Self {
        self.outputs.push((name.into(), ty));
        self
    }

    /// Adds a setting or a [`Body`](super::Body).
    pub fn attribute(self, name: impl Into<String>, value: impl Into<AttributeValue>) -> Self {
        self.attributes([Attribute::new(name, value)])
    }

    /// Adds attributes, which may be hidden or described.
    pub fn attributes(mut self, attributes: impl IntoIterator<Item = Attribute>) -> Self {
        self.attributes.extend(attributes);
        self
    }

    /// Puts the node in a module, by a path such as `encoder.layers.0`.
    pub fn scope(self, path: impl Into<String>) -> Self {
        Self { scope: path.into(), ..self }
    }

    /// Sets the colour: `layer`, `attention`, `activation`, `normalization`, `pool`, `reduction`, `math`, `dropout`,
    /// `shape`, `transform`, `tensor`, `data`, `quantization`, `constant`, `control`, `custom` or `other`.
    /// Without it, the operator's name decides.
    pub fn category(self, category: impl Into<String>) -> Self {
        Self { category: Some(category.into()), ..self }
    }

    /// Names the inputs' places, in order.
    pub fn input_ports(self, ports: impl IntoIterator<Item = impl Into<Port>>) -> Self {
        Self { input_ports: Some(ports.into_iter().map(|port| port.into().0).collect()), ..self }
    }

    /// Names the results' places, in order.
    pub fn output_ports(self, ports: impl IntoIterator<Item = impl Into<Port>>) -> Self {
        Self { output_ports: Some(ports.into_iter().map(|port| port.into().0).collect()), ..self }
    }

    /// Describes the node.
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.notes.get_or_insert_default().doc = text.into();
        self
    }

    /// Says which line of a program made the node, as `path:line`.
    pub fn source(mut self, place: impl Into<String>) -> Self {
        self.notes.get_or_insert_default().source = place.into();
        self
    }

    /// Adds any other fact about the node.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.notes.get_or_insert_default().properties.push((key.into(), value.into()));
        self
    }
}

/// The name of a place among a node's inputs or results.
#[derive(Clone, Debug)]
#[must_use]
pub struct Port(ir::Port);

impl Port {
    /// A port for one value.
    pub fn new(name: impl Into<String>) -> Self {
        Self(ir::Port::new(name))
    }

    /// Lets the last port take all further values.
    pub fn variadic(self) -> Self {
        Self(ir::Port { variadic: true, ..self.0 })
    }

    /// Asks viewers not to show it.
    pub fn hidden(self) -> Self {
        Self(ir::Port { hidden: true, ..self.0 })
    }
}

impl From<&str> for Port {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
