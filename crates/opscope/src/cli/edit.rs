//! `opscope edit`

use std::path::PathBuf;

use clap::{ArgGroup, ValueHint};

use super::source::ModelSource;
use crate::{EditOptions, Error, Result, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope edit model.onnx --free image:0=batch -o free.onnx
  opscope edit model.onnx --dim batch=1 --dim sequence=128 -o fixed.onnx
  opscope edit model.onnx --input-shape image=8,3,224,224 -o eight.onnx
  opscope edit model.onnx --rename input.1=image --bypass /head/Softmax -o logits.onnx

Flags repeat. All names are those that the model has before the edit.";

/// Rename, free or fix a dimension, or bypass an operator, in an ONNX model
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("edits").args(["rename", "free", "dim", "input_shape", "bypass"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// Rename an input, output, value, weight, node or dimension
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming)]
    rename: Vec<(String, String)>,
    /// Make a fixed length a named dimension, such as image:0=batch
    #[arg(long, value_name = "INPUT:AXIS=NAME", value_parser = freeing)]
    free: Vec<(String, i64, String)>,
    /// Remove an operator, and join its readers to its first input
    #[arg(long, value_name = "NODE")]
    bypass: Vec<String>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_piped = output::is_standard_output(&self.output);
        if is_piped && self.json {
            return Err(
                Error::new("the model and the JSON cannot both go to standard output").with_hint("name a file with -o")
            );
        }
        let options = self.rename.iter().fold(EditOptions::new(), |options, (old, new)| options.rename(old, new));
        let options = self.free.iter().fold(options, |options, (input, axis, name)| options.free(input, *axis, name));
        let options = self.bypass.iter().fold(options, EditOptions::bypass);
        // The model's own warnings would be about the conflicts that the edit repairs.
        let edited = self.source.read()?.edit(&self.output, &options)?;
        terminal::warn(edited.warnings());
        match (is_piped, self.json) {
            (true, _) => Ok(()),
            (false, true) => output::print_json(&edited.to_json()),
            (false, false) => output::print(&edited.styled()),
        }
    }
}

fn renaming(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.rsplit_once('=').ok_or("write OLD=NEW, such as input.1=image")?;
    Ok((old.to_owned(), new.to_owned()))
}

fn freeing(text: &str) -> Result<(String, i64, String), &'static str> {
    let parts = || {
        let (place, name) = text.rsplit_once('=')?;
        let (input, axis) = place.rsplit_once(':')?;
        Some((input.to_owned(), axis.trim().parse().ok()?, name.trim().to_owned()))
    };
    parts().ok_or("write INPUT:AXIS=NAME, such as image:0=batch")
}
