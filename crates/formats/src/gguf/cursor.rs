//! Reading a header of unknown length from the front, without much that lies past it.

use bytes::Bytes;

use crate::{Input, ReadError};

/// Where requests are dear, the files read further ahead by themselves.
const WINDOW_BYTES: u64 = 64 << 10;

pub struct Cursor<'a> {
    pub input: &'a Input,
    pub is_big_endian: bool,
    position: u64,
    /// What was fetched last, and where it starts.
    window: Bytes,
    start: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a Input, is_big_endian: bool) -> Self {
        Self { input, is_big_endian, position: 0, window: Bytes::copy_from_slice(input.head()), start: 0 }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Fails unless the file has room for `count` things of `size` bytes.
    pub fn expect(&self, count: u64, size: u64) -> Result<u64, ReadError> {
        let bytes = count.checked_mul(size).filter(|&bytes| bytes <= self.input.size() - self.position);
        bytes.ok_or_else(truncated)
    }

    pub fn skip(&mut self, count: u64, size: u64) -> Result<(), ReadError> {
        self.position += self.expect(count, size)?;
        Ok(())
    }

    /// All that is at hand from here on, which is at least `least` bytes.
    fn ahead(&mut self, least: u64) -> Result<&[u8], ReadError> {
        if self.position + self.expect(least, 1)? > self.start + self.window.len() as u64 {
            let length = least.max(WINDOW_BYTES);
            (self.start, self.window) = (self.position, self.input.read(self.position..self.position + length));
        }
        let rest = &self.window[(self.position - self.start) as usize..];
        if (rest.len() as u64) < least { Err(truncated()) } else { Ok(rest) }
    }

    pub fn take(&mut self, length: u64) -> Result<&[u8], ReadError> {
        self.ahead(length)?;
        let offset = (self.position - self.start) as usize;
        self.position += length;
        Ok(&self.window[offset..][..length as usize])
    }

    /// A number's bytes, the least significant first.
    pub fn number<const N: usize>(&mut self) -> Result<[u8; N], ReadError> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N as u64)?);
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn u32(&mut self) -> Result<u32, ReadError> {
        self.number().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, ReadError> {
        self.number().map(u64::from_le_bytes)
    }

    /// Passes a vocabulary by its lengths alone.
    pub fn skip_strings(&mut self, mut count: u64) -> Result<(), ReadError> {
        let decode = if self.is_big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        while count > 0 {
            let (bytes, mut passed) = (self.ahead(8)?, 0u64);
            while count > 0 && passed <= bytes.len() as u64 {
                let Some(length) = bytes[passed as usize..].first_chunk() else { break };
                (passed, count) = (decode(*length).saturating_add(passed + 8), count - 1);
            }
            self.skip(passed, 1)?;
        }
        Ok(())
    }
}

fn truncated() -> ReadError {
    ReadError::truncated("the GGUF header")
}
