//! `opscope show`

use super::source::ModelSource;
use crate::{Result, output};

const EXAMPLES: &str = "\
Examples:
  opscope show model.onnx /layer1/conv1/Conv
  opscope show model.onnx logits --around 5
  opscope show model.pt2 linear_3 --json
  opscope show model.gguf tokenizer.ggml.tokens";

/// Describe one node or value, with its neighbours, shapes and source line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The name of a node, value or weight, or a key of the metadata
    name: String,
    /// List the operators up to this many steps upstream and downstream
    #[arg(long, value_name = "N", default_value_t = 1)]
    around: u32,
    /// Print JSON, with nothing shortened
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let shown = self.source.open()?.show(&self.name, self.around)?;
        if self.json { output::print_json(&shown.to_json()) } else { output::print(&shown.styled()) }
    }
}
