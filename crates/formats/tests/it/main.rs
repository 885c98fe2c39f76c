mod expr;
mod json;
mod netron;
mod onnx;
mod pytorch;
mod registry;
mod texts;
