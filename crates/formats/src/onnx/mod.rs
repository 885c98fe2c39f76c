//! ONNX.

pub(crate) mod builder;
mod numbers;
mod read;
mod sniff;
pub(crate) mod text;
mod write;

pub(crate) use read::read;
pub(crate) use sniff::recognises;
pub use write::{Companion, Destination, OnnxFile, Part, WriteError, WriteOptions};
