//! The one way to the world outside: named files that are read by range, and the folders that hold them.

use std::{fmt::Debug, ops::Range, sync::Arc};

use bytes::Bytes;

use crate::{DataError, Source};

/// A folder and all below it, on a disk, on a server or in a browser.
///
/// Names are relative to that folder, with forward slashes and no `.` or `..`. They may come from a model, so they
/// must never lead anywhere else.
pub trait Files: Debug + Send + Sync {
    /// Finds a file. From then on, its name stands for the file as it is now.
    fn size(&self, name: &str) -> Result<u64, FileError>;

    /// Exactly these bytes of a file that was found. It fails rather than give those of a later version.
    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes, FileError>;

    /// What is directly in `folder`, which is empty or ends in a slash, as the names of the folders in it do.
    fn list(&self, folder: &str) -> Result<Vec<String>, FileError>;

    /// Where a file is, such as its real path. It is shown in messages, and is the same however the file is reached.
    fn address(&self, name: &str) -> String;

    /// The whole of a file that was found, if that costs no reading. It is held only for one parse or one write.
    fn map(&self, _name: &str) -> Option<Bytes> {
        None
    }

    /// Announces files that are about to be opened one by one, which a server can be asked for all at once.
    fn will_open(&self, _names: &mut dyn Iterator<Item = String>) {}

    /// Likewise for short ranges of a file that was found.
    fn will_read(&self, _name: &str, _ranges: &mut dyn Iterator<Item = Range<u64>>) {}
}

/// It displays as the end of a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("is missing")]
    Missing,
    #[error("lies outside the model's folder, so it is not read")]
    Outside,
    #[error("is not a regular file")]
    NotAFile,
    #[error("has changed since it was opened")]
    Changed,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

/// A file as it was when it was found.
#[derive(Debug)]
pub struct DataFile {
    files: Arc<dyn Files>,
    name: String,
    size: u64,
}

impl Source {
    /// The whole of a file. Nothing is read.
    pub fn file(files: &Arc<dyn Files>, name: &str) -> Result<Self, FileError> {
        let size = files.size(name)?;
        Ok(Self::File(Arc::new(DataFile { files: files.clone(), name: name.to_owned(), size }), 0..size))
    }

    /// See [`Files::will_read`]. The ranges are counted from the start of this source.
    pub fn will_read(&self, ranges: impl Iterator<Item = Range<u64>>) {
        let Self::File(file, part) = self else { return };
        let place = |offset: u64| part.start.saturating_add(offset).min(part.end);
        file.files.will_read(&file.name, &mut ranges.map(|range| place(range.start)..place(range.end)));
    }
}

impl DataFile {
    pub fn address(&self) -> String {
        self.files.address(&self.name)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn map(&self) -> Option<Bytes> {
        self.files.map(&self.name).filter(|bytes| bytes.len() as u64 == self.size)
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Bytes, DataError> {
        if range.end > self.size {
            return Err(DataError::WrongSize { needed: range.end, found: self.size });
        }
        let bytes = self.files.read(&self.name, range.clone());
        let bytes = bytes.map_err(|cause| DataError::File { address: self.address(), cause })?;
        let found = range.start + bytes.len() as u64;
        if found == range.end { Ok(bytes) } else { Err(DataError::WrongSize { needed: range.end, found }) }
    }
}
