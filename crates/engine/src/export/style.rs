//! Pictures in the styles of other tools.

use std::collections::BTreeMap;

use opscope_view::styles::{self, Cut, Figure};

use crate::{Error, ExportOptions, Format, Model, Result, Style};

impl Model {
    /// The picture in another tool's style, or `None` for our own.
    pub(crate) fn figure(
        &self,
        format: Format,
        options: &ExportOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Figure>> {
        let by_default = format == Format::Dot && !options.flat && styles::is_expression(&self.ir);
        Ok(match options.style.or(by_default.then_some(Style::Expression)) {
            None | Some(Style::Operators) => None,
            Some(Style::Values) => {
                warnings.extend(self.unused_shapes(&options.values.shapes));
                Some(styles::values_figure(&self.ir, &self.types(), &options.values))
            }
            Some(Style::Expression) => {
                Some(styles::expression_figure(&self.ir, &self.types(), &self.cuts(&options.cuts)?))
            }
        })
    }

    fn cuts(&self, texts: &[String]) -> Result<Vec<Cut>> {
        let mut cuts = Vec::new();
        for text in texts {
            let values = opscope_formats::expr::find(&self.ir, text);
            let values = values.map_err(|error| Error::from_read(error).about(format!("cannot cut at {text}")))?;
            let label = |value: opscope_ir::ValueId| {
                if values.len() == 1 { text.trim().to_owned() } else { self.ir[value].name.clone() }
            };
            cuts.extend(values.iter().map(|&value| Cut { value, label: label(value) }));
        }
        Ok(cuts)
    }

    fn unused_shapes(&self, shapes: &BTreeMap<String, Vec<u64>>) -> Option<String> {
        let first = shapes.keys().next()?;
        let is_used = self.ir.values.values().any(|value| shapes.contains_key(&value.name));
        (!is_used).then(|| format!("none of the observed shapes belongs to this model, which has no value '{first}'"))
    }
}
