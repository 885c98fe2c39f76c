//! Writing a model as a picture or in another format.

pub(crate) mod colouring;
mod format;
pub(crate) mod onnx;
mod options;
mod picture;
mod remarks;
pub(crate) mod selection;
mod style;
mod text;

use std::{
    io::{self, Write},
    path::Path,
};

pub use format::Format;
pub use options::{Direction, ExportOptions, Theme};
pub use style::Style;

use crate::{
    Error, Model, Result,
    output::{self, Drafts},
};

/// An export that is ready to be written, and can now fail only for its destination.
type Job<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// What there is to say about a finished export.
#[derive(Clone, Debug)]
pub struct Exported {
    warnings: Vec<String>,
}

impl Exported {
    pub(crate) fn new() -> Self {
        Self { warnings: Vec::new() }
    }

    /// How the result falls short of what was asked, such as a PNG that had to be scaled down.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl Model {
    /// Writes a file, whole or not at all. Its extension chooses the format, unless the options do.
    pub fn export(&self, path: impl AsRef<Path>, options: &ExportOptions) -> Result<Exported> {
        let (path, mut exported) = (path.as_ref(), Exported::new());
        let mut drafts = Drafts::default();
        let job = self.job(options.format_for(path)?, Some(path), options, &mut drafts, &mut exported.warnings)?;
        output::write_with(drafts, path, job)?;
        Ok(exported)
    }

    /// Writes to any destination, as SVG unless the options choose another format.
    pub fn export_to(&self, mut out: impl Write, options: &ExportOptions) -> Result<Exported> {
        let mut exported = Exported::new();
        let format = options.format.unwrap_or(Format::Svg);
        let job = self.job(format, None, options, &mut Drafts::default(), &mut exported.warnings)?;
        job(&mut out).map_err(|error| Error::new(format!("cannot write: {error}")))?;
        Ok(exported)
    }

    fn job(
        &self,
        format: Format,
        path: Option<&Path>,
        options: &ExportOptions,
        drafts: &mut Drafts,
        warnings: &mut Vec<String>,
    ) -> Result<Job<'_>> {
        if options.infer_shapes && format != Format::Onnx {
            warnings.push(format!("--infer-shapes is only for ONNX output, and changes nothing in {format}"));
        }
        warnings.extend(options.ignored_by(format));
        warnings.extend(self.remarks(format, options));
        let options = &self.with_layers(options, warnings)?;
        if !options.layers.is_empty() && !format.is_picture() {
            warnings.push(format!("overlays are only for pictures, and change nothing in {format}"));
        }
        match format {
            Format::Onnx => onnx::job(self, path, options.infer_shapes, None, drafts, warnings),
            Format::Svg | Format::Png | Format::Pdf | Format::Layout => {
                Ok(picture::job(self.scene(options, warnings)?, format, options, warnings))
            }
            Format::Html => {
                warnings.extend(options.html_warning());
                let page = self.to_html(options)?;
                Ok(Box::new(move |out| out.write_all(page.as_bytes())))
            }
            Format::Dot => self.dot_job(options, warnings),
            Format::Netron | Format::Hidet | Format::Json => Ok(self.json_job(format)),
        }
    }
}

/// Frees something large on another thread, so that a program that is done need not wait for it.
pub(crate) fn discard(value: impl Send + 'static) {
    _ = std::thread::Builder::new().spawn(move || drop(value));
}

impl ExportOptions {
    pub(crate) fn format_for(&self, path: &Path) -> Result<Format> {
        let implied = || Format::of_path(path).or(output::is_standard_output(path).then_some(Format::Svg));
        self.format.or_else(implied).ok_or_else(|| {
            let extensions: Vec<_> = Format::extensions().map(|extension| format!(".{extension}")).collect();
            Error::new(format!("cannot tell the format from the name {}", path.display()))
                .with_hint(format!("end it in {}, or give --format", extensions.join(", ")))
        })
    }
}
