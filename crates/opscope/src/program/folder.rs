//! Writing a program's folder, whole or not at all.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashSet;

use crate::{
    Error, Result, interrupt,
    output::{self, DRAFT_PREFIX, Drafts},
};

/// The file that makes a folder a program. It arrives last.
const INDEX: &str = "graph.json";

/// Files that go away again unless they are all there.
pub struct Draft {
    target: PathBuf,
    /// The target, or the nearest folder around it that exists, so that moving is renaming.
    nearest: PathBuf,
    files: Drafts,
}

impl Draft {
    pub fn new(target: &Path) -> Result<Self> {
        if output::is_standard_output(target) || (target.exists() && !target.is_dir()) {
            let error = Error::new(format!("cannot write a program to {}: it is not a folder", target.display()));
            return Err(error.with_hint("name a new or an existing folder"));
        }
        let nearest = target.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        Ok(Self { target: target.to_owned(), nearest: nearest.to_owned(), files: Drafts::default() })
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.target.join(name);
        let added = match path.is_dir() {
            true => Err(io::Error::other(format!("{name} is a folder"))),
            false => self.files.add(&self.nearest, &path, |out| out.write_all(content)),
        };
        added.map_err(|error| failure(&self.target, &error))
    }

    pub fn finish(mut self, index: &[u8]) -> Result<()> {
        self.add(INDEX, index)?;
        let target = self.target.clone();
        let moved =
            interrupt::unless_raised(|| if target.is_dir() { self.replace_files() } else { self.make_folder() });
        moved.map_err(|error| failure(&target, &error))
    }

    fn make_folder(mut self) -> io::Result<()> {
        let files = self.files.name_all()?;
        let staging = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(&self.nearest)?;
        for (file, path) in files {
            file.persist(staging.path().join(path.file_name().unwrap_or_default()))?;
        }
        self.target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(staging.path(), &self.target)
    }

    /// While the files move there is no index, so that a mix of two programs never passes for one.
    fn replace_files(mut self) -> io::Result<()> {
        let (files, index) = (self.files.name_all()?, self.target.join(INDEX));
        let mut stale = Vec::new();
        if index.exists() {
            let new: FxHashSet<_> = files.iter().map(|(_, path)| path).collect();
            let old = fs::read_dir(&self.target)?.flatten().map(|entry| entry.path());
            stale.extend(old.filter(|path| is_weight_file(path) && !new.contains(path)));
            fs::remove_file(index)?;
        }
        files.into_iter().try_for_each(|(file, path)| file.persist(path))?;
        stale.into_iter().try_for_each(fs::remove_file)
    }
}

fn is_weight_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let number = name.strip_prefix("weight_").and_then(|rest| rest.strip_suffix("_path.bin"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn failure(target: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", target.display()))
}
