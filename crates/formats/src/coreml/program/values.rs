//! A program's types and constant values.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, Data, Dim, Source, Tensor, TensorType, Type, limits};

use crate::{
    ReadError,
    coreml::{
        Reader,
        codes::Codes,
        message::{Message, Result},
    },
};

const TYPE: u32 = 2;
const IMMEDIATE: u32 = 3;
pub const BLOB: u32 = 5;

/// With the width, where that is not the type's own.
fn element_type(code: i64) -> Option<(DType, Option<u32>)> {
    let dtype = match code {
        1 => DType::Bool,
        2 => DType::String,
        10 => DType::Float16,
        11 => DType::Float32,
        12 => DType::Float64,
        13 => DType::Bfloat16,
        21 => DType::Int8,
        22 => DType::Int16,
        23 => DType::Int32,
        24 => DType::Int64,
        25 => DType::Int4,
        31 => DType::Uint8,
        32 => DType::Uint16,
        33 => DType::Uint32,
        34 => DType::Uint64,
        35 => DType::Uint4,
        36 => DType::Uint2,
        37 => return Some((DType::Uint8, Some(1))),
        38 => return Some((DType::Uint8, Some(6))),
        39 => return Some((DType::Uint8, Some(3))),
        40 => DType::Float8E4M3Fn,
        41 => DType::Float8E5M2,
        _ => return None,
    };
    Some((dtype, None))
}

fn lengths(tensor: Message) -> Result<Vec<Dim>> {
    let length = |dimension: Result<Message>| Ok(dimension?.optional(1)?.map_or(Dim::UNKNOWN, |it| it.int(1).into()));
    tensor.children(3).map(length).collect()
}

pub fn type_of(stored: Message, depth: usize) -> Result<Type> {
    if depth > limits::NESTING {
        return Err(ReadError::too_deep("types"));
    }
    let Some(kind) = stored.fields().next().map(|field| field.number) else { return Ok(Type::Unknown) };
    let detail = stored.child(kind)?;
    let inner = |number| type_of(detail.child(number)?, depth + 1);
    Ok(match kind {
        1 => {
            let shape = Some(lengths(detail)?).filter(|shape| shape.len() as i64 == detail.int(2));
            Type::Tensor(TensorType { dtype: element_type(detail.int(1)).map(|it| it.0), shape: shape.map(Into::into) })
        }
        2 => Type::Sequence(inner(1)?.into()),
        3 => Type::Tuple(detail.children(1).map(|member| type_of(member?, depth + 1)).collect::<Result<_>>()?),
        4 => Type::Map(inner(1)?.dtype().unwrap_or(DType::String), inner(2)?.into()),
        // A state.
        5 => inner(1)?,
        _ => Type::Unknown,
    })
}

pub fn is_in_blob(value: Message) -> bool {
    value.bytes(BLOB).is_some()
}

pub fn one_or_list(mut values: Vec<AttributeValue>) -> AttributeValue {
    match values.iter().map(AttributeValue::as_int).collect() {
        _ if values.len() == 1 => values.remove(0),
        Some(numbers) => AttributeValue::Ints(numbers),
        None => AttributeValue::List(values),
    }
}

impl Reader<'_> {
    pub(super) fn codes(&mut self, value: Message) -> Result<Codes> {
        let ty = value.child(TYPE)?.child(1)?;
        let dims: Vec<_> = lengths(ty)?.iter().map(|length| length.fixed().unwrap_or(0).max(0) as u64).collect();
        let Some((dtype, bits)) = element_type(ty.int(1)) else {
            return Ok(Codes::plain(DType::Uint8, dims, Source::Missing("its element type is unknown".into())));
        };
        let of_bytes = |source| match bits {
            Some(bits) => Codes::packed(bits, dims.clone(), source, false),
            None => Codes::plain(dtype, dims.clone(), source),
        };
        if let Some(blob) = value.optional(BLOB)? {
            return Ok(self.blob(blob, of_bytes));
        }
        let stored = value.child(IMMEDIATE)?.child(1)?;
        let form = stored.fields().next().map_or(0, |field| field.number);
        let list = stored.child(form)?;
        let (dtype, data) = match form {
            1 => (DType::Float32, Data::Raw(list.source(1, self.input))),
            2 | 3 | 5 => (dtype, Data::Varints(list.source(1, self.input))),
            4 => (DType::String, Data::Strings(list.blobs(1).map(<[u8]>::to_vec).collect())),
            6 => (DType::Float64, Data::Raw(list.source(1, self.input))),
            _ => return Ok(of_bytes(list.source(1, self.input))),
        };
        Ok(Codes { tensor: Arc::new(Tensor { dtype, dims, data }), packing: None })
    }

    /// A value as an attribute.
    pub(super) fn setting(&mut self, value: Message, depth: usize) -> Result<AttributeValue> {
        if depth > limits::NESTING {
            return Err(ReadError::too_deep("values"));
        }
        let immediate = value.child(IMMEDIATE)?;
        if let Some(form @ 2..=4) = immediate.fields().next().map(|field| field.number) {
            let mut member = |stored: Message| match form {
                4 => Ok(AttributeValue::List(vec![
                    self.setting(stored.child(1)?, depth + 1)?,
                    self.setting(stored.child(2)?, depth + 1)?,
                ])),
                _ => self.setting(stored, depth + 1),
            };
            return immediate
                .child(form)?
                .children(1)
                .map(|it| member(it?))
                .collect::<Result<_>>()
                .map(AttributeValue::List);
        }
        let tensor = self.codes(value)?.tensor;
        let word = |bytes: &Vec<u8>| AttributeValue::Symbol(String::from_utf8_lossy(bytes).into());
        let plain = match (&tensor.data, tensor.dims.len()) {
            (Data::Strings(words), 0) => words.first().map(word),
            (Data::Strings(words), _) => {
                Some(AttributeValue::List(words.iter().map(|it| AttributeValue::Text(it.clone())).collect()))
            }
            (_, 0) if tensor.dtype.is_float() => {
                tensor.to_f64s().ok().and_then(|it| it.first().copied()).map(AttributeValue::Float)
            }
            (_, 0) => tensor.to_i64s().ok().and_then(|it| it.first().copied()).map(|number| match tensor.dtype {
                DType::Bool => AttributeValue::Bool(number != 0),
                _ => AttributeValue::Int(number),
            }),
            (_, 1) if !is_in_blob(value) => tensor.to_i64s().ok().map(AttributeValue::Ints),
            _ => None,
        };
        Ok(plain.unwrap_or(AttributeValue::Tensor(tensor)))
    }
}
