mod expr;
mod json;
mod netron;
mod texts;
mod onnx;
