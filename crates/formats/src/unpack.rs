//! Unpacking compressed data, within one allowance for all that a file holds.

use std::{
    cell::Cell,
    io::{self, Read},
};

use flate2::read::MultiGzDecoder;
use opscope_ir::limits::UNPACKED_BYTES;

use crate::ReadError;

/// Weights hardly shrink. What grows more than this is measured before it is kept.
const USUAL_GROWTH: u64 = 16;
const LEAST_TO_MEASURE: u64 = 16 << 20;

/// How many more bytes may be unpacked.
pub struct Allowance(Cell<u64>);

impl Allowance {
    pub fn new() -> Self {
        Self(Cell::new(UNPACKED_BYTES))
    }

    pub fn check(&self, bytes: u64) -> Result<(), ReadError> {
        if bytes <= self.0.get() { Ok(()) } else { Err(ReadError::unpacks_too_far()) }
    }

    /// A stream that does not state its size.
    pub fn gunzip(&self, packed: &[u8]) -> Result<Vec<u8>, ReadError> {
        let stream = || MultiGzDecoder::new(packed);
        let usual = (USUAL_GROWTH * packed.len() as u64).max(LEAST_TO_MEASURE).min(self.0.get());
        if let Some(bytes) = read_up_to(usual, stream())? {
            return self.spend(bytes.len() as u64).map(|()| bytes);
        }
        let size = io::copy(&mut stream().take(self.0.get() + 1), &mut io::sink()).map_err(explain)?;
        self.unpack(size, stream())
    }

    /// A stream that is said to hold `size` bytes.
    pub fn unpack(&self, size: u64, stream: impl Read) -> Result<Vec<u8>, ReadError> {
        self.spend(size)?;
        read_up_to(size, stream)?.ok_or_else(|| ReadError::new("the compressed data is longer than it says"))
    }

    fn spend(&self, bytes: u64) -> Result<(), ReadError> {
        self.check(bytes).map(|()| self.0.update(|left| left - bytes))
    }
}

/// `None` if the stream holds more.
fn read_up_to(most: u64, stream: impl Read) -> Result<Option<Vec<u8>>, ReadError> {
    let mut bytes = Vec::new();
    let size = stream.take(most + 1).read_to_end(&mut bytes).map_err(explain)?;
    Ok((size as u64 <= most).then_some(bytes))
}

fn explain(error: io::Error) -> ReadError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => ReadError::truncated("the compressed data"),
        _ => ReadError::new(format!("cannot unpack the compressed data: {error}")),
    }
}
