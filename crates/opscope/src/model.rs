//! A model, and the jobs that need nothing but it.

use std::{path::Path, sync::Arc};

use crate::{Check, Info, Neighbourhood, NodeTable, OpenOptions, Result, remote::RemoteFolder};

/// A computation graph, read from any supported format. Its weights stay on disk until something needs them.
#[derive(Debug)]
pub struct Model {
    pub(crate) inner: Arc<opscope_engine::Model>,
    /// Where its weights are, if it was opened at an address.
    pub(crate) server: Option<Arc<RemoteFolder>>,
}

impl Model {
    /// Opens a file, or the model in a folder. Its format is told from its content.
    ///
    /// An address such as `https://example.org/model.onnx` or `hf://ORG/NAME` is fetched from, so check a name that
    /// comes from someone else before you pass it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// Reads a model from memory. To reach its external weight files, use [`OpenOptions::data_folder`].
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        OpenOptions::new().read(bytes)
    }

    /// What is wrong with the model. A broken model still opens.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.inner.warnings()
    }

    /// Summarises the model as it is stored.
    pub fn info(&self) -> Info {
        self.inner.info()
    }

    /// Lists the operators of the main graph, then those of bodies and functions.
    pub fn nodes(&self) -> NodeTable {
        self.inner.nodes()
    }

    /// Checks structure, signatures, types, shapes and weights. This reads every floating-point weight.
    pub fn check(&self) -> Check {
        self.inner.check()
    }

    /// The warning that goes with saved weights, if the file has other entries and none was chosen.
    #[doc(hidden)]
    pub fn unexamined_entries(&self) -> Option<String> {
        self.inner.unexamined_entries()
    }

    /// Describes the nodes of this name or, if there is none, the values, and the operators up to `steps` away.
    pub fn show(&self, name: &str, steps: u32) -> Result<Neighbourhood> {
        Ok(self.inner.show(name, steps)?)
    }

    pub(crate) fn new(inner: opscope_engine::Model) -> Self {
        Self { inner: Arc::new(inner), server: None }
    }

    /// Does a job that reads weights, and fails if their server does.
    pub(crate) fn fetching<T>(&self, job: impl FnOnce() -> T) -> Result<T> {
        match &self.server {
            Some(server) => Ok(server.serving(job)?),
            None => Ok(job()),
        }
    }
}
