//! Declared types.

use std::sync::Arc;

use opscope_ir::{DType, Dim, TensorType, Type, limits};

use super::schema::{self, Dimension, MapType, SequenceType, TensorTypeAndShape, TypeInfo};
use crate::{
    ReadError,
    flatbuffer::Result,
    onnx::builder::{fixed_length, named_length},
};

pub fn dtype(code: i32) -> Option<DType> {
    opscope_ops::onnx::dtype(code.into())
}

pub fn value_type(info: Option<TypeInfo>, depth: usize) -> Result<Type> {
    if depth > limits::NESTING {
        return Err(ReadError::too_deep("types"));
    }
    let Some(info) = info else { return Ok(Type::Unknown) };
    let Some(table) = info.value()? else { return Ok(Type::Unknown) };
    let inner = |info| value_type(info, depth + 1).map(Arc::new);
    Ok(match info.value_type()? {
        schema::TENSOR_TYPE => Type::Tensor(tensor_type(table.into())?),
        schema::SEQUENCE_TYPE => Type::Sequence(inner(SequenceType::from(table).elem_type()?)?),
        schema::MAP_TYPE => match dtype(MapType::from(table).key_type()?) {
            Some(key) => Type::Map(key, inner(MapType::from(table).value_type()?)?),
            None => Type::Opaque("map".into()),
        },
        _ => Type::Unknown,
    })
}

fn tensor_type(tensor: TensorTypeAndShape) -> Result<TensorType> {
    let shape = tensor.shape()?.map(|shape| shape.dim()?.into_iter().map(length).collect());
    Ok(TensorType { dtype: dtype(tensor.elem_type()?), shape: shape.transpose()? })
}

fn length(dimension: Dimension) -> Result<Dim> {
    let Some(value) = dimension.value()? else { return Ok(Dim::UNKNOWN) };
    Ok(match value.dim_type()? {
        schema::FIXED_LENGTH => fixed_length(value.dim_value()?),
        schema::NAMED_LENGTH => named_length(value.dim_param()?),
        _ => Dim::UNKNOWN,
    })
}
