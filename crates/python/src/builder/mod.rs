//! Making a graph node by node.

mod parts;

use opscope::build;
use pyo3::prelude::*;

use self::parts::{Node, Slot, Tensor};
use crate::{
    error::{OrRaise, error, guarded},
    job,
    model::Model,
};

/// An input, a weight or a node's result, in the builder that made it.
#[pyclass(frozen, eq, hash, from_py_object, module = "opscope.build")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value {
    inner: build::Value,
    name: String,
}

#[pymethods]
impl Value {
    fn __repr__(&self) -> String {
        format!("<opscope.build.Value {:?}>", self.name)
    }
}

/// An inner graph, to be given to one node as an attribute once its `with` block has ended.
#[pyclass(module = "opscope.build")]
pub struct Body(Option<build::Body>);

#[pyclass(module = "opscope._native")]
pub struct Builder(Option<opscope::Builder>);

impl Builder {
    fn step<T>(&mut self, step: impl FnOnce(&mut opscope::Builder) -> opscope::Result<T>) -> PyResult<T> {
        let builder = self.0.as_mut().ok_or_else(finished)?;
        guarded(|| step(builder))
    }
}

#[pymethods]
impl Builder {
    #[new]
    fn new(
        name: String,
        producer: String,
        description: String,
        metadata: Vec<(String, String)>,
        opsets: Vec<(String, i64)>,
    ) -> Self {
        let mut builder = opscope::Builder::new();
        builder.name(name).producer(producer).description(description);
        metadata.into_iter().for_each(|(key, value)| _ = builder.metadata(key, value));
        opsets.into_iter().for_each(|(domain, version)| _ = builder.opset(domain, version));
        Self(Some(builder))
    }

    fn scope_class(&mut self, path: String, class_name: String) -> PyResult<()> {
        self.step(|builder| builder.scope_class(&path, class_name))
    }

    fn input(&mut self, slot: Slot) -> PyResult<Value> {
        let (name, ty) = slot.into_parts();
        self.step(|builder| builder.input(&name, ty)).map(|inner| Value { inner, name })
    }

    fn weight(&mut self, name: String, tensor: Tensor) -> PyResult<Value> {
        self.step(|builder| builder.weight(&name, tensor.into())).map(|inner| Value { inner, name })
    }

    fn tied_weight(&mut self, name: String, weight: Value) -> PyResult<Value> {
        self.step(|builder| builder.tied_weight(&name, weight.inner)).map(|inner| Value { inner, name })
    }

    fn set_role(&mut self, weight: Value, role: &str) -> PyResult<()> {
        self.step(|builder| builder.set_role(weight.inner, role))
    }

    fn add(&mut self, node: Node<'_>) -> PyResult<Vec<Value>> {
        let (names, node) = (node.output_names(), node.try_into()?);
        let results = self.step(|builder| builder.add(node))?;
        Ok(results.into_iter().zip(names).map(|(inner, name)| Value { inner, name }).collect())
    }

    fn output(&mut self, value: Value) -> PyResult<()> {
        self.step(|builder| builder.output(value.inner))
    }

    /// The body is empty until `end_body` fills it.
    fn begin_body(&mut self, name: String) -> PyResult<Body> {
        self.step(|builder| builder.begin_body(name)).map(|()| Body(None))
    }

    fn end_body(&mut self, body: &mut Body) -> PyResult<()> {
        body.0 = Some(self.step(opscope::Builder::end_body)?);
        Ok(())
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Model> {
        let builder = self.0.take().ok_or_else(finished)?;
        job::run_alone(py, move || builder.finish())?.or_raise().map(Model::from)
    }
}

fn finished() -> PyErr {
    error("the builder is finished", Some("keep the model that finish() returned, or start a new Builder"))
}
