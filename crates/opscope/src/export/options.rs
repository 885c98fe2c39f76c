//! The settings of `export`.

use std::str::FromStr;

use crate::{Error, Format, Result};

/// What to export, and how it should look.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    pub(crate) format: Option<Format>,
    pub(crate) flat: bool,
    pub(crate) direction: Direction,
    pub(crate) theme: Theme,
    pub(crate) width: Option<u32>,
    pub(super) style: super::style::StyleSettings,
    pub(super) dot: opscope_view::dot::DotOptions,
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

    /// Chooses which way data flows.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Chooses the colours.
    pub fn theme(self, theme: Theme) -> Self {
        Self { theme, ..self }
    }

    /// Makes the picture this many pixels wide.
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
