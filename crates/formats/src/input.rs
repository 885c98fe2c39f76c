//! The bytes of a model, and the way to the files beside it.

use std::{
    borrow::Cow,
    cell::OnceCell,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use bytes::Bytes;
use opscope_ir::{DataError, DataFile, Source};

use crate::{Archive, ReadError, ReadOptions, folder, unpack::Allowance};

/// Runs of bytes up to this size are copied out of a file, so that showing a constant never opens it again.
pub(crate) const RESIDENT_BYTES: usize = 1024;

const HEAD_BYTES: usize = 4096;

/// How much of a file tells text from binary data.
const TEXT_SAMPLE_BYTES: usize = 1024;

/// What a reader reads. A file stays mapped only as long as this lives.
#[derive(Clone)]
pub struct Input {
    bytes: Bytes,
    /// The file that holds the bytes, and where in it they start.
    file: Option<(Arc<DataFile>, u64)>,
    name: String,
    home: Home,
    archive: OnceCell<Option<Archive>>,
    /// Shared with all that is found inside.
    pub(crate) allowance: Rc<Allowance>,
}

/// Where the files are that a model refers to.
#[derive(Clone)]
enum Home {
    /// A link to a model adds the folder of what it points at.
    Folders(Vec<PathBuf>),
    Archive(Archive),
}

impl Input {
    pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let mut input = Self::load(path).map_err(|error| folder::explain_failure(path, &error))?;
        input.name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        input.home = Home::Folders(match &options.folder {
            Some(folder) => vec![folder.clone()],
            None => folder::link_chain(path).map(|step| folder::of(&step)).collect(),
        });
        Ok(input)
    }

    pub(crate) fn from_bytes(bytes: Bytes, options: &ReadOptions) -> Self {
        Self { home: Home::Folders(options.folder.iter().cloned().collect()), ..Self::new(bytes, None) }
    }

    fn new(bytes: Bytes, file: Option<(Arc<DataFile>, u64)>) -> Self {
        let (home, allowance) = (Home::Folders(Vec::new()), Rc::new(Allowance::new()));
        Self { bytes, file, name: String::new(), home, archive: OnceCell::new(), allowance }
    }

    fn inner(&self, bytes: Bytes, file: Option<(Arc<DataFile>, u64)>) -> Self {
        Self { allowance: self.allowance.clone(), ..Self::new(bytes, file) }
    }

    fn load(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(Self::new(bytes.into(), None));
        }
        let stored = DataFile::new(std::path::absolute(path)?, &metadata);
        Ok(Self::new(map_file(&file)?, Some((Arc::new(stored), 0))))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The first few thousand bytes, which tell most formats.
    pub fn head(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(HEAD_BYTES)]
    }

    /// The file's name, or the member's path in its archive; empty for bytes from memory.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder that holds the model's other files.
    pub fn folder(&self) -> Option<&Path> {
        match &self.home {
            Home::Folders(folders) => folders.first().map(PathBuf::as_path),
            Home::Archive(_) => None,
        }
    }

    /// The content without its byte-order mark, unless it is binary.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let decode = |bytes| encoding_rs::UTF_8.decode(bytes).0;
        let sample = decode(&self.bytes[..self.bytes.len().min(TEXT_SAMPLE_BYTES)]);
        let binary = sample.bytes().any(|byte| byte < b' ' && !byte.is_ascii_whitespace());
        (!binary).then(|| decode(&self.bytes))
    }

    /// The content as a zip archive, if it is a sound one.
    pub fn archive(&self) -> Option<&Archive> {
        self.archive.get_or_init(|| Archive::open(self)).as_ref()
    }

    /// A range of [`bytes`](Self::bytes), to be read when something needs it.
    pub fn source(&self, range: Range<usize>) -> Source {
        match &self.file {
            None => Source::Memory(self.bytes.slice(range)),
            Some(_) if range.len() <= RESIDENT_BYTES => Source::Memory(Bytes::copy_from_slice(&self.bytes[range])),
            Some((file, start)) => Source::File(file.clone(), start + range.start as u64..start + range.end as u64),
        }
    }

    /// Like [`source`](Self::source), for a slice borrowed from [`bytes`](Self::bytes).
    pub fn source_of(&self, slice: &[u8]) -> Source {
        let start = slice.first().and_then(|first| self.bytes.element_offset(first)).unwrap_or(0);
        self.source(start..start + slice.len())
    }

    /// All of the file that the model calls `location`, or the end of a sentence that says why it is not to be had.
    pub fn companion(&self, location: &str) -> Result<Source, String> {
        let relative = folder::relative_path(location)?;
        match &self.home {
            Home::Folders(folders) if folders.is_empty() => {
                Err("cannot be found, as the model was not read from a folder".into())
            }
            Home::Folders(folders) => folder::find(folders, &relative),
            Home::Archive(archive) => {
                let folder = self.name.rfind('/').map_or("", |slash| &self.name[..=slash]);
                let member = archive.member(&format!("{folder}{relative}")).map_err(|_| "is not in the archive")?;
                Ok(member.source_of(member.bytes()))
            }
        }
    }

    /// A [`companion`](Self::companion) that is itself to be parsed.
    pub(crate) fn open_companion(&self, location: &str) -> Result<Self, String> {
        let unreadable = |error: &dyn std::error::Error| format!("cannot be read: {error}");
        match self.companion(location)? {
            Source::File(file, range) if range == (0..file.size()) => {
                Self::load(file.path()).map_err(|e| unreadable(&e))
            }
            source => source.read().map(|bytes| self.inner(bytes, None)).map_err(|error| unreadable(&error)),
        }
    }

    pub(crate) fn shared_bytes(&self) -> Bytes {
        self.bytes.clone()
    }

    /// A range of this input as one of its own.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        let file = self.file.as_ref().map(|(file, start)| (file.clone(), start + range.start as u64));
        self.inner(self.bytes.slice(range), file)
    }

    /// Other content, such as this one's when unpacked, in the same place.
    pub(crate) fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        Self { name: self.name.clone(), home: self.home.clone(), ..self.inner(bytes.into(), None) }
    }

    pub(crate) fn in_archive(self, archive: &Archive, name: &str) -> Self {
        Self { name: name.to_owned(), home: Home::Archive(archive.clone()), ..self }
    }
}

/// A source's bytes without reading them. Drop them as soon as the job is done.
pub(crate) fn map(source: &Source) -> Result<Bytes, DataError> {
    let Source::File(file, range) = source else { return source.read() };
    let whole = map_file(&file.open()?).map_err(|error| file.failed(error))?;
    Ok(whole.slice(range.start as usize..range.end as usize))
}

fn map_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is only read, and lasts for one parse or one write. Models keep positions and copies.
    #[expect(unsafe_code)]
    let map = unsafe { memmap2::Mmap::map(file)? };
    Ok(Bytes::from_owner(map))
}
