//! Stored tensors. Their data stays where it is until something asks for it.

mod blocks;
mod checksum;
mod decoder;
mod dense;
mod describe;
mod elements;
mod levels;
mod palette;
mod quantization;
mod reader;
mod rounding;
mod scaling;
mod source;

use std::sync::Arc;

pub use blocks::{BlockType, Blocks};
use bytes::Bytes;
pub use decoder::{Decoder, Weight};
pub use levels::{Level, SparseLayout};
pub use palette::Palette;
pub use quantization::{Affine, Codebook, Granularity, Packing, Quantization, Scheme};
pub use source::{DataError, Lender, Source, SourceReader};

use crate::{DType, Dim, TensorType, Type};

#[derive(Clone, Debug)]
pub struct Tensor {
    pub dtype: DType,
    pub dims: Vec<u64>,
    pub data: Data,
}

/// Where a tensor's elements are and how they are encoded.
#[derive(Clone, Debug)]
pub enum Data {
    /// Little-endian and row-major. Types narrower than a byte are packed from the low bits up.
    Raw(Source),
    /// Protobuf varints, one for each element's bits or, for 2- and 4-bit types, for each packed byte.
    Varints(Source),
    /// A view of a raw buffer, with `offset` and `strides` counted in elements.
    Strided {
        source: Source,
        offset: u64,
        strides: Vec<u64>,
    },
    /// Zero but at `indices`, which are linear (`[n]`) or coordinates (`[n, rank]`).
    Sparse {
        values: Arc<Tensor>,
        indices: Arc<Tensor>,
    },
    /// Zero but where the layout puts the values. To operators, it is a dense tensor.
    Levels {
        values: Arc<Tensor>,
        layout: Arc<SparseLayout>,
    },
    /// Quantized blocks that hold their own scales. To operators, it is a float32 tensor.
    Blocks(Blocks),
    Strings(Vec<Vec<u8>>),
}

impl Tensor {
    pub fn from_bytes(dtype: DType, dims: Vec<u64>, bytes: impl Into<Bytes>) -> Self {
        Self { dtype, dims, data: Data::Raw(Source::Memory(bytes.into())) }
    }

    pub fn from_f32s(dims: Vec<u64>, values: &[f32]) -> Self {
        Self::from_bytes(DType::Float32, dims, values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn from_i64s(dims: Vec<u64>, values: &[i64]) -> Self {
        Self::from_bytes(DType::Int64, dims, values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>())
    }

    /// A tensor whose values cannot be had, for the given reason.
    pub fn without_data(dtype: DType, dims: Vec<u64>, reason: &str) -> Self {
        Self { dtype, dims, data: Data::Raw(Source::Missing(reason.into())) }
    }

    #[inline]
    pub fn elements(&self) -> u64 {
        product(&self.dims)
    }

    /// The size of the elements when dense, or of the blocks that hold them.
    pub fn byte_size(&self) -> u64 {
        match &self.data {
            Data::Strings(strings) => strings.iter().map(|string| string.len() as u64).sum(),
            Data::Blocks(blocks) => blocks.bytes,
            _ => self.dtype.bytes_for(self.elements()),
        }
    }

    pub fn blocks(&self) -> Option<&Blocks> {
        if let Data::Blocks(blocks) = &self.data { Some(blocks) } else { None }
    }

    /// `float32[8, 256]`, or `Q4_K[8, 256]` for blocks.
    pub fn type_text(&self) -> String {
        self.blocks().map_or_else(|| self.ty().to_string(), |blocks| format!("{}{:?}", blocks.type_name(), self.dims))
    }

    pub fn ty(&self) -> Type {
        let shape = self.dims.iter().map(|&dim| i64::try_from(dim).map_or(Dim::UNKNOWN, Dim::from)).collect();
        let ty = TensorType { dtype: Some(self.dtype), shape: Some(shape) };
        if matches!(self.data, Data::Sparse { .. }) { Type::Sparse(ty) } else { Type::Tensor(ty) }
    }
}

fn product(dims: &[u64]) -> u64 {
    dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}
