//! What changed between two models.

use std::{fmt, io::Write, path::Path};

use crate::{Error, ExportOptions, Exported, Format, Model, Result, export::Plan};

/// What changed from one model to another. It displays as the text of `opscope diff --all`.
#[derive(Debug)]
pub struct Diff<'a> {
    pub(crate) inner: opscope_engine::Diff<'a>,
}

/// What counts as a change.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DiffOptions {
    inner: opscope_engine::DiffRules,
}

impl DiffOptions {
    /// Any other value is a change, and no other name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Values that agree to this signal-to-noise ratio, in decibels, are no change.
    pub fn tolerance(mut self, decibels: f64) -> Self {
        self.inner.tolerance = Some(decibels);
        self
    }

    /// Whether the values of weights are compared, and not only their types and shapes.
    pub fn weights(mut self, weights: bool) -> Self {
        self.inner.ignores_weights = !weights;
        self
    }

    /// Whether another name or order of inputs or outputs is a change.
    pub fn strict_names(mut self, strict_names: bool) -> Self {
        self.inner.has_strict_names = strict_names;
        self
    }
}

impl Model {
    /// Compares this model with a newer one, by structure: names and order do not count. Checkpoints compare by name.
    pub fn diff<'a>(&'a self, new: &'a Model) -> Diff<'a> {
        self.diff_with(new, &DiffOptions::new())
    }

    /// The same, with other rules for what counts as a change.
    pub fn diff_with<'a>(&'a self, new: &'a Model, options: &DiffOptions) -> Diff<'a> {
        Diff { inner: self.inner.diff(&new.inner, &options.inner) }
    }
}

impl Diff<'_> {
    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// What could not be compared, such as weights whose file is missing.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.inner.warnings()
    }

    /// The document that `opscope diff --json` prints.
    pub fn to_json(&self) -> String {
        self.inner.to_json()
    }

    /// Draws the changes as a picture or an offline viewer, with unchanged modules closed.
    pub fn export(&self, path: impl AsRef<Path>, options: &ExportOptions) -> Result<Exported> {
        let (model, plan) = self.drawing(options.format_for(path.as_ref())?, options)?;
        plan.save(&model, path.as_ref())
    }

    /// Draws to any destination, as SVG unless the options choose another format.
    pub fn export_to(&self, out: impl Write, options: &ExportOptions) -> Result<Exported> {
        let (model, plan) = self.drawing(options.format.unwrap_or(Format::Svg), options)?;
        plan.stream(&model, out)
    }

    fn drawing(&self, format: Format, options: &ExportOptions) -> Result<(opscope_engine::Model, Plan)> {
        let mut plan = options.plan(picture_format(format)?)?;
        let style = plan.options.style.replace(opscope_engine::Style::Operators);
        if format != Format::Html && style.is_some_and(|style| style != opscope_engine::Style::Operators) {
            return Err(Error::new("changes are drawn only in --style operators"));
        }
        let model;
        (model, plan.options) = self.inner.drawing(&plan.options);
        Ok((model, plan))
    }
}

pub(crate) fn picture_format(format: Format) -> Result<Format> {
    if !format.is_picture() {
        return Err(Error::new(format!("changes cannot be drawn as {format}"))
            .with_hint("write .svg, .png, .pdf, .html or .dot; --json prints them as data"));
    }
    Ok(format)
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
