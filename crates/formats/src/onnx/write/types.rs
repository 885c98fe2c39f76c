//! Recording inferred types in a graph's `value_info`, inputs and outputs.

use buffa::Message;
use bytes::Bytes;
use opscope_ir::{DType, Dim, GraphId, Model, TensorType, Type, ValueId};
use opscope_onnx_proto::{
    GraphProto, TensorShapeProto, TypeProto, ValueInfoProto,
    tensor_shape_proto::dimension,
    type_proto::{self, Value},
};
use opscope_ops::onnx::dtype_code;
use rustc_hash::FxHashMap;

use super::{
    Result,
    draft::Draft,
    rewrite::{Edit, edit},
};
use crate::onnx::numbers::value_info;

/// The types for one graph's values.
pub struct Annotations<'a> {
    /// In the order of definition, each with whether the file mentions it.
    values: Vec<(&'a str, &'a Type, bool)>,
    positions: FxHashMap<&'a [u8], usize>,
}

impl<'a> Annotations<'a> {
    pub fn new(model: &'a Model, graph: GraphId, types: &dyn Fn(ValueId) -> &'a Type) -> Self {
        let results = model[graph].nodes.iter().flat_map(|&node| model[node].present_outputs());
        Self::of(model, model[graph].inputs.iter().copied().chain(results), types)
    }

    pub fn of(model: &'a Model, all: impl Iterator<Item = ValueId>, types: &dyn Fn(ValueId) -> &'a Type) -> Self {
        let values: Vec<_> = all.map(|value| (model[value].name.as_str(), types(value), false)).collect();
        let positions = values.iter().enumerate().map(|(position, value)| (value.0.as_bytes(), position)).collect();
        Self { values, positions }
    }

    /// Adds what is known to a `ValueInfoProto` that the file has.
    pub fn update(&mut self, message: &Bytes) -> Result<Edit> {
        let info = ValueInfoProto::decode_from_slice(message)?;
        let Some(&position) = self.positions.get(info.name.as_deref().unwrap_or_default()) else {
            return Ok(Edit::Keep);
        };
        let (_, ty, mentioned) = &mut self.values[position];
        *mentioned = true;
        let mut merged = TypeProto::clone(&info.r#type);
        merge(&mut merged, ty);
        if merged == *info.r#type {
            return Ok(Edit::Keep);
        }
        let mut draft =
            edit(message, |field| Ok(if field.number == value_info::TYPE { Edit::Remove } else { Edit::Keep }))?;
        draft.push_message(value_info::TYPE, Draft::from(merged.encode_to_vec()));
        Ok(Edit::Replace(draft))
    }

    /// A graph's `value_info` fields for the values that the file does not mention.
    pub fn missing(self) -> Vec<u8> {
        let mut fields = Vec::new();
        for (name, ty, _) in self.values.into_iter().filter(|&(.., mentioned)| !mentioned) {
            let mut proto = TypeProto::default();
            merge(&mut proto, ty);
            if proto.value.is_some() {
                let info = ValueInfoProto { name: Some(name.into()), r#type: proto.into(), ..Default::default() };
                GraphProto { value_info: vec![info], ..Default::default() }.encode(&mut fields);
            }
        }
        fields
    }
}

/// Writes over `proto` all that `ty` knows, and keeps the rest, such as denotations. A type that ONNX cannot
/// state, such as a tensor without an element type, leaves it alone.
pub fn merge(proto: &mut TypeProto, ty: &Type) {
    if proto.value.is_none() {
        proto.value = blank(ty);
    }
    match (&mut proto.value, ty) {
        (Some(Value::TensorType(old)), Type::Tensor(new)) => {
            old.elem_type = code(new.dtype).or(old.elem_type);
            new.shape.iter().for_each(|dims| merge_shape(old.shape.get_or_insert_default(), dims));
        }
        (Some(Value::SparseTensorType(old)), Type::Sparse(new)) => {
            old.elem_type = code(new.dtype).or(old.elem_type);
            new.shape.iter().for_each(|dims| merge_shape(old.shape.get_or_insert_default(), dims));
        }
        (Some(Value::SequenceType(old)), Type::Sequence(new)) => merge(old.elem_type.get_or_insert_default(), new),
        (Some(Value::OptionalType(old)), Type::Optional(new)) => merge(old.elem_type.get_or_insert_default(), new),
        (Some(Value::MapType(old)), Type::Map(_, new)) => merge(old.value_type.get_or_insert_default(), new),
        _ => {}
    }
}

/// The same for a type that has changed from `was` to `now`, and may have lost lengths.
pub fn overwrite(proto: &mut TypeProto, was: &Type, now: &Type) {
    match (&mut proto.value, was, now) {
        (Some(Value::TensorType(stored)), _, Type::Tensor(TensorType { shape: Some(lengths), .. })) => {
            let stated = stored.shape.get_or_insert_default().dim.iter_mut().zip(was.shape().unwrap_or_default());
            stated
                .zip(&**lengths)
                .filter(|((_, was), now)| was != now)
                .for_each(|((stored, _), _)| stored.value = None);
        }
        (Some(Value::SequenceType(stored)), Type::Sequence(was), Type::Sequence(now)) => {
            overwrite(stored.elem_type.get_or_insert_default(), was, now);
        }
        (Some(Value::OptionalType(stored)), Type::Optional(was), Type::Optional(now)) => {
            overwrite(stored.elem_type.get_or_insert_default(), was, now);
        }
        _ => {}
    }
    merge(proto, now);
}

/// An empty type of the same kind.
fn blank(ty: &Type) -> Option<Value> {
    match ty {
        Type::Tensor(TensorType { dtype, .. }) => code(*dtype).map(|_| type_proto::Tensor::default().into()),
        Type::Sparse(TensorType { dtype, .. }) => code(*dtype).map(|_| type_proto::SparseTensor::default().into()),
        Type::Sequence(element) => blank(element).map(|_| type_proto::Sequence::default().into()),
        Type::Optional(element) => blank(element).map(|_| type_proto::Optional::default().into()),
        Type::Map(key, value) => {
            blank(value).map(|_| type_proto::Map { key_type: dtype_code(*key), ..Default::default() }.into())
        }
        _ => None,
    }
}

fn merge_shape(shape: &mut TensorShapeProto, dims: &[Dim]) {
    if shape.dim.len() != dims.len() {
        shape.dim = vec![Default::default(); dims.len()];
    }
    for (old, new) in shape.dim.iter_mut().zip(dims).filter(|(_, new)| new.is_known()) {
        let named = || dimension::Value::DimParam(new.to_string().into());
        old.value = Some(new.fixed().map_or_else(named, dimension::Value::DimValue));
    }
}

fn code(dtype: Option<DType>) -> Option<i32> {
    dtype_code(dtype?)
}
