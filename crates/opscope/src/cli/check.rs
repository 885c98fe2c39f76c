//! `opscope check`

use super::{EXIT_DONE, EXIT_FOUND, source::ModelSource};
use crate::{Result, output};

const DETAILS: &str = "\
Examples:
  opscope check model.onnx
  opscope check model.onnx --input-shape image=1,3,224,224
  opscope check model.safetensors --json

Exit status: 0 if there are at most warnings, 1 if there is an error, 2 if the file cannot be read.";

/// Find what is broken: structure, operators, types, shapes and weights
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// Print JSON, with every finding
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let model = self.source.read()?;
        let check = model.fetching(|| model.check())?;
        if self.json { output::print_json(&check.to_json()) } else { output::print(&check.styled()) }?;
        Ok(if check.passed() { EXIT_DONE } else { EXIT_FOUND })
    }
}
