//! Operator tables for opscope: ports, defaults and categories.

mod guess;
pub mod onnx;
pub mod torch;

pub use guess::guess_category;

/// The domain of the operators in tensor expressions.
pub const EXPRESSION_DOMAIN: &str = "expr";
