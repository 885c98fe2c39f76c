//! Writing a model as a picture or in another format.

pub(crate) mod colouring;
pub(crate) mod onnx;
mod options;
mod picture;
mod remarks;
pub(crate) mod selection;
mod style;
mod text;

use std::io::{self, Write};

use opscope_formats::onnx::{Companion, Destination};
pub use options::{ExportOptions, Format, Style};

use crate::{Control, Model, Result};

type Job<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// An export that is ready to be written, and can now fail only for its destination.
pub struct Export<'a> {
    pub remarks: Remarks,
    /// The weight files to write first, beside it.
    pub companions: Vec<Companion>,
    pub job: Job<'a>,
}

#[derive(Debug, Default)]
pub struct Remarks {
    /// How the result falls short of what was asked.
    pub warnings: Vec<String>,
    /// The settings that change nothing in this model, each with the reason.
    pub idle: Vec<(Control, &'static str)>,
}

impl Model {
    /// Without a `destination`, as for a pipe, no weight files go along.
    pub fn export(
        &self,
        format: Format,
        options: &ExportOptions,
        destination: Option<&Destination>,
    ) -> Result<Export<'_>> {
        let mut remarks = Remarks { warnings: self.remarks(format, options), idle: Vec::new() };
        let options = &self.with_layers(options, &mut remarks.warnings)?;
        if format == Format::Onnx && !options.infer_shapes && self.analysis.overrides != Default::default() {
            remarks.idle.push((Control::Sizes, "ONNX is written as it is stored unless shapes are inferred for it"));
        }
        let is_filled = !options.flat && options.depth.is_none() && options.around.is_none();
        let is_filled = is_filled && options.style.is_none_or(|style| style == Style::Operators);
        if matches!(format, Format::Dot | Format::Layout) && options.width.is_some() && !is_filled {
            remarks.idle.push((Control::Width, "this output is not scaled, and no page is being filled"));
        }
        let job = match format {
            Format::Onnx => return onnx::export(self, destination, options.infer_shapes, None, remarks),
            Format::Svg | Format::Png | Format::Pdf | Format::Layout => {
                picture::job(self.scene(options, &mut remarks)?, format, options, &mut remarks.warnings)
            }
            Format::Html => {
                let page = self.to_html(options, &mut remarks.warnings)?;
                Box::new(move |out: &mut dyn Write| out.write_all(page.as_bytes()))
            }
            Format::Dot => self.dot_job(options, &mut remarks)?,
            Format::Json if options.checksums => self.baseline_job()?,
            Format::Netron | Format::Hidet | Format::Json => self.json_job(format),
        };
        Ok(Export { remarks, companions: Vec::new(), job })
    }
}
