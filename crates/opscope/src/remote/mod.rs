//! Files at an address, which are read by range. Only an address that the user has given is ever reached from here.

mod client;
mod failure;
mod file;
mod folder;
mod hub;
mod listing;
mod settings;
mod url;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

pub use self::folder::RemoteFolder;
use self::{
    client::{CONNECTIONS, Client},
    failure::Failure,
    folder::InRepository,
    hub::Repository,
    url::Url,
};
use crate::{Error, Result, disk::Disk, interrupt};

const HUB_SCHEME: &str = "hf://";

/// What a user has named in place of a path.
pub struct Address<'a>(&'a str);

/// Where the files at an address are to be had.
pub enum Reached {
    /// With the name of the file in that folder, which is empty if the address is the folder's.
    Server(Arc<RemoteFolder>, String),
    /// In the hub's cache, with a warning if it was not the user's wish to go without the hub.
    Cache(PathBuf, Option<String>),
}

impl<'a> Address<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let text = path.to_str()?.trim();
        ["http://", "https://", HUB_SCHEME].iter().any(|scheme| after(scheme, text).is_some()).then_some(Self(text))
    }

    pub fn reach(&self) -> Result<Reached> {
        let endpoint = settings::endpoint()?;
        let client = Arc::new(Client::new(endpoint.clone()));
        let (repository, path) = match after(HUB_SCHEME, self.0) {
            Some(rest) => Repository::named(&endpoint, rest)?,
            None => {
                let url = Url::parse(self.0).ok_or_else(|| Error::new("this is not a valid address"))?;
                match Repository::at(&endpoint, &url) {
                    Some(in_repository) => in_repository,
                    None => return Ok(on_the_web(&client, &url)?),
                }
            }
        };
        let in_cache = || Some(repository.last_snapshot()?.join(path.join("/"))).filter(|path| path.exists());
        if settings::is_offline() {
            return in_cache().map(|path| Reached::Cache(path, None)).ok_or_else(|| {
                Error::new("HF_HUB_OFFLINE is set, and this is not in the hub's cache")
                    .with_hint("unset HF_HUB_OFFLINE, or fill the cache with `hf download`")
            });
        }
        on_the_hub(&client, &repository, &path).or_else(|failure| match (&failure, in_cache()) {
            (Failure::Unreachable(error), Some(path)) => {
                Ok(Reached::Cache(path, Some(format!("{error}; this is the cached copy, which may be out of date"))))
            }
            _ => Err(failure.into()),
        })
    }

    /// The last part of its path.
    pub fn name(&self) -> String {
        let shown = self.to_string();
        url::unescaped(shown.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
    }
}

impl std::fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match Url::parse(self.0) {
            Some(url) => url.fmt(f),
            None => f.write_str(self.0),
        }
    }
}

/// A path or an address, as messages name it.
pub fn shown(path: &Path) -> String {
    Address::of(path).map_or_else(|| path.display().to_string(), |address| address.to_string())
}

fn after<'a>(scheme: &str, text: &'a str) -> Option<&'a str> {
    text.split_at_checked(scheme.len()).filter(|(start, _)| start.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest)
}

fn on_the_web(client: &Arc<Client>, url: &Url) -> Result<Reached, Failure> {
    let folder = |url| RemoteFolder::new(client, url, None);
    let name = Some(url.file_name()).filter(|name| opscope_engine::remote::stays_inside(name));
    file_or_folder(name.map(|name| (folder(url.folder()), name, url.clone())), || folder(url.below([])))
}

fn on_the_hub(client: &Arc<Client>, repository: &Repository, path: &[String]) -> Result<Reached, Failure> {
    let any_file = if path.is_empty() { "config.json".to_owned() } else { path.join("/") };
    let snapshot = repository.current_snapshot(client, &any_file)?;
    let url = |path: &[String]| repository.top().below(path.iter().map(String::as_str));
    let folder = |path: &[String]| {
        let folder: String = path.iter().map(|part| format!("{part}/")).collect();
        let cached = snapshot.as_ref().map(|snapshot| Disk::confined(&snapshot.join(&folder)));
        RemoteFolder::new(client, url(path), Some(InRepository { repository: repository.clone(), folder, cached }))
    };
    file_or_folder(path.split_last().map(|(name, above)| (folder(above), name.clone(), url(path))), || folder(path))
}

/// An address does not say which of the two it names.
fn file_or_folder(
    as_file: Option<(RemoteFolder, String, Url)>,
    as_folder: impl FnOnce() -> RemoteFolder,
) -> Result<Reached, Failure> {
    if let Some((around, name, url)) = as_file {
        match around.find_at(&name, &url) {
            Ok(()) => return Ok(Reached::Server(around.into(), name)),
            Err(Failure::Missing(_)) if !opscope_formats::is_named_as_model(&name) => {}
            Err(failure) => return Err(failure),
        }
    }
    let folder = as_folder();
    match folder.members("") {
        Ok(_) => Ok(Reached::Server(folder.into(), String::new())),
        Err(Failure::Missing(error)) => Err(Failure::Missing(
            error.with_hint("check the address; if it is a folder's, and has no config.json, name the model's file"),
        )),
        Err(failure) => Err(failure),
    }
}

/// Asks for each item, several at once. It stops early once a few have failed, as the rest may well fail too.
fn in_parallel<T: Sync>(items: &[T], ask: impl Fn(&T) -> bool + Sync) {
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            if failures.fetch_add(usize::from(!ask(item)), Ordering::Relaxed) > CONNECTIONS {
                break;
            }
        }
    };
    thread::scope(|scope| (0..items.len().min(CONNECTIONS)).for_each(|_| _ = scope.spawn(work)));
    interrupt::check();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
