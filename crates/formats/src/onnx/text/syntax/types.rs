//! Types and tensors.

use opscope_ir::DType;
use opscope_onnx_proto::strings::{
    StringStringEntryProto, TensorProto, TensorShapeProto, TypeProto, ValueInfoProto,
    tensor_proto::DataLocation,
    tensor_shape_proto::{Dimension, dimension},
    type_proto::{self, Value},
};
use opscope_ops::onnx::{dtype, dtype_code, dtype_named};

use super::cursor::{Cursor, Result};

const NO_ELEMENT_TYPE: &str = "undefined";

pub fn sees_container(cursor: &Cursor) -> bool {
    matches!(&*cursor.peek_word().to_ascii_lowercase(), "seq" | "map" | "optional" | "sparse_tensor" | "opaque")
}

pub fn sees_type(cursor: &Cursor) -> bool {
    sees_container(cursor) || element_named(cursor.peek_word()).is_some() || cursor.peek_word() == NO_ELEMENT_TYPE
}

/// A name, after its type if it has one.
pub fn value_info(cursor: &mut Cursor) -> Result<ValueInfoProto> {
    let mut ahead = *cursor;
    ahead.name()?;
    let is_typed = ahead.sees_name() || ahead.sees("[") || ahead.sees("(");
    let ty = is_typed.then(|| value_type(cursor)).transpose()?;
    Ok(ValueInfoProto { r#type: ty.into(), name: Some(cursor.name()?), ..Default::default() })
}

pub fn value_type(cursor: &mut Cursor) -> Result<TypeProto> {
    let value = if sees_container(cursor) {
        let keyword = cursor.word().to_ascii_lowercase();
        cursor.expect("(")?;
        let container = cursor.nested(|cursor| container(cursor, &keyword))?;
        cursor.expect(")")?;
        container
    } else {
        type_proto::Tensor { elem_type: element(cursor)?, shape: shape(cursor)?.into() }.into()
    };
    Ok(TypeProto { value: Some(value), denotation: None })
}

/// What is between the brackets of `seq(…)` and its kin.
fn container(cursor: &mut Cursor, keyword: &str) -> Result<Value> {
    let inner = |cursor: &mut Cursor| (!cursor.sees(")")).then(|| value_type(cursor)).transpose();
    let dotted =
        |cursor: &mut Cursor| cursor.sees_name().then(|| cursor.path().map(|parts| parts.join("."))).transpose();
    Ok(match keyword {
        "seq" => type_proto::Sequence { elem_type: inner(cursor)?.into() }.into(),
        "optional" => type_proto::Optional { elem_type: inner(cursor)?.into() }.into(),
        "sparse_tensor" => {
            type_proto::SparseTensor { elem_type: element(cursor)?, shape: shape(cursor)?.into() }.into()
        }
        "map" => {
            let key_type = element(cursor)?;
            cursor.expect(",")?;
            type_proto::Map { key_type, value_type: inner(cursor)?.into() }.into()
        }
        _ => {
            let first = dotted(cursor)?;
            let (domain, name) = if cursor.eat(",") { (first, dotted(cursor)?) } else { (None, first) };
            type_proto::Opaque { domain, name }.into()
        }
    })
}

/// NumPy's names are taken too: people type `float32` for `float`.
fn element_named(word: &str) -> Option<i32> {
    dtype_code(dtype_named(word).or_else(|| DType::from_name(word))?)
}

fn element(cursor: &mut Cursor) -> Result<Option<i32>> {
    let code = element_named(cursor.peek_word());
    if code.is_none() && cursor.peek_word() != NO_ELEMENT_TYPE {
        return Err(cursor.expected("a type, such as float or int64"));
    }
    cursor.word();
    Ok(code)
}

/// No brackets mean a scalar, and empty ones an unknown rank.
fn shape(cursor: &mut Cursor) -> Result<Option<TensorShapeProto>> {
    // In a tensor without axes, the brackets may hold its external data instead.
    let mut ahead = *cursor;
    if !ahead.eat("[") || (ahead.sees("\"") && ahead.string().is_ok() && ahead.sees(":")) {
        return Ok(Some(TensorShapeProto::default()));
    }
    let dim = cursor.list("[]", axis)?;
    Ok((!dim.is_empty()).then_some(TensorShapeProto { dim }))
}

fn axis(cursor: &mut Cursor) -> Result<Dimension> {
    let value = if cursor.eat("?") {
        None
    } else if cursor.sees_name() {
        Some(dimension::Value::DimParam(cursor.name()?))
    } else {
        Some(dimension::Value::DimValue(cursor.number("a length, a name or '?'")?))
    };
    Ok(Dimension { value, denotation: None })
}

/// The data of a tensor of type `ty`: `{elements}`, `[external data]`, or `...` where a printer left it out.
pub fn tensor(cursor: &mut Cursor, ty: &TypeProto, name: Option<String>) -> Result<TensorProto> {
    let (dims, data_type) =
        dense(ty).ok_or_else(|| cursor.error("only a tensor type with fixed lengths can have data"))?;
    let mut tensor = TensorProto { name, dims, data_type: Some(data_type), ..Default::default() };
    if cursor.sees("[") {
        (tensor.external_data, tensor.data_location) = (cursor.list("[]", entry)?, Some(DataLocation::EXTERNAL));
    } else if !cursor.eat("...") {
        elements(cursor, &mut tensor, dtype(data_type.into()))?;
    }
    Ok(tensor)
}

fn dense(ty: &TypeProto) -> Option<(Vec<i64>, i32)> {
    let Some(Value::TensorType(tensor)) = &ty.value else { return None };
    let length = |axis: &Dimension| match axis.value {
        Some(dimension::Value::DimValue(length)) => Some(length),
        _ => None,
    };
    Some((tensor.shape.as_option()?.dim.iter().map(length).collect::<Option<_>>()?, tensor.elem_type?))
}

fn elements(cursor: &mut Cursor, tensor: &mut TensorProto, dtype: Option<DType>) -> Result<()> {
    fn numbers<T: std::str::FromStr>(cursor: &mut Cursor, what: &str) -> Result<Vec<T>> {
        cursor.list("{}", |cursor| cursor.number(what))
    }
    match dtype {
        Some(DType::String) => {
            tensor.string_data = cursor.list("{}", |cursor| cursor.string().map(String::into_bytes))?
        }
        Some(DType::Float32 | DType::Complex64) => tensor.float_data = numbers(cursor, "a number")?,
        Some(DType::Float64 | DType::Complex128) => tensor.double_data = numbers(cursor, "a number")?,
        Some(DType::Int64) => tensor.int64_data = numbers(cursor, "an integer")?,
        Some(DType::Uint32 | DType::Uint64) => tensor.uint64_data = numbers(cursor, "an integer without a sign")?,
        Some(narrow) if narrow.is_float() => {
            tensor.int32_data = numbers(cursor, &format!("an integer, as a {narrow} is written as its bits"))?;
        }
        _ => tensor.int32_data = numbers(cursor, "an integer")?,
    }
    Ok(())
}

/// `"key": "value"`
pub fn entry(cursor: &mut Cursor) -> Result<StringStringEntryProto> {
    let key = cursor.string()?;
    cursor.expect(":")?;
    Ok(StringStringEntryProto { key: Some(key), value: Some(cursor.string()?) })
}
