//! Tensors, to and from their stored form. Only small ones keep their values.

use opscope_ir::{BlockType, Blocks, DType, Data, Source, Tensor, limits};
use serde_json::Value as Json;

use super::document;
use crate::{
    dtype_named,
    json_text::{element_bytes, float_to_json},
};

const NO_VALUES: &str = "the JSON file does not hold its values";

pub fn encode(tensor: &Tensor) -> document::Tensor {
    if tensor.elements() <= limits::JSON_ELEMENTS { encode_whole(tensor) } else { without_values(tensor) }
}

pub fn encode_whole(tensor: &Tensor) -> document::Tensor {
    if let Some(blocks) = tensor.blocks() {
        return document::Tensor { bytes: blocks.source.read().ok().map(hex::encode), ..without_values(tensor) };
    }
    let data = elements(tensor);
    let bytes = data.is_none().then(|| tensor.dense_bytes().ok().map(hex::encode)).flatten();
    document::Tensor { data, bytes, ..without_values(tensor) }
}

fn without_values(tensor: &Tensor) -> document::Tensor {
    document::Tensor {
        dtype: Some(tensor.dtype.to_string()),
        shape: Some(tensor.dims.clone()),
        block_type: tensor.blocks().map(|blocks| blocks.type_name().to_owned()),
        stored_bytes: tensor.blocks().filter(|blocks| blocks.block_type.is_none()).map(|blocks| blocks.bytes),
        sha256: tensor.recorded_checksum().map(|checksum| checksum.to_string()),
        ..<_>::default()
    }
}

fn elements(tensor: &Tensor) -> Option<Vec<Json>> {
    if let Data::Strings(strings) = &tensor.data {
        return (strings.len() as u64 == tensor.elements()).then(|| strings.iter().map(|s| encode_text(s)).collect());
    }
    Some(match tensor.dtype {
        DType::Bool => tensor.to_i64s().ok()?.into_iter().map(|bit| (bit != 0).into()).collect(),
        DType::Uint64 => {
            tensor.dense_bytes().ok()?.as_chunks().0.iter().map(|&b| u64::from_le_bytes(b).into()).collect()
        }
        dtype if dtype.is_integer() && dtype.bits() >= 8 => {
            tensor.to_i64s().ok()?.into_iter().map(Json::from).collect()
        }
        DType::Float64 => tensor.to_f64s().ok()?.into_iter().map(float_to_json).collect(),
        DType::Float32 | DType::Float16 | DType::Bfloat16 => {
            let shortest = |value: f64| (value as f32).to_string().parse().ok().filter(|&s| s as f32 == value as f32);
            tensor.to_f64s().ok()?.into_iter().map(|value| float_to_json(shortest(value).unwrap_or(value))).collect()
        }
        _ => return None,
    })
}

pub fn decode(stored: &document::Tensor) -> Result<Tensor, String> {
    let tensor = decode_values(stored)?;
    Ok(match stored.sha256.as_ref().filter(|_| stored.data.is_none() && stored.bytes.is_none()) {
        Some(checksum) => tensor.with_only_checksum(checksum.to_ascii_lowercase().into()),
        None => tensor,
    })
}

fn decode_values(stored: &document::Tensor) -> Result<Tensor, String> {
    let dtype = dtype_named(stored.dtype.as_deref().ok_or("a stored tensor needs a \"dtype\"")?)?;
    let dims = stored.shape.clone().ok_or("a stored tensor needs a \"shape\" of whole numbers")?;
    let absent = Tensor::without_data(dtype, dims.clone(), NO_VALUES);
    if let Some(name) = &stored.block_type {
        return Ok(Tensor { data: Data::Blocks(decode_blocks(stored, name, &absent)?), ..absent });
    }
    match (&stored.data, &stored.bytes) {
        (Some(data), _) => {
            let data = flattened(data);
            if data.len() as u64 != absent.elements() {
                return Err(format!(
                    "\"data\" has {} elements where the shape needs {}",
                    data.len(),
                    absent.elements()
                ));
            }
            let misfit = |element: &Json| format!("{element} is not a value that \"data\" can hold as {dtype}");
            if dtype == DType::String {
                let strings = data.into_iter().map(|text| decode_text(text).ok_or_else(|| misfit(text)));
                return Ok(Tensor { dtype, dims, data: Data::Strings(strings.collect::<Result<_, _>>()?) });
            }
            let mut bytes = Vec::new();
            for element in data {
                bytes.extend(element_bytes(dtype, element).ok_or_else(|| misfit(element))?);
            }
            Ok(Tensor::from_bytes(dtype, dims, bytes))
        }
        (None, Some(digits)) => match hex::decode(digits) {
            Ok(bytes) if bytes.len() as u64 == absent.byte_size() => Ok(Tensor::from_bytes(dtype, dims, bytes)),
            _ => Err(format!("\"bytes\" must be {} bytes in hexadecimal", absent.byte_size())),
        },
        (None, None) => Ok(absent),
    }
}

fn decode_blocks(stored: &document::Tensor, name: &str, absent: &Tensor) -> Result<Blocks, String> {
    if absent.dtype != DType::Float32 || stored.data.is_some() {
        return Err("a tensor with a \"block_type\" is float32, and has no \"data\"".into());
    }
    let block_type = BlockType::named(name);
    let bytes = block_type.map(|known| known.bytes_for(absent.elements())).or(stored.stored_bytes);
    let bytes = bytes.ok_or_else(|| format!("the block type {name:?} is not known, so it needs \"stored_bytes\""))?;
    let source = match stored.bytes.as_ref().map(hex::decode) {
        None => Source::Missing(NO_VALUES.into()),
        Some(Ok(blocks)) if blocks.len() as u64 == bytes => Source::Memory(blocks.into()),
        Some(_) => return Err(format!("\"bytes\" must be {bytes} bytes in hexadecimal")),
    };
    Ok(Blocks { block_type, source, bytes })
}

/// A sparse weight is stored dense, so every element counts as present.
pub fn as_sparse(dense: Tensor) -> Tensor {
    let count = dense.elements();
    let indices = match &dense.data {
        Data::Raw(Source::Memory(_)) => Tensor::from_i64s(vec![count], &(0..count as i64).collect::<Vec<_>>()),
        Data::Raw(_) => Tensor::without_data(DType::Int64, vec![count], NO_VALUES),
        _ => return dense,
    };
    let values = Tensor { dtype: dense.dtype, dims: vec![count], data: dense.data };
    Tensor {
        dtype: dense.dtype,
        dims: dense.dims,
        data: Data::Sparse { values: values.into(), indices: indices.into() },
    }
}

/// Programs write `array.tolist()`, which is nested.
fn flattened(data: &[Json]) -> Vec<&Json> {
    data.iter().flat_map(|item| item.as_array().map_or_else(|| vec![item], |row| flattened(row))).collect()
}

/// A string, or `{"bytes": hex}` if it is not UTF-8.
pub fn encode_text(bytes: &[u8]) -> Json {
    str::from_utf8(bytes).map_or_else(|_| serde_json::json!({ "bytes": hex::encode(bytes) }), Json::from)
}

pub fn decode_text(text: &Json) -> Option<Vec<u8>> {
    text.as_str().map(Vec::from).or_else(|| hex::decode(text.get("bytes")?.as_str()?).ok())
}
