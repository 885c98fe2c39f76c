//! ONNX's protobuf messages. This crate holds generated code alone, so that it compiles once.
//!
//! String fields are bytes here, because names in real files are not always UTF-8.

include!(concat!(env!("OUT_DIR"), "/bytes/mod.rs"));

pub use onnx::*;

/// The same messages with `String` fields, which protobuf's JSON form must tell from bytes.
pub mod strings {
    include!(concat!(env!("OUT_DIR"), "/strings/mod.rs"));

    pub use onnx::*;
}
