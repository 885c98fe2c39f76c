//! opscope's readers and writers of model files.
//!
//! A format is a module with `recognises` and `read`, and one entry in `registry`.

mod archive;
mod assemble;
mod checkpoint;
mod entries;
mod error;
pub mod expr;
mod folder;
mod input;
pub mod json;
mod json_keys;
mod json_text;
mod labels;
mod lent;
pub mod netron;
pub mod onnx;
mod pickle;
mod provenance;
mod pt2;
mod registry;
mod safetensors;
mod structure;
mod torchscript;
mod unpack;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use archive::Archive;
pub use assemble::{ScopePaths, category_named, dtype_named, imply_outputs, operator_named};
use bytes::Bytes;
pub use error::ReadError;
pub use folder::link_chain;
pub use input::Input;
pub use json_text::{attribute_list, quote_non_finite};
pub use lent::replace_stand_ins;
use opscope_ir::{Diagnostic, Lender, Model, SecondaryMap, Type, ValueId};
pub use registry::{FORMATS, Format, format_list};
pub use structure::structural_faults;

/// The type that a writer gives each value, as declared or as inferred.
pub type Types<'a> = &'a SecondaryMap<ValueId, Type>;

/// A model, and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Where the model's weight files are, if not beside it.
    pub folder: Option<PathBuf>,
    /// The signature, function or method to read, if not the usual one. See [`choose_entry`](Self::choose_entry).
    pub entry: Option<String>,
    /// Whether to leave out which line of Python made each node of TorchScript, which is slow to read.
    pub skips_source_lines: bool,
    /// Who has the values of the weights for which the input holds only stand-ins, by name.
    pub lenders: BTreeMap<String, Lender>,
}

/// Reads the model in a file of any supported format.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Loaded, ReadError> {
    load(&Input::open(path, options)?, options)
}

/// Reads a model of any supported format from memory.
pub fn read(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Loaded, ReadError> {
    load(&Input::from_bytes(bytes.into(), options), options)
}

fn load(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    if let Some(folder) = options.folder.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(ReadError::new(format!("the data folder {} is not a folder that exists", folder.display()))
            .with_hint("name the folder that holds the weight files"));
    }
    let mut loaded = registry::read(input, options)?;
    if let Some(asked) = options.entry.as_deref().filter(|_| loaded.model.metadata.entry.is_none()) {
        return Err(ReadError::no_such_entry(asked, &loaded.model.metadata.entries));
    }
    replace_stand_ins(&mut loaded.model, &options.lenders);
    loaded.diagnostics.extend(structural_faults(&loaded.model));
    Ok(loaded)
}
