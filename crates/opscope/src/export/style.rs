//! The styles of a picture, and the settings that belong to them.

use std::str::FromStr;

use super::options::choose;
use crate::{Error, ExportOptions, Result};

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

    pub(super) fn inner(self) -> opscope_engine::Style {
        match self {
            Self::Operators => opscope_engine::Style::Operators,
            Self::Values => opscope_engine::Style::Values,
            Self::Expression => opscope_engine::Style::Expression,
        }
    }
}

impl FromStr for Style {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("style", name, Self::NAMED)
    }
}

impl ExportOptions {
    /// Chooses the style. Without it, the settings of a style choose that style, and DOT draws tensor expressions as
    /// [`Style::Expression`].
    pub fn style(mut self, style: Style) -> Self {
        self.style = Some(style);
        self
    }

    /// For [`Style::Values`]: draws the bodies of control flow.
    pub fn recursive(mut self, recursive: bool) -> Self {
        self.inner.values.recursive = recursive;
        self
    }

    /// For [`Style::Values`]: whether to draw the model's functions, as it does by default.
    pub fn functions(mut self, functions: bool) -> Self {
        self.inner.values.omit_functions = !functions;
        self
    }

    /// For [`Style::Values`]: labels and colours as in ONNX's former `net_drawer`.
    pub fn net_drawer(mut self, net_drawer: bool) -> Self {
        self.inner.values.net_drawer = net_drawer;
        self
    }

    /// For [`Style::Values`]: shows the shape that a value had in a run.
    pub fn observed_shape(mut self, value: impl Into<String>, shape: impl IntoIterator<Item = u64>) -> Self {
        self.inner.values.shapes.insert(value.into(), shape.into_iter().collect());
        self
    }

    /// For [`Style::Expression`]: draws a subexpression, or a value or node given by name, as an input.
    pub fn cut(mut self, expression: impl Into<String>) -> Self {
        self.inner.cuts.push(expression.into());
        self
    }
}
