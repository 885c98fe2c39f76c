//! Tensors. Only their headers are read; their data is recorded by position.

use std::sync::Arc;

use opscope_ir::{DType, Data, Source, Tensor};
use opscope_onnx_proto::{SparseTensorProtoLazyView, TensorHeaderLazyView, tensor_proto::DataLocation};

use super::{Reader, Result, decode, decode_merged, text, types};
use crate::{ReadError, onnx::numbers::tensor::*, protobuf::payloads};

impl<'a> Reader<'a> {
    /// `pieces` are the bytes that `header` was decoded from.
    pub(super) fn tensor(&mut self, header: &TensorHeaderLazyView<'a>, pieces: &[&'a [u8]]) -> Result<Arc<Tensor>> {
        let name = header.name.unwrap_or_default();
        let dims = self.builder.lengths(name, &header.dims);
        let Some(dtype) = types::dtype(header.data_type) else {
            return Ok(self.builder.tensor_of_unknown_type(name, dims, header.data_type.unwrap_or_default()));
        };
        let size = dtype.bytes_for(dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim)));
        let data = match header.raw_data {
            _ if header.data_location == Some(DataLocation::EXTERNAL) => {
                Data::Raw(self.external.source(&header.external_data, size)?)
            }
            _ if dtype == DType::String => Data::Strings(header.string_data.iter().map(|s| s.to_vec()).collect()),
            Some(raw) if !raw.is_empty() => Data::Raw(self.input.source_of(raw)),
            Some(_) if let Some(lender) = self.options.lenders.get(&text(header.name)) => {
                let source = Source::Lent(lender.clone(), 0..size);
                self.lent.insert(text(header.name), source.clone());
                Data::Raw(source)
            }
            _ => self.listed_data(dtype, pieces),
        };
        Ok(self.builder.checked_tensor(name, Tensor { dtype, dims, data }))
    }

    pub(super) fn sparse_tensor(&mut self, proto: &SparseTensorProtoLazyView<'a>) -> Result<Arc<Tensor>> {
        let (values, indices) = (proto.values.fragments(), proto.indices.fragments());
        let header = decode_merged(values)?;
        let values = self.tensor(&header, values)?;
        let indices = match indices {
            [] => None,
            _ => Some(self.tensor(&decode_merged(indices)?, indices)?),
        };
        Ok(self.builder.sparse_tensor(header.name.unwrap_or_default(), &proto.dims, values, indices))
    }

    /// The data in `float_data` and its kin. Packed or not, its pieces joined are one run of floats or varints.
    fn listed_data(&self, dtype: DType, pieces: &[&[u8]]) -> Data {
        let (number, encoding): (_, fn(Source) -> Data) = match dtype {
            DType::Float32 | DType::Complex64 => (FLOAT_DATA, Data::Raw),
            DType::Float64 | DType::Complex128 => (DOUBLE_DATA, Data::Raw),
            DType::Int64 => (INT64_DATA, Data::Varints),
            DType::Uint32 | DType::Uint64 => (UINT64_DATA, Data::Varints),
            _ => (INT32_DATA, Data::Varints),
        };
        let mut runs = pieces.iter().flat_map(|piece| payloads(piece, number));
        let first = runs.next().unwrap_or_default();
        encoding(match runs.next() {
            None => self.input.source_of(first),
            Some(second) => Source::Memory([first, second].into_iter().chain(runs).flatten().copied().collect()),
        })
    }
}

pub fn refuse_bare(message: &[u8]) -> ReadError {
    let header: TensorHeaderLazyView = decode(message).unwrap_or_default();
    let ty = types::dtype(header.data_type).map(|dtype| format!(" ({dtype}{:?})", &header.dims[..]));
    ReadError::new(format!("this is a single ONNX tensor{}, not a model", ty.unwrap_or_default()))
        .with_hint("such files are a model's test data; open the .onnx file that came with it")
}
