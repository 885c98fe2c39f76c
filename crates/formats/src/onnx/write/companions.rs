//! Taking a model's weight files along.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use opscope_ir::{DataError, DataFile, Source, Stored};

use super::{Result, WriteError};
use crate::folder;

/// Files are copied and compared in pieces of this size.
const CHUNK_BYTES: u64 = 4 << 20;

/// A weight file to write beside a model.
pub struct Companion {
    pub path: PathBuf,
    pub(super) parts: Vec<Source>,
}

impl Companion {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.parts.iter().flat_map(chunks).try_for_each(|chunk| out.write_all(&chunk.map_err(io::Error::other)?))
    }
}

/// Refuses to write a model over its own weights.
pub fn protect(stored: &Stored, destination: &Path) -> Result<()> {
    if stored.companions.iter().any(|(_, content)| is_at(content, destination)) {
        return Err(WriteError::WouldDestroy(destination.display().to_string()));
    }
    Ok(())
}

/// The copies that put every weight file under its own name beside `destination`.
///
/// Gives `None` if another file is in the way. A model may name any path, so it is also never
/// allowed to create a hidden file or one in another folder.
pub fn copies(stored: &Stored, destination: &Path) -> Result<Option<Vec<Companion>>> {
    let mut companions = Vec::new();
    for (location, content) in stored.companions.iter().filter(|(_, content)| content.size().is_ok()) {
        let Ok(relative) = folder::relative_path(location) else { continue };
        let path = destination.with_file_name(&relative);
        if path == destination {
            return Ok(None);
        }
        match fs::metadata(&path) {
            Ok(_) if is_at(content, &path) => {}
            Ok(metadata) if same_bytes(content, &path, &metadata)? => {}
            _ if path.symlink_metadata().is_ok() || relative.starts_with('.') || relative.contains('/') => {
                return Ok(None);
            }
            _ => companions.push(Companion { path, parts: vec![content.clone()] }),
        }
    }
    Ok(Some(companions))
}

/// Whether `content` is the whole file at `path`.
fn is_at(content: &Source, path: &Path) -> bool {
    matches!(content, Source::File(file, range)
        if *range == (0..file.size()) && path.canonicalize().is_ok_and(|path| path == file.path()))
}

fn same_bytes(content: &Source, path: &Path, metadata: &fs::Metadata) -> Result<bool> {
    if !metadata.is_file() || metadata.len() != content.size()? {
        return Ok(false);
    }
    let other = Source::File(Arc::new(DataFile::new(path.to_owned(), metadata)), 0..metadata.len());
    for (ours, theirs) in chunks(content).zip(chunks(&other)) {
        if ours? != theirs? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn chunks(source: &Source) -> impl Iterator<Item = std::result::Result<bytes::Bytes, DataError>> {
    let size = source.size().unwrap_or(0);
    (0..size).step_by(CHUNK_BYTES as usize).map(move |start| source.read_part(start..size.min(start + CHUNK_BYTES)))
}
