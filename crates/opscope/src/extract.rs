//! Saving a part of an ONNX model as a model of its own.

use std::path::Path;

use crate::{Extracted, Model, Result, export};

/// Which part to extract. The name of a node or a module stands for its results.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExtractOptions {
    inner: opscope_engine::ExtractOptions,
}

impl ExtractOptions {
    /// The whole model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts the part at this value. Without any, it starts at those of the model's inputs that it needs.
    pub fn input(mut self, name: impl Into<String>) -> Self {
        self.inner.inputs.push(name.into());
        self
    }

    /// Ends the part at this value. Without any, it ends at the model's outputs that depend on its inputs.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.inner.outputs.push(name.into());
        self
    }

    /// Takes one module, instead of inputs and outputs.
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.inner.scope = Some(name.into());
        self
    }

    /// Makes a value a further output. A pattern with `*` and `?` taps the computed tensors that match.
    pub fn tap(mut self, name: impl Into<String>) -> Self {
        self.inner.taps.push(name.into());
        self
    }
}

impl Model {
    /// Writes a part of an ONNX model, with inferred types and only the weights and functions that it needs.
    pub fn extract(&self, path: impl AsRef<Path>, options: &ExtractOptions) -> Result<Extracted> {
        let (extracted, file) = self.inner.extract(&options.inner, export::destination(path.as_ref()).as_ref())?;
        export::save(file, path.as_ref()).map(|()| extracted)
    }
}
