//! PyTorch's zip archives, in which all members lie in one top folder of any name.

use std::cell::Cell;

use opscope_ir::{Source, limits};

use crate::{Archive, Input, ReadError};

/// Members are named without the top folder: `data.pkl`, `data/0`.
pub struct TorchArchive<'a> {
    archive: &'a Archive,
    /// With its slash, or empty.
    folder: &'a str,
    /// How many more bytes may be handed out, so that members that overlap or are used again cannot add up without end.
    allowance: Cell<u64>,
}

impl<'a> TorchArchive<'a> {
    /// The archive, if the input is one that has the member `marker`.
    pub fn with_member(input: &'a Input, marker: &str) -> Option<Self> {
        let archive = input.archive()?;
        let is_top = |folder: &&str| folder.is_empty() || folder.find('/') == Some(folder.len() - 1);
        let folder = archive.names().find_map(|path| path.strip_suffix(marker).filter(is_top))?;
        Some(Self {
            archive,
            folder,
            allowance: Cell::new(archive.stored_size().saturating_add(limits::UNPACKED_BYTES)),
        })
    }

    /// In the archive's order.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.archive.names().filter_map(|path| path.strip_prefix(self.folder))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.archive.contains(&format!("{}{name}", self.folder))
    }

    pub fn member(&self, name: &str) -> Result<Input, ReadError> {
        if self.allowance.get() == 0 {
            return Err(ReadError::unpacks_too_far());
        }
        let member = self.archive.member(&format!("{}{name}", self.folder))?;
        self.allowance.update(|left| left.saturating_sub(member.size()));
        Ok(member)
    }

    /// A short member such as `version`, trimmed.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.member(name).ok()?.text()?.trim().to_owned())
    }

    /// Finds the storages that a pickle keeps in `folder`, such as `data`, without reading them.
    pub fn storages(&self, folder: &str) -> impl Fn(&str) -> Source {
        let big_endian = self.text("byteorder").is_some_and(|order| order == "big");
        move |key| match self.member(&format!("{folder}/{key}")) {
            Ok(_) if big_endian => Source::Missing("the file was saved on a big-endian machine".into()),
            Ok(member) => member.content(),
            Err(error) => Source::Missing(error.message.into()),
        }
    }
}
