//! Files that the user has chosen, or a folder on a server, as the engine sees them.

use std::{
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use bytes::Bytes;
use opscope_engine::{
    FileError, Files,
    remote::{Extents, find_paths, joined, members_of, stays_inside},
    styled::numbers,
};

use crate::host::{self, Call};

/// A read this long is not kept, since the reader holds it anyway.
const UNKEPT_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct Folder {
    id: usize,
    is_remote: bool,
    paths: OnceLock<Vec<String>>,
    extents: Mutex<Extents>,
}

impl Folder {
    pub fn new(id: usize, is_remote: bool) -> Self {
        Self { id, is_remote, paths: OnceLock::new(), extents: Mutex::default() }
    }

    pub fn paths(&self) -> &[String] {
        let listed = || {
            let paths: Vec<String> = host::ask(&Call::List { folder: self.id }).ok()?;
            Some(paths.into_iter().filter(|path| stays_inside(path)).collect())
        };
        // While one answer is outstanding, it is not known whether the next question is needed.
        let those_present = |names: &[&str]| {
            let names = if host::is_waiting() { &[] } else { names };
            names.iter().filter(|name| self.size(name).is_ok()).map(|&name| name.to_owned()).collect()
        };
        self.paths.get_or_init(|| match self.is_remote {
            true => find_paths(those_present, || (!host::is_waiting()).then(listed)?),
            false => listed().unwrap_or_default(),
        })
    }

    /// Appends the start of a range.
    fn fetch(&self, name: &str, range: Range<u64>, out: &mut Vec<u8>) -> Result<(), FileError> {
        let before = out.len();
        host::ask_into(&Call::Read { folder: self.id, name, range }, out)?;
        if out.len() == before { Err(FileError::Changed) } else { Ok(()) }
    }

    /// The start of a range, or more.
    fn run_at(&self, name: &Arc<str>, range: Range<u64>) -> Result<Bytes, FileError> {
        let mut extents = self.extents.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = extents.rest_of_run(name, range.start).filter(|run| !run.is_empty()) {
            return Ok(kept);
        }
        let (start, mut run) = (range.start, Vec::new());
        self.fetch(name, extents.to_fetch(name, range, self.size(name)?), &mut run)?;
        let run = Bytes::from(run);
        extents.keep(name, start, run.clone());
        Ok(run)
    }
}

impl Files for Folder {
    fn size(&self, name: &str) -> Result<u64, FileError> {
        if !stays_inside(name) {
            return Err(FileError::Outside);
        }
        host::ask(&Call::Size { folder: self.id, name })
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes, FileError> {
        let (name, length, mut bytes) = (Arc::from(name), range.end - range.start, Vec::new());
        if !usize::try_from(length).is_ok_and(|length| bytes.try_reserve_exact(length).is_ok()) {
            let size = numbers::bytes(length);
            let reason = format!("the browser ran out of memory for {size} at once; install opscope to open it");
            return Err(FileError::Unreadable(reason));
        }
        while (bytes.len() as u64) < length {
            let rest = range.start + bytes.len() as u64..range.end;
            if length >= UNKEPT_BYTES {
                self.fetch(&name, rest, &mut bytes)?;
            } else {
                let run = self.run_at(&name, rest)?;
                bytes.extend_from_slice(&run[..run.len().min(length as usize - bytes.len())]);
            }
        }
        Ok(bytes.into())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, FileError> {
        Ok(members_of(self.paths(), folder))
    }

    fn address(&self, name: &str) -> String {
        name.to_owned()
    }

    fn will_open(&self, names: &mut dyn Iterator<Item = String>) {
        names.for_each(|name| _ = self.size(&name));
    }

    fn will_read(&self, name: &str, ranges: &mut dyn Iterator<Item = Range<u64>>) {
        if self.is_remote {
            host::tell(&Call::Expect { folder: self.id, name, ranges: joined(ranges.collect()) });
        }
    }
}
