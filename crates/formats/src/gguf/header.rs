//! All that a GGUF file says before its data.

use std::sync::Arc;

use opscope_ir::{Diagnostic, Model, Subject, Tensor};
use rustc_hash::FxHashSet;

use super::{
    Value,
    cursor::Cursor,
    tensors,
    values::{Values, damaged},
};
use crate::{Input, Loaded, ReadError};

pub const MAGIC: &[u8] = b"GGUF";

const DEFAULT_ALIGNMENT: u64 = 32;
/// An empty key, a type and a byte.
const LEAST_PAIR_BYTES: u64 = 13;

/// The metadata and tensors of one file, or of all the parts of a split one.
#[derive(Debug)]
pub struct Header {
    pub version: u32,
    /// In file order.
    pub metadata: Vec<(String, Value)>,
    /// Likewise. Their shapes are row-major, as PyTorch gives them, which is the reverse of ggml's order. One that is
    /// stored in blocks is a float32 tensor with its logical shape.
    pub tensors: Vec<(String, Arc<Tensor>)>,
    /// What is wrong with the file, though it can be shown.
    pub faults: Vec<String>,
    pub(super) is_big_endian: bool,
}

impl Header {
    pub(super) fn read(input: &Input) -> Result<Self, ReadError> {
        let mut cursor = Cursor::new(input, false);
        cursor.skip(MAGIC.len() as u64, 1)?;
        let version = cursor.u32()?;
        cursor.is_big_endian = version & 0xffff == 0;
        let version = supported(if cursor.is_big_endian { version.swap_bytes() } else { version })?;
        let (tensor_count, pair_count) = (cursor.u64()?, cursor.u64()?);
        cursor.expect(pair_count, LEAST_PAIR_BYTES)?;
        let mut values = Values::default();
        let metadata = (0..pair_count).map(|_| Ok((values.text(&mut cursor)?, values.typed(&mut cursor)?)));
        let metadata = metadata.collect::<Result<Vec<_>, ReadError>>()?;
        let faults = repeated(&metadata).map(|key| format!("the metadata has '{key}' twice; the first counts"));
        let (faults, is_big_endian) = (faults.into_iter().collect(), cursor.is_big_endian);
        let mut header = Self { version, metadata, tensors: Vec::new(), faults, is_big_endian };
        let alignment = header.get("general.alignment").map_or(Some(DEFAULT_ALIGNMENT), Value::as_u64);
        let alignment = alignment.filter(|&bytes| bytes.is_power_of_two() && bytes <= u32::MAX.into());
        let alignment = alignment.ok_or_else(|| damaged("general.alignment is not a power of two"))?;
        header.tensors = tensors::read(&mut cursor, &mut values, tensor_count, alignment, &mut header.faults)?;
        Ok(header)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.metadata.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A model that has the file's metadata and faults, and nothing in its graph.
    pub fn without_weights(&self) -> Loaded {
        let mut model = Model::new("gguf");
        let text = |key| self.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        model.graphs[opscope_ir::GraphId::MAIN].name = text("general.name");
        model.metadata.description = text("general.description");
        model.metadata.format_version = self.version.to_string();
        let mut seen = FxHashSet::default();
        for (key, value) in self.metadata.iter().filter(|(key, _)| seen.insert(key)) {
            model.metadata.properties.push((key.clone(), value.summary()));
            model.metadata_lists.extend(value.as_list().map(|list| (key.clone(), list.deferred())));
        }
        if self.is_big_endian {
            model.metadata.properties.push(("byte order".to_owned(), "big-endian".to_owned()));
        }
        let twice = repeated(&self.tensors).map(|name| format!("several tensors have the name '{name}'"));
        let faults = self.faults.iter().cloned().chain(twice);
        Loaded { model, diagnostics: faults.map(|fault| Diagnostic::error(Subject::Model, fault)).collect() }
    }
}

fn repeated<T>(named: &[(String, T)]) -> Option<&String> {
    let mut seen = FxHashSet::default();
    named.iter().map(|(name, _)| name).find(|&name| !seen.insert(name))
}

fn supported(version: u32) -> Result<u32, ReadError> {
    let hint = match version {
        2 | 3 => return Ok(version),
        1 => "llama.cpp has not read it since 2023 either; convert the model again",
        _ => "the file is damaged, or newer than this release of opscope",
    };
    Err(ReadError::new(format!("this is GGUF of version {version}, and opscope reads versions 2 and 3"))
        .with_hint(hint))
}
