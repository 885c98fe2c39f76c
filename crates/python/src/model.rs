//! A model and what can be asked of it. Documents cross as JSON text.

use std::{path::PathBuf, sync::Arc};

use pyo3::{prelude::*, pybacked::PyBackedBytes};

use crate::{
    error::OrRaise,
    job,
    options::{self, Keywords},
    program::Program,
    viewer::Viewer,
};

/// What was exported, which is empty if it went to a file, and the warnings.
type Exported = (Vec<u8>, Vec<String>);

#[pyclass(frozen, module = "opscope._native")]
pub struct Model(Arc<opscope::Model>);

impl From<opscope::Model> for Model {
    fn from(model: opscope::Model) -> Self {
        Self(Arc::new(model))
    }
}

impl Model {
    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl FnOnce(&Arc<opscope::Model>) -> opscope::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let model = self.0.clone();
        job::run(py, move || question(&model))?.or_raise()
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, keywords: &Keywords<'_>) -> PyResult<Self> {
        let options = options::open(keywords)?;
        job::run(py, move || options.open(path))?.or_raise().map(Self::from)
    }

    #[staticmethod]
    fn read(py: Python<'_>, content: PyBackedBytes, keywords: &Keywords<'_>) -> PyResult<Self> {
        let options = options::open(keywords)?;
        job::run(py, move || options.read(&*content))?.or_raise().map(Self::from)
    }

    fn resize(&self, py: Python<'_>, keywords: &Keywords<'_>) -> PyResult<Self> {
        let options = options::open(keywords)?;
        self.ask(py, move |model| options.resize(model)).map(Self::from)
    }

    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.ask(py, |model| Ok(owned(model.warnings())))
    }

    /// The numbers of operators and of parameters.
    fn size(&self, py: Python<'_>) -> PyResult<(usize, u64)> {
        self.ask(py, |model| {
            let info = model.info();
            Ok((info.operators(), info.parameters()))
        })
    }

    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |model| Ok(model.info().to_string()))
    }

    fn info(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |model| Ok(model.info().to_json()))
    }

    fn nodes(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |model| Ok(model.nodes().to_json()))
    }

    fn check(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |model| Ok(model.check().to_json()))
    }

    fn fit(&self, py: Python<'_>, keywords: &Keywords<'_>) -> PyResult<String> {
        let options = options::fit(keywords)?;
        self.ask(py, move |model| Ok(model.fit(&options)?.to_json()))
    }

    /// The `config.json` at a path or an address.
    #[staticmethod]
    fn configuration(py: Python<'_>, path: PathBuf) -> PyResult<Option<Vec<u8>>> {
        job::run_alone(py, move || opscope::configuration(&path))
    }

    fn has_graph(&self) -> bool {
        self.0.has_graph()
    }

    /// This is called from within another job, and so starts none.
    fn stored_bytes(&self, py: Python<'_>, weight: usize, start: u64, end: u64) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.stored_bytes(weight, start..end)).or_raise()
    }

    fn show(&self, py: Python<'_>, name: String, around: u32) -> PyResult<String> {
        self.ask(py, move |model| Ok(model.show(&name, around)?.to_json()))
    }

    fn weights(&self, py: Python<'_>, name: Option<String>) -> PyResult<String> {
        self.ask(py, move |model| Ok(model.weights(name.as_deref())?.to_json()))
    }

    fn unexamined_entries(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.ask(py, |model| Ok(model.unexamined_entries().into_iter().collect()))
    }

    fn save_weights(&self, py: Python<'_>, name: Option<String>, path: PathBuf, dequantize: bool) -> PyResult<()> {
        self.ask(py, move |model| match dequantize {
            true => model.save_dequantized_weights(name.as_deref(), path),
            false => model.save_weights(name.as_deref(), path),
        })
    }

    fn diff(&self, py: Python<'_>, new: &Self, keywords: &Keywords<'_>) -> PyResult<String> {
        let (new, options) = (new.0.clone(), options::diff(keywords)?);
        self.ask(py, move |model| Ok(model.diff_with(&new, &options).to_json()))
    }

    fn diff_runs(&self, py: Python<'_>, old: PathBuf, new: PathBuf, tolerance: Option<f64>) -> PyResult<String> {
        self.ask(py, move |model| Ok(model.diff_runs(old, new, tolerance)?.to_json()))
    }

    fn measurements(&self, py: Python<'_>, keywords: &Keywords<'_>) -> PyResult<(String, Vec<String>)> {
        let overlay = options::overlay(keywords)?;
        self.ask(py, move |model| model.measurements(&overlay).map(|it| (it.to_json(), owned(it.warnings()))))
    }

    fn dataflow(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |model| Ok(model.dataflow()))
    }

    fn export(&self, py: Python<'_>, path: Option<PathBuf>, keywords: &Keywords<'_>) -> PyResult<Exported> {
        let options = options::export(keywords)?;
        self.ask(py, move |model| {
            let mut content = Vec::new();
            let exported = match path {
                Some(path) => model.export(path, &options),
                None => model.export_to(&mut content, &options),
            }?;
            Ok((content, owned(exported.warnings())))
        })
    }

    fn export_diff(
        &self,
        py: Python<'_>,
        new: &Self,
        path: Option<PathBuf>,
        keywords: &Keywords<'_>,
    ) -> PyResult<Exported> {
        let (new, rules, options) = (new.0.clone(), options::diff(keywords)?, options::export(keywords)?);
        self.ask(py, move |model| {
            let (diff, mut content) = (model.diff_with(&new, &rules), Vec::new());
            let exported = match path {
                Some(path) => diff.export(path, &options),
                None => diff.export_to(&mut content, &options),
            }?;
            Ok((content, owned(diff.warnings().chain(exported.warnings()))))
        })
    }

    fn extract(&self, py: Python<'_>, path: PathBuf, keywords: &Keywords<'_>) -> PyResult<String> {
        let options = options::extract(keywords)?;
        self.ask(py, move |model| Ok(model.extract(path, &options)?.to_json()))
    }

    fn edit(&self, py: Python<'_>, path: PathBuf, keywords: &Keywords<'_>) -> PyResult<String> {
        let options = options::edit(keywords)?;
        self.ask(py, move |model| Ok(model.edit(path, &options)?.to_json()))
    }

    fn lower(&self, py: Python<'_>) -> PyResult<Program> {
        self.ask(py, |model| model.lower()).map(Program::from)
    }

    fn serve(&self, py: Python<'_>, keywords: &Keywords<'_>) -> PyResult<(Viewer, Vec<String>)> {
        let options = options::viewer(keywords)?;
        let viewer = self.ask(py, move |model| options.serve(model.clone()))?;
        let warnings = owned(viewer.warnings());
        Ok((viewer.into(), warnings))
    }
}

fn owned<'a>(warnings: impl Iterator<Item = &'a str>) -> Vec<String> {
    warnings.map(str::to_owned).collect()
}
