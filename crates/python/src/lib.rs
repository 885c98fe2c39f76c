//! `opscope._native`: the Rust API as the Python package needs it. Names, defaults and docs for users are in Python.

mod builder;
mod error;
mod job;
mod lending;
mod model;
mod options;
mod program;
mod viewer;

use std::ffi::OsString;

use opscope::Schema;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// A large model is millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As the native program exits after a panic.
const EXIT_PANICKED: u8 = 101;

/// Runs the command line and returns its exit status.
#[pyfunction]
fn run(py: Python<'_>, args: Vec<OsString>) -> PyResult<u8> {
    let command = job::thread().spawn(|| opscope::run(args))?;
    Ok(py.detach(|| command.join()).unwrap_or(EXIT_PANICKED))
}

/// The JSON of an operator schema.
#[pyfunction]
fn parse_schema(py: Python<'_>, text: String) -> PyResult<String> {
    job::run_alone(py, move || text.parse::<Schema>().map(|schema| schema.to_json()))?.or_raise()
}

/// The JSON of each of PyTorch's schemas for an operator.
#[pyfunction]
fn find_schemas(py: Python<'_>, operator: String) -> PyResult<Vec<String>> {
    job::run_alone(py, move || Schema::lookup(&operator).iter().map(Schema::to_json).collect())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        builder::{Body, Builder, Value},
        find_schemas,
        model::Model,
        parse_schema,
        program::Program,
        run,
        viewer::Viewer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
