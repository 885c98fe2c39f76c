//! opscope's readers and writers of model files.
//!
//! A format is a module with `recognises` and `read`, and one entry in `registry`.

mod archive;
mod assemble;
mod checkpoint;
mod coreml;
mod described;
mod entries;
mod error;
pub mod expr;
mod flatbuffer;
pub mod gguf;
mod hdf5;
mod input;
pub mod json;
mod json_keys;
mod json_text;
mod keras;
mod labels;
mod lent;
mod locations;
mod name_scopes;
pub mod netron;
pub mod numpy;
pub mod onnx;
mod openvino;
mod ort;
mod pickle;
mod protobuf;
mod provenance;
mod pt2;
mod python_source;
mod registry;
mod safetensors;
mod stablehlo;
mod structure;
mod tensorflow;
mod tflite;
mod torchscript;
mod unpack;

use std::{collections::BTreeMap, sync::Arc};

pub use archive::Archive;
pub use assemble::{ScopePaths, category_named, dtype_named, imply_outputs, operator_named, role_named};
use bytes::Bytes;
pub use described::gguf::lineage::{architecture_of as gguf_architecture, lineage as gguf_lineage};
pub use error::ReadError;
pub use input::Input;
pub use json_text::{attribute_list, quote_non_finite};
pub use lent::replace_stand_ins;
use opscope_ir::{Diagnostic, Files, Lender, Model, SecondaryMap, Source, Type, ValueId};
use registry::Claim;
pub use registry::{FORMATS, Format, find_model, format_list, is_named_as_model};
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
    pub weight_files: Option<Arc<dyn Files>>,
    /// The signature, function or method to read, if not the usual one. See [`choose_entry`](Self::choose_entry).
    pub entry: Option<String>,
    /// Whether to leave out which line of Python made each node of TorchScript, which is slow to read.
    pub skips_source_lines: bool,
    /// Who has the values of the weights for which the input holds only stand-ins, by name.
    pub lenders: BTreeMap<String, Lender>,
}

/// Reads the model in one of `files`, of any supported format, or the folder that [`find_model`] has named.
pub fn open(files: &Arc<dyn Files>, name: &str, options: &ReadOptions) -> Result<Loaded, ReadError> {
    if locations::is_folder(name) {
        return load(Input::of_folder(files, name)?, registry::read_folder, options);
    }
    let input = Input::of_file(files, name).map_err(|error| ReadError::new(format!("the file {error}")))?;
    load(input, registry::read, options)
}

/// Reads a model of any supported format from memory.
pub fn read(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Loaded, ReadError> {
    load(Input::new(Source::Memory(bytes.into())), registry::read, options)
}

fn load(input: Input, read: registry::Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let input = options.weight_files.iter().fold(input, |input, files| input.beside(files, ""));
    let loaded = read(&input, options);
    let mut loaded = input.failure().map_or(loaded, Err)?;
    if let Some(asked) = options.entry.as_deref().filter(|_| loaded.model.metadata.entry.is_none()) {
        return Err(ReadError::no_such_entry(asked, &loaded.model.metadata.entries));
    }
    replace_stand_ins(&mut loaded.model, &options.lenders);
    opscope_ops::annotate_quantization(&mut loaded.model);
    loaded.diagnostics.extend(structural_faults(&loaded.model));
    Ok(loaded)
}
