//! Facts about ONNX's operators and element types.

mod dtypes;

pub use dtypes::{dtype, dtype_code, dtype_named};
