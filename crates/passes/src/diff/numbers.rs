//! How far apart two weights are, as the numbers that their operators see.

use std::fmt;

use opscope_ir::{DType, Data, DataError, Tensor};

use super::{
    quantized::{Layout, Quantization},
    weights::Stored,
};
use crate::weights::Pieces;

/// A quantized matrix that is noisier than this may have been transposed as well.
const UNRELATED_DB: f64 = 3.0;
const MISFIT: DataError = DataError::Invalid("its scales or zero points do not fit it");

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distance {
    pub elements: u64,
    pub differing: u64,
    /// How many of those are NaN or infinite on either side. The other figures leave them out.
    pub not_finite: u64,
    pub largest: f64,
    signal: f64,
    noise: f64,
}

impl Distance {
    /// The old weight's power over that of the difference, in decibels.
    pub fn snr(&self) -> Option<f64> {
        Some(10.0 * (self.signal / self.noise).log10()).filter(|snr| snr.is_finite())
    }

    /// Lower is worse.
    pub(super) fn rank(&self) -> f64 {
        if self.not_finite > 0 { f64::NEG_INFINITY } else { self.snr().unwrap_or(f64::NEG_INFINITY) }
    }

    fn add(&mut self, old: &[f64], new: &[f64]) {
        self.elements += old.len() as u64;
        for (&old, &new) in old.iter().zip(new) {
            let error = (new - old).abs();
            if error.is_finite() {
                self.differing += u64::from(error > 0.0);
                self.largest = self.largest.max(error);
                self.signal += old * old;
                self.noise += error * error;
            } else if old != new && !(old.is_nan() && new.is_nan()) {
                self.differing += 1;
                self.not_finite += 1;
            }
        }
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} values differ", self.differing, self.elements)?;
        if self.not_finite > 0 {
            write!(f, ", {} of them NaN or infinite", self.not_finite)?;
        }
        if self.largest > 0.0 {
            write!(f, ", by at most {:.2e}", self.largest)?;
        }
        self.snr().map_or(Ok(()), |snr| write!(f, ", SNR {snr:.1} dB"))
    }
}

/// `None` if the values are equal, or the shapes too different to compare them.
pub fn distance(old: Stored<'_>, new: Stored<'_>) -> Result<Option<Distance>, DataError> {
    let [was, now] = [old, new].map(|(side, value)| side.tensor(value));
    let [before, after] = [old, new].map(|(side, value)| side.dims(value));
    let is_quantized = [old, new].iter().any(|(side, value)| side.quantizations.contains_key(value));
    let may_be_transposed = is_quantized && before.len() == 2 && before.iter().eq(after.iter().rev());
    if (before != after && !may_be_transposed) || was.dtype.is_complex() != now.dtype.is_complex() {
        return Ok(None);
    }
    if let (Data::Strings(was), Data::Strings(now)) = (&was.data, &now.data) {
        let differing = was.iter().zip(now).filter(|(was, now)| was != now).count() as u64;
        return Ok((differing > 0).then(|| Distance { elements: was.len() as u64, differing, ..Distance::default() }));
    }
    let (old, new) = (Numbers::new(old)?, Numbers::new(new)?);
    let is_plain = !is_quantized && was.dtype == now.dtype;
    if is_plain && old.has_bytes_of(&new)? {
        return Ok(None);
    }
    let mut distance = Distance::default();
    for (was, now) in old.iter().zip(new.iter()) {
        distance.add(&was?, &now?);
    }
    if may_be_transposed && (before != after || distance.snr().is_some_and(|snr| snr < UNRELATED_DB)) {
        let mut turned = Distance::default();
        turned.add(&old.whole()?, &transposed(&new.whole()?, after[1] as usize));
        if before != after || turned.noise < distance.noise {
            distance = turned;
        }
    }
    // Integers past 2^53 may differ where their nearest floats do not.
    if is_plain && was.dtype.is_integer() {
        distance.differing = distance.differing.max(1);
    }
    Ok(Some(distance).filter(|distance| distance.differing > 0))
}

fn transposed(matrix: &[f64], columns: usize) -> Vec<f64> {
    (0..columns).flat_map(|column| matrix.iter().skip(column).step_by(columns).copied()).collect()
}

/// A weight's elements, dequantized, to be read piece by piece.
struct Numbers {
    pieces: Pieces,
    scaling: Option<Scaling>,
}

/// Element `i` along an axis of `length`, whose steps are `inner` elements apart, has scale `i / block`.
struct Scaling {
    scales: Vec<f64>,
    zeros: Vec<f64>,
    length: u64,
    inner: u64,
    block: u64,
}

impl Numbers {
    fn new((network, value): Stored<'_>) -> Result<Self, DataError> {
        let tensor = network.tensor(value);
        let Some(by) = network.quantizations.get(&value) else { return Self::of(tensor) };
        let parameter = |value| network.stored(value).map(|stored| network.tensor(stored)).ok_or(MISFIT);
        let factor = by.factor.map(|factor| parameter(factor)?.to_f64s()).transpose()?;
        let factor = factor.and_then(|factor| factor.first().copied()).unwrap_or(1.0);
        let scales: Vec<_> = parameter(by.scale)?.to_f64s()?.into_iter().map(|scale| scale * factor).collect();
        let zeros = by.zero.map(parameter).transpose()?;
        match *by {
            Quantization { layout: Layout::Axis { axis, block }, .. } => {
                let zeros = zeros.map_or(Ok(vec![0.0]), Tensor::to_f64s)?;
                Ok(Self { scaling: Some(Scaling::new(tensor, scales, zeros, axis, block)?), ..Self::of(tensor)? })
            }
            Quantization { layout: Layout::Packed { rows, columns, bits, block }, .. } => {
                Self::of(&unpack(tensor, &scales, zeros, [rows, columns, bits, block])?)
            }
        }
    }

    fn of(tensor: &Tensor) -> Result<Self, DataError> {
        Ok(Self { pieces: Pieces::new(tensor)?, scaling: None })
    }

    fn has_bytes_of(&self, other: &Self) -> Result<bool, DataError> {
        for (own, other) in self.pieces.iter().zip(other.pieces.iter()) {
            if own?.bytes != other?.bytes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn iter(&self) -> impl Iterator<Item = Result<Vec<f64>, DataError>> {
        let mut indices = 0..;
        self.pieces.iter().map(move |piece| {
            let mut numbers = piece?.numbers();
            if let Some(scaling) = &self.scaling {
                numbers
                    .iter_mut()
                    .zip(&mut indices)
                    .for_each(|(number, index)| *number = scaling.apply(index, *number));
            }
            Ok(numbers)
        })
    }

    fn whole(&self) -> Result<Vec<f64>, DataError> {
        Ok(self.iter().collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Scaling {
    fn new(tensor: &Tensor, scales: Vec<f64>, zeros: Vec<f64>, axis: i64, block: u64) -> Result<Self, DataError> {
        let axis = if axis < 0 { axis + tensor.dims.len() as i64 } else { axis } as usize;
        let length = tensor.dims.get(axis).copied().unwrap_or(1).max(1);
        let inner = tensor.dims.iter().skip(axis.saturating_add(1)).fold(1u64, |all, &dim| all.saturating_mul(dim));
        let expected = if block == 0 { length } else { tensor.elements() / length * length.div_ceil(block) };
        let fit = !tensor.dtype.is_complex()
            && [&scales, &zeros].iter().all(|list| list.len() == 1 || list.len() as u64 == expected);
        fit.then_some(Self { scales, zeros, length, inner, block }).ok_or(MISFIT)
    }

    fn apply(&self, index: u64, code: f64) -> f64 {
        let (row, offset) = (index / self.inner, index % self.inner);
        let (outer, along) = (row / self.length, row % self.length);
        let place = match self.block {
            0 => along,
            block => (outer * self.length.div_ceil(block) + along / block) * self.inner + offset,
        };
        let pick = |list: &[f64]| list[if list.len() == 1 { 0 } else { place as usize }];
        (code - pick(&self.zeros)) * pick(&self.scales)
    }
}

/// The float matrix of a `MatMulNBits`. Zero points are packed like the codes, or are floats, or the middle code.
fn unpack(
    codes: &Tensor,
    scales: &[f64],
    zeros: Option<&Tensor>,
    [rows, columns, bits, block]: [u64; 4],
) -> Result<Tensor, DataError> {
    let (bytes, blocks) = (codes.dense_bytes()?, rows.div_ceil(block.max(1)));
    let room = blocks.saturating_mul(block).saturating_mul(columns).saturating_mul(bits);
    if ![2, 4, 8].contains(&bits) || block == 0 || room != bytes.len() as u64 * 8 {
        return Err(MISFIT);
    }
    let code = |byte: u8, index: u64| f64::from((u16::from(byte) >> (index * bits % 8)) & ((1 << bits) - 1));
    let stored_zeros = zeros.map(|zeros| Ok::<_, DataError>((zeros.dtype, zeros.to_f64s()?))).transpose()?;
    let number = |row: u64, column: u64| {
        let (part, index) = (row / block, column * blocks * block + row);
        let zero = match &stored_zeros {
            None => f64::from(1 << (bits - 1)),
            Some((DType::Uint8, zeros)) => {
                code(*zeros.get((column * (blocks * bits).div_ceil(8) + part * bits / 8) as usize)? as u8, part)
            }
            Some((_, zeros)) => *zeros.get((column * blocks + part) as usize)?,
        };
        let scale = scales.get((column * blocks + part) as usize)?;
        Some(((code(bytes[(index * bits / 8) as usize], index) - zero) * scale) as f32)
    };
    let numbers: Option<Vec<_>> = (0..rows * columns).map(|index| number(index / columns, index % columns)).collect();
    Ok(Tensor::from_f32s(vec![rows, columns], &numbers.ok_or(MISFIT)?))
}
