//! Writing a model as DOT, Netron JSON or our own JSON.

use std::io::Write;

use opscope_formats::{json, netron};
use opscope_ir::{SecondaryMap, Type, ValueId};
use opscope_render::Colour;
use opscope_view::dot::{self, Paint};

use super::{Job, Remarks};
use crate::{Control, Direction, Error, ExportOptions, Format, Model, Result, Theme, progress};

impl Model {
    /// Every value's inferred type.
    pub(crate) fn types(&self) -> SecondaryMap<ValueId, Type> {
        let shapes = self.shapes();
        let mut types = SecondaryMap::with_capacity(self.ir.values.len());
        self.ir.values.keys().for_each(|value| types[value] = shapes.ty(value).clone());
        types
    }

    pub(super) fn json_job(&self, format: Format) -> Job<'_> {
        let types = self.types();
        Box::new(move |out: &mut dyn Write| {
            progress::phase("writing");
            match format {
                Format::Netron => netron::write(&self.ir, &types, netron::Dialect::Current, out),
                Format::Hidet => netron::write(&self.ir, &types, netron::Dialect::Hidet, out),
                _ => json::write(&self.ir, &types, out),
            }
        })
    }

    /// Our own JSON, with a checksum for each tensor whose values it leaves out.
    pub(super) fn baseline_job(&self) -> Result<Job<'static>> {
        progress::phase("reading weights");
        let unread = |(name, reason)| Error::new(format!("cannot take the checksum of '{name}': {reason}"));
        let (model, types) = (json::with_checksums(&self.ir).map_err(unread)?, self.types());
        Ok(Box::new(move |out: &mut dyn Write| json::write(&model, &types, out)))
    }

    pub(super) fn dot_job(&self, options: &ExportOptions, remarks: &mut Remarks) -> Result<Job<'static>> {
        let mut settings = options.dot.clone();
        if options.direction == Direction::Right {
            settings.graph_attributes.insert(0, ("rankdir".into(), "LR".into()));
        }
        if let Some(figure) = self.figure(Format::Dot, options, &mut remarks.warnings)? {
            if options.theme != Theme::default() {
                remarks.idle.push((Control::Theme, "DOT of this style has the colours of the tool that it follows"));
            }
            return Ok(Box::new(move |out: &mut dyn Write| dot::write_figure(&figure, &settings, out)));
        }
        let (view, theme) = (self.view(options, false, remarks)?, options.theme);
        let paint = move |tint| {
            let (shades, code) = (theme.shades(tint), |Colour([r, g, b])| format!("#{r:02x}{g:02x}{b:02x}"));
            Paint {
                fill: code(shades.fill),
                wash: code(shades.wash),
                line: code(shades.line),
                text: code(shades.title),
            }
        };
        Ok(Box::new(move |out: &mut dyn Write| dot::write_view(&view, &paint, &settings, out)))
    }
}
