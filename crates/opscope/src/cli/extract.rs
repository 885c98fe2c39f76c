//! `opscope extract`

use std::path::PathBuf;

use clap::{ArgGroup, ValueHint};

use super::source::ModelSource;
use crate::{Error, ExtractOptions, Result, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope extract model.onnx --outputs pooled -o backbone.onnx
  opscope extract model.onnx --inputs hidden mask --outputs logits -o head.onnx
  opscope extract model.onnx --scope encoder.layer.3 -o layer.onnx
  opscope extract model.onnx --tap '*' -o tapped.onnx

The name of a node or a module stands for its results.";

/// Save a part of an ONNX model as a model that runs alone, or add outputs to it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("part").args(["inputs", "outputs", "scope", "tap"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The values at which the part starts [default: the model's inputs]
    #[arg(long, value_name = "VALUE", num_args = 1..)]
    inputs: Vec<String>,
    /// The values at which it ends [default: the model's outputs]
    #[arg(long, value_name = "VALUE", num_args = 1..)]
    outputs: Vec<String>,
    /// Take this module
    #[arg(long, value_name = "NAME", conflicts_with_all = ["inputs", "outputs"])]
    scope: Option<String>,
    /// Make these values further outputs; * and ? match any text and any character
    #[arg(long, value_name = "VALUE", num_args = 1..)]
    tap: Vec<String>,
    /// The file to write, or - for standard output
    #[arg(short = 'o', long = "output", value_name = "OUT", value_hint = ValueHint::FilePath)]
    destination: PathBuf,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_piped = output::is_standard_output(&self.destination);
        if is_piped && self.json {
            return Err(
                Error::new("the model and the JSON cannot both go to standard output").with_hint("name a file with -o")
            );
        }
        let options = self.inputs.iter().fold(ExtractOptions::new(), ExtractOptions::input);
        let options = self.outputs.iter().fold(options, ExtractOptions::output);
        let options = self.scope.iter().fold(options, ExtractOptions::scope);
        let options = self.tap.iter().fold(options, ExtractOptions::tap);
        let extracted = self.source.open()?.extract(&self.destination, &options)?;
        terminal::warn(extracted.warnings());
        match (is_piped, self.json) {
            (true, _) => Ok(()),
            (false, true) => output::print_json(&extracted.to_json()),
            (false, false) => output::print(&extracted.styled()),
        }
    }
}
