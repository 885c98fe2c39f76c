//! Protobuf messages, read in place by the numbers of their fields.

use buffa::encoding::{WireType, decode_varint};

use crate::{
    ReadError,
    protobuf::{Field, fields},
};

/// Its fields end at the first that is damaged, so a message that must be whole is [`checked`](Self::checked).
#[derive(Clone, Copy, Default)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    pub fn checked(self, what: &str) -> Result<Self, ReadError> {
        fields(self.0).try_for_each(|field| field.map(drop)).map(|()| self).map_err(|_| damaged(what))
    }

    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        fields(self.0).flatten()
    }

    pub fn all(self, number: u32) -> impl Iterator<Item = Self> {
        self.fields().filter(move |field| field.number == number).map(|field| Self(field.payload))
    }

    pub fn find(self, number: u32) -> Option<Self> {
        self.all(number).next()
    }

    /// Empty if it is left out.
    pub fn get(self, number: u32) -> Self {
        self.find(number).unwrap_or_default()
    }

    pub fn as_str(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default()
    }

    pub fn as_int(mut self) -> i64 {
        decode_varint(&mut self.0).unwrap_or(0) as i64
    }

    pub fn text(self, number: u32) -> &'a str {
        self.get(number).as_str()
    }

    pub fn int(self, number: u32) -> i64 {
        self.get(number).as_int()
    }

    /// A repeated integer, packed or not.
    pub fn ints(self, number: u32) -> impl Iterator<Item = i64> {
        let runs = self.fields().filter(move |it| it.number == number && it.wire_type != WireType::Fixed32);
        runs.flat_map(|Field { mut payload, .. }| {
            std::iter::from_fn(move || Some(decode_varint(&mut payload).ok()? as i64))
        })
    }

    /// A map with text for keys, sorted by them, since files have it in any order.
    pub fn map(self, number: u32) -> Vec<(&'a str, Self)> {
        let mut entries: Vec<_> = self.all(number).map(|entry| (entry.text(1), entry.get(2))).collect();
        entries.sort_by_key(|entry| entry.0);
        entries
    }
}

/// `what` is a noun with its article.
pub fn damaged(what: &str) -> ReadError {
    ReadError::new(format!("this TensorFlow model is damaged: {what} cannot be read"))
        .with_hint("fetch or save the model again; a copy in text mode damages binary files")
}
