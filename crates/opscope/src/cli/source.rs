//! The arguments that every command uses to name its model.

use std::{
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use clap::ValueHint;

use super::sizes::Sizes;
use crate::{Error, Model, OpenOptions, Result, terminal};

#[derive(clap::Args)]
pub struct ModelSource {
    /// The model's file, folder or address, or - for standard input
    #[arg(value_hint = ValueHint::AnyPath)]
    pub model: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(clap::Args)]
pub struct Reading {
    /// Look for external weight files here instead of beside the model
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, display_order = 800)]
    data_folder: Option<PathBuf>,
    /// Read this signature, function or method instead of the usual one; `info` lists them
    #[arg(long, value_name = "NAME", display_order = 800)]
    entry: Option<String>,
    /// The same as --entry
    #[arg(long, value_name = "NAME", conflicts_with = "entry", display_order = 800)]
    method: Option<String>,
    #[command(flatten)]
    pub sizes: Sizes,
}

impl ModelSource {
    /// Opens the model and prints its warnings.
    pub fn open(&self) -> Result<Model> {
        self.read().inspect(|model| terminal::warn(model.warnings()))
    }

    /// The same for a command that never says where in its author's code a node comes from.
    pub fn open_without_source_lines(&self) -> Result<Model> {
        open(&self.model, &self.reading.options().without_source_lines()).inspect(|it| terminal::warn(it.warnings()))
    }

    /// Opens the model and leaves its warnings for later, as they cost a pass of shape inference.
    pub fn read(&self) -> Result<Model> {
        self.reading.open(&self.model)
    }
}

impl Reading {
    pub fn given_flags(&self) -> Vec<&'static str> {
        let own = [
            ("--data-folder", self.data_folder.is_some()),
            ("--entry", self.entry.is_some()),
            ("--method", self.method.is_some()),
        ];
        own.into_iter().filter(|flag| flag.1).map(|flag| flag.0).chain(self.sizes.given_flags()).collect()
    }

    pub fn options(&self) -> OpenOptions {
        let mut options = self.sizes.apply(OpenOptions::new());
        if let Some(folder) = &self.data_folder {
            options = options.data_folder(folder);
        }
        if let Some(entry) = self.entry.as_ref().or(self.method.as_ref()) {
            options = options.entry(entry);
        }
        options
    }

    pub fn open(&self, path: &Path) -> Result<Model> {
        open(path, &self.options())
    }
}

fn open(path: &Path, options: &OpenOptions) -> Result<Model> {
    if path == Path::new("-") {
        standard_input().and_then(|bytes| options.read(bytes)).map_err(|error| error.about("standard input"))
    } else {
        options.open(path)
    }
}

pub fn standard_input() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        return Err(Error::new("nothing is piped in").with_hint("pipe a model in, or name its file instead of -"));
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(|error| Error::new(error.to_string()))?;
    Ok(bytes)
}
