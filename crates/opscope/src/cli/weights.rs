//! `opscope weights`

use std::path::PathBuf;

use clap::ValueHint;

use super::source::ModelSource;
use crate::{Result, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope weights model.onnx                         A row for each weight
  opscope weights model.onnx fc.weight               One weight, with its distribution
  opscope weights model.pt 'layers.*.bias' --json
  opscope weights model.onnx fc.weight -o fc.npy
  opscope weights model.safetensors -o all.npz";

/// Give each weight's range, mean, deviation, zeros and NaNs, or save weights for NumPy
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// A weight, a module, or a pattern with * and ?
    name: Option<String>,
    /// Save the values instead: one weight as .npy, any number as .npz
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath, conflicts_with = "json")]
    output: Option<PathBuf>,
    /// Save quantized weights as the float32 values that they stand for
    #[arg(long, requires = "output")]
    dequantize: bool,
    /// Print JSON, with every digit
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        terminal::warn_of_ignored(&self.source.reading.sizes.given_flags(), "weights are the same at all sizes");
        let (model, name) = (self.source.open_without_source_lines()?, self.name.as_deref());
        terminal::warn(model.unexamined_entries());
        match &self.output {
            Some(path) if self.dequantize => model.save_dequantized_weights(name, path),
            Some(path) => model.save_weights(name, path),
            None if self.json => output::print_json(&model.weights(name)?.to_json()),
            None => output::print(&model.weights(name)?.styled()),
        }
    }
}
