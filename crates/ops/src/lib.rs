//! What operators mean.
//!
//! Each [`OperatorSet`] is one folder. It gives an operator a [`Definition`]: a neutral kind, and a way to read a node's
//! [`settings`] in one spelling. [`shapes`] has the rule for each kind, and applies them.

pub mod coreml;
mod definition;
pub mod described;
pub mod expr;
mod foreign;
pub mod keras;
pub mod onnx;
pub mod openvino;
mod registry;
mod set;
pub mod settings;
pub mod shapes;
pub mod stablehlo;
pub mod tensorflow;
pub mod tflite;
pub mod torch;

pub use definition::{Definition, Rule};
pub use foreign::guess_category;
pub use registry::{annotate_quantization, claim, implied_quantization, set_named, set_of};
pub use set::{AttributeRole, Constraint, Fault, FloatForm, OperatorSet};
