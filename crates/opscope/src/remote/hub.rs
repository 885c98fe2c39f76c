//! A repository on Hugging Face's hub, and its copy in the cache of the hub's libraries.

use std::{fs, path::PathBuf};

use opscope_ir::limits;
use serde::Deserialize;

use super::{
    client::{Client, Reply},
    failure::Failure,
    settings,
    url::{Url, unescaped},
};
use crate::{Error, Result, output, progress};

const DEFAULT_REVISION: &str = "main";

#[derive(Clone, Debug)]
pub struct Repository {
    endpoint: Url,
    /// The owner and the name, or for the oldest models the name alone.
    id: Vec<String>,
    revision: String,
}

impl Repository {
    /// The repository in `ORG/NAME[@REVISION][/PATH]`, and the parts of that path.
    pub fn named(endpoint: &Url, text: &str) -> Result<(Self, Vec<String>)> {
        let mut id: Vec<_> = text.trim().split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect();
        let path = id.split_off(id.len().min(2));
        let last = id.pop().unwrap_or_default();
        let (name, revision) = last.split_once('@').unwrap_or((&last, DEFAULT_REVISION));
        id.push(name.to_owned());
        Self { endpoint: endpoint.clone(), id, revision: unescaped(revision) }.with_path(path).ok_or_else(|| {
            Error::new("this is not the address of a repository")
                .with_hint("write hf://ORG/NAME, hf://ORG/NAME/FILE or hf://ORG/NAME@REVISION")
        })
    }

    /// The same for the address of a page or a file on the hub's site.
    pub fn at(endpoint: &Url, url: &Url) -> Option<(Self, Vec<String>)> {
        let segments = url.has_origin_of(endpoint).then(|| url.segments())?;
        let (id, rest) = segments.strip_prefix(&endpoint.segments()[..])?.split_at_checked(2)?;
        let (revision, path) = match rest {
            [] => (DEFAULT_REVISION, rest),
            [page, revision, path @ ..] if ["resolve", "blob", "tree"].contains(&&**page) => (&**revision, path),
            _ => return None,
        };
        Self { endpoint: endpoint.clone(), id: id.to_vec(), revision: revision.to_owned() }.with_path(path.to_vec())
    }

    /// Each part also names a folder of the cache, so none may lead elsewhere.
    fn with_path(self, path: Vec<String>) -> Option<(Self, Vec<String>)> {
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['/', '\\']);
        let is_word = |part: &str| {
            is_plain(part) && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
        };
        let mut words = self.id.iter().map(String::as_str).chain(self.revision.split('/'));
        (words.all(is_word) && path.iter().all(|part| is_plain(part))).then_some((self, path))
    }

    /// The address of the folder that holds its files.
    pub fn top(&self) -> Url {
        self.endpoint.below(self.id.iter().map(String::as_str).chain(["resolve", &self.revision]))
    }

    /// The paths of all its files.
    pub fn paths(&self, client: &Client) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Listing {
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }
        let id = self.id.iter().map(String::as_str);
        let url = self.endpoint.below(["api", "models"].into_iter().chain(id).chain(["revision", &self.revision]));
        let mut reply = client.get(&url, None)?;
        let text = reply.response.body_mut().with_config().limit(limits::LISTING_BYTES).read_to_vec();
        let text = text.map_err(|error| Failure::of_transport(&url, error))?;
        progress::count_fetched(text.len() as u64);
        let listing = serde_json::from_slice::<Listing>(&text);
        let listing = listing.map_err(|_| Failure::Missing(Error::new("the hub does not list the repository")))?;
        Ok(listing.siblings.into_iter().map(|sibling| sibling.rfilename).collect())
    }

    /// The cached files of the revision, as it was when it was last fetched.
    pub fn last_snapshot(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.cache()?.join("refs").join(&self.revision));
        self.snapshot(commit.as_deref().unwrap_or(&self.revision).trim()).filter(|folder| folder.is_dir())
    }

    /// The cached files of the revision as it is now. The hub is asked only if anything of it is cached.
    pub fn current_snapshot(&self, client: &Client, any_file: &str) -> Result<Option<PathBuf>, Failure> {
        if !self.cache().is_some_and(|cache| cache.join("snapshots").is_dir()) {
            return Ok(None);
        }
        let snapshot = match self.snapshot(&self.revision) {
            None => self.head(client, any_file)?.header("x-repo-commit").and_then(|commit| self.snapshot(commit)),
            pinned => pinned,
        };
        Ok(snapshot.filter(|folder| folder.is_dir()))
    }

    /// Adds a download to the cache, if it has the checksum that the hub states. Where that fails, it is fetched again
    /// next time.
    pub fn keep(&self, client: &Client, path: &str, content: &[u8]) -> Option<()> {
        let reply = self.head(client, path).ok()?;
        let (commit, stated) =
            (reply.header("x-repo-commit")?, reply.header("x-linked-etag").or(reply.header("etag"))?);
        let checksum = hex::encode(ring::digest::digest(&ring::digest::SHA256, content));
        let file = self.snapshot(commit).filter(|_| stated.trim_matches('"') == checksum)?.join(path);
        write_new(file, content)?;
        // An existing reference stays, since the snapshot that it names may be the only complete one.
        write_new(
            self.cache().filter(|_| commit != self.revision)?.join("refs").join(&self.revision),
            commit.as_bytes(),
        )
    }

    fn head(&self, client: &Client, path: &str) -> Result<Reply, Failure> {
        client.head_at_hub(&self.top().below(path.split('/')))
    }

    fn cache(&self) -> Option<PathBuf> {
        Some(settings::cache()?.join(format!("models--{}", self.id.join("--"))))
    }

    fn snapshot(&self, commit: &str) -> Option<PathBuf> {
        let is_commit = commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(self.cache().filter(|_| is_commit)?.join("snapshots").join(commit))
    }
}

fn write_new(path: PathBuf, content: &[u8]) -> Option<()> {
    if path.symlink_metadata().is_err() {
        fs::create_dir_all(path.parent()?).ok()?;
        output::write(&path, |out| out.write_all(content)).ok()?;
    }
    Some(())
}
