//! opscope's own JSON, which `docs/reference/graph-json.md` describes.

mod attributes;
mod checksums;
mod document;
mod graphs;
mod notes;
mod operators;
mod quantization;
mod read;
mod tensors;
mod types;
mod values;
mod write;

pub(crate) use attributes::{decode_value, encode_value};
pub use checksums::with_checksums;
pub(crate) use read::{read, recognises};
pub use write::write;

const FORMAT: &str = "json";
