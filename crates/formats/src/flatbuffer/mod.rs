//! FlatBuffers, read lazily and with every offset checked.
//!
//! Offsets may point at one table or list many times, so a small file can stand for a huge tree. Every read is
//! therefore charged to an allowance in proportion to the file.

mod fields;

use std::cell::Cell;

pub use fields::{Blob, Field};
use opscope_ir::limits;
use planus::{SliceWithStartOffset, TableRead, errors::ErrorKind};

use crate::ReadError;

pub type Result<T> = std::result::Result<T, ReadError>;

/// What visiting a table costs of the allowance, which is about the least that one takes in a file.
const TABLE_BYTES: usize = 16;

/// Whether `bytes` start with a root offset and this file identifier.
pub fn has_identifier(bytes: &[u8], identifier: &[u8; 4]) -> bool {
    bytes.get(4..8) == Some(identifier)
}

pub struct FlatBuffer<'a> {
    bytes: &'a [u8],
    /// A noun with its article, for errors: "this .ort model".
    what: &'static str,
    allowance: Cell<usize>,
}

impl<'a> FlatBuffer<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { bytes, what, allowance: Cell::new(limits::flatbuffer_bytes(bytes.len())) }
    }

    pub fn root<T: From<Table<'a>>>(&'a self) -> Result<T> {
        Table::read(Place { file: self, position: 0, field: "the first table" }).map(T::from)
    }

    /// Counts `bytes` of work or memory against the allowance.
    pub fn charge(&self, bytes: usize) -> Result<()> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(|| ReadError::unfolds_too_far("the shared tables and lists"))?);
        Ok(())
    }

    /// `fault` is a whole clause.
    pub fn damaged(&self, fault: &str) -> ReadError {
        ReadError::new(format!("{} is damaged: {fault}", self.what))
            .with_hint("fetch or convert it again; a transfer in text mode, for one, corrupts binary files")
    }

    fn whole(&self) -> SliceWithStartOffset<'a> {
        SliceWithStartOffset { buffer: self.bytes, offset_from_start: 0 }
    }
}

/// Where a field's value, or the offset to it, is stored.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    file: &'a FlatBuffer<'a>,
    position: usize,
    field: &'static str,
}

impl<'a> Place<'a> {
    fn get<T: TableRead<'a>>(self) -> Result<T> {
        T::from_buffer(self.file.whole(), self.position).map_err(|fault| self.explain(fault))
    }

    fn explain(self, fault: ErrorKind) -> ReadError {
        let Self { file, field, .. } = self;
        match fault {
            ErrorKind::InvalidOffset | ErrorKind::InvalidLength => ReadError {
                message: format!("{} is truncated or damaged: {field} lies outside the file", file.what),
                ..ReadError::truncated(file.what)
            },
            _ => file.damaged(&format!("{field} is no table")),
        }
    }
}

/// A table whose fields are read by their places in the schema.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a FlatBuffer<'a>,
    fields: planus::table_reader::Table<'a>,
}

impl<'a> Table<'a> {
    /// `field` names it in an error.
    pub fn get<T: Field<'a>>(self, slot: usize, field: &'static str) -> Result<Option<T>> {
        // Finding a position reads nothing but the table's own index, and cannot fail.
        let position = self.fields.access::<Position>(slot, "", field).ok().flatten();
        position.map(|Position(position)| T::read(Place { file: self.file, position, field })).transpose()
    }
}

impl<'a> Field<'a> for Table<'a> {
    fn read(place: Place<'a>) -> Result<Self> {
        place.file.charge(TABLE_BYTES)?;
        let fields = planus::table_reader::Table::from_buffer(place.file.whole(), place.position);
        Ok(Self { file: place.file, fields: fields.map_err(|fault| place.explain(fault))? })
    }
}

/// A field's distance from the start of the file. From there, a table's index may lie anywhere.
struct Position(usize);

impl TableRead<'_> for Position {
    fn from_buffer(table: SliceWithStartOffset, offset: usize) -> std::result::Result<Self, ErrorKind> {
        Ok(Self(table.offset_from_start.saturating_add(offset)))
    }
}

/// Declares tables, and for each field that is read its place in the schema, its name and its type. A union takes two
/// places: its tag, then its table. An absent field gives `None` if it is an `Option`, else zero or nothing.
macro_rules! tables {
    ($($table:ident { $($slot:literal $field:ident: $ty:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy)]
        pub struct $table<'a>($crate::flatbuffer::Table<'a>);

        impl<'a> $table<'a> {$(
            pub fn $field(self) -> $crate::flatbuffer::Result<$ty> {
                let name = concat!(stringify!($table), ".", stringify!($field));
                self.0.get($slot, name).map(Option::unwrap_or_default)
            }
        )*}

        impl<'a> From<$crate::flatbuffer::Table<'a>> for $table<'a> {
            fn from(table: $crate::flatbuffer::Table<'a>) -> Self {
                Self(table)
            }
        }

        impl<'a> $crate::flatbuffer::Field<'a> for $table<'a> {
            fn read(place: $crate::flatbuffer::Place<'a>) -> $crate::flatbuffer::Result<Self> {
                $crate::flatbuffer::Field::read(place).map(Self)
            }
        }
    )*};
}

pub(crate) use tables;
