//! Reading any run of a tensor's elements, and nothing else.

use std::ops::Range;

use bytes::Bytes;

use super::{BlockType, Data, DataError, Packing, Source, Tensor, blocks};
use crate::DType;

/// Scales and the like up to this size are read once, rather than with each run of codes.
const KEPT_BYTES: u64 = 1 << 20;

pub(super) struct Reader {
    pub dtype: DType,
    pub elements: u64,
    source: Source,
    /// `None` if the elements are whole bytes that follow each other.
    fields: Option<BitFields>,
    pub block_type: Option<&'static BlockType>,
}

/// Rows of codes of at most eight bits.
struct BitFields {
    bits: u64,
    row_length: u64,
    row_bits: u64,
    high_bits_first: bool,
    values: Vec<f64>,
}

impl Reader {
    /// Raw data and blocks stay where they are. Any other encoding is expanded whole.
    pub fn new(tensor: &Tensor) -> Result<Self, DataError> {
        let source = match &tensor.data {
            Data::Raw(source) if tensor.dtype == DType::String && source.size().is_ok() => {
                return Err(DataError::Invalid("strings are not numbers"));
            }
            Data::Raw(source) => source.clone(),
            Data::Blocks(blocks) => {
                let (elements, source) = (tensor.elements(), blocks.source.clone());
                let block_type = Some(blocks.checked(elements)?);
                return Ok(Self { dtype: tensor.dtype, elements, source, fields: None, block_type });
            }
            _ => Source::Memory(tensor.dense_bytes()?),
        };
        let (needed, found) = (tensor.byte_size(), source.size()?);
        if needed != found {
            return Err(DataError::WrongSize { needed, found });
        }
        let (dtype, elements) = (tensor.dtype, tensor.elements());
        let fields = (1..8).contains(&dtype.bits()).then(|| BitFields::new(&Packing::new(dtype, vec![elements])));
        Ok(Self { dtype, elements, source, fields, block_type: None })
    }

    /// Reads the codes that are packed in a tensor.
    pub fn packed(tensor: &Tensor, packing: &Packing) -> Result<Self, DataError> {
        let (&length, outer) = packing.dims.split_last().unwrap_or((&1, &[]));
        if !(1..=packing.code.bits()).contains(&packing.bits)
            || packing.code.bits() > 8
            || tensor.blocks().is_some()
            || packing.row_bits < length.saturating_mul(packing.bits.into())
        {
            return Err(DataError::Invalid("its codes are packed in a way that is not known"));
        }
        let rows = super::product(outer);
        if rows.saturating_mul(packing.row_bits).div_ceil(8) != tensor.byte_size() {
            return Err(DataError::Invalid("its packed size does not fit its shape"));
        }
        let fields = Some(BitFields::new(packing));
        Ok(Self { dtype: packing.code, elements: rows.saturating_mul(length), fields, ..Self::new(tensor)? })
    }

    pub fn kept_if_small(mut self) -> Result<Self, DataError> {
        if self.source.size()? <= KEPT_BYTES {
            self.source = Source::Memory(self.source.read()?);
        }
        Ok(self)
    }

    /// The bytes of a run that starts on a byte or a block, in a tensor that is not packed.
    pub fn bytes(&self, run: Range<u64>) -> Result<Bytes, DataError> {
        let bytes_for = |count| self.block_type.map_or_else(|| self.dtype.bytes_for(count), |it| it.bytes_for(count));
        self.source.read_part(bytes_for(run.start)..bytes_for(run.end))
    }

    /// A complex element gives two numbers.
    pub fn numbers(&self, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        match &self.fields {
            _ if run.is_empty() => Ok(Vec::new()),
            Some(fields) => fields.read(&self.source, run),
            None if let Some(block_type) = self.block_type => {
                Ok(blocks::read(block_type, &self.source, run)?.into_iter().map(f64::from).collect())
            }
            None => Ok(self.dtype.decode(&self.bytes(run.clone())?, (run.end - run.start) as usize)),
        }
    }
}

impl BitFields {
    fn new(packing: &Packing) -> Self {
        Self {
            bits: packing.bits.into(),
            row_length: packing.dims.last().copied().unwrap_or(1),
            row_bits: packing.row_bits,
            high_bits_first: packing.high_bits_first,
            values: (0..1u16 << packing.bits).map(|code| packing.code.decode_code(code as u8)).collect(),
        }
    }

    fn read(&self, source: &Source, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        let first_bit = |index: u64| index / self.row_length * self.row_bits + index % self.row_length * self.bits;
        let first_byte = first_bit(run.start) / 8;
        let bytes = source.read_part(first_byte..(first_bit(run.end - 1) + self.bits).div_ceil(8))?;
        let (mut numbers, mut at) = (Vec::with_capacity((run.end - run.start) as usize), run.start);
        while at < run.end {
            let (start, count) = (first_bit(at) - 8 * first_byte, self.row_length - at % self.row_length);
            numbers.extend((0..count.min(run.end - at)).map(|i| self.value(&bytes, (start + i * self.bits) as usize)));
            at += count;
        }
        Ok(numbers)
    }

    fn value(&self, bytes: &[u8], bit: usize) -> f64 {
        let pair = [bytes[bit / 8], bytes.get(bit / 8 + 1).copied().unwrap_or(0)];
        let code = match self.high_bits_first {
            true => u16::from_be_bytes(pair) >> (16 - self.bits as usize - bit % 8),
            false => u16::from_le_bytes(pair) >> (bit % 8),
        };
        self.values[usize::from(code) & (self.values.len() - 1)]
    }
}
