//! The bytes of a model, and the way to the files beside it. Only what a reader asks for is read.

use std::{borrow::Cow, cell::OnceCell, ops::Range, rc::Rc, sync::Arc};

use bytes::Bytes;
use opscope_ir::{DataError, FileError, Files, Source, SourceReader};

use crate::{Archive, ReadError, locations, unpack::Allowance};

/// Runs of bytes up to this size are copied out of a file, so that showing a constant never opens it again.
pub(crate) const RESIDENT_BYTES: usize = 1024;

const HEAD_BYTES: u64 = 4096;

/// How much of a file tells text from binary data.
const TEXT_SAMPLE_BYTES: usize = 1024;

/// What a reader reads. A file stays mapped only as long as this lives.
///
/// Readers need not handle a read that fails. It gives no bytes, and its error replaces whatever they make of that.
#[derive(Clone)]
pub struct Input {
    source: Source,
    head: OnceCell<Bytes>,
    whole: OnceCell<Bytes>,
    name: String,
    home: Home,
    archive: OnceCell<Option<Archive>>,
    shared: Rc<Shared>,
}

/// What an input has in common with all that is found in it and beside it.
struct Shared {
    allowance: Allowance,
    failure: OnceCell<DataError>,
}

/// Where the files are that a model refers to.
#[derive(Clone)]
enum Home {
    Nowhere,
    /// With the folder among them that holds the model.
    Files(Arc<dyn Files>, String),
    Archive(Archive),
}

impl Input {
    pub(crate) fn new(source: Source) -> Self {
        let shared = Rc::new(Shared { allowance: Allowance::new(), failure: OnceCell::new() });
        let (head, whole, name, archive) = Default::default();
        Self { source, head, whole, name, home: Home::Nowhere, archive, shared }
    }

    pub(crate) fn of_file(files: &Arc<dyn Files>, name: &str) -> Result<Self, FileError> {
        let input = Self { name: name.to_owned(), ..Self::new(Source::file(files, name)?) };
        Ok(input.beside(files, locations::folder_of(name)))
    }

    /// A folder as an input that has no bytes, and its files as its [`archive`](Self::archive).
    pub(crate) fn of_folder(files: &Arc<dyn Files>, folder: &str) -> Result<Self, ReadError> {
        let input = Self::new(Source::Memory(Bytes::new())).beside(files, folder);
        Ok(Self { archive: Some(Archive::of_folder(&input, files, folder)?).into(), ..input })
    }

    pub(crate) fn beside(self, files: &Arc<dyn Files>, folder: &str) -> Self {
        Self { home: Home::Files(files.clone(), folder.to_owned()), ..self }
    }

    pub(crate) fn in_archive(self, archive: &Archive, name: &str) -> Self {
        Self { name: name.to_owned(), home: Home::Archive(archive.clone()), ..self }
    }

    /// Something that was found in this input or beside it.
    pub(crate) fn inner(&self, source: Source) -> Self {
        let (head, whole, name, archive) = Default::default();
        Self { source, head, whole, name, home: Home::Nowhere, archive, shared: self.shared.clone() }
    }

    /// A range of this input as one of its own. Nothing is read.
    pub(crate) fn part(&self, range: Range<u64>) -> Self {
        let whole = self.whole.get().filter(|whole| range.end <= whole.len() as u64);
        let whole = whole.map(|whole| whole.slice(range.start as usize..range.end as usize));
        Self { whole: whole.map(OnceCell::from).unwrap_or_default(), ..self.inner(self.source.part(range)) }
    }

    /// Other content, such as this one's when unpacked, in the same place.
    pub(crate) fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        Self { name: self.name.clone(), home: self.home.clone(), ..self.inner(Source::Memory(bytes.into())) }
    }

    /// The file's name, or the member's path in its archive; empty for bytes from memory.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> u64 {
        self.source.size().unwrap_or(0)
    }

    /// The first few thousand bytes, which tell most formats.
    pub fn head(&self) -> &[u8] {
        self.head.get_or_init(|| self.read(0..HEAD_BYTES))
    }

    /// As much of a range as there is.
    pub fn read(&self, range: Range<u64>) -> Bytes {
        let end = range.end.min(self.size());
        let start = range.start.min(end);
        match self.mapped().or(self.head.get().filter(|head| end <= head.len() as u64)) {
            Some(bytes) => bytes.slice(bytes.len().min(start as usize)..bytes.len().min(end as usize)),
            None if start == end => Bytes::new(),
            None => self.source.read_part(start..end).unwrap_or_else(|error| {
                _ = self.shared.failure.set(error);
                Bytes::new()
            }),
        }
    }

    /// The whole content. On a disk that costs nothing; elsewhere it may be a download.
    pub fn bytes(&self) -> &[u8] {
        self.mapped().unwrap_or_else(|| {
            let whole = self.read(0..self.size());
            self.whole.get_or_init(|| whole)
        })
    }

    fn mapped(&self) -> Option<&Bytes> {
        self.whole.get().or_else(|| self.source.map().map(|mapped| self.whole.get_or_init(|| mapped)))
    }

    pub(crate) fn reader(&self) -> SourceReader {
        self.mapped().map_or_else(|| self.source.reader(), |bytes| Source::Memory(bytes.clone()).reader())
    }

    /// The [`head`](Self::head) without its byte-order mark, unless it is binary.
    pub fn head_text(&self) -> Option<Cow<'_, str>> {
        self.is_text().then(|| decode(self.head()))
    }

    /// The whole content, likewise.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        self.is_text().then(|| decode(self.bytes()))
    }

    pub fn is_text(&self) -> bool {
        let sample = decode(&self.head()[..self.head().len().min(TEXT_SAMPLE_BYTES)]);
        !sample.bytes().any(|byte| byte < b' ' && !byte.is_ascii_whitespace())
    }

    /// The members, if this is a sound zip archive or a folder that a format claims.
    pub fn archive(&self) -> Option<&Archive> {
        self.archive.get_or_init(|| Archive::of_zip(self)).as_ref()
    }

    /// The whole content, to be read when something needs it.
    pub fn content(&self) -> Source {
        self.source_at(0..self.size())
    }

    /// A range of [`bytes`](Self::bytes), likewise.
    pub fn source(&self, range: Range<usize>) -> Source {
        self.source_at(range.start as u64..range.end as u64)
    }

    /// Like [`source`](Self::source), for a slice borrowed from [`bytes`](Self::bytes).
    pub fn source_of(&self, slice: &[u8]) -> Source {
        let start = slice.first().and_then(|first| self.bytes().element_offset(first)).unwrap_or(0);
        self.source(start..start + slice.len())
    }

    /// A range of the content, which is [`Source::Missing`] unless it lies within it.
    pub fn source_at(&self, range: Range<u64>) -> Source {
        let is_short = range.start <= range.end && range.end - range.start <= RESIDENT_BYTES as u64;
        if is_short && range.end <= self.size() && !self.source.is_in_memory() {
            return Source::Memory(Bytes::copy_from_slice(&self.read(range)));
        }
        self.source.part(range)
    }

    /// All of the file that the model calls `location`, or the end of a sentence that says why it is not to be had.
    pub fn companion(&self, location: &str) -> Result<Source, String> {
        let companion = self.open_companion(location)?;
        // A whole file stays one however short it is, so that a writer can tell where it lies.
        Ok(if matches!(self.home, Home::Files(..)) { companion.source } else { companion.content() })
    }

    /// A [`companion`](Self::companion) that is itself to be parsed.
    pub(crate) fn open_companion(&self, location: &str) -> Result<Self, String> {
        let relative = locations::relative_path(location).map_err(|error| error.to_string())?;
        match &self.home {
            Home::Nowhere => Err("cannot be found, as the model was not read from a folder".into()),
            Home::Files(files, folder) => {
                let source = Source::file(files, &format!("{folder}{relative}"));
                Ok(self.inner(source.map_err(|error| error.to_string())?))
            }
            Home::Archive(archive) => {
                let name = format!("{}{relative}", locations::folder_of(&self.name));
                archive.member(&name).map_err(|_| "is not in the archive".into())
            }
        }
    }

    /// Announces the [`companion`](Self::companion)s that are about to be opened.
    pub(crate) fn will_open(&self, locations: impl Iterator<Item = impl AsRef<str>>) {
        if let Home::Files(files, folder) = &self.home {
            let inside = locations.filter_map(|location| locations::relative_path(location.as_ref()).ok());
            files.will_open(&mut inside.map(|relative| format!("{folder}{relative}")));
        }
    }

    /// Announces short ranges that are about to be read.
    pub(crate) fn will_read(&self, ranges: impl Iterator<Item = Range<u64>>) {
        self.source.will_read(ranges);
    }

    pub(crate) fn allowance(&self) -> &Allowance {
        &self.shared.allowance
    }

    /// The first read that failed, of this input or of anything found through it.
    pub(crate) fn failure(&self) -> Option<ReadError> {
        self.shared.failure.get().map(|error| ReadError::new(error.to_string()))
    }
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
