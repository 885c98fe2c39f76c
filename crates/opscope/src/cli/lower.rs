//! `opscope lower`

use std::path::PathBuf;

use clap::ValueHint;

use super::source::ModelSource;
use crate::Result;

const DETAILS: &str = "\
Examples:
  opscope lower model.onnx -o program
  opscope lower model.onnx -o program --input-shape image=1,3,224,224

Operators: Add, AveragePool, BatchNormalization, Clip, Constant, Conv, Dropout, Flatten, Gemm, GlobalAveragePool, \
GlobalMaxPool, Identity, MatMul, MaxPool, Pad, Relu, Softmax and Tanh; ReduceMean and ReduceMax over an image; \
Reshape and Squeeze where they flatten.";

/// Lower an ONNX model to a dataflow program, with its weights and a drawing
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The folder for graph.json, graph.svg and the weight files
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<()> {
        self.source.open()?.lower()?.save(&self.output)
    }
}
