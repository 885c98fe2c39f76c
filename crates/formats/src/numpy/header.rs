//! The start of a `.npy` file: a Python dictionary with the type, order and shape.
//!
//! npyz would multiply out any shape, and overflow.

use std::io::{self, Read};

use super::ElementType;

pub struct Header {
    /// `None` unless the elements are plain numbers.
    pub element: Option<ElementType>,
    /// Whether a pickle follows.
    pub holds_objects: bool,
    pub is_column_major: bool,
    pub dims: Option<Vec<u64>>,
    /// Where the data starts.
    pub size: u64,
}

impl Header {
    /// Leaves the reader at the data.
    pub fn read(file: &mut impl Read) -> io::Result<Self> {
        let (mut start, mut length, mut text) = ([0; 8], [0; 4], String::new());
        file.read_exact(&mut start)?;
        let [b'\x93', b'N', b'U', b'M', b'P', b'Y', version, _] = start else {
            return Err(io::Error::other("it is no NumPy array"));
        };
        let width = if version == 1 { 2 } else { 4 };
        file.read_exact(&mut length[..width])?;
        file.take(u32::from_le_bytes(length).min(u16::MAX.into()).into()).read_to_string(&mut text)?;
        let field = |name: &str| Some(text.split_once(name)?.1.trim_start_matches(['\'', '"', ':', ' ']));
        let code = field("descr").ok_or_else(|| io::Error::other("its header names no type"))?;
        let code = code.split(['\'', '"']).next().unwrap_or_default();
        Ok(Self {
            element: ElementType::parse(code),
            holds_objects: code.starts_with("|O"),
            is_column_major: field("fortran_order").is_some_and(|order| order.starts_with("True")),
            dims: field("shape").and_then(lengths),
            size: (start.len() + width + text.len()) as u64,
        })
    }
}

/// The tuple at the start of the text. Python 2 may have written a length as `3L`.
fn lengths(text: &str) -> Option<Vec<u64>> {
    let items = text.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| item.trim_end_matches('L').parse().ok()).collect()
}
