//! Moving tensors' data: into one new weight file, or from its lender into the model.

use std::collections::BTreeMap;

use buffa::Message;
use bytes::Bytes;
use opscope_ir::{Source, Stored};
use opscope_onnx_proto::{StringStringEntryProto, TensorHeaderLazyView, TensorProto, tensor_proto::DataLocation};
use rustc_hash::FxHashMap;

use super::{
    Companion, Result,
    rewrite::{Edit, edit},
};
use crate::onnx::{
    numbers::tensor::*,
    read::{decode, external::Reference, text, types::dtype},
};
use crate::protobuf::payloads;

/// Smaller tensors stay in the model, where shape inference in other tools can see them.
const LARGE_BYTES: usize = 1024;

/// Runtimes map a large tensor straight from its file if it starts on a page.
const PAGE_BYTES: u64 = 4096;
const ELEMENT_ALIGNMENT: u64 = 64;

/// The fields that hold plain little-endian data, which is what a weight file holds.
const PLAIN_DATA: [u32; 3] = [RAW_DATA, FLOAT_DATA, DOUBLE_DATA];

pub struct Pack<'a> {
    files: FxHashMap<&'a str, &'a Source>,
    lent: &'a BTreeMap<String, Source>,
    name: String,
    /// Whether data inside the model moves too, or only what is external already.
    takes_embedded: bool,
    parts: Vec<Source>,
    size: u64,
}

impl<'a> Pack<'a> {
    pub fn new(stored: &'a Stored, destination: &str, takes_embedded: bool) -> Self {
        let files = stored.companions.iter().map(|(location, content)| (location.as_str(), content)).collect();
        let name = format!("{destination}.data");
        Self { files, lent: &stored.lent, name, takes_embedded, parts: Vec::new(), size: 0 }
    }

    /// Takes a `TensorProto`'s data, if it should move, and points the tensor at its new place.
    pub fn relocate(&mut self, message: &Bytes) -> Result<Edit> {
        let header: TensorHeaderLazyView = decode(message)?;
        let data = match header.data_location {
            Some(DataLocation::EXTERNAL) => self.external(&header)?,
            _ if self.takes_embedded => embedded(message).or_else(|| lent_data(&header, self.lent).cloned()),
            _ => None,
        };
        let Some(data) = data else { return Ok(Edit::Keep) };
        let is_replaced = |number| PLAIN_DATA.contains(&number) || matches!(number, EXTERNAL_DATA | DATA_LOCATION);
        let mut draft = edit(message, |field| Ok(if is_replaced(field.number) { Edit::Remove } else { Edit::Keep }))?;
        draft.push(self.add(data)?.encode_to_vec());
        Ok(Edit::Replace(draft))
    }

    pub fn into_companion(self) -> Option<Companion> {
        (!self.parts.is_empty()).then_some(Companion { name: self.name, parts: self.parts })
    }

    /// A reference to data that cannot be had stays as it is.
    fn external(&self, header: &TensorHeaderLazyView) -> Result<Option<Source>> {
        let elements = header.dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim.max(0) as u64));
        let size = dtype(header.data_type).map_or(0, |dtype| dtype.bytes_for(elements));
        let reference = Reference::new(&header.external_data, size)?;
        let data = self.files.get(text(reference.location).as_str()).map(|file| reference.within(file));
        Ok(data.filter(|data| data.size().is_ok()))
    }

    /// Returns the fields that refer to the data.
    fn add(&mut self, data: Source) -> Result<TensorProto> {
        let length = data.size()?;
        let offset = self.size.next_multiple_of(if length >= 16 * PAGE_BYTES { PAGE_BYTES } else { ELEMENT_ALIGNMENT });
        self.parts.extend([Source::Memory(vec![0; (offset - self.size) as usize].into()), data]);
        self.size = offset + length;
        let location = self.name.clone();
        let entries = [("location", location), ("offset", offset.to_string()), ("length", length.to_string())];
        let entry =
            |(key, value): (&str, String)| StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) };
        let external_data = entries.map(entry).into();
        Ok(TensorProto { external_data, data_location: Some(DataLocation::EXTERNAL), ..Default::default() })
    }
}

/// Puts back the data that was left out of a `TensorProto`.
pub fn with_lent_data(message: &Bytes, lent: &BTreeMap<String, Source>) -> Result<Edit> {
    if lent.is_empty() {
        return Ok(Edit::Keep);
    }
    let Some(data) = lent_data(&decode(message)?, lent) else { return Ok(Edit::Keep) };
    let draft = edit(message, |field| match field.number {
        RAW_DATA => Ok(Edit::Replace(data.read()?.into())),
        _ => Ok(Edit::Keep),
    });
    draft.map(Edit::Replace)
}

fn lent_data<'a>(header: &TensorHeaderLazyView, lent: &'a BTreeMap<String, Source>) -> Option<&'a Source> {
    lent.get(&text(header.name)).filter(|_| header.raw_data.is_some_and(<[u8]>::is_empty))
}

fn embedded(message: &Bytes) -> Option<Source> {
    let mut runs = PLAIN_DATA.into_iter().flat_map(|number| payloads(message, number));
    let only = runs.next().filter(|run| run.len() >= LARGE_BYTES && runs.next().is_none())?;
    Some(Source::Memory(message.slice_ref(only)))
}
