//! Measurements from outside the model, read into the layers of a picture.

mod arrays;
mod decimals;
mod divergence;
mod grid;
mod measurements;
mod modules;
mod names;
mod own_table;
mod profile;
mod run;
mod table;
mod trace;
mod two_runs;

use std::sync::Arc;

use opscope_formats::quote_non_finite;
use opscope_ir::Source;
use opscope_view::Layers;
use serde_json::{Deserializer, Value};

pub use self::{measurements::Measurements, two_runs::RunDiff};
use self::{names::Names, run::Run};
use crate::{Control, Error, ExportOptions, Model, Result, export::colouring::Cost, progress};

/// What to lay over a picture or the viewer.
#[derive(Clone, Debug, Default)]
pub struct OverlayOptions {
    /// A cost, or a column of the data.
    pub color_by: Option<String>,
    /// A table or a profile.
    pub data: Option<Attachment>,
    /// The arrays of a run.
    pub values: Option<Attachment>,
}

/// A file that comes along with a model.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// For messages.
    pub name: String,
    pub content: Source,
}

impl Model {
    /// The options with their overlay's files read.
    pub(crate) fn with_layers(&self, options: &ExportOptions, warnings: &mut Vec<String>) -> Result<ExportOptions> {
        let OverlayOptions { color_by, data, values } = &options.overlay;
        if color_by.is_none() && data.is_none() && values.is_none() {
            return Ok(options.clone());
        }
        progress::phase("reading the overlay");
        let mut layers = Layers::default();
        self.read_colours(&options.overlay, &mut layers, warnings)?;
        if let Some(file) = values {
            let run = Run::read(self, file, warnings).map_err(|error| error.about(&file.name))?;
            warnings.extend(run.origins().map(|origin| format!("the {origin}")));
            run.draw(&mut layers);
        }
        Ok(ExportOptions { overlay: OverlayOptions::default(), layers: Arc::new(layers), ..options.clone() })
    }

    fn read_colours(&self, overlay: &OverlayOptions, layers: &mut Layers, warnings: &mut Vec<String>) -> Result<()> {
        match (&overlay.data, overlay.color_by.as_deref()) {
            (Some(file), column) => {
                read_data(self, file, column, layers, warnings).map_err(|error| error.about(&file.name))?;
            }
            (None, Some(column)) => layers.quantity = Some(self.expanded().quantity(cost_named(column)?)),
            (None, None) => {}
        }
        Ok(())
    }
}

fn cost_named(name: &str) -> Result<Cost> {
    serde_json::from_value(name.to_lowercase().into()).map_err(|_| {
        Error::new(format!("there is nothing called {name:?} to colour by")).pointing_to(
            "choose macs, parameters or memory, or give a table or an onnxruntime profile with ",
            Control::Data,
            "",
        )
    })
}

fn read_data(
    stored: &Model,
    file: &Attachment,
    column: Option<&str>,
    layers: &mut Layers,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let bytes = file.content.read().map_err(|error| Error::new(error.to_string()))?;
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(Error::new("this is an archive or a workbook, not a table as text").pointing_to(
            "save the sheet as CSV; the arrays of a run go after ",
            Control::Values,
            "",
        ));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Err(Error::new("the file is empty"));
    }
    let names = Names::new(&stored.expanded().ir);
    let measured = match text.trim_start().starts_with(['{', '[']).then(|| json_lines(&text)).transpose()? {
        Some(json) if divergence::is_comparison(&json) => {
            return divergence::draw(&json, stored.expanded(), &names, layers);
        }
        Some(ref json) if let Some(events) = profile::events(json) => {
            profile::refuse_other_column(column)?;
            match trace::is_trace(events) {
                true => trace::read(events, stored.expanded())?,
                false => profile::read(events, stored, &names)?,
            }
        }
        Some(json) => table::read(grid::from_json(&json), column, stored, &names)?,
        None => table::read(grid::from_csv(&text), column, stored, &names)?,
    };
    warnings.extend(measured.warnings.iter().map(|report| format!("{}: {report}", file.name)));
    layers.closed = measured.closed;
    layers.footnotes.extend(measured.footnotes);
    (layers.quantity, layers.states_amounts) = (Some(measured.quantity), true);
    Ok(())
}

/// One document, or a list of them if there are several.
fn json_lines(text: &str) -> Result<Value> {
    let documents: Result<Vec<Value>, _> = Deserializer::from_str(&quote_non_finite(text)).into_iter().collect();
    let mut documents = documents.map_err(|error| Error::new(format!("this is not valid JSON: {error}")))?;
    Ok(if documents.len() == 1 { documents.remove(0) } else { documents.into() })
}

/// A number for each operator, from a file.
struct Measured {
    quantity: opscope_view::Quantity,
    /// Such as on what matched no node.
    warnings: Vec<String>,
    /// The modules that have a number, and nothing with one inside.
    closed: Vec<opscope_passes::modules::GroupId>,
    footnotes: Vec<String>,
}

/// Three significant digits.
fn significant(number: f64) -> String {
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
