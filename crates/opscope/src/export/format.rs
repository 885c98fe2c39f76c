//! The formats that a model can be exported to.

use std::{fmt, path::Path, str::FromStr};

use crate::Error;

/// What `export` writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The picture, with real text.
    Svg,
    /// The picture as a bitmap.
    Png,
    /// The picture on one page.
    Pdf,
    /// The interactive viewer, as one file that works offline.
    Html,
    /// The geometry of the picture, as JSON.
    Layout,
    /// The picture as Graphviz's DOT.
    Dot,
    /// The JSON that Netron opens.
    Netron,
    /// Hidet's dialect of Netron's JSON.
    Hidet,
    /// The graph as data, which opscope reads back.
    Json,
    /// An ONNX model in its binary form, with its weight files. The input must be ONNX.
    Onnx,
}

/// Each format with its name and the extensions that stand for it.
const FORMATS: &[(Format, &str, &[&str])] = &[
    (Format::Svg, "svg", &["svg"]),
    (Format::Png, "png", &["png"]),
    (Format::Pdf, "pdf", &["pdf"]),
    (Format::Html, "html", &["html", "htm"]),
    (Format::Layout, "layout", &[]),
    (Format::Dot, "dot", &["dot", "gv"]),
    (Format::Netron, "netron", &["netron"]),
    (Format::Hidet, "hidet", &[]),
    (Format::Json, "json", &["json"]),
    (Format::Onnx, "onnx", &["onnx"]),
];

impl Format {
    /// The format that a file's extension stands for, in any letter case.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?;
        FORMATS.iter().find(|row| row.2.iter().any(|known| extension.eq_ignore_ascii_case(known))).map(|row| row.0)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        FORMATS.iter().map(|row| row.0)
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|row| row.1)
    }

    pub(crate) fn extensions() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().flat_map(|row| row.2).copied()
    }

    pub(super) fn inner(self) -> opscope_engine::Format {
        use opscope_engine::Format as Inner;
        match self {
            Self::Svg => Inner::Svg,
            Self::Png => Inner::Png,
            Self::Pdf => Inner::Pdf,
            Self::Html => Inner::Html,
            Self::Layout => Inner::Layout,
            Self::Dot => Inner::Dot,
            Self::Netron => Inner::Netron,
            Self::Hidet => Inner::Hidet,
            Self::Json => Inner::Json,
            Self::Onnx => Inner::Onnx,
        }
    }

    pub(crate) fn is_picture(self) -> bool {
        matches!(self, Self::Svg | Self::Png | Self::Pdf | Self::Html | Self::Layout | Self::Dot)
    }

    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::Png | Self::Pdf | Self::Onnx)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        super::options::choose("format", name, FORMATS.iter().map(|row| (row.1, row.0)))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(FORMATS.iter().find(|row| row.0 == *self).map_or("", |row| row.1))
    }
}
