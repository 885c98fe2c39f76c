//! A tensor's elements, a bounded number at a time.

use half::{f16, slice::HalfFloatSliceExt};
use opscope_ir::{DType, Data, DataError, Source, Tensor};

/// A multiple of 8, so that a piece of any element type ends on a byte.
const PIECE_ELEMENTS: u64 = 1 << 17;

/// A tensor in row-major pieces, which any thread may read in any order. Tensors of one size are cut alike.
pub struct Pieces {
    dtype: DType,
    elements: u64,
    source: Source,
}

/// A run of elements, encoded as [`Data::Raw`] has them.
pub struct Piece {
    pub dtype: DType,
    pub elements: usize,
    pub bytes: bytes::Bytes,
}

impl Pieces {
    /// Raw data stays where it is. Any other encoding is decoded whole.
    pub fn new(tensor: &Tensor) -> Result<Self, DataError> {
        let source = match &tensor.data {
            Data::Raw(source) => source.clone(),
            _ => Source::Memory(tensor.dense_bytes()?),
        };
        let (needed, found) = (tensor.byte_size(), source.size()?);
        if needed != found {
            return Err(DataError::WrongSize { needed, found });
        }
        Ok(Self { dtype: tensor.dtype, elements: tensor.elements(), source })
    }

    pub fn count(&self) -> usize {
        self.elements.div_ceil(PIECE_ELEMENTS) as usize
    }

    pub fn read(&self, index: usize) -> Result<Piece, DataError> {
        let start = index as u64 * PIECE_ELEMENTS;
        let end = self.elements.min(start + PIECE_ELEMENTS);
        let bytes = self.source.read_part(self.dtype.bytes_for(start)..self.dtype.bytes_for(end))?;
        Ok(Piece { dtype: self.dtype, elements: (end - start) as usize, bytes })
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Piece, DataError>> {
        (0..self.count()).map(|index| self.read(index))
    }
}

impl Piece {
    /// The elements. A complex one gives two numbers.
    pub fn numbers(&self) -> Vec<f64> {
        decode(self.dtype, &self.bytes, self.elements)
    }

    /// The elements in runs that fit the processor's first cache. A complex one gives its magnitude.
    pub(super) fn blocks(&self) -> impl Iterator<Item = Vec<f64>> {
        const BLOCK_ELEMENTS: usize = 2048;
        let starts = (0..self.elements).step_by(BLOCK_ELEMENTS);
        let block_bytes = self.dtype.bytes_for(BLOCK_ELEMENTS as u64).max(1) as usize;
        self.bytes.chunks(block_bytes).zip(starts).map(|(bytes, start)| {
            let numbers = decode(self.dtype, bytes, BLOCK_ELEMENTS.min(self.elements - start));
            if self.dtype.is_complex() { numbers.chunks(2).map(|z| z[0].hypot(z[1])).collect() } else { numbers }
        })
    }
}

/// [`DType::decode`], vectorised for the 16-bit floats in which large models are kept.
fn decode(dtype: DType, bytes: &[u8], count: usize) -> Vec<f64> {
    let codes = bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
    match dtype {
        DType::Bfloat16 => codes.map(|code| f32::from_bits(u32::from(code) << 16).into()).collect(),
        DType::Float16 => {
            let mut numbers = vec![0.0; codes.len()];
            codes.map(f16::from_bits).collect::<Vec<_>>().convert_to_f64_slice(&mut numbers);
            numbers
        }
        _ => dtype.decode(bytes, count),
    }
}
