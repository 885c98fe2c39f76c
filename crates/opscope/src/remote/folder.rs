//! A folder on a server, as the engine sees it.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bytes::Bytes;
use opscope_engine::remote::{Extents, joined, stays_inside};
use opscope_ir::{FileError, Files};
use rustc_hash::FxHashMap;

use super::{
    client::Client, failure::Failure, file::RemoteFile, hub::Repository, in_parallel, listing, lock, url::Url,
};
use crate::disk::Disk;

/// For this long after a server has failed, reads fail at once, where each of a thousand weights would wait for it.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Up to here, a server that ignores ranges is read from the start each time, which spares a header the download.
const REREAD_BYTES: u64 = 64 << 20;

type Found = Result<Arc<RemoteFile>, Failure>;

#[derive(Debug)]
pub struct RemoteFolder {
    pub(super) client: Arc<Client>,
    url: Url,
    pub(super) hub: Option<InRepository>,
    found: Mutex<FxHashMap<Arc<str>, Found>>,
    extents: Mutex<Extents>,
    pub(super) listing: listing::Memory,
    last_failure: Mutex<Option<(Instant, Failure)>>,
}

/// Where on the hub a folder is.
#[derive(Debug)]
pub struct InRepository {
    pub repository: Repository,
    /// With its slash, or empty.
    pub folder: String,
    /// Those of its files that the cache has at the same commit.
    pub cached: Option<Disk>,
}

impl RemoteFolder {
    pub fn new(client: &Arc<Client>, url: Url, hub: Option<InRepository>) -> Self {
        let (found, extents, listing, last_failure) = Default::default();
        Self { client: client.clone(), url, hub, found, extents, listing, last_failure }
    }

    /// Finds a file at an address of its own, whose query may be a signature.
    pub fn find_at(&self, name: &str, url: &Url) -> Result<(), Failure> {
        self.cached(name).map_or_else(|| self.find(name, url).map(drop), |_| Ok(()))
    }

    pub(super) fn has(&self, name: &str) -> Result<(), Failure> {
        self.find_at(name, &self.url_of(name))
    }

    /// Does `job`, which fails if the server does. Otherwise that would look like a fault of the model.
    pub fn serving<T>(&self, job: impl FnOnce() -> T) -> Result<T, Failure> {
        let start = Instant::now();
        let result = job();
        self.failure_since(start).map_or(Ok(result), Err)
    }

    fn failure_since(&self, start: Instant) -> Option<Failure> {
        let (time, failure) = lock(&self.last_failure).clone()?;
        (start < time + REST_AFTER_FAILURE).then_some(failure)
    }

    pub(super) fn asking<T>(&self, ask: impl FnOnce(&Client) -> Result<T, Failure>) -> Result<T, Failure> {
        self.failure_since(Instant::now()).map_or(Ok(()), Err)?;
        ask(&self.client).inspect_err(|failure| {
            if !failure.is_about_one_file() {
                *lock(&self.last_failure) = Some((Instant::now(), failure.clone()));
            }
        })
    }

    fn find(&self, name: &str, url: &Url) -> Found {
        if let Some(known) = lock(&self.found).get(name) {
            return known.clone();
        }
        let found = self.asking(|client| RemoteFile::find(client, url)).map(Arc::new);
        lock(&self.found).entry(name.into()).or_insert(found).clone()
    }

    fn file(&self, name: &str) -> Result<Arc<RemoteFile>, FileError> {
        if !stays_inside(name) {
            return Err(FileError::Outside);
        }
        Ok(self.find(name, &self.url_of(name))?)
    }

    fn url_of(&self, name: &str) -> Url {
        self.url.below(name.split('/'))
    }

    fn cached(&self, name: &str) -> Option<&Disk> {
        self.hub.as_ref()?.cached.as_ref().filter(|disk| disk.size(name).is_ok())
    }

    /// What is at hand from `position` on, if anything.
    fn kept(&self, name: &Arc<str>, file: &RemoteFile, position: u64) -> Option<Bytes> {
        let start = file.whole.get().unwrap_or(&file.head);
        if position < start.len() as u64 {
            return Some(start.slice(position as usize..));
        }
        lock(&self.extents).rest_of_run(name, position).filter(|run| !run.is_empty())
    }

    /// The start of `range`, or more.
    fn fetch(&self, name: &Arc<str>, file: &RemoteFile, range: Range<u64>, is_all: bool) -> Result<Bytes, Failure> {
        let _turn = lock(&file.turn);
        if let Some(kept) = self.kept(name, file, range.start) {
            return Ok(kept);
        }
        if is_all || !file.serves_ranges && range.end > REREAD_BYTES.min(file.size / 4) {
            return Ok(self.download(name, file)?.slice(range.start as usize..));
        }
        let mut range = lock(&self.extents).to_fetch(name, range, file.size);
        if !file.serves_ranges {
            range.end = range.end.saturating_mul(2).min(file.size);
        }
        let run = self.asking(|client| file.fetch(client, range.clone()))?;
        lock(&self.extents).keep(name, range.start, run.clone());
        Ok(run)
    }

    fn download(&self, name: &str, file: &RemoteFile) -> Result<Bytes, Failure> {
        let whole = self.asking(|client| file.download(client))?;
        if let Some(InRepository { repository, folder, .. }) = &self.hub {
            repository.keep(&self.client, &format!("{folder}{name}"), &whole);
        }
        Ok(file.whole.get_or_init(|| whole).clone())
    }
}

impl Files for RemoteFolder {
    fn size(&self, name: &str) -> Result<u64, FileError> {
        self.cached(name).map_or_else(|| Ok(self.file(name)?.size), |disk| disk.size(name))
    }

    fn read(&self, name: &str, mut range: Range<u64>) -> Result<Bytes, FileError> {
        if let Some(disk) = self.cached(name) {
            return disk.read(name, range);
        }
        let (file, name) = (self.file(name)?, Arc::from(name));
        let is_all = range == (0..file.size);
        let mut pieces = Vec::new();
        while !range.is_empty() {
            let kept = self.kept(&name, &file, range.start);
            let mut piece = kept.map_or_else(|| self.fetch(&name, &file, range.clone(), is_all), Ok)?;
            piece.truncate((range.end - range.start).try_into().unwrap_or(usize::MAX));
            range.start += piece.len() as u64;
            pieces.push(piece);
        }
        Ok(match (file.whole.get(), &pieces[..]) {
            (Some(whole), _) if is_all => whole.clone(),
            (_, [only]) => only.clone(),
            _ => pieces.concat().into(),
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, FileError> {
        Ok(self.members(folder)?)
    }

    fn address(&self, name: &str) -> String {
        self.url_of(name).to_string()
    }

    fn map(&self, name: &str) -> Option<Bytes> {
        self.cached(name).map_or_else(|| self.file(name).ok()?.whole.get().cloned(), |disk| disk.map(name))
    }

    fn will_open(&self, names: &mut dyn Iterator<Item = String>) {
        in_parallel(&names.collect::<Vec<_>>(), |name| self.size(name).is_ok());
    }

    fn will_read(&self, name: &str, ranges: &mut dyn Iterator<Item = Range<u64>>) {
        let Some(Ok(file)) = self.cached(name).is_none().then(|| self.file(name)) else { return };
        let name = Arc::from(name);
        let is_lacking = |range: &Range<u64>| {
            self.kept(&name, &file, range.start).is_none_or(|kept| range.start + (kept.len() as u64) < range.end)
        };
        let ranges = ranges.map(|range| range.start..range.end.min(file.size));
        let ranges = ranges.filter(|range| file.serves_ranges && !range.is_empty() && is_lacking(range));
        in_parallel(&joined(ranges.collect()), |range| {
            let run = self.asking(|client| file.fetch(client, range.clone()));
            run.map(|run| lock(&self.extents).keep(&name, range.start, run)).is_ok()
        });
    }
}
