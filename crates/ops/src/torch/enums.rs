//! PyTorch's enumerations, which its files store as numbers.

use opscope_ir::{AttributeValue, DType};

use super::Argument;

/// `c10::ScalarType`, in order. Types that NumPy has are spelled as it spells them.
#[rustfmt::skip]
const SCALAR_TYPES: &[&str] = &[
    "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32", "complex64", "complex128",
    "bool", "qint8", "quint8", "qint32", "bfloat16", "quint4x2", "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8",
    "bits16", "float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz", "uint16", "uint32", "uint64",
    "uint1", "uint2", "uint3", "uint4", "uint5", "uint6", "uint7", "int1", "int2", "int3", "int4", "int5", "int6",
    "int7", "float8_e8m0fnu", "float4_e2m1fn_x2",
];
const LAYOUTS: &[&str] =
    &["strided", "sparse_coo", "sparse_csr", "mkldnn", "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"];
const MEMORY_FORMATS: &[&str] = &["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"];
const QUANTIZATION_SCHEMES: &[&str] = &[
    "per_tensor_affine",
    "per_channel_affine",
    "per_tensor_symmetric",
    "per_channel_symmetric",
    "per_channel_affine_float_qparams",
];

/// The element type that a `ScalarType` number stands for.
pub fn dtype_from_code(code: i64) -> Option<DType> {
    dtype_from_name(SCALAR_TYPES.get(usize::try_from(code).ok()?)?)
}

/// The element type that PyTorch calls `name`, without `torch.`. A quantized or packed type is the integer that stores it.
pub fn dtype_from_name(name: &str) -> Option<DType> {
    match name {
        "half" => Some(DType::Float16),
        "float" => Some(DType::Float32),
        "double" => Some(DType::Float64),
        "short" => Some(DType::Int16),
        "int" | "qint32" => Some(DType::Int32),
        "long" => Some(DType::Int64),
        "qint8" => Some(DType::Int8),
        "bits16" => Some(DType::Uint16),
        "quint8" | "quint4x2" | "quint2x4" | "float4_e2m1fn_x2" => Some(DType::Uint8),
        _ if name.starts_with("bits") => Some(DType::Uint8),
        _ => DType::from_name(name),
    }
}

/// The `ScalarType` number of an element type.
pub fn dtype_code(dtype: DType) -> Option<i64> {
    SCALAR_TYPES.iter().position(|&name| name == dtype.name()).map(|code| code as i64)
}

/// Turns the number given for an enumerated argument into its name, and leaves every other value alone.
pub fn spell(argument: &Argument, value: AttributeValue) -> AttributeValue {
    let names: &[&str] = match (argument.ty.base_name(), argument.name.as_str()) {
        ("ScalarType", _) | ("int", "dtype") => SCALAR_TYPES,
        ("Layout", _) | ("int", "layout") => LAYOUTS,
        ("MemoryFormat", _) | ("int", "memory_format") => MEMORY_FORMATS,
        ("QScheme", _) => QUANTIZATION_SCHEMES,
        ("int", "reduction") => &["none", "mean", "sum"],
        ("int", "interpolation_mode") => &["bilinear", "nearest", "bicubic"],
        ("int", "padding_mode") => &["zeros", "border", "reflection"],
        _ => &[],
    };
    let name = match value {
        AttributeValue::Int(code) => usize::try_from(code).ok().and_then(|code| names.get(code)),
        _ => None,
    };
    name.map_or(value, |&name| AttributeValue::Symbol(name.to_owned()))
}
