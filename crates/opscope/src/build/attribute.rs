//! The description of a node's settings.

use opscope_formats::{ReadError, attribute_list};
use opscope_ir::{self as ir, GraphId, Notes, limits};

use super::{Body, Tensor};
use crate::{Error, Result};

/// A named setting of a node.
#[derive(Debug)]
#[must_use]
pub struct Attribute {
    name: String,
    value: AttributeValue,
    notes: Option<Box<Notes>>,
}

impl Attribute {
    /// A visible attribute without a description.
    pub fn new(name: impl Into<String>, value: impl Into<AttributeValue>) -> Self {
        Self { name: name.into(), value: value.into(), notes: None }
    }

    /// Describes it.
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.notes.get_or_insert_default().doc = text.into();
        self
    }

    /// Asks viewers not to show it.
    pub fn hidden(mut self) -> Self {
        self.notes.get_or_insert_default().hidden = true;
        self
    }

    pub(super) fn resolve(self, builder: u64, graph: GraphId) -> Result<ir::Attribute> {
        let value = self.value.resolve(builder, graph, 0).map_err(|error| error.about(&self.name))?;
        Ok(ir::Attribute { name: self.name.into(), value, notes: self.notes })
    }
}

/// A boolean, number, string, [`Tensor`] or [`Body`], an `Option` of one, or an array or `Vec` of them.
#[derive(Debug)]
pub struct AttributeValue(Kind);

#[derive(Debug)]
enum Kind {
    Plain(ir::AttributeValue),
    Tensor(Tensor),
    Body(Body),
    List(Vec<AttributeValue>),
}

impl AttributeValue {
    /// No value, as Python's `None`.
    pub fn none() -> Self {
        Self(Kind::Plain(ir::AttributeValue::None))
    }

    /// A string that need not be UTF-8.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Kind::Plain(ir::AttributeValue::Text(bytes.into())))
    }

    /// A bare word, such as an enumerator.
    pub fn symbol(word: impl Into<String>) -> Self {
        Self(Kind::Plain(ir::AttributeValue::Symbol(word.into())))
    }

    fn resolve(self, builder: u64, graph: GraphId, depth: usize) -> Result<ir::AttributeValue> {
        match self.0 {
            Kind::Plain(value) => Ok(value),
            Kind::Tensor(tensor) => Ok(ir::AttributeValue::Tensor(tensor.resolve()?.into())),
            Kind::Body(body) if (body.builder, body.parent) != (builder, graph) => {
                Err(Error::new("the body was begun in another graph"))
            }
            Kind::Body(_) if depth > 1 => Err(Error::new("a body cannot be in a list within a list")),
            Kind::Body(body) => Ok(ir::AttributeValue::Graph(body.graph)),
            Kind::List(_) if depth >= limits::NESTING => Err(Error::from_read(ReadError::too_deep("lists"))),
            Kind::List(items) => {
                let items = items.into_iter().map(|item| item.resolve(builder, graph, depth + 1));
                items.collect::<Result<_>>().map(attribute_list)
            }
        }
    }
}

macro_rules! conversions {
    ($($ty:ty => |$value:ident| $kind:expr,)*) => {$(
        impl From<$ty> for AttributeValue {
            fn from($value: $ty) -> Self {
                Self($kind)
            }
        }
    )*};
}

conversions! {
    bool => |value| Kind::Plain(ir::AttributeValue::Bool(value)),
    i32 => |value| Kind::Plain(ir::AttributeValue::Int(value.into())),
    i64 => |value| Kind::Plain(ir::AttributeValue::Int(value)),
    f32 => |value| Kind::Plain(ir::AttributeValue::Float(value.into())),
    f64 => |value| Kind::Plain(ir::AttributeValue::Float(value)),
    &str => |text| Kind::Plain(ir::AttributeValue::text(text)),
    String => |text| Kind::Plain(ir::AttributeValue::Text(text.into())),
    Tensor => |tensor| Kind::Tensor(tensor),
    Body => |body| Kind::Body(body),
}

impl<T: Into<Self>> From<Option<T>> for AttributeValue {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::none, Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for AttributeValue {
    fn from(items: Vec<T>) -> Self {
        Self(Kind::List(items.into_iter().map(Into::into).collect()))
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for AttributeValue {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}
