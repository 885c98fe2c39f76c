//! Stored numbers of any width.

use std::sync::Arc;

use opscope_ir::{DType, Data, Diagnostic, GraphId, Packing, Source, Subject, Tensor, ValueId};

use super::Reader;

#[derive(Clone)]
pub struct Codes {
    pub tensor: Arc<Tensor>,
    /// For a width that no element type has. The tensor then holds bytes.
    pub packing: Option<Packing>,
}

impl Codes {
    pub fn plain(dtype: DType, dims: Vec<u64>, source: Source) -> Self {
        Self { tensor: Arc::new(Tensor { dtype, dims, data: Data::Raw(source) }), packing: None }
    }

    /// Unsigned numbers of 1 to 8 bits, without padding.
    pub fn packed(bits: u32, dims: Vec<u64>, source: Source, high_bits_first: bool) -> Self {
        if bits == 8 {
            return Self::plain(DType::Uint8, dims, source);
        }
        let (length, outer) = dims.split_last().unwrap_or((&1, &[]));
        let row_bits = length.saturating_mul(bits.into());
        let bytes = match row_bits % 8 {
            0 => [outer, &[row_bits / 8]].concat(),
            _ => vec![product(outer).saturating_mul(row_bits).div_ceil(8)],
        };
        let packing = Packing { bits, row_bits, high_bits_first, ..Packing::new(DType::Uint8, dims) };
        Self { packing: Some(packing), ..Self::plain(DType::Uint8, bytes, source) }
    }

    pub fn dims(&self) -> &[u64] {
        self.packing.as_ref().map_or(&self.tensor.dims, |packing| &packing.dims)
    }

    pub fn bits(&self) -> u32 {
        self.packing.as_ref().map_or(self.tensor.dtype.bits(), |packing| packing.bits)
    }

    pub fn source(&self) -> Source {
        match &self.tensor.data {
            Data::Raw(source) => source.clone(),
            _ => {
                self.tensor.dense_bytes().map_or_else(|error| Source::Missing(error.to_string().into()), Source::Memory)
            }
        }
    }
}

pub fn product(dims: &[u64]) -> u64 {
    dims.iter().fold(1, |count, &length| count.saturating_mul(length))
}

impl Reader<'_> {
    pub(super) fn weight(&mut self, graph: GraphId, name: &str, tensor: Arc<Tensor>) -> ValueId {
        let name = self.qualified(name);
        let size = if let Data::Raw(source) = &tensor.data { source.size().ok() } else { None };
        let misfit = size.filter(|&size| size != tensor.byte_size());
        let message =
            misfit.map(|size| format!("'{name}' holds {size} bytes, which does not fit its type {}", tensor.ty()));
        let value = self.model.add_weight(graph, name, tensor);
        self.diagnostics.extend(message.map(|message| Diagnostic::error(Subject::Value(value), message)));
        value
    }
}
