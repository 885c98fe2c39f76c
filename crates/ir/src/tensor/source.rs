//! Reading stored bytes by position.

use std::{
    fmt,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;

use crate::{DataFile, FileError};

/// The least that a [`SourceReader`] fetches at once.
const BLOCK_BYTES: u64 = 8 << 10;

/// Why a tensor's values cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("{0}")]
    Missing(Arc<str>),
    #[error("{address} {cause}")]
    File { address: String, cause: FileError },
    #[error("the data holds {found} bytes where the shape needs {needed}")]
    WrongSize { needed: u64, found: u64 },
    #[error("{0}")]
    Invalid(&'static str),
}

/// A run of bytes.
#[derive(Clone, Debug)]
pub enum Source {
    File(Arc<DataFile>, Range<u64>),
    Memory(Bytes),
    Lent(Lender, Range<u64>),
    /// Holds the reason.
    Missing(Arc<str>),
    /// Missing too, but for its [checksum](crate::Weight::checksum).
    Checksum(Arc<str>),
}

impl Source {
    pub fn is_in_memory(&self) -> bool {
        matches!(self, Self::Memory(_))
    }

    pub fn size(&self) -> Result<u64, DataError> {
        match self {
            Self::File(_, range) | Self::Lent(_, range) => Ok(range.end.saturating_sub(range.start)),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
            Self::Missing(reason) => Err(DataError::Missing(reason.clone())),
            Self::Checksum(_) => Err(DataError::Missing("the file holds only its checksum".into())),
        }
    }

    /// A part, counted from the start of this source, which is missing unless it lies within it. Nothing is read.
    pub fn part(&self, part: Range<u64>) -> Self {
        match self {
            _ if self.size().is_ok_and(|size| part.start > part.end || part.end > size) => {
                Self::Missing("the stored data is truncated".into())
            }
            Self::File(file, range) => Self::File(file.clone(), range.start + part.start..range.start + part.end),
            Self::Memory(bytes) => Self::Memory(bytes.slice(part.start as usize..part.end as usize)),
            Self::Lent(lender, range) => Self::Lent(lender.clone(), range.start + part.start..range.start + part.end),
            Self::Missing(_) | Self::Checksum(_) => self.clone(),
        }
    }

    pub fn read(&self) -> Result<Bytes, DataError> {
        self.read_part(0..self.size()?)
    }

    /// The bytes, if they can be had without reading. Drop them as soon as the job is done: savers truncate in place,
    /// and a mapping that is held across that dies of SIGBUS.
    pub fn map(&self) -> Option<Bytes> {
        match self {
            Self::File(file, range) => Some(file.map()?.slice(range.start as usize..range.end as usize)),
            Self::Memory(bytes) => Some(bytes.clone()),
            Self::Lent(..) | Self::Missing(_) | Self::Checksum(_) => None,
        }
    }

    pub fn reader(&self) -> SourceReader {
        let block = if let Self::Memory(bytes) = self { bytes.clone() } else { Bytes::new() };
        SourceReader { source: self.clone(), position: 0, block: (0, block) }
    }

    /// Reads a part, counted from the start of this source.
    pub fn read_part(&self, part: Range<u64>) -> Result<Bytes, DataError> {
        let found = self.size()?;
        match self {
            Self::File(file, range) if part.end <= found => file.read(range.start + part.start..range.start + part.end),
            Self::Memory(bytes) if part.end <= found => Ok(bytes.slice(part.start as usize..part.end as usize)),
            Self::Lent(lender, range) if part.end <= found => {
                lender.read(range.start + part.start..range.start + part.end)
            }
            _ => Err(DataError::WrongSize { needed: part.end, found }),
        }
    }
}

/// Bytes that the program around opscope keeps, such as a live tensor's, and hands over in parts.
#[derive(Clone)]
pub struct Lender(Arc<ReadRange>);

type ReadRange = dyn Fn(Range<u64>) -> Result<Vec<u8>, String> + Send + Sync;

impl Lender {
    /// `read` gives a range of the bytes, or the reason why it cannot.
    pub fn new(read: impl Fn(Range<u64>) -> Result<Vec<u8>, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes, DataError> {
        let bytes = self.0(range.clone()).map_err(|reason| DataError::Missing(reason.into()))?;
        let found = range.start + bytes.len() as u64;
        if found == range.end { Ok(bytes.into()) } else { Err(DataError::WrongSize { needed: range.end, found }) }
    }
}

impl fmt::Debug for Lender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Lender")
    }
}

/// A source as a stream, for libraries that want one.
#[derive(Clone, Debug)]
pub struct SourceReader {
    source: Source,
    position: u64,
    /// What was fetched last, and where it starts.
    block: (u64, Bytes),
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.source.size().map_err(io::Error::other)?;
        if self.position >= size {
            return Ok(0);
        }
        if self.position.checked_sub(self.block.0).is_none_or(|offset| offset >= self.block.1.len() as u64) {
            let end = size.min(self.position.saturating_add(BLOCK_BYTES.max(buffer.len() as u64)));
            self.block = (self.position, self.source.read_part(self.position..end).map_err(io::Error::other)?);
        }
        let count = (&self.block.1[(self.position - self.block.0) as usize..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.source.size().map_err(io::Error::other)?.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
