//! A message put together from pieces of another, so that unchanged fields are never decoded or copied.

use std::io::{self, Write};

use buffa::encoding::{Tag, WireType, encode_varint};
use bytes::Bytes;

#[derive(Default)]
pub struct Draft {
    chunks: Vec<Bytes>,
    size: u64,
}

impl Draft {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends fields that are already encoded.
    pub fn push(&mut self, fields: impl Into<Bytes>) {
        let fields = fields.into();
        self.size += fields.len() as u64;
        self.chunks.extend((!fields.is_empty()).then_some(fields));
    }

    /// Appends a field that holds a message.
    pub fn push_message(&mut self, number: u32, message: Self) {
        let mut header = Vec::new();
        Tag::new(number, WireType::LengthDelimited).encode(&mut header);
        encode_varint(message.size, &mut header);
        self.push(header);
        self.append(message);
    }

    pub fn append(&mut self, fields: Self) {
        self.size += fields.size;
        self.chunks.extend(fields.chunks);
    }

    pub fn into_bytes(mut self) -> Bytes {
        if self.chunks.len() == 1 { self.chunks.remove(0) } else { self.chunks.concat().into() }
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.chunks.iter().try_for_each(|chunk| out.write_all(chunk))
    }
}

impl<T: Into<Bytes>> From<T> for Draft {
    fn from(fields: T) -> Self {
        let mut draft = Self::default();
        draft.push(fields);
        draft
    }
}
