//! A folder that can only be read by range, as a server's can, and that counts what is read.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use opscope_formats::{Loaded, ReadError, ReadOptions};
use opscope_ir::{FileError, Files};

#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    bytes_read: AtomicU64,
    /// Reads fail once this many bytes have been given.
    pub budget: u64,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), bytes_read: AtomicU64::new(0), budget: u64::MAX }
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }
}

impl Files for Folder {
    fn size(&self, name: &str) -> Result<u64, FileError> {
        fs::metadata(self.path.join(name)).map(|file| file.len()).map_err(|_| FileError::Missing)
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes, FileError> {
        if self.bytes_read.fetch_add(range.end - range.start, Ordering::Relaxed) >= self.budget {
            return Err(FileError::Unreadable("the connection was lost".to_owned()));
        }
        Ok(Bytes::from(fs::read(self.path.join(name)).unwrap()).slice(range.start as usize..range.end as usize))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, FileError> {
        let name = |entry: fs::DirEntry| {
            format!("{}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" })
        };
        Ok(fs::read_dir(self.path.join(folder)).unwrap().flatten().map(name).collect())
    }

    fn address(&self, name: &str) -> String {
        self.path.join(name).display().to_string()
    }
}

pub fn files(folder: &Path) -> Arc<dyn Files> {
    Arc::new(Folder::new(folder))
}

pub fn open(path: &Path, options: &ReadOptions) -> Result<Loaded, ReadError> {
    opscope_formats::open(&files(path.parent().unwrap()), path.file_name().unwrap().to_str().unwrap(), options)
}
