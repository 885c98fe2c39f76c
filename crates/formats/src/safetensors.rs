//! safetensors: the length of a JSON header, the header, then the tensors' bytes.
//!
//! The `safetensors` crate refuses a file with any fault, where a truncated download should still list its weights.

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use opscope_ir::{
    DType, Data, Diagnostic, GraphId, Model, Source, Subject, Tensor, ValueId,
    limits::SAFETENSORS_HEADER_BYTES as HEADER_BYTES,
};
use rustc_hash::FxBuildHasher;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::{
    Input, Loaded, ReadError, ReadOptions,
    described::{config, order},
};

#[derive(serde::Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

#[derive(Default)]
struct Header {
    metadata: Value,
    entries: IndexMap<String, Entry, FxBuildHasher>,
}

/// By hand, since `flatten` would first build a tree of all entries.
impl<'de> Deserialize<'de> for Header {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Header {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            match name.as_str() {
                "__metadata__" => self.metadata = map.next_value()?,
                _ => _ = self.entries.insert(name, map.next_value()?),
            }
        }
        Ok(self)
    }
}

pub fn recognises(input: &Input) -> bool {
    header_length(input).is_some()
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut loaded = weights(input)?;
    order::sort(&mut loaded.model);
    Ok(config::beside(input, loaded))
}

/// One past the limit counts only if the file is that long, as any bytes may stand before a brace.
fn header_length(input: &Input) -> Option<u64> {
    let (length, rest) = input.head().split_first_chunk()?;
    let length = u64::from_le_bytes(*length);
    (rest.trim_ascii_start().starts_with(b"{") && (2..=HEADER_BYTES.max(input.size())).contains(&length))
        .then_some(length)
}

pub fn weights(input: &Input) -> Result<Loaded, ReadError> {
    let truncated = || ReadError::truncated("the safetensors header");
    let length = header_length(input).ok_or_else(truncated)?;
    if length > HEADER_BYTES {
        let most = HEADER_BYTES / 1_000_000;
        let message = format!("the safetensors header has {length} bytes, and the format's limit is {most} MB");
        return Err(ReadError::new(message).with_hint("save the weights in several files, or with less metadata"));
    }
    let end = Some(8 + length).filter(|&end| end <= input.size()).ok_or_else(truncated)?;
    let header = input.read(8..end);
    let invalid = |error| ReadError::new(format!("the safetensors header is not valid: {error}"));
    let header: Header = serde_json::from_slice(&header).map_err(invalid)?;
    let mut model = Model::new("safetensors");
    if let Value::Object(metadata) = header.metadata {
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        model.metadata.properties.extend(metadata.into_iter().map(|(key, value)| (key, text(value))));
    }
    let (data, mut faults) = (input.source_at(end..input.size()), Vec::new());
    let mut places = Vec::new();
    for (name, entry) in header.entries {
        places.push((entry.data_offsets, model.values.next_key()));
        let tensor = entry.tensor(&data);
        if let Data::Raw(Source::Missing(reason)) = &tensor.data {
            faults.push(format!("'{name}': {reason}"));
        }
        model.add_weight(GraphId::MAIN, name, Arc::new(tensor));
    }
    let fault = faults
        .first()
        .map(|first| format!("the values of {} of the weights cannot be read, starting with {first}", faults.len()));
    let fault = fault.or_else(|| misplaced(&model, places, input.size() - end));
    Ok(Loaded {
        model,
        diagnostics: fault.map(|message| Diagnostic::error(Subject::Model, message)).into_iter().collect(),
    })
}

/// The format has the tensors fill the data without gap or overlap, and its library loads no other file.
fn misplaced(model: &Model, mut places: Vec<((u64, u64), ValueId)>, size: u64) -> Option<String> {
    places.sort_unstable();
    let mut before: Option<(u64, ValueId)> = None;
    for ((start, end), weight) in places {
        let (filled, name) = (before.map_or(0, |before| before.0), &model[weight].name);
        match before {
            Some((_, other)) if start < filled => return Some(format!("'{name}' overlaps '{}'", model[other].name)),
            _ if start > filled => {
                return Some(format!("{} bytes before '{name}' belong to no weight", start - filled));
            }
            _ => before = Some((end, weight)),
        }
    }
    let spare = size.saturating_sub(before.map_or(0, |last| last.0));
    (spare > 0).then(|| format!("the last {spare} bytes belong to no weight"))
}

impl Entry {
    fn tensor(self, data: &Source) -> Tensor {
        let Some(dtype) = dtype(&self.dtype) else {
            let reason = format!("its element type {} is unknown, and is shown as uint8", self.dtype);
            return Tensor::without_data(DType::Uint8, self.shape, &reason);
        };
        let (start, end) = self.data_offsets;
        let tensor = Tensor { dtype, dims: self.shape, data: Data::Raw(data.part(start..end)) };
        if end.checked_sub(start) == Some(tensor.byte_size()) {
            return tensor;
        }
        Tensor::without_data(dtype, tensor.dims, "its offsets do not fit its shape")
    }
}

fn dtype(name: &str) -> Option<DType> {
    match name {
        "F4" => Some(DType::Float4E2M1Fn),
        "F8_E4M3" => Some(DType::Float8E4M3Fn),
        "F8_E4M3FNUZ" => Some(DType::Float8E4M3Fnuz),
        "F8_E5M2FNUZ" => Some(DType::Float8E5M2Fnuz),
        // The rest are spelled like the short names: BF16, U8, F6_E2M3.
        _ => {
            let name = name.replace('_', "");
            DType::ALL.iter().copied().find(|dtype| dtype.short_name().eq_ignore_ascii_case(&name))
        }
    }
}
