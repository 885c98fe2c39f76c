//! The types of tensors, and the data of constant ones.

use std::sync::Arc;

use opscope_ir::{DType, Data, Dim, Level, Source, SparseLayout, Tensor, TensorType, Type};
use opscope_ops::tflite::tensor_type;

use super::{
    Reader,
    buffers::{BufferId, COMPRESSED, missing},
    schema,
};
use crate::flatbuffer::{Result, Table};

pub fn dtype(tensor: schema::Tensor) -> Result<Option<DType>> {
    Ok(tensor_type(tensor.element_type()?).and_then(DType::from_spelling))
}

/// An empty shape is a scalar's or an unknown one. Only newer files say which, and `is_scalar` decides for the others.
pub fn declared_type(tensor: schema::Tensor, is_scalar: bool) -> Result<Type> {
    if let Some(handle @ ("RESOURCE" | "VARIANT")) = tensor_type(tensor.element_type()?) {
        return Ok(Type::Opaque(handle.to_lowercase().into()));
    }
    // Where the signature has -1, the shape has a 1 that means nothing.
    let signature = tensor.shape_signature()?;
    let lengths = if signature.is_empty() { tensor.shape()? } else { signature };
    let has_rank = !lengths.is_empty() || is_scalar || tensor.has_rank()?;
    let length = |&length: &i32| if length < 0 { Dim::UNKNOWN } else { i64::from(length).into() };
    let shape = has_rank.then(|| lengths.iter().map(length).collect());
    Ok(Type::Tensor(TensorType { dtype: dtype(tensor)?, shape }))
}

/// A tensor that has no data, in the shape that is stored.
pub fn without_data(stored: schema::Tensor, source: Source) -> Result<Tensor> {
    let dims = stored.shape()?.into_iter().map(|length| length.max(0) as u64).collect();
    Ok(Tensor { dtype: dtype(stored)?.unwrap_or(DType::Uint8), dims, data: Data::Raw(source) })
}

impl<'a> Reader<'a> {
    /// `None` for a tensor whose buffer is empty.
    pub(super) fn constant(&mut self, stored: schema::Tensor<'a>) -> Result<Option<Arc<Tensor>>> {
        let id = match stored.external_buffer()? {
            0 => BufferId::Own(stored.buffer()?),
            id => BufferId::External(id),
        };
        let Some(source) = self.buffers.source(id)? else { return Ok(None) };
        let mut tensor = without_data(stored, source.clone())?;
        let is_plain = |tensor: &Tensor| !matches!(tensor.data, Data::Levels { .. });
        let sparsity = stored.sparsity()?;
        let same =
            self.buffers.tensors.get(&id).filter(|first| (first.dtype, &first.dims) == (tensor.dtype, &tensor.dims));
        if let Some(same) = same.filter(|first| is_plain(first) && sparsity.is_none()) {
            return Ok(Some(same.clone()));
        }
        tensor.data = match (source.size(), sparsity) {
            (Err(_), _) => Data::Raw(source),
            _ if dtype(stored)?.is_none() => Data::Raw(missing("an element type is unknown, so it is shown as bytes")),
            (Ok(size), _) if tensor.dtype == DType::String => {
                self.file.charge(size.try_into().unwrap_or(usize::MAX))?;
                let strings = source.read().ok().and_then(|bytes| strings(&bytes));
                let strings = strings.filter(|strings| strings.len() as u64 == tensor.elements());
                strings.map_or_else(|| Data::Raw(missing("a list of strings is damaged")), Data::Strings)
            }
            (Ok(size), Some(sparsity)) => {
                let count = size.saturating_mul(8) / u64::from(tensor.dtype.bits());
                let values = Arc::new(Tensor { dtype: tensor.dtype, dims: vec![count], data: Data::Raw(source) });
                Data::Levels { values, layout: Arc::new(sparse_layout(sparsity)?) }
            }
            (Ok(size), None) if size < tensor.byte_size() && self.buffers.are_compressed => {
                Data::Raw(missing(COMPRESSED))
            }
            // Runtimes let a buffer be longer than its tensor. With narrow types, that would mean another packing.
            (Ok(size), None) if size > tensor.byte_size() && tensor.dtype.bits() >= 8 => {
                Data::Raw(source.part(0..tensor.byte_size()))
            }
            _ => Data::Raw(source),
        };
        let tensor = Arc::new(tensor);
        self.buffers.tensors.entry(id).or_insert_with(|| tensor.clone());
        Ok(Some(tensor))
    }
}

/// A count, the offset of each string and of the end, and then the strings.
fn strings(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (&count, offsets) = bytes.as_chunks().0.split_first()?;
    let offsets = offsets.get(..=u32::from_le_bytes(count) as usize)?;
    let offset = |word: [u8; 4]| u32::from_le_bytes(word) as usize;
    offsets.windows(2).map(|ends| Some(bytes.get(offset(ends[0])..offset(ends[1]))?.to_vec())).collect()
}

fn sparse_layout(sparsity: schema::SparsityParameters) -> Result<SparseLayout> {
    let positions = |list: Vec<i32>| list.into_iter().map(|position| position as usize).collect();
    let level = |level: schema::DimensionMetadata| match level.is_compressed()? {
        false => Ok(Level::Dense(level.dense_size()?.max(0) as u64)),
        true => Ok(Level::Compressed {
            segments: indices(level.array_segments_type()?, level.array_segments()?)?,
            indices: indices(level.array_indices_type()?, level.array_indices()?)?,
        }),
    };
    Ok(SparseLayout {
        traversal_order: positions(sparsity.traversal_order()?),
        block_map: positions(sparsity.block_map()?),
        levels: sparsity.dim_metadata()?.into_iter().map(level).collect::<Result<_>>()?,
    })
}

fn indices(tag: u8, table: Option<Table>) -> Result<Arc<Tensor>> {
    let (dtype, bytes): (_, Vec<u8>) = match (tag, table) {
        (schema::INT32_VECTOR, Some(table)) => {
            (DType::Int32, schema::Int32Vector::from(table).values()?.into_iter().flat_map(i32::to_le_bytes).collect())
        }
        (schema::UINT16_VECTOR, Some(table)) => (
            DType::Uint16,
            schema::Uint16Vector::from(table).values()?.into_iter().flat_map(u16::to_le_bytes).collect(),
        ),
        (schema::UINT8_VECTOR, Some(table)) => (DType::Uint8, schema::Uint8Vector::from(table).values()?),
        _ => (DType::Uint8, Vec::new()),
    };
    let count = bytes.len() as u64 / dtype.bytes_for(1);
    Ok(Arc::new(Tensor::from_bytes(dtype, vec![count], bytes)))
}
