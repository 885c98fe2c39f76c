//! Zip archives, whose uncompressed members are read in place.

use std::{io::Cursor, rc::Rc};

use bytes::Bytes;
use opscope_ir::Source;
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
};

use crate::{Input, ReadError};

pub(crate) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Get one from [`Input::archive`].
#[derive(Clone)]
pub struct Archive {
    whole: Rc<Input>,
    index: ZipArchive<Cursor<Bytes>>,
    names: Rc<[String]>,
}

impl Archive {
    pub(crate) fn open(input: &Input) -> Option<Self> {
        if !input.bytes().starts_with(ZIP_MAGIC) {
            return None;
        }
        // Left to guess where the archive starts, the reader trips over the zip64 record that PyTorch always writes.
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let index = ZipArchive::with_config(config, Cursor::new(input.shared_bytes())).ok()?;
        let names = index.file_names().flatten().map(String::from).collect();
        Some(Self { whole: Rc::new(input.part(0..input.bytes().len())), index, names })
    }

    /// Refuses an archive that is too large by its own account, before anything is unpacked.
    pub(crate) fn check_size(&self) -> Result<(), ReadError> {
        let members = (0..self.index.len()).filter_map(|number| self.index.by_index_data(number).ok());
        let packed = members.filter(|member| member.compression() != CompressionMethod::Stored);
        self.whole.allowance.check(packed.fold(0, |size, member| member.size().saturating_add(size)))
    }

    /// The members' paths, in the archive's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.index.index_for_name(name).is_some()
    }

    /// A member's content. Nothing is read unless the member is compressed.
    pub fn member(&self, name: &str) -> Result<Input, ReadError> {
        let failed = |error| ReadError::new(format!("cannot read '{name}' in the archive: {error}"));
        let mut index = self.index.clone();
        let file = index.by_name(name).map_err(failed)?;
        let member = match file.data_start() {
            Some(start) if file.compression() == CompressionMethod::Stored => {
                let end = start.saturating_add(file.compressed_size());
                if end > self.whole.bytes().len() as u64 {
                    return Err(ReadError::truncated("the archive"));
                }
                self.whole.part(start as usize..end as usize)
            }
            _ => self.whole.with_bytes(self.whole.allowance.unpack(file.size(), file)?),
        };
        Ok(member.in_archive(self, name))
    }

    /// A member as a tensor's data, which is [`Source::Missing`] if it cannot be had.
    pub fn source(&self, name: &str) -> Source {
        match self.member(name) {
            Ok(member) => member.source_of(member.bytes()),
            Err(error) => Source::Missing(error.message.into()),
        }
    }
}
