//! Failures and panics as `opscope.Error`.

use std::{
    any::Any,
    panic::{self, AssertUnwindSafe},
};

use pyo3::prelude::*;

pyo3::import_exception!(opscope._errors, Error);

pub fn error(message: impl Into<String>, hint: Option<&str>) -> PyErr {
    Error::new_err((message.into(), hint.map(str::to_owned)))
}

pub fn from_panic(payload: &(dyn Any + Send)) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    let message = format!("internal error: {}", text.unwrap_or("no reason is known"));
    error(message, Some("this is a fault in opscope, and not in the model"))
}

/// Takes a short step on the caller's thread.
pub fn guarded<T>(step: impl FnOnce() -> opscope::Result<T>) -> PyResult<T> {
    panic::catch_unwind(AssertUnwindSafe(step)).map_err(|payload| from_panic(&*payload))?.or_raise()
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for opscope::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|failure| error(failure.to_string(), failure.hint()))
    }
}
