//! Writing a program's folder, whole or not at all.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{Error, Result, interrupt, output};

/// The file that makes a folder a program. It arrives last.
const INDEX: &str = "graph.json";

/// Files that wait in a hidden folder, which goes away with them unless they are all there.
pub struct Draft {
    target: PathBuf,
    staging: TempDir,
    names: Vec<String>,
}

impl Draft {
    pub fn new(target: &Path) -> Result<Self> {
        if output::is_standard_output(target) || (target.exists() && !target.is_dir()) {
            let error = Error::new(format!("cannot write a program to {}: it is not a folder", target.display()));
            return Err(error.with_hint("name a new or an existing folder"));
        }
        // Beside the target or in it, so that moving is renaming.
        let nearest = target.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let staging = tempfile::Builder::new().prefix(".opscope-").tempdir_in(nearest);
        Ok(Self {
            target: target.to_owned(),
            staging: staging.map_err(|error| failure(target, &error))?,
            names: Vec::new(),
        })
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        interrupt::check();
        self.names.push(name.to_owned());
        fs::write(self.staging.path().join(name), content).map_err(|error| failure(&self.target, &error))
    }

    pub fn finish(mut self, index: &[u8]) -> Result<()> {
        self.add(INDEX, index)?;
        let moved =
            interrupt::unless_raised(|| if self.target.is_dir() { self.move_files() } else { self.move_folder() });
        moved.map_err(|error| failure(&self.target, &error))
    }

    fn move_folder(&self) -> io::Result<()> {
        self.target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(self.staging.path(), &self.target)
    }

    fn move_files(&self) -> io::Result<()> {
        if let Some(name) = self.names.iter().find(|name| self.target.join(name).is_dir()) {
            return Err(io::Error::other(format!("{name} is a folder")));
        }
        if self.target.join(INDEX).exists() {
            fs::remove_file(self.target.join(INDEX))?;
            for entry in fs::read_dir(&self.target)? {
                let entry = entry?;
                if entry.file_name().to_str().is_some_and(is_weight_file) {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        self.names.iter().try_for_each(|name| fs::rename(self.staging.path().join(name), self.target.join(name)))
    }
}

fn is_weight_file(name: &str) -> bool {
    let number = name.strip_prefix("weight_").and_then(|rest| rest.strip_suffix("_path.bin"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn failure(target: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", target.display()))
}
