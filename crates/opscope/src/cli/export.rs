//! `opscope export`

use std::{
    io::{IsTerminal, stdout},
    path::PathBuf,
};

use clap::ValueHint;
use opscope_engine::threads::discard;

use super::{
    overlay::OverlayArgs,
    picture::{PictureArgs, one_of},
    source::ModelSource,
    style::StyleArgs,
};
use crate::{Error, ExportOptions, Format, Result, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope export model.onnx -o model.svg
  opscope export model.onnx -o block.svg --scope layers.3 --expand '*attn'
  opscope export model.onnx -o model.png --flat --theme dark
  opscope export model.onnx -o model.pdf --direction lr --theme print
  opscope export model.onnx -o slow.svg --data profile.json --color-by time
  opscope export model.onnx -o model.dot --style values --recursive
  opscope export model.onnx -o shaped.onnx --infer-shapes
  opscope export model.onnx -o - --format layout | jq .width";

/// Draw a model, or write it in another format
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// The format, where OUT's extension does not tell it
    #[arg(long, ignore_case = true, value_parser = one_of::<Format>(Format::names()))]
    format: Option<Format>,
    /// Record the inferred type and shape of every value in ONNX output, at the sizes that are set
    #[arg(long)]
    infer_shapes: bool,
    /// Record a checksum of each weight in JSON output, so that `diff` notices a change
    #[arg(long)]
    checksums: bool,
    #[command(flatten)]
    picture: PictureArgs,
    #[command(flatten)]
    overlay: OverlayArgs,
    #[command(flatten)]
    style: StyleArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = self.format.into_iter().fold(self.style.apply(self.picture.options())?, ExportOptions::format);
        let options = options.infer_shapes(self.infer_shapes).checksums(self.checksums).overlay(self.overlay.options());
        let format = options.format_for(&self.output)?;
        if format.is_binary() && output::is_standard_output(&self.output) && stdout().is_terminal() {
            return Err(Error::new(format!("{format} is not text, and would garble the terminal"))
                .with_hint("name a file after -o, or pipe the output"));
        }
        // This thread would only wait for the others, each of which takes megabytes from the allocator.
        let _pool = rayon::ThreadPoolBuilder::new().use_current_thread().build();
        let model = self.source.open()?;
        terminal::warn(model.export(&self.output, &options)?.warnings());
        discard(model);
        Ok(())
    }
}
