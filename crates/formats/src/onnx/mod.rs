//! ONNX.

mod read;
mod sniff;
mod wire;

pub use read::read;
pub use sniff::recognises;
