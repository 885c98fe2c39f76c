//! Small repairs of an ONNX model.

use std::path::Path;

use crate::{Edited, Model, Result, export};

/// What to change. All names are those that the model has before the edit.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EditOptions {
    inner: opscope_engine::EditOptions,
}

impl EditOptions {
    /// No change but the sizes at which the model was opened.
    pub fn new() -> Self {
        Self::default()
    }

    /// Renames the input, output, value, weight, node or dimension of this name.
    pub fn rename(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.inner.renamed.push((old.into(), new.into()));
        self
    }

    /// Makes an axis of an input a named dimension. A negative axis counts from the end.
    pub fn free(mut self, input: impl Into<String>, axis: i64, name: impl Into<String>) -> Self {
        self.inner.freed.push((input.into(), axis, name.into()));
        self
    }

    /// Fixes a named dimension.
    pub fn dim(mut self, name: impl Into<String>, length: u64) -> Self {
        self.inner.sizes.dims.push((name.into(), signed(length)));
        self
    }

    /// Gives an input this shape, also where it has other fixed lengths.
    pub fn input_shape(mut self, name: impl Into<String>, shape: impl IntoIterator<Item = u64>) -> Self {
        self.inner.sizes.input_shapes.push((name.into(), shape.into_iter().map(signed).collect()));
        self
    }

    /// Removes the node of this name, or the one that makes this value, and joins its readers to its first input.
    pub fn bypass(mut self, node: impl Into<String>) -> Self {
        self.inner.bypassed.push(node.into());
        self
    }
}

fn signed(length: u64) -> i64 {
    length.try_into().unwrap_or(i64::MAX)
}

impl Model {
    /// Writes an edited ONNX model, or refuses and names the operator that stands in the way.
    pub fn edit(&self, path: impl AsRef<Path>, options: &EditOptions) -> Result<Edited> {
        let (edited, file) = self.inner.edit(&options.inner, export::destination(path.as_ref()).as_ref())?;
        export::save(file, path.as_ref()).map(|()| edited)
    }
}
