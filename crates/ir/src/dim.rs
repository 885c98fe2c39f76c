//! The length of one axis.

use std::{fmt, sync::Arc};

/// The length of one axis: a number, an expression over named dimensions, or unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dim(Length);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Length {
    #[default]
    Unknown,
    Fixed(i64),
    Named(Arc<str>),
}

impl Dim {
    pub const UNKNOWN: Self = Self(Length::Unknown);

    /// A dimension as a file spells it: `batch`, or `past + sequence`.
    pub fn named(text: &str) -> Self {
        Self(Length::Named(text.into()))
    }

    pub fn fixed(&self) -> Option<i64> {
        match self.0 {
            Length::Fixed(length) => Some(length),
            _ => None,
        }
    }

    pub fn is_known(&self) -> bool {
        self.0 != Length::Unknown
    }
}

impl From<i64> for Dim {
    fn from(length: i64) -> Self {
        Self(Length::Fixed(length))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Length::Unknown => f.write_str("?"),
            Length::Fixed(length) => write!(f, "{length}"),
            Length::Named(name) => f.write_str(name),
        }
    }
}
