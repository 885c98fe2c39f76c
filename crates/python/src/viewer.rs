//! The viewer's server.

use pyo3::prelude::*;

/// It serves until it is dropped.
#[pyclass(frozen, module = "opscope._native")]
pub struct Viewer(opscope::Viewer);

impl From<opscope::Viewer> for Viewer {
    fn from(viewer: opscope::Viewer) -> Self {
        Self(viewer)
    }
}

#[pymethods]
impl Viewer {
    fn url(&self) -> String {
        self.0.url()
    }
}
