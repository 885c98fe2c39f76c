//! Reading stored bytes by position.

use std::{
    fmt,
    fs::{File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use bytes::Bytes;

/// Why a tensor's values cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("{0}")]
    Missing(Arc<str>),
    #[error("{} has changed since it was opened", .0.display())]
    Changed(PathBuf),
    #[error("cannot read {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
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
            Self::Missing(_) => self.clone(),
        }
    }

    pub fn read(&self) -> Result<Bytes, DataError> {
        self.read_part(0..self.size()?)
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

/// A file as it was when the model was opened.
///
/// It is read rather than mapped: savers truncate in place, and a mapping held across that dies of SIGBUS.
#[derive(Debug)]
pub struct DataFile {
    path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
}

impl DataFile {
    pub fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { path, size: metadata.len(), modified: metadata.modified().ok() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Opens the file again, unless it has changed.
    pub fn open(&self) -> Result<File, DataError> {
        let file = File::open(&self.path).map_err(|source| self.failed(source))?;
        let now = file.metadata().map_err(|source| self.failed(source))?;
        if now.len() != self.size || now.modified().ok() != self.modified {
            return Err(DataError::Changed(self.path.clone()));
        }
        Ok(file)
    }

    pub fn failed(&self, source: io::Error) -> DataError {
        DataError::Io { path: self.path.clone(), source }
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes, DataError> {
        if range.end > self.size {
            return Err(DataError::WrongSize { needed: range.end, found: self.size });
        }
        let mut file = self.open()?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(|source| self.failed(source))?;
        Ok(bytes.into())
    }
}
