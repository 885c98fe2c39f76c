//! Declared types.

use std::sync::Arc;

use buffa::DecodeOptions;
use opscope_ir::{DType, Dim, TensorType, Type, limits};
use opscope_onnx_proto::{TensorShapeProto, TypeProto, tensor_shape_proto::dimension, type_proto::Value};

use super::{Reader, Result, text};
use crate::onnx::builder::{fixed_length, named_length};

impl<'a> Reader<'a> {
    pub(super) fn value_type(&mut self, pieces: &[&'a [u8]]) -> Result<Type> {
        let decode = |message: &[u8]| {
            // A container takes two messages, and the tensor inside it three more.
            let options = DecodeOptions::new().with_recursion_limit(2 * limits::NESTING as u32 + 5);
            Ok(convert(&options.decode_from_slice(message)?))
        };
        let &[message] = pieces else { return decode(&pieces.concat()) };
        if let Some(known) = self.types.get(message) {
            return Ok(known.clone());
        }
        decode(message).inspect(|ty| _ = self.types.insert(message, ty.clone()))
    }
}

fn convert(proto: &TypeProto) -> Type {
    match &proto.value {
        None => Type::Unknown,
        Some(Value::TensorType(tensor)) => Type::Tensor(tensor_type(tensor.elem_type, tensor.shape.as_option())),
        Some(Value::SparseTensorType(tensor)) => Type::Sparse(tensor_type(tensor.elem_type, tensor.shape.as_option())),
        Some(Value::SequenceType(sequence)) => Type::Sequence(Arc::new(convert(&sequence.elem_type))),
        Some(Value::OptionalType(optional)) => Type::Optional(Arc::new(convert(&optional.elem_type))),
        Some(Value::MapType(map)) => match dtype(map.key_type) {
            Some(key) => Type::Map(key, Arc::new(convert(&map.value_type))),
            None => Type::Opaque("map".into()),
        },
        Some(Value::OpaqueType(opaque)) => {
            let name = format!("{}.{}", text(opaque.domain.as_deref()), text(opaque.name.as_deref()));
            Type::Opaque(format!("opaque<{}>", name.trim_matches('.')).into())
        }
    }
}

pub fn dtype(code: Option<i32>) -> Option<DType> {
    opscope_ops::onnx::dtype(code?.into())
}

fn tensor_type(code: Option<i32>, shape: Option<&TensorShapeProto>) -> TensorType {
    let shape = shape.map(|shape| shape.dim.iter().map(|dim| length(dim.value.as_ref())).collect());
    TensorType { dtype: dtype(code), shape }
}

fn length(value: Option<&dimension::Value>) -> Dim {
    match value {
        Some(&dimension::Value::DimValue(length)) => fixed_length(length),
        Some(dimension::Value::DimParam(name)) => named_length(name),
        None => Dim::UNKNOWN,
    }
}
