//! `opscope info`

use std::path::Path;

use super::source::ModelSource;
use crate::{Result, output};

const EXAMPLES: &str = "\
Examples:
  opscope info model.onnx
  opscope info model.onnx --json | jq .parameters";

/// Summarise a model: inputs, outputs, operators, parameters and metadata
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// Print JSON, with nothing shortened
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let info = self.source.open()?.info();
        if self.json {
            output::write(Path::new("-"), |out| writeln!(out, "{}", info.to_json()))
        } else {
            output::print(&info.styled())
        }
    }
}
