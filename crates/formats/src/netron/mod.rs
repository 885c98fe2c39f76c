//! Netron's JSON: the current dialect, Netron 6's and Hidet's. `docs/formats/text.md` describes them.

mod attributes;
mod document;
mod operators;
mod python;
mod read;
mod values;
mod write;

pub(crate) use read::{read, recognises};
pub use write::write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// What today's Netron opens.
    Current,
    Hidet,
}

/// Properties that keep what the file says and the model has no place for.
const INPUT_PORT: &str = "input name";
const OUTPUT_PORT: &str = "output name";
const TYPE_NAME: &str = "type";

fn property<'a>(notes: &'a Option<Box<opscope_ir::Notes>>, key: &str) -> Option<&'a str> {
    notes.as_ref()?.properties.iter().find(|(name, _)| name == key).map(|(_, text)| text.as_str())
}
