//! Types, to and from their stored form.

use opscope_ir::{TensorType, Type};
use serde_json::Value as Json;

use super::document;
use crate::{
    dtype_named,
    json_text::{dim_from_json, dim_to_json},
};

pub fn encode_shape(ty: &Type) -> Option<Vec<Json>> {
    Some(ty.shape()?.iter().map(dim_to_json).collect())
}

/// Whether `dtype` and `shape` alone would be read back as this type.
pub fn is_plain(ty: &Type) -> bool {
    match ty {
        Type::Unknown => true,
        Type::Tensor(tensor) => *tensor != TensorType::default(),
        _ => false,
    }
}

pub fn encode(ty: &Type) -> document::Type {
    let tensor = || document::TensorType { dtype: ty.dtype().map(|dtype| dtype.to_string()), shape: encode_shape(ty) };
    match ty {
        Type::Unknown => document::Type::Unknown,
        Type::Tensor(_) => document::Type::Tensor(tensor()),
        Type::Sparse(_) => document::Type::Sparse(tensor()),
        Type::Scalar(dtype) => document::Type::Scalar(dtype.to_string()),
        Type::Sequence(element) => document::Type::Sequence(encode(element).into()),
        Type::Map(key, value) => document::Type::Map { key: key.to_string(), value: encode(value).into() },
        Type::Optional(element) => document::Type::Optional(encode(element).into()),
        Type::Tuple(elements) => document::Type::Tuple(elements.iter().map(encode).collect()),
        Type::Opaque(name) => document::Type::Opaque(name.to_string()),
    }
}

pub fn decode(ty: &document::Type) -> Result<Type, String> {
    Ok(match ty {
        document::Type::Unknown => Type::Unknown,
        document::Type::Tensor(ty) => Type::Tensor(decode_tensor(ty.dtype.as_deref(), ty.shape.as_deref())?),
        document::Type::Sparse(ty) => Type::Sparse(decode_tensor(ty.dtype.as_deref(), ty.shape.as_deref())?),
        document::Type::Scalar(dtype) => Type::Scalar(dtype_named(dtype)?),
        document::Type::Sequence(element) => Type::Sequence(decode(element)?.into()),
        document::Type::Map { key, value } => Type::Map(dtype_named(key)?, decode(value)?.into()),
        document::Type::Optional(element) => Type::Optional(decode(element)?.into()),
        document::Type::Tuple(elements) => Type::Tuple(elements.iter().map(decode).collect::<Result<_, _>>()?),
        document::Type::Opaque(name) => Type::Opaque(name.as_str().into()),
    })
}

pub fn decode_tensor(dtype: Option<&str>, shape: Option<&[Json]>) -> Result<TensorType, String> {
    let dim = |dim: &Json| dim_from_json(dim).ok_or_else(|| format!("{dim} is not a whole number, a name or null"));
    let shape = shape.map(|shape| shape.iter().map(dim).collect()).transpose()?;
    Ok(TensorType { dtype: dtype.map(dtype_named).transpose()?, shape })
}
