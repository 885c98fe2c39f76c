//! Shapes, and the tensors that are written in a graph.

use opscope_ir::{DType, Data, Dim, Shape, Source, Tensor, limits};
use opscope_ops::tensorflow::DataType;

use super::{
    message::Message,
    numbers::{shape, tensor},
};
use crate::Input;

/// A length of -1 is open. `None` if the rank is too.
pub fn lengths(stored: Message<'_>) -> Option<impl Iterator<Item = i64>> {
    (stored.int(shape::UNKNOWN_RANK) == 0).then(|| stored.all(shape::DIMS).map(|dim| dim.int(shape::SIZE)))
}

pub fn shape(stored: Message) -> Option<Shape> {
    Some(lengths(stored)?.map(|length| if length < 0 { Dim::UNKNOWN } else { length.into() }).collect())
}

pub fn dims(stored: Message) -> Vec<u64> {
    lengths(stored).into_iter().flatten().map(|length| length.max(0) as u64).collect()
}

/// A tensor without values. A type that opscope lacks is shown as bytes.
pub fn declared(ty: DataType, shape: Message, reason: &str) -> Tensor {
    Tensor::without_data(ty.dtype().unwrap_or(DType::Uint8), dims(shape), reason)
}

/// A list of values may be shorter than its tensor, and then its last repeats. `room` is how many bytes all such
/// repetitions may still take.
pub fn read(input: &Input, stored: Message, room: &mut u64) -> Tensor {
    let ty = DataType(stored.int(tensor::DTYPE));
    let mut own = declared(ty, stored.get(tensor::SHAPE), "the values of its type cannot be shown");
    let (content, elements) = (stored.get(tensor::CONTENT).0, own.elements());
    match ty.dtype() {
        Some(DType::String) => {
            let strings: Vec<_> = stored.all(tensor::STRINGS).map(|string| string.0.to_vec()).collect();
            if strings.len() as u64 == elements {
                own.data = Data::Strings(strings);
            }
        }
        // Narrower elements take a byte each.
        Some(dtype) if dtype.bits() < 8 => {}
        Some(_) if !content.is_empty() => own.data = Data::Raw(input.source_of(content)),
        Some(dtype) => own.data = listed(input, stored, &own, dtype.bytes_for(1) as usize, room),
        None => {}
    }
    own
}

fn listed(input: &Input, stored: Message, own: &Tensor, width: usize, room: &mut u64) -> Data {
    let (field, is_varints) = match own.dtype {
        DType::Float32 => (tensor::FLOATS, false),
        DType::Float64 => (tensor::DOUBLES, false),
        DType::Complex64 => (tensor::COMPLEX64S, false),
        DType::Complex128 => (tensor::COMPLEX128S, false),
        DType::Float16 | DType::Bfloat16 => (tensor::HALVES, true),
        DType::Bool => (tensor::BOOLS, true),
        DType::Int64 => (tensor::INT64S, true),
        DType::Uint32 => (tensor::UINT32S, true),
        DType::Uint64 => (tensor::UINT64S, true),
        dtype if dtype.is_float() => (tensor::FLOAT8S, false),
        _ => (tensor::INTS, true),
    };
    let (first_run, size) = (stored.get(field).0, own.byte_size());
    let mut bytes: Vec<u8> = match is_varints {
        true => stored.ints(field).flat_map(|number| number.to_le_bytes().into_iter().take(width)).collect(),
        false if first_run.len() as u64 == size => return Data::Raw(input.source_of(first_run)),
        false => stored.all(field).flat_map(|run| run.0).copied().collect(),
    };
    bytes.resize(bytes.len().max(width), 0);
    if bytes.len() == width && own.elements() > limits::FOLLOWED_ELEMENTS as u64 {
        return Data::Strided { source: Source::Memory(bytes.into()), offset: 0, strides: vec![0; own.dims.len()] };
    }
    let lacking = size.saturating_sub(bytes.len() as u64);
    let Some(left) = room.checked_sub(lacking) else {
        return Data::Raw(Source::Missing("its last value repeats more often than opscope's limit allows".into()));
    };
    *room = left;
    let last = bytes[bytes.len() - width..].to_vec();
    bytes.extend(last.iter().cycle().take(lacking as usize));
    bytes.truncate(if size == 0 { 0 } else { bytes.len() });
    Data::Raw(Source::Memory(bytes.into()))
}
