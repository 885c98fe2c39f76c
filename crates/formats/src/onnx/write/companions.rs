//! Taking a model's weight files along.

use std::{
    io::{self, Write},
    sync::Arc,
};

use opscope_ir::{DataError, FileError, Files, Source, Stored};

use super::{Result, WriteError};
use crate::locations;

/// Files are copied and compared in pieces of this size.
const CHUNK_BYTES: u64 = 4 << 20;

/// A weight file to write beside a model.
pub struct Companion {
    pub name: String,
    pub(super) parts: Vec<Source>,
}

impl Companion {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.parts.iter().flat_map(chunks).try_for_each(|chunk| out.write_all(&chunk.map_err(io::Error::other)?))
    }
}

/// Where a model will be saved.
pub struct Destination {
    /// What is there already.
    pub folder: Arc<dyn Files>,
    pub name: String,
}

impl Destination {
    /// Refuses to write the file `name` over the model's own weights.
    pub(super) fn protect(&self, stored: &Stored, name: &str) -> Result<()> {
        if stored.companions.iter().any(|(_, content)| self.holds(name, content)) {
            return Err(WriteError::WouldDestroy(self.folder.address(name)));
        }
        Ok(())
    }

    /// The copies that put every weight file under its own name beside the model.
    ///
    /// Gives `None` if another file is in the way. A model may name any path, so it is also never
    /// allowed to create a hidden file or one in another folder.
    pub(super) fn copies(&self, stored: &Stored) -> Result<Option<Vec<Companion>>> {
        let mut companions = Vec::new();
        for (location, content) in stored.companions.iter().filter(|(_, content)| content.size().is_ok()) {
            let Ok(name) = locations::relative_path(location) else { continue };
            if name == self.name {
                return Ok(None);
            }
            match Source::file(&self.folder, &name) {
                Ok(there) if self.holds(&name, content) || same_bytes(content, &there)? => {}
                Err(FileError::Missing) if !name.starts_with('.') && !name.contains('/') => {
                    companions.push(Companion { name, parts: vec![content.clone()] });
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(companions))
    }

    /// Whether `content` is the whole file of that name.
    fn holds(&self, name: &str, content: &Source) -> bool {
        matches!(content, Source::File(file, range)
            if *range == (0..file.size()) && file.address() == self.folder.address(name))
    }
}

fn same_bytes(content: &Source, other: &Source) -> Result<bool> {
    if content.size()? != other.size()? {
        return Ok(false);
    }
    for (ours, theirs) in chunks(content).zip(chunks(other)) {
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
