//! Measurements from outside the model.

use std::path::{Path, PathBuf};

use opscope_engine::Attachment;
use opscope_ir::Source;

use crate::{
    Error, Measurements, Model, Result, RunDiff,
    disk::{self, Disk, Opened},
    remote::{self, Address, Reached},
};

/// What to lay over a picture or the viewer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct OverlayOptions {
    color_by: Option<String>,
    data: Option<PathBuf>,
    values: Option<PathBuf>,
}

impl OverlayOptions {
    /// No overlay.
    pub fn new() -> Self {
        Self::default()
    }

    /// Colours by `macs`, `parameters` or `memory`, or by a column of the [`data`](Self::data).
    pub fn color_by(self, column: impl Into<String>) -> Self {
        Self { color_by: Some(column.into()), ..self }
    }

    /// Reads a CSV or JSON table keyed by node name, a profile, whose column is `time`, or a [`RunDiff`]'s JSON.
    pub fn data(self, path: impl Into<PathBuf>) -> Self {
        Self { data: Some(path.into()), ..self }
    }

    /// Puts statistics of the arrays in an `.npz` file on the edges of those names, and marks the first infinity and NaN.
    pub fn values(self, path: impl Into<PathBuf>) -> Self {
        Self { values: Some(path.into()), ..self }
    }

    pub(crate) fn open(&self) -> Result<opscope_engine::OverlayOptions> {
        let (data, values) = (self.data.as_deref().map(attach), self.values.as_deref().map(attach));
        Ok(opscope_engine::OverlayOptions {
            color_by: self.color_by.clone(),
            data: data.transpose()?,
            values: values.transpose()?,
        })
    }
}

impl Model {
    /// Ranks modules and operators by an overlay, beside their multiply-accumulates, and tabulates its values.
    pub fn measurements(&self, overlay: &OverlayOptions) -> Result<Measurements> {
        Ok(self.inner.measurements(&overlay.open()?)?)
    }

    /// Compares two `.npz` files of this model's values, in the order of execution.
    ///
    /// Values agree if their signal-to-noise ratio reaches `tolerance` decibels: by default 90, or 40 if any is `float16`.
    pub fn diff_runs(&self, old: impl AsRef<Path>, new: impl AsRef<Path>, tolerance: Option<f64>) -> Result<RunDiff> {
        if tolerance.is_some_and(|decibels| !decibels.is_finite()) {
            return Err(Error::new("the tolerance must be a finite number of decibels"));
        }
        Ok(self.inner.diff_runs([&attach(old.as_ref())?, &attach(new.as_ref())?], tolerance)?)
    }

    /// The main graph as JSON, for the Python package to plan runs by.
    #[doc(hidden)]
    pub fn dataflow(&self) -> String {
        self.inner.dataflow()
    }
}

fn attach(path: &Path) -> Result<Attachment> {
    let content = content(path).map_err(|error| error.about(remote::shown(path)))?;
    Ok(Attachment { name: remote::shown(path), content })
}

fn content(path: &Path) -> Result<Source> {
    match Address::of(path).map(|address| address.reach()).transpose()? {
        None => on_disk(path),
        Some(Reached::Cache(path, _)) => on_disk(&path),
        Some(Reached::Server(_, name)) if name.is_empty() => Err(Error::new("this is a folder, and no file")),
        Some(Reached::Server(folder, name)) => {
            Source::file(&(folder as _), &name).map_err(|error| Error::new(format!("the file {error}")))
        }
    }
}

fn on_disk(path: &Path) -> Result<Source> {
    match Disk::open(path).map_err(|error| disk::explain_failure(path, &error))? {
        Opened::File(disk, name) => {
            Source::file(&disk.shared(), &name).map_err(|error| Error::new(format!("the file {error}")))
        }
        Opened::Stream(bytes) => Ok(Source::Memory(bytes.into())),
    }
}
