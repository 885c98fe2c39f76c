//! The range, mean and spread of a tensor's values.

use opscope_ir::{BlockType, DType, Data, DataError, Tensor, Weight};
use rayon::prelude::*;

/// Independent running values, which the compiler keeps in vector registers.
const LANES: usize = 8;
/// This many numbers fit the processor's first cache.
const BLOCK_ELEMENTS: usize = 2048;

/// NaNs and infinities are counted; the other figures describe the finite elements. A complex element stands for its
/// magnitude. The result does not depend on the number of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    pub finite: u64,
    pub zeros: u64,
    pub nans: u64,
    pub positive_infinities: u64,
    pub negative_infinities: u64,
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Statistics {
    /// Reads the real values piece by piece, on all cores.
    pub fn of(weight: Weight) -> Result<Self, DataError> {
        if let Some(values) = sparse_values(weight) {
            let left_out = weight.elements().saturating_sub(values.elements());
            return Ok(Self::of(values.into())?.merged(Self::repeated(0.0, left_out)));
        }
        Ok(each_piece(weight, Self::of_piece)?.into_iter().fold(Self::default(), Self::merged))
    }

    pub fn of_numbers(numbers: &[f64]) -> Self {
        let all = Self::of_finite(numbers);
        // Any NaN or infinity shows in the sum.
        if all.mean.is_finite() {
            return all;
        }
        let (finite, others): (Vec<f64>, Vec<f64>) = numbers.iter().partition(|number| number.is_finite());
        others.into_iter().map(|number| Self::repeated(number, 1)).fold(Self::of_finite(&finite), Self::merged)
    }

    pub fn min(&self) -> Option<f64> {
        (self.finite > 0).then_some(self.min)
    }

    pub fn max(&self) -> Option<f64> {
        (self.finite > 0).then_some(self.max)
    }

    pub fn mean(&self) -> Option<f64> {
        (self.finite > 0).then_some(self.mean)
    }

    /// The population's standard deviation, as NumPy's `std` gives it.
    pub fn deviation(&self) -> Option<f64> {
        (self.finite > 0).then(|| (self.squares / self.finite as f64).sqrt())
    }

    pub fn infinities(&self) -> u64 {
        self.positive_infinities + self.negative_infinities
    }

    /// The statistics of both sets together.
    pub fn merged(self, other: Self) -> Self {
        let finite = self.finite.saturating_add(other.finite);
        let moments = match (self.finite, other.finite) {
            (0, _) => other,
            (_, 0) => self,
            _ => {
                let (gap, share) = (other.mean - self.mean, other.finite as f64 / finite as f64);
                Self {
                    min: self.min.min(other.min),
                    max: self.max.max(other.max),
                    mean: self.mean + gap * share,
                    squares: self.squares + other.squares + gap * gap * share * self.finite as f64,
                    ..self
                }
            }
        };
        Self {
            finite,
            zeros: self.zeros.saturating_add(other.zeros),
            nans: self.nans + other.nans,
            positive_infinities: self.positive_infinities + other.positive_infinities,
            negative_infinities: self.negative_infinities + other.negative_infinities,
            ..moments
        }
    }

    fn of_piece(piece: &Piece) -> Self {
        if let Piece::Stored { dtype, elements, bytes } = piece
            && matches!(dtype.bits(), 2 | 4 | 8)
            && elements * dtype.bits() as usize == bytes.len() * 8
        {
            return Self::of_codes(*dtype, bytes);
        }
        let mut all = Self::default();
        match piece {
            Piece::Blocks { block_type, elements, bytes } => {
                each_decoded(block_type, bytes, *elements, |singles| all = all.merged(Self::of_singles(singles)));
            }
            _ => piece.each_block(|block| all = all.merged(Self::of_numbers(block))),
        }
        all
    }

    /// The same as of their doubles, but compared twice as many at a time.
    fn of_singles(singles: &[f32]) -> Self {
        let sum_of = |lanes: [f64; LANES]| lanes.iter().sum::<f64>();
        let mean = sum_of(in_lanes(singles, 0.0, |sum, single| sum + f64::from(single))) / singles.len() as f64;
        if !mean.is_finite() {
            return Self::of_numbers(&widened(singles));
        }
        let square = |gap: f64| gap * gap;
        Self {
            finite: singles.len() as u64,
            zeros: singles.iter().map(|&single| u32::from(single == 0.0)).sum::<u32>().into(),
            min: in_lanes(singles, f32::INFINITY, lesser).into_iter().fold(f32::INFINITY, lesser).into(),
            max: in_lanes(singles, f32::NEG_INFINITY, greater).into_iter().fold(f32::NEG_INFINITY, greater).into(),
            mean,
            squares: sum_of(in_lanes(singles, 0.0, |sum, single| sum + square(f64::from(single) - mean))),
            ..Self::default()
        }
    }

    /// A byte has few values, so they are counted, and each is decoded once.
    fn of_codes(dtype: DType, bytes: &[u8]) -> Self {
        let mut counts = [0u64; 256];
        bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        let present = (0..=u8::MAX).zip(counts).filter(|&(_, count)| count > 0);
        let parts = present.flat_map(|(byte, count)| {
            let numbers = dtype.decode(&[byte], 8 / dtype.bits() as usize);
            numbers.into_iter().map(move |number| Self::repeated(number, count))
        });
        parts.fold(Self::default(), Self::merged)
    }

    fn repeated(number: f64, count: u64) -> Self {
        let count_if = |condition: bool| if condition { count } else { 0 };
        Self {
            finite: count_if(number.is_finite()),
            zeros: count_if(number == 0.0),
            nans: count_if(number.is_nan()),
            positive_infinities: count_if(number == f64::INFINITY),
            negative_infinities: count_if(number == f64::NEG_INFINITY),
            min: number,
            max: number,
            mean: number,
            squares: 0.0,
        }
    }

    fn of_finite(numbers: &[f64]) -> Self {
        let mean = in_lanes(numbers, 0.0, |sum, number| sum + number).iter().sum::<f64>() / numbers.len().max(1) as f64;
        Self {
            finite: numbers.len() as u64,
            zeros: numbers.iter().filter(|&&number| number == 0.0).count() as u64,
            min: in_lanes(numbers, f64::INFINITY, lesser).into_iter().fold(f64::INFINITY, lesser),
            max: in_lanes(numbers, f64::NEG_INFINITY, greater).into_iter().fold(f64::NEG_INFINITY, greater),
            mean,
            squares: in_lanes(numbers, 0.0, |sum, number| sum + (number - mean) * (number - mean)).iter().sum(),
            ..Self::default()
        }
    }
}

/// How many finite elements fall in each of `bins` equal parts of the range that `statistics` found.
pub fn histogram(weight: Weight, statistics: &Statistics, bins: usize) -> Result<Vec<u64>, DataError> {
    let (low, high) = (statistics.min, statistics.max);
    // Halves keep the width of the widest range finite. With no width at all, the NaN becomes bin 0.
    let bin =
        |number: f64| (((number / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) * bins as f64) as usize).min(bins - 1);
    let mut total = vec![0; bins];
    let stored = sparse_values(weight).map_or(weight, Weight::from);
    total[bin(0.0)] = weight.elements().saturating_sub(stored.elements());
    let parts = each_piece(stored, |piece| {
        let mut counts = vec![0u64; bins];
        piece.each_block(|block| {
            block.iter().filter(|number| number.is_finite()).for_each(|&number| counts[bin(number)] += 1)
        });
        counts
    })?;
    parts.iter().for_each(|counts| total.iter_mut().zip(counts).for_each(|(total, count)| *total += count));
    Ok(total)
}

/// All that a sparse tensor holds besides zeros. A quantized one is expanded, as each value's place gives its scale.
fn sparse_values(weight: Weight<'_>) -> Option<&Tensor> {
    match &weight.tensor.data {
        Data::Sparse { values, .. } if weight.quantization.is_none() => Some(values),
        _ => None,
    }
}

/// A run of a weight's elements.
enum Piece {
    Stored { dtype: DType, elements: usize, bytes: bytes::Bytes },
    Blocks { block_type: &'static BlockType, elements: usize, bytes: bytes::Bytes },
    Dequantized(Vec<f64>),
}

impl Piece {
    /// A complex element gives its magnitude.
    fn each_block(&self, mut visit: impl FnMut(&[f64])) {
        let (dtype, elements, bytes) = match self {
            Self::Stored { dtype, elements, bytes } => (dtype, elements, bytes),
            Self::Blocks { block_type, elements, bytes } => {
                return each_decoded(block_type, bytes, *elements, |singles| visit(&widened(singles)));
            }
            Self::Dequantized(numbers) => return numbers.chunks(BLOCK_ELEMENTS).for_each(visit),
        };
        let block_bytes = dtype.bytes_for(BLOCK_ELEMENTS as u64).max(1) as usize;
        for (bytes, start) in bytes.chunks(block_bytes).zip((0..).step_by(BLOCK_ELEMENTS)) {
            let mut numbers = dtype.decode(bytes, BLOCK_ELEMENTS.min(elements - start));
            if dtype.is_complex() {
                numbers = numbers.chunks(2).map(|z| z[0].hypot(z[1])).collect();
            }
            visit(&numbers);
        }
    }
}

/// The results are in the order of the pieces.
fn each_piece<T: Send>(weight: Weight, job: impl Fn(&Piece) -> T + Sync) -> Result<Vec<T>, DataError> {
    let decoder = weight.decoder()?;
    let visit = |run: std::ops::Range<u64>| {
        let (dtype, elements) = (weight.dtype(), (run.end - run.start) as usize);
        Ok(job(&match decoder.plain_bytes(run.clone()) {
            Some(bytes) => Piece::Stored { dtype, elements, bytes: bytes? },
            None if let Some((block_type, bytes)) = decoder.blocks(run.clone()) => {
                Piece::Blocks { block_type, elements, bytes: bytes? }
            }
            None => Piece::Dequantized(decoder.read(run)?),
        }))
    };
    match decoder.pieces().len() {
        0 | 1 => decoder.pieces().map(visit).collect(),
        _ => decoder.pieces().collect::<Vec<_>>().into_par_iter().map(visit).collect(),
    }
}

fn each_decoded(block_type: &BlockType, bytes: &[u8], elements: usize, mut visit: impl FnMut(&[f32])) {
    let mut singles = [0.0; BLOCK_ELEMENTS];
    let chunks = bytes.chunks(block_type.bytes_for(BLOCK_ELEMENTS as u64) as usize);
    for (bytes, start) in chunks.zip((0..).step_by(BLOCK_ELEMENTS)) {
        block_type.decode(bytes, &mut singles);
        visit(&singles[..BLOCK_ELEMENTS.min(elements - start)]);
    }
}

fn widened(singles: &[f32]) -> Vec<f64> {
    singles.iter().map(|&single| single.into()).collect()
}

/// Unlike `f64::min`, a plain comparison is one instruction.
fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

fn in_lanes<T: Copy, Lane: Copy>(numbers: &[T], start: Lane, step: impl Fn(Lane, T) -> Lane) -> [Lane; LANES] {
    let mut lanes = [start; LANES];
    let (rows, rest) = numbers.as_chunks::<LANES>();
    for row in rows {
        lanes = std::array::from_fn(|lane| step(lanes[lane], row[lane]));
    }
    lanes.iter_mut().zip(rest).for_each(|(lane, &number)| *lane = step(*lane, number));
    lanes
}
