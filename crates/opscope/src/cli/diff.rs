//! `opscope diff`

use std::path::{Path, PathBuf};

use clap::ValueHint;
use opscope_engine::threads::both;

use super::{EXIT_DONE, EXIT_FOUND, picture::PictureArgs, source::Reading};
use crate::{DiffOptions, Error, Model, Result, diff::picture_format, output, remote, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope diff old.onnx new.onnx
  opscope diff old.onnx new.onnx -o changes.svg
  opscope diff model.onnx model_quantized.onnx     Rank the weights by their noise
  opscope diff model.pt2 model.onnx                Check an export, layer by layer
  opscope diff old.onnx new.onnx --tolerance 100 --strict-names
  opscope diff step-100.pt step-200.pt --json
  opscope diff cpu.npz gpu.npz --model model.onnx  Find where two runs part

Exit status: 0 if the models are the same, 1 if they differ, 2 if they could not be compared.";

/// Say what changed between two models, whatever their names and order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The old model's file, folder or address, or - for standard input
    #[arg(value_name = "A", value_hint = ValueHint::AnyPath)]
    old: PathBuf,
    /// The new model's file, folder or address, or - for standard input
    #[arg(value_name = "B", value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// A and B are .npz files with two runs of this model: list their values in the order of execution
    #[arg(long, value_name = "MODEL", value_hint = ValueHint::AnyPath)]
    model: Option<PathBuf>,
    /// Print JSON, with nothing shortened
    #[arg(long)]
    json: bool,
    /// List every change
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Values that agree to this signal-to-noise ratio, in decibels, are no change
    #[arg(long, value_name = "DB", value_parser = decibels)]
    tolerance: Option<f64>,
    /// Compare structure, types and shapes, and not the values of weights
    #[arg(long, conflicts_with = "model")]
    no_weights: bool,
    /// Another name or order of inputs or outputs is a change
    #[arg(long, conflicts_with = "model")]
    strict_names: bool,
    /// Also draw the changes, as .svg, .png, .pdf, .html or .dot
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    picture: PictureArgs,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if self.old == Path::new("-") && self.new == Path::new("-") {
            return Err(Error::new("only one of the models can come from standard input").with_hint("name a file"));
        }
        if self.output.is_none() {
            terminal::warn_of_ignored(&self.picture.options().flag_names(), "nothing is drawn without -o");
        }
        let is_printed = !self.output.as_deref().is_some_and(output::is_standard_output);
        let listing = [("--json", self.json), ("--all", self.all)].into_iter().filter(|it| it.1 && !is_printed);
        terminal::warn_of_ignored(&listing.map(|it| it.0).collect::<Vec<_>>(), "the picture takes standard output");
        if let Some(model) = &self.model {
            return self.compare_runs(model, is_printed);
        }
        let (old, new) = both(|| self.open(&self.old), || self.open(&self.new));
        let ((old, old_warnings), (new, new_warnings)) = (old?, new?);
        terminal::warn(old_warnings.into_iter().chain(new_warnings));
        let options = DiffOptions::new().weights(!self.no_weights).strict_names(self.strict_names);
        let options = self.tolerance.into_iter().fold(options, DiffOptions::tolerance);
        let diff = old.fetching(|| new.fetching(|| old.diff_with(&new, &options)))??;
        terminal::warn(diff.warnings());
        if let Some(path) = &self.output {
            terminal::warn(diff.export(path, &self.picture.options())?.warnings());
        }
        if is_printed {
            if self.json { output::print_json(&diff.to_json()) } else { output::print(&diff.inner.styled(self.all)) }?;
        }
        Ok(if diff.is_empty() { EXIT_DONE } else { EXIT_FOUND })
    }

    fn compare_runs(&self, model: &Path, is_printed: bool) -> Result<u8> {
        let (model, warnings) = self.open(model)?;
        terminal::warn(warnings);
        let diff = model.diff_runs(&self.old, &self.new, self.tolerance)?;
        terminal::warn(diff.warnings());
        if let Some(path) = &self.output {
            let options = self.picture.options();
            let mut plan = options.plan(picture_format(options.format_for(path)?)?)?;
            plan.options.overlay.data = Some(diff.overlay());
            terminal::warn(plan.save(&model.inner, path)?.warnings());
        }
        if is_printed {
            if self.json { output::print_json(&diff.to_json()) } else { output::print(&diff.styled(self.all)) }?;
        }
        Ok(if diff.is_empty() { EXIT_DONE } else { EXIT_FOUND })
    }

    fn open(&self, path: &Path) -> Result<(Model, Vec<String>)> {
        let model = self.reading.open(path)?;
        let warnings = model.warnings().map(|warning| format!("{}: {warning}", remote::shown(path))).collect();
        Ok((model, warnings))
    }
}

fn decibels(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches("dB").trim().parse().ok().filter(|number: &f64| number.is_finite());
    // Less than that is most likely meant as a difference.
    number.filter(|&number| number == 0.0 || number >= 1.0).ok_or("give decibels, such as 100 for an error of 1e-5")
}
