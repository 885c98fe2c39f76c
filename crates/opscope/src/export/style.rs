//! The styles of a picture, and the settings that belong to them.

use std::{collections::BTreeMap, str::FromStr};

use opscope_view::styles::{self, Cut, Figure, ValuesOptions};

use super::options::choose;
use crate::{Error, ExportOptions, Format, Model, Result};

/// What the boxes of a picture stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Style {
    /// opscope's own view: operators and modules.
    Operators,
    /// A box for each operator and each value, as onnx-array-api's `to_dot` draws.
    Values,
    /// Variables, operations and outputs, as AutoHOOT draws.
    Expression,
}

impl Style {
    pub(crate) const NAMED: [(&str, Self); 3] =
        [("operators", Self::Operators), ("values", Self::Values), ("expression", Self::Expression)];
}

impl FromStr for Style {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("style", name, Self::NAMED)
    }
}

#[derive(Clone, Debug, Default)]
pub struct StyleSettings {
    style: Option<Style>,
    values: ValuesOptions,
    cuts: Vec<String>,
}

impl ExportOptions {
    /// Chooses the style. Without it, the settings of a style choose that style, and DOT draws tensor expressions as
    /// [`Style::Expression`].
    pub fn style(mut self, style: Style) -> Self {
        self.style.style = Some(style);
        self
    }

    /// For [`Style::Values`]: draws the bodies of control flow.
    pub fn recursive(mut self, recursive: bool) -> Self {
        self.style.values.recursive = recursive;
        self
    }

    /// For [`Style::Values`]: whether to draw the model's functions, as it does by default.
    pub fn functions(mut self, functions: bool) -> Self {
        self.style.values.omit_functions = !functions;
        self
    }

    /// For [`Style::Values`]: labels and colours as in ONNX's former `net_drawer`.
    pub fn net_drawer(mut self, net_drawer: bool) -> Self {
        self.style.values.net_drawer = net_drawer;
        self
    }

    /// For [`Style::Values`]: shows the shape that a value had in a run.
    pub fn observed_shape(mut self, value: impl Into<String>, shape: impl IntoIterator<Item = u64>) -> Self {
        self.style.values.shapes.insert(value.into(), shape.into_iter().collect());
        self
    }

    /// For [`Style::Expression`]: draws a subexpression, or a value or node given by name, as an input.
    pub fn cut(mut self, expression: impl Into<String>) -> Self {
        self.style.cuts.push(expression.into());
        self
    }

    fn chosen_style(&self) -> Result<Option<Style>> {
        let StyleSettings { style, values, cuts } = &self.style;
        let needs = [
            (values.recursive, "--recursive", Style::Values),
            (values.omit_functions, "--no-functions", Style::Values),
            (values.net_drawer, "--net-drawer", Style::Values),
            (!values.shapes.is_empty(), "--shapes", Style::Values),
            (!cuts.is_empty(), "--cut", Style::Expression),
            (self.depth.is_some(), "--depth", Style::Operators),
            (!self.expand.is_empty(), "--expand", Style::Operators),
            (!self.collapse.is_empty(), "--collapse", Style::Operators),
            (self.unroll, "--unroll", Style::Operators),
            (self.scope.is_some(), "--scope", Style::Operators),
            (self.around.is_some(), "--around", Style::Operators),
            (!self.hide.is_empty(), "--hide", Style::Operators),
            (!self.layers.is_empty(), "an overlay", Style::Operators),
        ];
        needs.into_iter().filter(|need| need.0).try_fold(*style, |chosen, (_, flag, needed)| match chosen {
            Some(other) if other != needed => {
                Err(Error::new(format!("{flag} belongs to --style {}", format!("{needed:?}").to_lowercase())))
            }
            _ => Ok(Some(needed)),
        })
    }
}

impl Model {
    /// The picture in another tool's style, or `None` for our own.
    pub(crate) fn figure(
        &self,
        format: Format,
        options: &ExportOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Figure>> {
        let by_default = format == Format::Dot && !options.flat && styles::is_expression(&self.ir);
        Ok(match options.chosen_style()?.or(by_default.then_some(Style::Expression)) {
            None | Some(Style::Operators) => None,
            Some(Style::Values) => {
                warnings.extend(self.unused_shapes(&options.style.values.shapes));
                Some(styles::values_figure(&self.ir, &self.types(), &options.style.values))
            }
            Some(Style::Expression) => {
                Some(styles::expression_figure(&self.ir, &self.types(), &self.cuts(&options.style.cuts)?))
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
