//! One file on a server.

use std::{
    io::{self, Read, Write},
    ops::Range,
    sync::{Mutex, OnceLock},
    thread,
};

use bytes::Bytes;
use opscope_ir::limits;
use ureq::http::StatusCode;

use super::{
    client::{Client, PAUSES, Reply},
    failure::Failure,
    lock,
    url::Url,
};
use crate::{Error, interrupt, progress};

/// What the first request asks for. It holds the header of most safetensors files.
const HEAD_BYTES: u64 = 128 << 10;

#[derive(Debug)]
pub struct RemoteFile {
    url: Url,
    /// Where its redirects led last, which spares later requests the detour.
    target: Mutex<Url>,
    version: Version,
    pub size: u64,
    pub serves_ranges: bool,
    /// The first bytes.
    pub head: Bytes,
    /// All of it, once it has been downloaded.
    pub whole: OnceLock<Bytes>,
    /// Held while reading, so that two threads do not fetch the same bytes.
    pub turn: Mutex<()>,
}

/// What tells a file from one that has replaced it.
#[derive(Debug, PartialEq, Eq)]
struct Version {
    size: Option<u64>,
    stamp: Option<String>,
}

impl RemoteFile {
    pub fn find(client: &Client, url: &Url) -> Result<Self, Failure> {
        let reply = client.get(url, Some(&(0..HEAD_BYTES)))?;
        if reply.url.uri().path() == format!("{}/", url.uri().path()) {
            return Err(Failure::Missing(Error::new("this is a folder, and no file")));
        }
        let version = Version::of(&reply);
        let mut file = Self {
            url: url.clone(),
            target: reply.url.clone().into(),
            size: version.size.unwrap_or(0),
            version,
            serves_ranges: reply.response.status() == StatusCode::PARTIAL_CONTENT,
            head: Bytes::new(),
            whole: OnceLock::new(),
            turn: Mutex::default(),
        };
        if file.version.size.is_none() {
            let reply = if file.serves_ranges { client.get(url, None)? } else { reply };
            file.head = download_unsized(reply)?;
            file.size = file.head.len() as u64;
        } else {
            let mut head = Vec::new();
            file.copy(client, 0..file.size.min(HEAD_BYTES), Some(reply), &mut head)?;
            file.head = head.into();
        }
        if file.head.len() as u64 == file.size {
            file.whole = file.head.clone().into();
        }
        Ok(file)
    }

    pub fn fetch(&self, client: &Client, range: Range<u64>) -> Result<Bytes, Failure> {
        let mut bytes = Vec::new();
        self.copy(client, range, None, &mut bytes)?;
        Ok(bytes.into())
    }

    /// Fetches all of it into a temporary file, with a progress bar.
    pub fn download(&self, client: &Client) -> Result<Bytes, Failure> {
        spool(&self.url, Some(self.size), |out| {
            out.write_all(&self.head).map_err(cannot_keep)?;
            self.copy(client, self.head.len() as u64..self.size, None, out)
        })
    }

    /// Goes on where a reply ends early, as long as the replies bring something.
    fn copy(
        &self,
        client: &Client,
        mut range: Range<u64>,
        mut first: Option<Reply>,
        out: &mut dyn Write,
    ) -> Result<(), Failure> {
        let mut pauses = PAUSES.iter();
        while !range.is_empty() {
            let (start, reply) = (range.start, first.take().map_or_else(|| self.request(client, &range), Ok)?);
            let is_partial = reply.response.status() == StatusCode::PARTIAL_CONTENT;
            match copy_body(reply, &mut range, out) {
                Err(Failure::Interrupted(_)) if is_partial && range.start - start >= HEAD_BYTES => {}
                Err(cut @ Failure::Interrupted(_)) => thread::sleep(*pauses.next().ok_or(cut)?),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn request(&self, client: &Client, range: &Range<u64>) -> Result<Reply, Failure> {
        let target = lock(&self.target).clone();
        let reply = match client.get(&target, Some(range)) {
            // A signed address expires.
            Err(failure) if failure.is_about_one_file() && target != self.url => client.get(&self.url, Some(range)),
            outcome => outcome,
        }?;
        *lock(&self.target) = reply.url.clone();
        if self.version.differs_from(&Version::of(&reply)) { Err(Failure::Changed) } else { Ok(reply) }
    }
}

impl Version {
    fn of(reply: &Reply) -> Self {
        let size = match reply.response.status() {
            StatusCode::PARTIAL_CONTENT => content_range(reply).and_then(|(_, size)| size),
            StatusCode::RANGE_NOT_SATISFIABLE => Some(0),
            _ => reply.response.body().content_length(),
        };
        let stamp = reply.header("etag").or_else(|| reply.header("last-modified"));
        Self { size, stamp: stamp.map(|stamp| stamp.trim_start_matches("W/").to_owned()) }
    }

    fn differs_from(&self, other: &Self) -> bool {
        self.size.zip(other.size).is_some_and(|(ours, theirs)| ours != theirs)
            || self.stamp.as_ref().zip(other.stamp.as_ref()).is_some_and(|(ours, theirs)| ours != theirs)
    }
}

/// The start and the file's size in `bytes 100-199/861`.
fn content_range(reply: &Reply) -> Option<(u64, Option<u64>)> {
    let (range, size) = reply.header("content-range")?.strip_prefix("bytes")?.split_once('/')?;
    Some((range.split_once('-')?.0.trim().parse().ok()?, size.trim().parse().ok()))
}

/// Writes what a reply holds of `range`, and leaves in `range` what is still lacking.
fn copy_body(reply: Reply, range: &mut Range<u64>, out: &mut dyn Write) -> Result<(), Failure> {
    let start = match reply.response.status() {
        StatusCode::PARTIAL_CONTENT => content_range(&reply).map(|(start, _)| start),
        _ => Some(0),
    };
    let other_bytes = || Failure::other(format!("{} sends other bytes than were asked for", reply.url.host()));
    let mut position = start.filter(|&start| start <= range.start).ok_or_else(other_bytes)?;
    let url = reply.url.clone();
    for_each_piece(reply, range.end - position, |piece| {
        let unwanted = range.start.saturating_sub(position).min(piece.len() as u64);
        position += piece.len() as u64;
        range.start = range.start.max(position);
        out.write_all(&piece[unwanted as usize..])
    })?;
    if range.is_empty() { Ok(()) } else { Err(Failure::cut_off(&url)) }
}

fn download_unsized(reply: Reply) -> Result<Bytes, Failure> {
    let (url, most) = (reply.url.clone(), limits::UNSIZED_DOWNLOAD_BYTES);
    let bytes = spool(&url, None, |out| for_each_piece(reply, most + 1, |piece| out.write_all(piece)))?;
    if bytes.len() as u64 > most {
        let message = format!("{} states no size and sends more than {} GiB, opscope's limit", url.host(), most >> 30);
        return Err(Failure::Other(Error::new(message).with_hint("download the file, and open that")));
    }
    Ok(bytes)
}

/// Hands over up to `most` bytes of a body.
fn for_each_piece(reply: Reply, most: u64, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> Result<(), Failure> {
    let is_all_wanted = reply.response.body().content_length() == Some(most);
    // The connection serves again only if the body is read until it says that it has ended.
    let mut body = reply.response.into_body().into_reader().take(most + u64::from(is_all_wanted));
    let mut buffer = vec![0; 128 << 10];
    loop {
        interrupt::check();
        let count = match body.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(Failure::of_transport(&reply.url, error.into())),
        };
        progress::count_fetched(count as u64);
        take(&buffer[..count]).map_err(cannot_keep)?;
    }
}

/// What `fill` writes, mapped from a file that has no name.
fn spool(
    url: &Url,
    size: Option<u64>,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
) -> Result<Bytes, Failure> {
    let file = tempfile::tempfile().map_err(cannot_keep)?;
    fill(&mut progress::download_bar(&url.file_name(), size).wrap_write(&file))?;
    // SAFETY: no other program can reach the file, and this one writes no more to it.
    #[expect(unsafe_code)]
    let map = unsafe { memmap2::Mmap::map(&file) };
    map.map(Bytes::from_owner).map_err(cannot_keep)
}

fn cannot_keep(error: io::Error) -> Failure {
    let error = Error::new(format!("cannot keep the download in {}: {error}", std::env::temp_dir().display()));
    Failure::Other(error.with_hint("name a folder with more room in TMPDIR"))
}
