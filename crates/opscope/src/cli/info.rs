//! `opscope info`

use std::path::Path;

use super::{overlay::OverlayArgs, source::ModelSource};
use crate::{NodeTable, OverlayOptions, Result, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope info model.onnx
  opscope info model.onnx --dim batch=1 --nodes
  opscope info model.onnx --data profile.json     Rank modules and operators by their time
  opscope info model.onnx --values run.npz        Tabulate a run
  opscope info model.onnx --json | jq .parameters";

/// Summarise a model: inputs, outputs, operators, parameters, costs and metadata
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// Print JSON, with nothing shortened
    #[arg(long)]
    json: bool,
    /// Print a row for each operator, with its output shapes and costs
    #[arg(long)]
    nodes: bool,
    /// Print the rows of --nodes as CSV
    #[arg(long, conflicts_with_all = ["json", "color_by", "data", "values"])]
    csv: bool,
    #[command(flatten)]
    overlay: OverlayArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let model = self.source.open_without_source_lines()?;
        if self.overlay.options() != OverlayOptions::new() {
            let measured = model.measurements(&self.overlay.options())?;
            terminal::warn(measured.warnings());
            return match self.json {
                true => output::print_json(&measured.to_json()),
                false => output::print(&measured.styled(self.nodes)),
            };
        }
        if self.nodes || self.csv {
            return self.print_nodes(&model.nodes());
        }
        let info = model.info();
        if self.json { output::print_json(&info.to_json()) } else { output::print(&info.styled()) }
    }

    fn print_nodes(&self, nodes: &NodeTable) -> Result<()> {
        if self.json {
            output::print_json(&nodes.to_json())
        } else if self.csv {
            output::write(Path::new("-"), |out| out.write_all(nodes.to_csv().as_bytes()))
        } else {
            output::print(&nodes.styled())
        }
    }
}
