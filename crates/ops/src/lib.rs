//! Operator tables for opscope: ports, defaults and categories.

pub mod onnx;
pub mod torch;
