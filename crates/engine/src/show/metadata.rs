//! One value of a model's metadata, whole.

use opscope_ir as ir;
use serde::Serialize;
use serde_json::Value as Json;

use crate::{Error, Result, styled::printable};

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename = "metadata")]
pub struct Property {
    name: String,
    /// A text, or a list.
    value: Json,
}

impl Property {
    pub fn new(model: &ir::Model, key: &str) -> Result<Option<Self>> {
        let Some((_, text)) = model.metadata.properties.iter().find(|(name, _)| name == key) else { return Ok(None) };
        let value = match model.metadata_lists.get(key) {
            Some(list) => list
                .to_json()
                .and_then(|json| serde_json::from_str(&json).map_err(|error| error.to_string()))
                .map_err(|reason| Error::new(format!("'{key}' cannot be read: {reason}")))?,
            None => text.as_str().into(),
        };
        Ok(Some(Self { name: key.to_owned(), value }))
    }

    /// A list has a line for each member, after its index.
    pub fn text(&self) -> String {
        let Json::Array(members) = &self.value else {
            return self
                .value
                .as_str()
                .unwrap_or_default()
                .lines()
                .map(|line| format!("{}\n", printable(line)))
                .collect();
        };
        let width = members.len().saturating_sub(1).to_string().len();
        let line = |(index, member): (usize, &Json)| format!("{index:width$}  {}\n", printable(&member.to_string()));
        members.iter().enumerate().map(line).collect()
    }
}
