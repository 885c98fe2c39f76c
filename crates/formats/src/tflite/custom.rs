//! The options of custom operators. Only an operator's own code knows their form, but most have one of three.

use std::sync::Arc;

use buffa::encoding::decode_varint;
use opscope_ir::{Attribute, AttributeValue, DType, Data, OpId, Source, Tensor};

use super::{
    Reader,
    flexbuffer::{self, Flex},
    schema,
};
use crate::{
    flatbuffer::{FlatBuffer, Result},
    protobuf::{Field, fields, payloads},
};

/// Larger options are a delegate's compiled program, and stay in the file.
const LARGEST_DECODED: usize = 1 << 20;

impl<'a> Reader<'a> {
    pub(super) fn custom_options(&mut self, op: OpId, operator: schema::Operator<'a>) -> Result<Vec<Attribute>> {
        const NAME: &str = "custom_options";
        let (offset, size) = (operator.large_custom_options_offset()?, operator.large_custom_options_size()?);
        let source = match offset {
            2.. => self.input.source_at(offset..offset.saturating_add(size)),
            _ => self.input.source_of(operator.custom_options()?.0),
        };
        let small = source.size().ok().filter(|&size| size <= LARGEST_DECODED as u64);
        let Some(bytes) = small.and_then(|_| source.read().ok()) else { return Ok(opaque(NAME, source)) };
        self.file.charge(bytes.len())?;
        let name = self.model[op].name.as_str();
        let known = match name {
            _ if name.starts_with("Flex") => tensorflow_node(self.file, &bytes),
            "Convolution2DTransposeBias" => structure(&bytes, &["stride_w", "stride_h"]),
            "MaxPoolingWithArgmax2D" | "MaxUnpooling2D" => {
                structure(&bytes, &["stride_w", "stride_h", "filter_width", "filter_height"])
            }
            _ => None,
        };
        Ok(known.or_else(|| decoded(self.file, &bytes)).unwrap_or_else(|| opaque(NAME, source)))
    }
}

/// The entries of a FlexBuffer that is a map.
pub fn decoded(file: &FlatBuffer, bytes: &[u8]) -> Option<Vec<Attribute>> {
    let Flex::Map(entries) = flexbuffer::parse(file, bytes)? else { return None };
    Some(
        entries
            .into_iter()
            .map(|(key, value)| Attribute::new(String::from_utf8_lossy(key), converted(value)))
            .collect(),
    )
}

/// Bytes of unknown form, which can be looked at and compared.
pub fn opaque(name: &str, source: Source) -> Vec<Attribute> {
    let size = source.size();
    if matches!(size, Ok(0)) {
        return Vec::new();
    }
    let tensor = Tensor { dtype: DType::Uint8, dims: vec![size.unwrap_or(0)], data: Data::Raw(source) };
    vec![Attribute::new(name, AttributeValue::Tensor(Arc::new(tensor)))]
}

fn converted(value: Flex) -> AttributeValue {
    match value {
        Flex::Null => AttributeValue::None,
        Flex::Bool(flag) => AttributeValue::Bool(flag),
        Flex::Int(number) => AttributeValue::Int(number),
        Flex::Float(number) => AttributeValue::Float(number),
        Flex::Bytes(bytes) => AttributeValue::Text(bytes.to_vec()),
        Flex::List(values) => list(values.into_iter().map(converted).collect()),
        Flex::Map(entries) => {
            let pair = |(key, value)| AttributeValue::List(vec![converted(Flex::Bytes(key)), converted(value)]);
            AttributeValue::List(entries.into_iter().map(pair).collect())
        }
    }
}

fn list(values: Vec<AttributeValue>) -> AttributeValue {
    if values.iter().all(|value| matches!(value, AttributeValue::Int(_))) {
        AttributeValue::Ints(values.iter().filter_map(AttributeValue::as_int).collect())
    } else if values.iter().all(|value| matches!(value, AttributeValue::Float(_))) {
        AttributeValue::Floats(values.iter().filter_map(AttributeValue::as_float).collect())
    } else {
        AttributeValue::List(values)
    }
}

/// MediaPipe stores a C structure: the kind of padding, and then these integers.
fn structure(bytes: &[u8], names: &[&str]) -> Option<Vec<Attribute>> {
    let mut numbers = bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
    let padding = match numbers.next().filter(|_| numbers.len() >= names.len())? {
        1 => "SAME",
        2 => "VALID",
        _ => return None,
    };
    let others =
        names.iter().zip(numbers).map(|(&name, number)| Attribute::new(name, AttributeValue::Int(number.into())));
    Some([Attribute::new("padding", AttributeValue::Symbol(padding.to_owned()))].into_iter().chain(others).collect())
}

/// An operator of TensorFlow itself has a list of its name and its `NodeDef`.
fn tensorflow_node(file: &FlatBuffer, bytes: &[u8]) -> Option<Vec<Attribute>> {
    const ATTR: u32 = 5;
    let Flex::List(parts) = flexbuffer::parse(file, bytes)? else { return None };
    let [_, Flex::Bytes(node)] = parts[..] else { return None };
    let attribute = |entry| {
        let (key, value) = (payloads(entry, 1).next()?, fields(payloads(entry, 2).next()?).next()?.ok()?);
        Some(Attribute::new(String::from_utf8_lossy(key), tensorflow_value(value)?))
    };
    let mut attributes: Vec<_> = payloads(node, ATTR).filter_map(attribute).collect();
    attributes.sort_by(|a, b| a.name.cmp(&b.name));
    Some(attributes)
}

/// The field of an `AttrValue`. Tensors and functions are left out.
fn tensorflow_value(field: Field) -> Option<AttributeValue> {
    const LIST: u32 = 1;
    match field.number {
        LIST => Some(list(fields(field.payload).flatten().flat_map(tensorflow_values).collect())),
        _ => tensorflow_values(field).pop(),
    }
}

/// A lone value and a packed run of them are encoded alike.
fn tensorflow_values(Field { number, payload, .. }: Field) -> Vec<AttributeValue> {
    match number {
        2 => vec![AttributeValue::Text(payload.to_vec())],
        3 => varints(payload).map(AttributeValue::Int).collect(),
        4 => payload.as_chunks().0.iter().map(|&word| AttributeValue::Float(f32::from_le_bytes(word).into())).collect(),
        5 => varints(payload).map(|flag| AttributeValue::Bool(flag != 0)).collect(),
        6 => varints(payload).map(tensorflow_type).collect(),
        7 => {
            let length = |dim| payloads(dim, 1).flat_map(varints).next().unwrap_or(0);
            let has_no_rank = payloads(payload, 3).next().is_some();
            vec![if has_no_rank {
                AttributeValue::None
            } else {
                AttributeValue::Ints(payloads(payload, 2).map(length).collect())
            }]
        }
        _ => Vec::new(),
    }
}

fn varints(mut bytes: &[u8]) -> impl Iterator<Item = i64> {
    std::iter::from_fn(move || decode_varint(&mut bytes).ok().map(|number| number as i64))
}

fn tensorflow_type(code: i64) -> AttributeValue {
    const NAMES: &str = "invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 \
        bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64";
    let name = usize::try_from(code).ok().and_then(|code| NAMES.split(' ').nth(code));
    name.map_or(AttributeValue::Int(code), |name| AttributeValue::Symbol(name.to_owned()))
}
