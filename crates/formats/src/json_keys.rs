//! Telling the JSON formats apart by their top-level keys, even if the text is broken further on.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::{Input, ReadError, json_text::tag_non_finite};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JsonFormat {
    Own,
    Netron,
    OnnxModel,
    OnnxGraph,
}

/// Keys after which no other matters. The last three are ONNX's.
const DECISIVE: &[&str] = &["signature", "nodes", "graph", "node", "irversion"];

pub(crate) fn json_format(input: &Input) -> Option<JsonFormat> {
    let head = input.head_text()?;
    if !has_preamble(&head) && head.trim_start().starts_with(|first| first != '{') {
        return None;
    }
    let text = input.text()?;
    let text = if has_preamble(&text) { &text[text.find("\n{")?..] } else { &text };
    let mut keys = Vec::new();
    let is_broken = serde_json::Deserializer::from_str(text).deserialize_map(Keys(&mut keys)).is_err();
    let has = |key: &str| keys.iter().any(|found| found == key);
    let names_onnx_operators = || text.contains("\"opType\"") || text.contains("\"op_type\"");
    if has("nodes") {
        Some(JsonFormat::Own)
    } else if has("signature") || has("graphs") || has("modules") {
        Some(JsonFormat::Netron)
    } else if has("irversion") || has("ir_version") || has("graph") && names_onnx_operators() {
        Some(JsonFormat::OnnxModel)
    } else if has("node") && names_onnx_operators() {
        Some(JsonFormat::OnnxGraph)
    } else {
        let is_own =
            has("inputs") || has("outputs") || is_broken && has("version") && !DECISIVE.iter().any(|key| has(key));
        is_own.then_some(JsonFormat::Own)
    }
}

pub(crate) fn has_preamble(text: &str) -> bool {
    ["//", "/*", "#", "```"].iter().any(|start| text.trim_start().starts_with(start))
}

/// The text, ready for a JSON parser.
pub(crate) fn prepared(text: &str) -> Result<Cow<'_, str>, ReadError> {
    if has_preamble(text) {
        return Err(ReadError::new("a comment or code fence comes before the JSON, which allows neither")
            .with_hint("keep only what is between the outer braces, and the braces"));
    }
    Ok(tag_non_finite(text))
}

struct Keys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let key = key.to_lowercase();
            let decides = DECISIVE.contains(&key.as_str());
            self.0.push(key);
            if decides {
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
