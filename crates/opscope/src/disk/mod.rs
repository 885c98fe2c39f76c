//! The disk, as the engine sees it.

mod paths;

use std::{
    fs::{self, File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use bytes::Bytes;
use opscope_ir::{FileError, Files};
use rustc_hash::FxHashMap;

pub use self::paths::{explain_failure, folder_of, link_chain};

/// A folder tree. No file in it is kept open.
#[derive(Debug)]
pub struct Disk {
    /// A file is looked for in each. A link to a model adds the folder of what it points at.
    folders: Vec<PathBuf>,
    is_confined: bool,
    may_map: bool,
    found: Mutex<FxHashMap<String, Arc<Snapshot>>>,
    was_asked: AtomicBool,
}

/// A file as it was when it was found.
#[derive(Debug)]
struct Snapshot {
    path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
}

/// A file that the user has named.
pub enum Opened {
    /// With the files around it, and its name among them.
    File(Disk, String),
    /// All that came through a pipe or device, which cannot be read twice.
    Stream(Vec<u8>),
}

impl Disk {
    /// A folder from which no link may lead out.
    pub fn confined(folder: &Path) -> Self {
        let (found, was_asked) = Default::default();
        Self { folders: vec![folder.to_owned()], is_confined: true, may_map: true, found, was_asked }
    }

    /// A folder that is looked at before files are written to it.
    pub fn unconfined(folder: &Path) -> Self {
        Self { is_confined: false, ..Self::confined(folder) }
    }

    /// For files that another program may truncate at any moment, which a mapping would not survive.
    pub fn mapping(self, may_map: bool) -> Self {
        Self { may_map, ..self }
    }

    /// Whether any file has been looked for.
    pub fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::Relaxed)
    }

    pub fn shared(self) -> Arc<dyn Files> {
        Arc::new(self)
    }

    /// The file itself may be a link to anywhere.
    pub fn open(path: &Path) -> io::Result<Opened> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(Opened::Stream(bytes));
        }
        let folders = link_chain(path).map(|step| folder_of(&step)).collect();
        let (disk, name) = (Self { folders, ..Self::confined(path) }, file_name(path));
        disk.found().insert(name.clone(), Snapshot::new(std::path::absolute(path)?, &metadata).into());
        Ok(Opened::File(disk, name))
    }

    fn found(&self) -> MutexGuard<'_, FxHashMap<String, Arc<Snapshot>>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn snapshot(&self, name: &str) -> Result<Arc<Snapshot>, FileError> {
        if let Some(known) = self.found().get(name) {
            return Ok(known.clone());
        }
        let path = self.resolve(name)?;
        let metadata = fs::metadata(&path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(FileError::NotAFile);
        }
        Ok(self.found().entry(name.to_owned()).or_insert(Snapshot::new(path, &metadata).into()).clone())
    }

    /// The real path of what has that name.
    fn resolve(&self, name: &str) -> Result<PathBuf, FileError> {
        let Some(folder) = self.folders.iter().find(|folder| folder.join(name).exists()) else {
            // A link that leads nowhere would be written through.
            let is_in_the_way = !self.is_confined && self.folders[0].join(name).is_symlink();
            return Err(if is_in_the_way { FileError::NotAFile } else { FileError::Missing });
        };
        let folder = folder.canonicalize().map_err(unreadable)?;
        let path = folder.join(name).canonicalize().map_err(unreadable)?;
        if self.is_confined && !path.starts_with(&folder) && !is_cached_blob(&folder, &path) {
            return Err(FileError::Outside);
        }
        Ok(path)
    }
}

impl Files for Disk {
    fn size(&self, name: &str) -> Result<u64, FileError> {
        self.was_asked.store(true, Ordering::Relaxed);
        Ok(self.snapshot(name)?.size)
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes, FileError> {
        let mut file = self.snapshot(name)?.open()?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes)).map_err(unreadable)?;
        Ok(bytes.into())
    }

    /// A link to a folder is listed as a file, so that no walk goes in circles.
    fn list(&self, folder: &str) -> Result<Vec<String>, FileError> {
        let name = |entry: fs::DirEntry| {
            let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
            format!("{}{slash}", entry.file_name().to_string_lossy())
        };
        fs::read_dir(self.resolve(folder)?)
            .and_then(|entries| entries.map(|it| it.map(name)).collect())
            .map_err(unreadable)
    }

    fn address(&self, name: &str) -> String {
        let path = self.snapshot(name).map_or_else(|_| self.folders[0].join(name), |known| known.path.clone());
        path.canonicalize().unwrap_or(path).display().to_string()
    }

    fn map(&self, name: &str) -> Option<Bytes> {
        let file = self.may_map.then(|| self.snapshot(name).ok()?.open().ok())??;
        // SAFETY: the mapping is only read, and lasts for one parse or one write. Models keep positions and copies.
        #[expect(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(&file).ok()? };
        Some(Bytes::from_owner(map))
    }
}

impl Snapshot {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { path, size: metadata.len(), modified: metadata.modified().ok() }
    }

    /// Opens the file again, unless it has changed.
    fn open(&self) -> Result<File, FileError> {
        let file = File::open(&self.path).map_err(unreadable)?;
        let now = file.metadata().map_err(unreadable)?;
        if now.len() != self.size || now.modified().ok() != self.modified {
            return Err(FileError::Changed);
        }
        Ok(file)
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// In a Hugging Face cache, every file under `REPOSITORY/snapshots` is a link into `REPOSITORY/blobs`.
fn is_cached_blob(folder: &Path, target: &Path) -> bool {
    let mut snapshots = folder.ancestors().filter(|ancestor| ancestor.ends_with("snapshots"));
    snapshots.any(|snapshots| target.parent() == Some(&snapshots.with_file_name("blobs")))
}

fn unreadable(error: io::Error) -> FileError {
    FileError::Unreadable(error.to_string())
}
