//! Zip archives, whose uncompressed members are read in place, and the folders that they unpack to.

use std::{rc::Rc, sync::Arc};

use opscope_ir::{Files, Source, SourceReader, limits};
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
};

use crate::{Input, ReadError, locations};

pub(crate) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// What opening a member reads: its header, and its content if that is short.
const MEMBER_START_BYTES: u64 = 10 << 10;

/// Get one from [`Input::archive`].
#[derive(Clone)]
pub struct Archive {
    whole: Rc<Input>,
    members: Members,
    names: Rc<[String]>,
}

#[derive(Clone)]
enum Members {
    Zip(ZipArchive<SourceReader>),
    /// Their names are sorted.
    Folder(Arc<dyn Files>, Rc<str>),
}

impl Archive {
    pub(crate) fn of_zip(input: &Input) -> Option<Self> {
        if !input.head().starts_with(ZIP_MAGIC) {
            return None;
        }
        // Left to guess where the archive starts, the reader trips over the zip64 record that PyTorch always writes.
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let index = ZipArchive::with_config(config, input.reader()).ok()?;
        let members = (0..index.len()).filter_map(|number| index.by_index_data(number).ok());
        let starts = members.map(|member| member.header_start());
        input.will_read(starts.map(|start| start..start.saturating_add(MEMBER_START_BYTES)));
        let names = index.file_names().flatten().map(String::from).collect();
        Some(Self { whole: Rc::new(input.part(0..input.size())), members: Members::Zip(index), names })
    }

    pub(crate) fn of_folder(input: &Input, files: &Arc<dyn Files>, top: &str) -> Result<Self, ReadError> {
        let (mut names, mut waiting, mut count) = (Vec::new(), vec![String::new()], 0);
        while let Some(folder) = waiting.pop() {
            let listed =
                files.list(&format!("{top}{folder}")).map_err(|error| ReadError::of_folder(&folder, &error))?;
            count += listed.len();
            if count > limits::FOLDER_MEMBERS {
                let most = limits::FOLDER_MEMBERS;
                return Err(ReadError::new(format!(
                    "the folder holds more than {most} files, which is opscope's limit"
                )));
            }
            for name in listed {
                if locations::is_folder(&name) { &mut waiting } else { &mut names }.push(format!("{folder}{name}"));
            }
        }
        names.sort();
        Ok(Self {
            whole: Rc::new(input.clone()),
            members: Members::Folder(files.clone(), top.into()),
            names: names.into(),
        })
    }

    /// Refuses an archive that is too large by its own account, before anything is unpacked.
    pub(crate) fn check_size(&self) -> Result<(), ReadError> {
        let Members::Zip(index) = &self.members else { return Ok(()) };
        let members = (0..index.len()).filter_map(|number| index.by_index_data(number).ok());
        let packed = members.filter(|member| member.compression() != CompressionMethod::Stored);
        self.whole.allowance().check(packed.fold(0, |size, member| member.size().saturating_add(size)))
    }

    /// How many bytes the members take together, as they are stored.
    pub fn stored_size(&self) -> u64 {
        let Members::Folder(files, top) = &self.members else { return self.whole.size() };
        self.names().filter_map(|name| files.size(&format!("{top}{name}")).ok()).fold(0, u64::saturating_add)
    }

    /// The members' paths, in the archive's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        match &self.members {
            Members::Zip(index) => index.index_for_name(name).is_some(),
            Members::Folder(..) => self.names.binary_search_by(|known| known.as_str().cmp(name)).is_ok(),
        }
    }

    /// The size that a zip archive states for a member.
    pub fn stated_size(&self, name: &str) -> Option<u64> {
        let Members::Zip(index) = &self.members else { return None };
        Some(index.by_index_data(index.index_for_name(name)?).ok()?.size())
    }

    /// A member's content. Nothing is read unless the member is compressed.
    pub fn member(&self, name: &str) -> Result<Input, ReadError> {
        let member = match &self.members {
            Members::Zip(index) => self.zipped(index.clone(), name)?,
            // Only what was listed, since the name may come from the model.
            Members::Folder(..) if !self.contains(name) => return Err(ReadError::new(format!("'{name}' is missing"))),
            Members::Folder(files, top) => {
                let source = Source::file(files, &format!("{top}{name}"));
                self.whole.inner(source.map_err(|error| ReadError::new(format!("'{name}' {error}")))?)
            }
        };
        Ok(member.in_archive(self, name))
    }

    fn zipped(&self, mut index: ZipArchive<SourceReader>, name: &str) -> Result<Input, ReadError> {
        let failed = |error| ReadError::new(format!("cannot read '{name}' in the archive: {error}"));
        let file = index.by_name(name).map_err(failed)?;
        match file.data_start() {
            Some(start) if file.compression() == CompressionMethod::Stored => {
                let end = start.saturating_add(file.compressed_size());
                if end > self.whole.size() {
                    return Err(ReadError::truncated("the archive"));
                }
                Ok(self.whole.part(start..end))
            }
            _ => Ok(self.whole.with_bytes(self.whole.allowance().unpack(file.size(), file)?)),
        }
    }

    /// A member as a tensor's data, which is [`Source::Missing`] if it cannot be had.
    pub fn source(&self, name: &str) -> Source {
        self.member(name).map_or_else(|error| Source::Missing(error.message.into()), |member| member.content())
    }
}
