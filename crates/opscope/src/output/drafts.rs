//! Files that are written in full before any of them takes its place.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempPath};

use super::signals::{self, Deferral};

pub const DRAFT_PREFIX: &str = ".opscope-";

/// A file without a name must stay open, and a process may have as few as 1,024 open.
const MOST_UNNAMED: usize = 512;

/// Dropping them leaves nothing behind.
#[derive(Default)]
pub struct Drafts {
    files: Vec<Draft>,
    /// There from the first hidden name on. It comes last, so that it is dropped after the files.
    deferral: Option<Deferral>,
}

struct Draft {
    content: Content,
    folder: PathBuf,
    path: PathBuf,
}

enum Content {
    /// Not even a kill leaves it behind.
    Unnamed(File),
    Named(TempPath),
}

impl Drafts {
    /// Lets `produce` write what is to be at `path`. It waits in `folder`, which must be on the same file system.
    pub fn add(
        &mut self,
        folder: &Path,
        path: &Path,
        produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        signals::check()?;
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| old.is_file() && old.permissions().readonly()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let (file, name) = match (self.files.len() < MOST_UNNAMED).then(|| unnamed::create(folder)).flatten() {
            Some(file) => (file, None),
            None => {
                self.deferral.get_or_insert_with(Deferral::new);
                // Made like any other file, so that the umask decides who may read it.
                let (file, name) = hidden().make_in(folder, |name| File::create_new(name))?.into_parts();
                (file, Some(name))
            }
        };
        if let Some(old) = old.filter(fs::Metadata::is_file) {
            file.set_permissions(old.permissions())?;
        }
        super::stream(&file, produce)?;
        let content = name.map_or(Content::Unnamed(file), Content::Named);
        self.files.push(Draft { content, folder: folder.to_owned(), path: path.to_owned() });
        Ok(())
    }

    /// Each file under a hidden name, with its path. Only renaming is left, which takes no room.
    ///
    /// Ctrl-C then waits until these drafts are dropped.
    pub fn name_all(&mut self) -> io::Result<Vec<(TempPath, PathBuf)>> {
        self.deferral.get_or_insert_with(Deferral::new);
        let named = |Draft { content, folder, path }| match content {
            Content::Named(name) => Ok((name, path)),
            Content::Unnamed(file) => {
                Ok((hidden().make_in(folder, |name| unnamed::link(&file, name))?.into_temp_path(), path))
            }
        };
        let named = self.files.drain(..).map(named).collect::<io::Result<_>>()?;
        signals::check().map(|()| named)
    }

    /// Puts all in place, in the order in which they were added.
    pub fn publish(mut self) -> io::Result<()> {
        let named = self.name_all()?;
        named.into_iter().try_for_each(|(name, path)| Ok(name.persist(path)?))
    }
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(DRAFT_PREFIX);
    builder
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::{fs::File, io, os::fd::AsRawFd, path::Path};

    use rustix::fs::{AtFlags, CWD, OFlags, linkat, open};

    /// Not every file system has such files, and they can be given a name only through `/proc`.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = open(Path::new(".").join(folder), flags, 0o666.into()).ok()?.into();
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
