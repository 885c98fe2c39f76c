//! Reading any run of a tensor's elements, and nothing else.

use std::ops::Range;

use bytes::Bytes;

use super::{Data, DataError, Packing, Source, Tensor};
use crate::DType;

/// Scales and the like up to this size are read once, rather than with each run of codes.
const KEPT_BYTES: u64 = 1 << 20;

pub(super) struct Reader {
    pub dtype: DType,
    pub elements: u64,
    source: Source,
    /// The length of a row, and its length as stored.
    padding: Option<(u64, u64)>,
    high_bits_first: bool,
}

impl Reader {
    /// Raw data stays where it is. Any other encoding is expanded whole.
    pub fn new(tensor: &Tensor) -> Result<Self, DataError> {
        let source = match &tensor.data {
            Data::Raw(source) => source.clone(),
            _ => Source::Memory(tensor.dense_bytes()?),
        };
        let (needed, found) = (tensor.byte_size(), source.size()?);
        if needed != found {
            return Err(DataError::WrongSize { needed, found });
        }
        Ok(Self { dtype: tensor.dtype, elements: tensor.elements(), source, padding: None, high_bits_first: false })
    }

    /// Reads the codes that are packed in a tensor.
    pub fn packed(tensor: &Tensor, packing: &Packing) -> Result<Self, DataError> {
        let (&length, outer) = packing.dims.split_last().unwrap_or((&1, &[]));
        let rows = super::product(outer);
        if !matches!(packing.code.bits(), 2 | 4 | 8) || packing.row_length < length {
            return Err(DataError::Invalid("its codes are packed in a way that is not known"));
        }
        let (needed, found) = (packing.code.bytes_for(rows.saturating_mul(packing.row_length)), tensor.byte_size());
        if needed != found {
            return Err(DataError::WrongSize { needed, found });
        }
        Ok(Self {
            dtype: packing.code,
            elements: rows.saturating_mul(length),
            padding: (length != packing.row_length).then_some((length, packing.row_length)),
            high_bits_first: packing.high_bits_first,
            ..Self::new(tensor)?
        })
    }

    pub fn kept_if_small(mut self) -> Result<Self, DataError> {
        if self.source.size()? <= KEPT_BYTES {
            self.source = Source::Memory(self.source.read()?);
        }
        Ok(self)
    }

    /// The stored bytes of a run that starts on a byte.
    pub fn bytes(&self, run: Range<u64>) -> Result<Bytes, DataError> {
        self.source.read_part(self.dtype.bytes_for(run.start)..self.dtype.bytes_for(run.end))
    }

    /// A complex element gives two numbers.
    pub fn numbers(&self, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        let Some((length, stored_length)) = self.padding.filter(|_| !run.is_empty()) else { return self.stored(run) };
        let place = |index: u64| index / length * stored_length + index % length;
        let mut numbers = self.stored(place(run.start)..place(run.end - 1) + 1)?;
        let mut columns = (run.start % length..stored_length).chain((0..stored_length).cycle());
        numbers.retain(|_| columns.next().is_some_and(|column| column < length));
        Ok(numbers)
    }

    fn stored(&self, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        // Four elements of any type end on a byte.
        let lead = if self.dtype.bits() < 8 { run.start % 4 } else { 0 };
        let mut bytes = self.bytes(run.start - lead..run.end)?;
        if self.high_bits_first {
            bytes = bytes.iter().map(|&byte| reversed_codes(byte, self.dtype.bits())).collect();
        }
        let mut numbers = self.dtype.decode(&bytes, (run.end - run.start + lead) as usize);
        numbers.drain(..lead as usize);
        Ok(numbers)
    }
}

fn reversed_codes(byte: u8, bits: u32) -> u8 {
    let swapped = byte.rotate_left(4);
    match bits {
        2 => (swapped & 0x33) << 2 | (swapped & 0xcc) >> 2,
        4 => swapped,
        _ => byte,
    }
}
