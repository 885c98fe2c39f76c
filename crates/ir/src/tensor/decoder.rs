//! A weight's real values and logical shape, however it is stored.

use std::ops::Range;

use bytes::Bytes;

use super::{
    BlockType, DataError, Palette, Quantization, Scheme, Tensor, palette::Lookup, product, reader::Reader,
    scaling::Scaling,
};
use crate::DType;

/// A multiple of 256, so that a piece of any type ends on a byte and a block.
const PIECE_ELEMENTS: u64 = 1 << 17;

/// A stored tensor with what its elements mean.
#[derive(Clone, Copy, Debug)]
pub struct Weight<'a> {
    pub tensor: &'a Tensor,
    pub quantization: Option<&'a Quantization>,
}

/// Reads any part of a weight as real numbers, from any thread, in memory that the size of the part bounds.
pub struct Decoder {
    codes: Reader,
    lookup: Option<Lookup>,
    scaling: Option<Scaling>,
    /// The lengths of the last two axes as stored, if the weight has them the other way round.
    transposed: Option<[u64; 2]>,
}

impl<'a> From<&'a Tensor> for Weight<'a> {
    /// The elements as they are stored.
    fn from(tensor: &'a Tensor) -> Self {
        Self { tensor, quantization: None }
    }
}

impl<'a> Weight<'a> {
    /// The type of one element or code, once unpacked.
    pub fn dtype(self) -> DType {
        self.quantization.and_then(|by| by.packing.as_ref()).map_or(self.tensor.dtype, |packing| packing.code)
    }

    /// The logical shape: that of the float tensor which it stands for.
    pub fn dims(self) -> Vec<u64> {
        let mut dims = self.element_dims();
        if let ([.., rows, columns], true) = (&mut dims[..], self.is_transposed()) {
            std::mem::swap(rows, columns);
        }
        dims
    }

    /// The number of logical elements.
    pub fn elements(self) -> u64 {
        product(self.code_dims()).saturating_mul(self.palette().map_or(1, Palette::vector_length))
    }

    fn palette(self) -> Option<&'a Palette> {
        self.quantization?.as_affine()?.palette.as_ref()
    }

    /// The shape of the codes once each has become the elements that it stands for.
    fn element_dims(self) -> Vec<u64> {
        let mut dims = self.code_dims().to_vec();
        if let Some(palette) = self.palette()
            && let Some(length) = palette.vector_axis.and_then(|axis| dims.get_mut(axis))
        {
            *length = length.saturating_mul(palette.vector_length());
        }
        dims
    }

    pub fn is_transposed(self) -> bool {
        self.quantization.is_some_and(|by| by.transposed) && self.code_dims().len() >= 2
    }

    /// Fails if the data is missing, or the quantization is unknown or does not fit it.
    pub fn decoder(self) -> Result<Decoder, DataError> {
        let packing = self.quantization.and_then(|by| by.packing.as_ref());
        let codes = packing.map_or_else(|| Reader::new(self.tensor), |packing| Reader::packed(self.tensor, packing));
        let (codes, scaling) = match self.quantization.map(|by| &by.scheme) {
            None => (codes?, None),
            Some(Scheme::Unknown(reason)) => return Err(DataError::Missing(reason.clone())),
            Some(Scheme::Affine(affine)) => {
                (codes?, Some(Scaling::new(affine, self.dtype(), &self.element_dims(), packing)?))
            }
        };
        let lookup = self.palette().map(|palette| Lookup::new(palette, self.code_dims())).transpose()?;
        let transposed = self.element_dims().last_chunk().copied().filter(|_| self.is_transposed());
        Ok(Decoder { codes, lookup, scaling, transposed })
    }

    /// The shape in the order in which the codes are stored.
    pub fn code_dims(self) -> &'a [u64] {
        self.quantization.and_then(|by| by.packing.as_ref()).map_or(&self.tensor.dims, |packing| &packing.dims)
    }
}

impl Decoder {
    pub fn elements(&self) -> u64 {
        self.codes.elements.saturating_mul(self.lookup.as_ref().map_or(1, |lookup| lookup.vector_length))
    }

    /// Runs of a size that suits [`read`](Self::read), which cover the weight. Weights of one size are cut alike.
    pub fn pieces(&self) -> impl ExactSizeIterator<Item = Range<u64>> + use<> {
        let elements = self.elements();
        let starts = (0..elements.div_ceil(PIECE_ELEMENTS) as usize).map(|piece| piece as u64 * PIECE_ELEMENTS);
        starts.map(move |start| start..elements.min(start.saturating_add(PIECE_ELEMENTS)))
    }

    /// The stored bytes of a piece, if the weight's values are just its stored elements.
    pub fn plain_bytes(&self, piece: Range<u64>) -> Option<Result<Bytes, DataError>> {
        (self.scaling.is_none() && self.codes.block_type.is_none()).then(|| self.codes.bytes(piece))
    }

    /// Likewise, if its values are just those of its blocks.
    pub fn blocks(&self, piece: Range<u64>) -> Option<(&'static BlockType, Result<Bytes, DataError>)> {
        Some((self.codes.block_type.filter(|_| self.scaling.is_none())?, self.codes.bytes(piece)))
    }

    /// A run of real values in the order in which they are stored. A complex element gives two numbers.
    pub fn read(&self, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        if run.start > run.end || run.end > self.elements() {
            return Err(DataError::Invalid("the elements lie outside the tensor"));
        }
        let mut numbers = match &self.lookup {
            Some(lookup) => lookup.read(&self.codes, run.clone())?,
            None => self.codes.numbers(run.clone())?,
        };
        self.scaling.as_ref().map_or(Ok(()), |scaling| scaling.apply(run.start, &mut numbers))?;
        Ok(numbers)
    }

    /// A run of real values in the row-major order of the logical shape. For a transposed weight, this reads from
    /// every stored row that the run crosses.
    pub fn read_logical(&self, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        let Some([rows, columns]) = self.transposed.filter(|_| run.start < run.end && run.end <= self.elements())
        else {
            return self.read(run);
        };
        let mut numbers = vec![0.0; (run.end - run.start) as usize];
        let size = rows * columns;
        for matrix in (run.start / size..run.end.div_ceil(size)).map(|matrix| matrix * size) {
            let (start, end) = (run.start.max(matrix) - matrix, run.end.min(matrix + size) - matrix);
            // A stored row holds every `rows`-th logical element.
            for first in start..end.min(start + rows) {
                let at = matrix + first % rows * columns + first / rows;
                let targets = numbers[(matrix + first - run.start) as usize..].iter_mut().step_by(rows as usize);
                targets.zip(self.read(at..at + (end - first).div_ceil(rows))?).for_each(|(to, from)| *to = from);
            }
        }
        Ok(numbers)
    }
}
