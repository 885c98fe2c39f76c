//! Notes and properties, to and from their stored form.

use opscope_ir::Notes;
use serde_json::{Value as Json, map::Entry};

use super::document::{self, Object};
use crate::json_text::plain_text;

pub fn encode(notes: &Option<Box<Notes>>) -> Option<document::Notes<'_>> {
    let notes = notes.as_deref().filter(|&notes| *notes != Notes::default())?;
    Some(document::Notes {
        doc: notes.doc.as_str().into(),
        source: notes.source.as_str().into(),
        properties: encode_properties(&notes.properties),
        hidden: notes.hidden,
    })
}

pub fn decode(notes: Option<document::Notes<'_>>) -> Option<Box<Notes>> {
    let document::Notes { doc, source, properties, hidden } = notes?;
    Some(Box::new(Notes { doc: doc.into(), source: source.into(), properties: decode_properties(properties), hidden }))
}

/// A repeated key holds a list.
pub fn encode_properties<'a>(properties: impl IntoIterator<Item = &'a (String, String)>) -> Object {
    let mut object = Object::new();
    for (key, text) in properties {
        match object.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(text.as_str().into())),
            Entry::Occupied(entry) => match entry.into_mut() {
                Json::Array(texts) => texts.push(text.as_str().into()),
                first => *first = vec![first.take(), text.as_str().into()].into(),
            },
        }
    }
    object
}

pub fn decode_properties(object: Object) -> Vec<(String, String)> {
    let entries = object.into_iter().flat_map(|(key, value)| {
        let values = if let Json::Array(values) = value { values } else { vec![value] };
        values.into_iter().map(move |value| (key.clone(), plain_text(value)))
    });
    entries.collect()
}
