//! A protobuf message whose fields are asked for by number. One that is left out is zero or empty.

use std::borrow::Cow;

use buffa::encoding::decode_varint;
use opscope_ir::Source;

use crate::{
    Input, ReadError,
    protobuf::{Field, fields, payloads},
};

pub type Result<T> = std::result::Result<T, ReadError>;

/// Its own fields are known to be sound. Those of the messages in it are checked when they are reached.
#[derive(Clone, Copy, Default)]
pub struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        match fields(bytes).find_map(|field| field.err()) {
            Some(error) => Err(damaged(&error.to_string())),
            None => Ok(Self(bytes)),
        }
    }

    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        fields(self.0).flatten()
    }

    pub fn bytes(self, number: u32) -> Option<&'a [u8]> {
        payloads(self.0, number).last()
    }

    pub fn optional(self, number: u32) -> Result<Option<Self>> {
        self.bytes(number).map(Self::new).transpose()
    }

    pub fn child(self, number: u32) -> Result<Self> {
        Ok(self.optional(number)?.unwrap_or_default())
    }

    pub fn children(self, number: u32) -> impl Iterator<Item = Result<Self>> {
        payloads(self.0, number).map(Self::new)
    }

    /// The entries of a map from strings to messages, sorted by key, since writers keep no order.
    pub fn map(self, number: u32) -> Result<Vec<(Cow<'a, str>, Self)>> {
        let entries = self.children(number).map(|entry| entry.and_then(|entry| Ok((entry.text(1), entry.child(2)?))));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    pub fn text(self, number: u32) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(number).unwrap_or_default())
    }

    pub fn texts(self, number: u32) -> impl Iterator<Item = Cow<'a, str>> {
        payloads(self.0, number).map(String::from_utf8_lossy)
    }

    pub fn blobs(self, number: u32) -> impl Iterator<Item = &'a [u8]> {
        payloads(self.0, number)
    }

    pub fn int(self, number: u32) -> i64 {
        self.ints(number).last().unwrap_or(0)
    }

    pub fn ints(self, number: u32) -> impl Iterator<Item = i64> {
        payloads(self.0, number)
            .flat_map(|mut run| std::iter::from_fn(move || decode_varint(&mut run).ok().map(|number| number as i64)))
    }

    pub fn floats(self, number: u32) -> impl Iterator<Item = f64> {
        payloads(self.0, number).flat_map(|run| run.as_chunks().0).map(|&bytes| f32::from_le_bytes(bytes).into())
    }

    /// The bytes of a repeated number, which stay in the file if they are in one run.
    pub fn source(self, number: u32, input: &Input) -> Source {
        match payloads(self.0, number).collect::<Vec<_>>()[..] {
            [run] => input.source_of(run),
            ref runs => Source::Memory(runs.concat().into()),
        }
    }
}

/// `fault` is a whole clause.
pub fn damaged(fault: &str) -> ReadError {
    ReadError::new(format!("this Core ML model is damaged: {fault}"))
        .with_hint("fetch or convert it again; a transfer in text mode, for one, corrupts binary files")
}
