mod onnx;
mod torch;
