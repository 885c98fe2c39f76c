//! A node's fixed settings.

use std::sync::Arc;

use crate::{GraphId, Notes, Tensor, Type};

/// Nodes with equal attributes may share one list, which is copied if it is changed.
pub type Attributes = ecow::EcoVec<Attribute>;

#[derive(Clone, Debug)]
pub struct Attribute {
    /// Shared, because few names occur many times.
    pub name: Arc<str>,
    pub value: AttributeValue,
    pub notes: Option<Box<Notes>>,
}

impl Attribute {
    pub fn new(name: impl Into<Arc<str>>, value: AttributeValue) -> Self {
        Self { name: name.into(), value, notes: None }
    }
}

#[derive(Clone, Debug)]
pub enum AttributeValue {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Usually UTF-8, but plugins store any bytes here.
    Text(Vec<u8>),
    /// A bare word, such as an enumerator: `float16`, `channels_last`.
    Symbol(String),
    Tensor(Arc<Tensor>),
    Graph(GraphId),
    Type(Type),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    /// A list of anything but integers or floats alone.
    List(Vec<AttributeValue>),
    /// Inside a function: the value of the caller's attribute of this name.
    Reference(String),
}

impl AttributeValue {
    pub fn text(text: &str) -> Self {
        Self::Text(text.as_bytes().to_vec())
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Int(value) => Some(value as f64),
            _ => None,
        }
    }

    pub fn as_ints(&self) -> Option<&[i64]> {
        match self {
            Self::Ints(values) => Some(values),
            _ => None,
        }
    }

    pub fn as_floats(&self) -> Option<&[f64]> {
        match self {
            Self::Floats(values) => Some(values),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(bytes) => str::from_utf8(bytes).ok(),
            Self::Symbol(word) => Some(word),
            _ => None,
        }
    }

    pub fn as_tensor(&self) -> Option<&Arc<Tensor>> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The graph or graphs that this value holds.
    pub fn graphs(&self) -> impl Iterator<Item = GraphId> + '_ {
        let values = match self {
            Self::List(values) => values.as_slice(),
            single => std::slice::from_ref(single),
        };
        values.iter().filter_map(|value| match value {
            Self::Graph(graph) => Some(*graph),
            _ => None,
        })
    }
}
