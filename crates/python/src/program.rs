//! A lowered model.

use std::{path::PathBuf, sync::Arc};

use opscope::OpenOptions;
use pyo3::prelude::*;

use crate::{error::OrRaise, job, model::Model};

#[pyclass(frozen, module = "opscope._native")]
pub struct Program(Arc<opscope::Program>);

impl From<opscope::Program> for Program {
    fn from(program: opscope::Program) -> Self {
        Self(Arc::new(program))
    }
}

#[pymethods]
impl Program {
    fn document(&self, py: Python<'_>) -> PyResult<String> {
        let program = self.0.clone();
        job::run_alone(py, move || program.to_json())
    }

    fn model(&self, py: Python<'_>) -> PyResult<Model> {
        let program = self.0.clone();
        job::run_alone(py, move || OpenOptions::new().resize(program.model()))?.or_raise().map(Model::from)
    }

    fn weight(&self, py: Python<'_>, id: String) -> PyResult<Vec<u8>> {
        let program = self.0.clone();
        job::run_alone(py, move || program.weight(&id))?.or_raise()
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        let program = self.0.clone();
        job::run(py, move || program.save(folder))?.or_raise()
    }
}
