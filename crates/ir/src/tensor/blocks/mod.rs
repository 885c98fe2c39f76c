//! ggml's block types, which keep scales and codes together in blocks of a fixed size.

mod grids;
mod k_quants;
mod simple;

use std::ops::Range;

use half::f16;

use super::{DataError, Source};

/// A way to store a run of elements along the last axis in a fixed number of bytes.
#[derive(Debug)]
pub struct BlockType {
    pub name: &'static str,
    pub elements: u64,
    pub bytes: u64,
    /// Fills the numbers from as many whole blocks.
    decode: fn(&[u8], &mut [f32]),
}

/// Float32 elements that are stored in blocks.
#[derive(Clone, Debug)]
pub struct Blocks {
    /// `None` if it is not known, so that there are no values.
    pub block_type: Option<&'static BlockType>,
    pub source: Source,
    /// The stored size, which is known even when the data is missing.
    pub bytes: u64,
}

macro_rules! block_types {
    ($($name:literal $elements:literal $bytes:literal $decode:path,)*) => {
        &[$(BlockType {
            name: $name,
            elements: $elements,
            bytes: $bytes,
            decode: |bytes, numbers| {
                let blocks = bytes.as_chunks::<$bytes>().0.iter();
                blocks.zip(numbers.as_chunks_mut::<$elements>().0).for_each(|(block, out)| $decode(block, out));
            },
        }),*]
    };
}

impl BlockType {
    pub const ALL: &[Self] = block_types! {
        "Q1_0" 128 18 simple::q1_0,
        "Q2_0" 64 18 simple::q2_0,
        "Q4_0" 32 18 simple::q4_0,
        "Q4_1" 32 20 simple::q4_1,
        "Q5_0" 32 22 simple::q5_0,
        "Q5_1" 32 24 simple::q5_1,
        "Q8_0" 32 34 simple::q8_0,
        "Q8_1" 32 36 simple::q8_1,
        "TQ1_0" 256 54 simple::tq1_0,
        "TQ2_0" 256 66 simple::tq2_0,
        "MXFP4" 32 17 simple::mxfp4,
        "NVFP4" 64 36 simple::nvfp4,
        "IQ4_NL" 32 18 simple::iq4_nl,
        "IQ4_XS" 256 136 simple::iq4_xs,
        "Q2_K" 256 84 k_quants::q2_k,
        "Q3_K" 256 110 k_quants::q3_k,
        "Q4_K" 256 144 k_quants::q4_k,
        "Q5_K" 256 176 k_quants::q5_k,
        "Q6_K" 256 210 k_quants::q6_k,
        "Q8_K" 256 292 k_quants::q8_k,
        "IQ1_S" 256 50 grids::iq1_s,
        "IQ1_M" 256 56 grids::iq1_m,
        "IQ2_XXS" 256 66 grids::iq2_xxs,
        "IQ2_XS" 256 74 grids::iq2_xs,
        "IQ2_S" 256 82 grids::iq2_s,
        "IQ3_XXS" 256 98 grids::iq3_xxs,
        "IQ3_S" 256 110 grids::iq3_s,
    };

    /// In any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|block_type| block_type.name.eq_ignore_ascii_case(name))
    }

    /// The bytes of the blocks that hold `elements`.
    pub fn bytes_for(&self, elements: u64) -> u64 {
        elements.div_ceil(self.elements).saturating_mul(self.bytes)
    }

    /// Fills `numbers`, whose length is a multiple of a block's, from the blocks at the start of `bytes`.
    pub fn decode(&self, bytes: &[u8], numbers: &mut [f32]) {
        (self.decode)(bytes, numbers);
    }
}

impl Blocks {
    pub const UNKNOWN_TYPE: &str = "unknown";

    pub fn type_name(&self) -> &'static str {
        self.block_type.map_or(Self::UNKNOWN_TYPE, |block_type| block_type.name)
    }

    /// The type, if the data is there and holds that many elements.
    pub(super) fn checked(&self, elements: u64) -> Result<&'static BlockType, DataError> {
        let found = self.source.size()?;
        let block_type = self.block_type.ok_or_else(|| DataError::Missing("its block type is not known".into()))?;
        let needed = block_type.bytes_for(elements);
        if needed == found { Ok(block_type) } else { Err(DataError::WrongSize { needed, found }) }
    }
}

/// Any run of the elements in `source`, from the blocks that it touches.
pub(super) fn read(block_type: &BlockType, source: &Source, run: Range<u64>) -> Result<Vec<f32>, DataError> {
    let (first, end) = (run.start / block_type.elements, run.end.div_ceil(block_type.elements));
    let bytes = source.read_part(first * block_type.bytes..end * block_type.bytes)?;
    let mut numbers = vec![0.0; ((end - first) * block_type.elements) as usize];
    block_type.decode(&bytes, &mut numbers);
    numbers.drain(..(run.start % block_type.elements) as usize);
    numbers.truncate((run.end - run.start) as usize);
    Ok(numbers)
}

fn u16_at(bytes: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([bytes[at], bytes[at + 1]])
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn half_at(bytes: &[u8], at: usize) -> f32 {
    f16::from_bits(u16_at(bytes, at)).to_f32_const()
}

/// Field `index` among those of `bits` that fill the bytes from the low bits up.
fn field(bytes: &[u8], index: usize, bits: usize) -> u8 {
    bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1)
}

/// Sets each number from the byte at its place.
#[inline]
fn fill(numbers: &mut [f32], bytes: &[u8], number: impl Fn(u8) -> f32) {
    numbers.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = number(byte));
}
