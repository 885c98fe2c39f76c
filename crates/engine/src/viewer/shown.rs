//! The page's requests and their answers, as they pass through a server or a browser's worker.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Explorer, Response, wording::without_commands};
use crate::Error;

/// The model that a page is to show, if any.
#[derive(Clone, Default)]
pub struct Shown {
    pub explorer: Option<Arc<Explorer>>,
    /// Tells it from earlier models, since ids mean nothing in another.
    pub revision: u64,
}

impl Shown {
    /// What the page starts from.
    pub fn status(&self) -> Value {
        let model = self.explorer.as_ref().map(|explorer| &explorer.stored);
        json!({
            "name": model.map(|model| &model.file_name),
            "operators": model.map_or(0, |model| model.node_count()),
            "entry": model.map(|model| &model.ir.metadata.entry),
            "entries": model.map_or(&[][..], |model| &model.ir.metadata.entries),
            "revision": self.revision,
            "overlaid": self.explorer.as_ref().is_some_and(|explorer| explorer.has_overlay()),
        })
    }

    /// `topic` is the kind of request, and the body has the rest. It fails only if the page would never ask that.
    pub fn answer(&self, topic: &str, body: &[u8], is_awaited: &dyn Fn() -> bool) -> serde_json::Result<Response> {
        let body: Value = serde_json::from_slice(body)?;
        let is_current = body["revision"].as_u64().unwrap_or(0) == self.revision;
        let request = serde_json::from_value(json!({ topic: body }))?;
        Ok(match self.explorer.as_ref().filter(|_| is_current) {
            Some(explorer) => explorer.answer(&request, is_awaited).unwrap_or_else(|error| Response::of_error(&error)),
            None => Response::json(&json!({ "error": "the model was replaced", "stale": true })),
        })
    }
}

impl Response {
    pub fn json(value: &Value) -> Self {
        Self::Json(value.to_string().into())
    }

    pub fn failure(message: &str, hint: Option<&str>) -> Self {
        Self::json(&json!({ "error": message, "hint": hint.map(without_commands) }))
    }

    pub fn of_error(error: &Error) -> Self {
        Self::failure(&error.message, error.hint_without_control())
    }
}
