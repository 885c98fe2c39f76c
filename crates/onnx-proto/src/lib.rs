//! ONNX's protobuf messages. This crate holds generated code alone, so that it compiles once.

include!(concat!(env!("OUT_DIR"), "/generated.rs"));

pub use onnx::*;

/// The schema as an encoded `FileDescriptorSet`, for reading protobuf's JSON and text forms.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
