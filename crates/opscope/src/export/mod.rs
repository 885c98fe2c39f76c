//! Writing a model as a picture or in another format.

mod figure;
mod flags;
mod format;
mod options;
mod style;

use std::{io::Write, path::Path};

pub use figure::{Annotation, Page};
pub use format::Format;
use opscope_engine::{Destination, Export};
pub(crate) use options::choose;
pub use options::{Direction, ExportOptions, Theme};
pub use style::Style;

use crate::{
    Error, Model, Result,
    disk::{self, Disk},
    error::name_of,
    fonts,
    output::{self, Drafts},
};

/// What there is to say about a finished export.
#[derive(Clone, Debug)]
pub struct Exported {
    warnings: Vec<String>,
}

impl Exported {
    /// How the result falls short of what was asked, such as a PNG that had to be scaled down.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl Model {
    /// Writes a file, whole or not at all. Its extension chooses the format, unless the options do.
    pub fn export(&self, path: impl AsRef<Path>, options: &ExportOptions) -> Result<Exported> {
        options.plan(options.format_for(path.as_ref())?)?.save(&self.inner, path.as_ref())
    }

    /// Writes to any destination, as SVG unless the options choose another format.
    pub fn export_to(&self, out: impl Write, options: &ExportOptions) -> Result<Exported> {
        options.plan(options.format.unwrap_or(Format::Svg))?.stream(&self.inner, out)
    }
}

/// An export in the engine's terms.
pub(crate) struct Plan {
    format: Format,
    pub options: opscope_engine::ExportOptions,
    ignored: Vec<String>,
}

impl Plan {
    pub fn save(self, model: &opscope_engine::Model, path: &Path) -> Result<Exported> {
        let export = model.export(self.format.inner(), &self.options, destination(path).as_ref())?;
        let exported = self.conclude(&export);
        save(export, path).map(|()| exported)
    }

    pub fn stream(self, model: &opscope_engine::Model, mut out: impl Write) -> Result<Exported> {
        let export = model.export(self.format.inner(), &self.options, None)?;
        let exported = self.conclude(&export);
        (export.job)(&mut out).map_err(|error| Error::new(format!("cannot write: {error}")))?;
        Ok(exported)
    }

    fn conclude(self, Export { remarks, .. }: &Export) -> Exported {
        let idle =
            remarks.idle.iter().map(|&(control, why)| format!("{} changes nothing, since {why}", name_of(control)));
        Exported { warnings: self.ignored.into_iter().chain(remarks.warnings.iter().cloned()).chain(idle).collect() }
    }
}

/// `None` for a pipe or device, which has nothing beside it.
pub(crate) fn destination(path: &Path) -> Option<Destination> {
    let folder = Disk::unconfined(&disk::folder_of(path)).shared();
    (!output::is_stream(path)).then(|| Destination { folder, name: disk::file_name(path) })
}

/// A model and its weight files take their places together.
pub(crate) fn save(export: Export, path: &Path) -> Result<()> {
    let mut drafts = Drafts::default();
    for companion in &export.companions {
        output::draft(&mut drafts, &path.with_file_name(&companion.name), |out| companion.write_to(out))?;
    }
    output::write_with(drafts, path, export.job)
}

impl ExportOptions {
    pub(crate) fn plan(&self, format: Format) -> Result<Plan> {
        let options = opscope_engine::ExportOptions {
            style: self.chosen_style(format)?.map(Style::inner),
            overlay: self.overlay.open()?,
            fallback_fonts: Some(fonts::offer),
            ..self.inner.clone()
        };
        Ok(Plan { format, options, ignored: self.ignored_by(format) })
    }

    pub(crate) fn format_for(&self, path: &Path) -> Result<Format> {
        let implied = || Format::of_path(path).or(output::is_standard_output(path).then_some(Format::Svg));
        self.format.or_else(implied).ok_or_else(|| {
            let extensions: Vec<_> = Format::extensions().map(|extension| format!(".{extension}")).collect();
            Error::new(format!("cannot tell the format from the name {}", path.display()))
                .with_hint(format!("end it in {}, or give --format", extensions.join(", ")))
        })
    }
}
