//! The descriptions of nodes, types and tensors, read from the Python objects of `opscope.build`.

use opscope::build::{self, AttributeValue};
use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString},
};

use super::{Body, Value};
use crate::error::error;

#[derive(FromPyObject)]
enum Dim {
    Length(i64),
    Name(String),
}

impl From<Dim> for build::Dim {
    fn from(dim: Dim) -> Self {
        match dim {
            Dim::Length(length) => length.into(),
            Dim::Name(name) => name.as_str().into(),
        }
    }
}

/// A value's name and what is known of its type.
#[derive(FromPyObject)]
pub struct Slot {
    name: String,
    dtype: Option<String>,
    shape: Option<Vec<Option<Dim>>>,
    opaque: Option<String>,
}

impl Slot {
    pub fn into_parts(self) -> (String, build::Type) {
        let ty = self.opaque.map_or_else(build::Type::unknown, build::Type::opaque);
        let ty = self.dtype.into_iter().fold(ty, build::Type::dtype);
        (self.name, self.shape.into_iter().fold(ty, build::Type::shape))
    }
}

#[derive(FromPyObject)]
pub struct Tensor {
    dtype: String,
    shape: Vec<u64>,
    data: Option<PyBackedBytes>,
}

impl From<Tensor> for build::Tensor {
    fn from(Tensor { dtype, shape, data }: Tensor) -> Self {
        data.as_deref().into_iter().fold(Self::new(dtype, shape), Self::data)
    }
}

#[derive(FromPyObject)]
struct Port {
    name: String,
    variadic: bool,
    hidden: bool,
}

impl From<Port> for build::Port {
    fn from(Port { name, variadic, hidden }: Port) -> Self {
        let port = if variadic { Self::new(name).variadic() } else { Self::new(name) };
        if hidden { port.hidden() } else { port }
    }
}

#[derive(FromPyObject)]
struct Attribute<'py> {
    value: Bound<'py, PyAny>,
    description: String,
    hidden: bool,
}

impl Attribute<'_> {
    fn named(self, name: String) -> PyResult<build::Attribute> {
        let attribute = build::Attribute::new(name, attribute_value(&self.value)?);
        let attribute = if self.description.is_empty() { attribute } else { attribute.description(self.description) };
        Ok(if self.hidden { attribute.hidden() } else { attribute })
    }
}

#[derive(FromPyObject)]
struct Symbol {
    word: String,
}

/// Python has already made the value plain, and refused lists that nest too deep.
fn attribute_value(value: &Bound<'_, PyAny>) -> PyResult<AttributeValue> {
    Ok(if value.is_none() {
        AttributeValue::none()
    } else if value.is_instance_of::<PyBool>() {
        value.extract::<bool>()?.into()
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>()?.into()
    } else if value.is_instance_of::<PyFloat>() {
        value.extract::<f64>()?.into()
    } else if value.is_instance_of::<PyString>() {
        value.extract::<String>()?.into()
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        AttributeValue::bytes(bytes.as_bytes())
    } else if let Ok(items) = value.cast::<PyList>() {
        items.iter().map(|item| attribute_value(&item)).collect::<PyResult<Vec<_>>>()?.into()
    } else if let Ok(body) = value.cast::<Body>() {
        let unready = || error("the body has not ended, or another node holds it", None);
        body.try_borrow_mut()?.0.take().ok_or_else(unready)?.into()
    } else if value.hasattr("word")? {
        AttributeValue::symbol(value.extract::<Symbol>()?.word)
    } else {
        build::Tensor::from(value.extract::<Tensor>()?).into()
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Node<'py> {
    op: String,
    name: String,
    inputs: Vec<Option<Value>>,
    outputs: Vec<Slot>,
    attributes: Vec<(String, Attribute<'py>)>,
    scope: String,
    category: Option<String>,
    input_ports: Option<Vec<Port>>,
    output_ports: Option<Vec<Port>>,
    description: Option<String>,
    source: Option<String>,
    metadata: Vec<(String, String)>,
}

impl Node<'_> {
    pub fn output_names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.name.clone()).collect()
    }
}

impl TryFrom<Node<'_>> for build::Node {
    type Error = PyErr;

    fn try_from(given: Node<'_>) -> PyResult<Self> {
        let attributes = given.attributes.into_iter().map(|(name, attribute)| attribute.named(name));
        let node = Self::new(given.op)
            .name(given.name)
            .scope(given.scope)
            .inputs(given.inputs.into_iter().map(|input| input.map(|value| value.inner)))
            .attributes(attributes.collect::<PyResult<Vec<_>>>()?);
        let node = given.outputs.into_iter().map(Slot::into_parts).fold(node, |node, (name, ty)| node.output(name, ty));
        let node = given.category.into_iter().fold(node, Self::category);
        let node = given.input_ports.into_iter().fold(node, Self::input_ports);
        let node = given.output_ports.into_iter().fold(node, Self::output_ports);
        let node = given.description.into_iter().fold(node, Self::description);
        let node = given.source.into_iter().fold(node, Self::source);
        Ok(given.metadata.into_iter().fold(node, |node, (key, value)| node.metadata(key, value)))
    }
}
