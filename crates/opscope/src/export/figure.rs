//! The page of a figure, and its text.

use std::str::FromStr;

use opscope_engine::PageKind;

use super::options::choose;
use crate::{Error, ExportOptions, Result};

/// The page that a figure is set out on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Page {
    /// Between 2:3 and 2:1, as in a paper.
    #[default]
    Figure,
    /// About 16:9.
    Slide,
    /// One narrow column.
    Column,
}

/// A kind of small print that a picture can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Annotation {
    /// The number of parameters on boxes and frames.
    Parameters,
    /// Their shares of the multiply-accumulates.
    Shares,
    /// The labels of edges.
    Shapes,
    /// The lines under the picture.
    Footnote,
}

impl ExportOptions {
    /// Sets the picture out on a page of this shape.
    pub fn page(mut self, page: Page) -> Self {
        self.inner.page = Some(match page {
            Page::Figure => PageKind::Figure,
            Page::Slide => PageKind::Slide,
            Page::Column => PageKind::Column,
        });
        self
    }

    /// Writes a heading above the picture.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.inner.annotations.title = Some(title.into());
        self
    }

    /// Gives another title to the boxes and frames that have this title, and to the boxes whose path ends with this name.
    pub fn label(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.inner.annotations.labels.push((name.into(), text.into()));
        self
    }

    /// Leaves out one kind of small print.
    pub fn omit(mut self, annotation: Annotation) -> Self {
        let omitted = &mut self.inner.annotations.omitted;
        match annotation {
            Annotation::Parameters => omitted.parameters = true,
            Annotation::Shares => omitted.shares = true,
            Annotation::Shapes => omitted.shapes = true,
            Annotation::Footnote => omitted.footnote = true,
        }
        self
    }
}

impl Page {
    pub(crate) const NAMED: [(&str, Self); 3] =
        [("figure", Self::Figure), ("slide", Self::Slide), ("column", Self::Column)];
}

impl Annotation {
    pub(crate) const NAMED: [(&str, Self); 4] = [
        ("parameters", Self::Parameters),
        ("shares", Self::Shares),
        ("shapes", Self::Shapes),
        ("footnote", Self::Footnote),
    ];
}

impl FromStr for Page {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("page", name, Self::NAMED)
    }
}

impl FromStr for Annotation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("annotation", name, Self::NAMED)
    }
}
