//! Weights whose values stay in Python objects.

use std::ops::Range;

use opscope::OpenOptions;
use pyo3::{prelude::*, types::PyDict};

use crate::options::Keywords;

/// Adds the keyword `lenders`: for each weight's name, a function from a start and an end to those bytes.
pub fn add_lenders(options: OpenOptions, keywords: &Keywords<'_>) -> PyResult<OpenOptions> {
    let Some(lenders) = keywords.get_item("lenders")?.filter(|lenders| !lenders.is_none()) else { return Ok(options) };
    lenders.cast::<PyDict>()?.iter().try_fold(options, |options, (weight, lender)| {
        let lender = lender.unbind();
        Ok(options.lend(weight.extract::<String>()?, move |range| borrow(&lender, range)))
    })
}

/// This runs on a job's or the viewer's threads, while the thread that started them has let go of the interpreter.
fn borrow(lender: &Py<PyAny>, range: Range<u64>) -> Result<Vec<u8>, String> {
    let call = |py: Python<'_>| {
        let bytes = lender.call1(py, (range.start, range.end)).and_then(|bytes| bytes.extract(py));
        bytes.map_err(|failure| failure.value(py).to_string())
    };
    Python::try_attach(call).unwrap_or_else(|| Err("Python is shutting down".to_owned()))
}
