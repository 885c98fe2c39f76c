//! The settings of `export`.

use std::str::FromStr;

use crate::{Error, Format, Result};

/// What to export, and how it should look.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExportOptions {
    pub(crate) format: Option<Format>,
    pub(crate) flat: bool,
    pub(crate) depth: Option<u32>,
    pub(crate) expand: Vec<String>,
    pub(crate) collapse: Vec<String>,
    pub(crate) unroll: bool,
    pub(crate) scope: Option<String>,
    pub(crate) around: Option<String>,
    pub(crate) radius: Option<u32>,
    pub(crate) hide: Vec<String>,
    pub(crate) direction: Direction,
    pub(crate) theme: Theme,
    pub(crate) width: Option<u32>,
    pub(crate) style: super::style::StyleSettings,
    pub(crate) dot: opscope_view::dot::DotOptions,
    pub(crate) infer_shapes: bool,
    pub(crate) overlay: crate::OverlayOptions,
    /// What the overlay's files hold, once they are read.
    pub(crate) layers: std::sync::Arc<opscope_view::Layers>,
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
    pub fn flat(self, flat: bool) -> Self {
        Self { flat, ..self }
    }

    /// Opens this many levels of modules, instead of filling a page.
    pub fn depth(self, levels: u32) -> Self {
        Self { depth: Some(levels), ..self }
    }

    /// Also opens the modules whose path or class matches; `*` and `?` are wildcards.
    pub fn expand(mut self, pattern: impl Into<String>) -> Self {
        self.expand.push(pattern.into());
        self
    }

    /// Keeps the matching modules closed.
    pub fn collapse(mut self, pattern: impl Into<String>) -> Self {
        self.collapse.push(pattern.into());
        self
    }

    /// Draws every instance of a repeated block.
    pub fn unroll(self, unroll: bool) -> Self {
        Self { unroll, ..self }
    }

    /// Draws one module alone.
    pub fn scope(self, name: impl Into<String>) -> Self {
        Self { scope: Some(name.into()), ..self }
    }

    /// Draws only the operators near one node, value or module.
    pub fn around(self, name: impl Into<String>) -> Self {
        Self { around: Some(name.into()), ..self }
    }

    /// How many steps upstream and downstream [`around`](Self::around) goes.
    pub fn radius(self, steps: u32) -> Self {
        Self { radius: Some(steps), ..self }
    }

    /// Leaves out the operators of one type, and joins their edges.
    pub fn hide(mut self, operator: impl Into<String>) -> Self {
        self.hide.push(operator.into());
        self
    }

    /// Chooses which way data flows.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Chooses the colours.
    pub fn theme(self, theme: Theme) -> Self {
        Self { theme, ..self }
    }

    /// Records the inferred type and shape of every value in ONNX output.
    pub fn infer_shapes(self, infer_shapes: bool) -> Self {
        Self { infer_shapes, ..self }
    }

    /// Makes the picture this many pixels wide. An overview opens only what fits in that width.
    pub fn width(self, pixels: u32) -> Self {
        Self { width: Some(pixels.max(1)), ..self }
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

    pub(crate) fn inner(self) -> opscope_render::Direction {
        match self {
            Self::TopToBottom => opscope_render::Direction::Down,
            Self::LeftToRight => opscope_render::Direction::Right,
        }
    }
}

impl Theme {
    pub(crate) const NAMED: [(&str, Self); 3] = [("light", Self::Light), ("dark", Self::Dark), ("print", Self::Print)];

    pub(crate) fn inner(self) -> opscope_render::Theme {
        match self {
            Self::Light => opscope_render::Theme::Light,
            Self::Dark => opscope_render::Theme::Dark,
            Self::Print => opscope_render::Theme::Print,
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
