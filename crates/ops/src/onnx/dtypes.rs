//! ONNX's codes for element types.

use opscope_ir::{AttributeValue, DType};

/// The element types with their ONNX names, in the order of their codes from 1.
const ELEMENT_TYPES: &[(DType, &str)] = &[
    (DType::Float32, "float"),
    (DType::Uint8, "uint8"),
    (DType::Int8, "int8"),
    (DType::Uint16, "uint16"),
    (DType::Int16, "int16"),
    (DType::Int32, "int32"),
    (DType::Int64, "int64"),
    (DType::String, "string"),
    (DType::Bool, "bool"),
    (DType::Float16, "float16"),
    (DType::Float64, "double"),
    (DType::Uint32, "uint32"),
    (DType::Uint64, "uint64"),
    (DType::Complex64, "complex64"),
    (DType::Complex128, "complex128"),
    (DType::Bfloat16, "bfloat16"),
    (DType::Float8E4M3Fn, "float8e4m3fn"),
    (DType::Float8E4M3Fnuz, "float8e4m3fnuz"),
    (DType::Float8E5M2, "float8e5m2"),
    (DType::Float8E5M2Fnuz, "float8e5m2fnuz"),
    (DType::Uint4, "uint4"),
    (DType::Int4, "int4"),
    (DType::Float4E2M1Fn, "float4e2m1"),
    (DType::Float8E8M0Fnu, "float8e8m0"),
    (DType::Uint2, "uint2"),
    (DType::Int2, "int2"),
    (DType::Float6E2M3Fn, "float6e2m3"),
    (DType::Float6E3M2Fn, "float6e3m2"),
];

/// The element type for a `TensorProto.DataType` code, such as `Cast`'s `to`.
pub fn dtype(code: i64) -> Option<DType> {
    ELEMENT_TYPES.get(usize::try_from(code).ok()?.checked_sub(1)?).map(|&(dtype, _)| dtype)
}

/// The inverse of [`dtype`].
pub fn dtype_code(dtype: DType) -> Option<i32> {
    (1..).zip(ELEMENT_TYPES).find(|(_, entry)| entry.0 == dtype).map(|(code, _)| code)
}

/// ONNX's name for an element type.
pub fn dtype_name(dtype: DType) -> Option<&'static str> {
    ELEMENT_TYPES.iter().find(|entry| entry.0 == dtype).map(|&(_, name)| name)
}

/// The element type that ONNX calls `name`, in any letter case: `float`, `DOUBLE`.
pub fn dtype_named(name: &str) -> Option<DType> {
    ELEMENT_TYPES.iter().find(|entry| entry.1.eq_ignore_ascii_case(name)).map(|&(dtype, _)| dtype)
}

/// The element type that an attribute gives: by code, by a tensor of that type or, in opset 1, by name.
pub fn element_type(attribute: &AttributeValue) -> Option<DType> {
    match attribute {
        AttributeValue::Tensor(tensor) => Some(tensor.dtype),
        _ => attribute.as_int().map_or_else(|| dtype_named(attribute.as_str()?), dtype),
    }
}
