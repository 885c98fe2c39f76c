//! Turning every encoding into raw, row-major bytes.

use bytes::Bytes;

use super::{Data, DataError, Source, SparseLayout, Tensor, blocks, levels::MISFIT};
use crate::limits;

impl Tensor {
    /// The elements as [`Data::Raw`] would hold them. This reads the whole tensor.
    pub fn dense_bytes(&self) -> Result<Bytes, DataError> {
        let bytes = match &self.data {
            Data::Raw(source) => source.read()?,
            Data::Varints(source) => self.unpack_varints(&source.read()?).into(),
            Data::Strided { source, offset, strides } => self.gather_strided(source, *offset, strides)?.into(),
            Data::Sparse { values, indices } => self.scatter_sparse(values, indices)?.into(),
            Data::Levels { values, layout } => self.scatter_levels(values, layout)?.into(),
            Data::Blocks(stored) => {
                let numbers = blocks::read(stored.checked(self.elements())?, &stored.source, 0..self.elements())?;
                return Ok(numbers.into_iter().flat_map(f32::to_le_bytes).collect());
            }
            Data::Strings(_) => return Err(DataError::Invalid("strings are not numbers")),
        };
        let (needed, found) = (self.byte_size(), bytes.len() as u64);
        if needed == found { Ok(bytes) } else { Err(DataError::WrongSize { needed, found }) }
    }

    fn unpack_varints(&self, encoded: &[u8]) -> Vec<u8> {
        let numbers = encoded.split_inclusive(|byte| byte & 0x80 == 0).map(|varint| {
            varint.iter().take(10).enumerate().fold(0, |number, (i, byte)| number | u64::from(byte & 0x7f) << (7 * i))
        });
        let bits = self.dtype.bits() as usize;
        if bits == 6 {
            let codes: Vec<_> = numbers.collect();
            let mut packed = vec![0; (codes.len() * bits).div_ceil(8)];
            codes.iter().enumerate().for_each(|(i, &code)| put_narrow(&mut packed, i, bits, code as u8));
            return packed;
        }
        numbers.flat_map(|number| number.to_le_bytes().into_iter().take(bits.div_ceil(8))).collect()
    }

    fn gather_strided(&self, source: &Source, offset: u64, strides: &[u64]) -> Result<Vec<u8>, DataError> {
        let width = u64::from(self.dtype.bits() / 8);
        if strides.len() != self.dims.len() || width == 0 {
            return Err(DataError::Invalid("the strides do not fit the tensor"));
        }
        if self.elements() == 0 {
            return Ok(Vec::new());
        }
        let axes = || self.dims.iter().zip(strides);
        let reach = axes().fold(1u64, |reach, (dim, stride)| reach.saturating_add((dim - 1).saturating_mul(*stride)));
        let storage =
            source.read_part(offset.saturating_mul(width)..offset.saturating_add(reach).saturating_mul(width))?;
        let mut dense = self.room(storage.len())?;
        let (mut position, mut at) = (vec![0; strides.len()], 0);
        for _ in 0..self.elements() {
            dense.extend_from_slice(&storage[(at * width) as usize..][..width as usize]);
            for (index, (&dim, &stride)) in position.iter_mut().zip(axes()).rev() {
                *index += 1;
                if *index < dim {
                    at += stride;
                    break;
                }
                *index = 0;
                at -= (dim - 1) * stride;
            }
        }
        Ok(dense)
    }

    fn scatter_sparse(&self, values: &Tensor, indices: &Tensor) -> Result<Vec<u8>, DataError> {
        const OUTSIDE: DataError = DataError::Invalid("a sparse index lies outside the tensor");
        let (stored, positions) = (values.dense_bytes()?, indices.to_i64s()?);
        let linear = [self.elements()];
        let bounds = if indices.dims.len() == 2 { &self.dims[..] } else { &linear };
        if values.dtype != self.dtype
            || bounds.is_empty()
            || positions.len() as u64 != values.elements().saturating_mul(bounds.len() as u64)
        {
            return Err(MISFIT);
        }
        let mut dense = self.room(stored.len())?;
        dense.resize(self.byte_size() as usize, 0);
        for (i, position) in positions.chunks(bounds.len()).enumerate() {
            let at = position.iter().zip(bounds).try_fold(0u64, |at, (&index, &bound)| {
                at.checked_mul(bound)?.checked_add(u64::try_from(index).ok().filter(|&index| index < bound)?)
            });
            self.copy_element(&stored, i, &mut dense, at.ok_or(OUTSIDE)? as usize);
        }
        Ok(dense)
    }

    fn scatter_levels(&self, values: &Tensor, layout: &SparseLayout) -> Result<Vec<u8>, DataError> {
        let stored = values.dense_bytes()?;
        let mut dense = self.room(stored.len())?;
        dense.resize(self.byte_size() as usize, 0);
        let mut unplaced = 0..values.elements() as usize;
        if !dense.is_empty() {
            layout.visit_positions(&self.dims, &mut |at| {
                let index = unplaced.next().filter(|_| values.dtype == self.dtype).ok_or(MISFIT)?;
                self.copy_element(&stored, index, &mut dense, at as usize);
                Ok(())
            })?;
        }
        // The last byte of narrow values may have room for more.
        if self.dtype.bytes_for(unplaced.start as u64) == stored.len() as u64 { Ok(dense) } else { Err(MISFIT) }
    }

    fn copy_element(&self, stored: &[u8], from: usize, dense: &mut [u8], to: usize) {
        let bits = self.dtype.bits() as usize;
        match bits / 8 {
            0 => put_narrow(dense, to, bits, get_narrow(stored, from, bits)),
            width => dense[to * width..][..width].copy_from_slice(&stored[from * width..][..width]),
        }
    }

    /// Sparse and broadcast tensors can claim any size in a few bytes.
    fn room(&self, stored: usize) -> Result<Vec<u8>, DataError> {
        if self.byte_size() > limits::dense_bytes(stored) {
            return Err(DataError::Missing("the tensor's dense form is larger than opscope's limit".into()));
        }
        let mut bytes = Vec::new();
        let size = usize::try_from(self.byte_size()).unwrap_or(usize::MAX);
        bytes.try_reserve_exact(size).map_err(|_| DataError::Invalid("the tensor is too large to hold in memory"))?;
        Ok(bytes)
    }
}

/// Element `index` of a packed run of elements narrower than a byte.
pub(super) fn get_narrow(packed: &[u8], index: usize, bits: usize) -> u8 {
    let (byte, shift) = (index * bits / 8, index * bits % 8);
    let pair = u16::from_le_bytes([packed[byte], packed.get(byte + 1).copied().unwrap_or(0)]);
    (pair >> shift) as u8 & ((1 << bits) - 1)
}

fn put_narrow(packed: &mut [u8], index: usize, bits: usize, code: u8) {
    let (byte, shift) = (index * bits / 8, index * bits % 8);
    let pair = u16::from(code & ((1 << bits) - 1)) << shift;
    packed[byte..].iter_mut().zip(pair.to_le_bytes()).for_each(|(target, part)| *target |= part);
}
