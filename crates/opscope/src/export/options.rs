//! The settings of `export`.

use std::str::FromStr;

use crate::{Error, Format, OverlayOptions, Result, Style};

/// What to export, and how it should look.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExportOptions {
    pub(crate) format: Option<Format>,
    pub(super) style: Option<Style>,
    pub(super) overlay: OverlayOptions,
    /// All the rest.
    pub(super) inner: opscope_engine::ExportOptions,
}

impl ExportOptions {
    /// The default picture, in the format that the file's extension names, or else as SVG.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the format, whatever the file's extension.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Draws every operator, with no modules.
    pub fn flat(mut self, flat: bool) -> Self {
        self.inner.flat = flat;
        self
    }

    /// Opens this many levels of modules, instead of filling a page.
    pub fn depth(mut self, levels: u32) -> Self {
        self.inner.depth = Some(levels);
        self
    }

    /// Also opens the modules whose path or class matches; `*` and `?` are wildcards.
    pub fn expand(mut self, pattern: impl Into<String>) -> Self {
        self.inner.expand.push(pattern.into());
        self
    }

    /// Keeps the matching modules closed.
    pub fn collapse(mut self, pattern: impl Into<String>) -> Self {
        self.inner.collapse.push(pattern.into());
        self
    }

    /// Draws every instance of a repeated block.
    pub fn unroll(mut self, unroll: bool) -> Self {
        self.inner.unroll = unroll;
        self
    }

    /// Draws one module alone.
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.inner.scope = Some(name.into());
        self
    }

    /// Draws only the operators near one node, value or module.
    pub fn around(mut self, name: impl Into<String>) -> Self {
        self.inner.around = Some(name.into());
        self
    }

    /// How many steps upstream and downstream [`around`](Self::around) goes.
    pub fn radius(mut self, steps: u32) -> Self {
        self.inner.radius = Some(steps);
        self
    }

    /// Leaves out the operators of one type, and joins their edges.
    pub fn hide(mut self, operator: impl Into<String>) -> Self {
        self.inner.hide.push(operator.into());
        self
    }

    /// Chooses which way data flows.
    pub fn direction(mut self, direction: Direction) -> Self {
        self.inner.direction = direction.inner();
        self
    }

    /// Chooses the colours.
    pub fn theme(mut self, theme: Theme) -> Self {
        self.inner.theme = theme.inner();
        self
    }

    /// Records a checksum of each weight in JSON output, which makes it a baseline for [`Model::diff`](crate::Model::diff).
    pub fn checksums(mut self, checksums: bool) -> Self {
        self.inner.checksums = checksums;
        self
    }

    /// Records the inferred type and shape of every value in ONNX output.
    pub fn infer_shapes(mut self, infer_shapes: bool) -> Self {
        self.inner.infer_shapes = infer_shapes;
        self
    }

    /// Makes the picture this many pixels wide. An overview opens only what fits in that width.
    pub fn width(mut self, pixels: u32) -> Self {
        self.inner.width = Some(pixels.max(1));
        self
    }

    /// Lays measurements over the picture.
    pub fn overlay(self, overlay: OverlayOptions) -> Self {
        Self { overlay, ..self }
    }

    /// For DOT: puts this before every id, so that several graphs can be pasted into one.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.inner.dot.prefix = prefix.into();
        self
    }

    /// For DOT: sets one of Graphviz's graph attributes, or the nodes' `width` or `height`.
    pub fn graph_attribute(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.inner.dot.graph_attributes.push((key.into(), value.into()));
        self
    }
}

/// Which way data flows in a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// `tb`
    #[default]
    TopToBottom,
    /// `lr`
    LeftToRight,
}

/// The colours of a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Theme {
    /// Colour on white.
    #[default]
    Light,
    /// Colour on near black.
    Dark,
    /// Black, white and greys.
    Print,
}

impl Direction {
    pub(crate) const NAMED: [(&str, Self); 2] = [("tb", Self::TopToBottom), ("lr", Self::LeftToRight)];

    fn inner(self) -> opscope_engine::Direction {
        match self {
            Self::TopToBottom => opscope_engine::Direction::Down,
            Self::LeftToRight => opscope_engine::Direction::Right,
        }
    }
}

impl Theme {
    pub(crate) const NAMED: [(&str, Self); 3] = [("light", Self::Light), ("dark", Self::Dark), ("print", Self::Print)];

    fn inner(self) -> opscope_engine::Theme {
        match self {
            Self::Light => opscope_engine::Theme::Light,
            Self::Dark => opscope_engine::Theme::Dark,
            Self::Print => opscope_engine::Theme::Print,
        }
    }
}

impl FromStr for Direction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("direction", name, Self::NAMED)
    }
}

impl FromStr for Theme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("theme", name, Self::NAMED)
    }
}

/// The choice of that name, in any letter case.
pub(crate) fn choose<T>(kind: &str, name: &str, choices: impl IntoIterator<Item = (&'static str, T)>) -> Result<T> {
    let mut names = Vec::new();
    for (known, choice) in choices {
        if known.eq_ignore_ascii_case(name) {
            return Ok(choice);
        }
        names.push(known);
    }
    Err(Error::new(format!("there is no {kind} called {name:?}"))
        .with_hint(format!("choose from {}", names.join(", "))))
}
