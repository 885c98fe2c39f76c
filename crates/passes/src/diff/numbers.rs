//! How far apart two weights are, as the numbers that their operators see.

use std::{fmt, ops::Range};

use opscope_ir::{Data, DataError, Decoder, Weight};

/// Values that are noisier than this have nothing to do with each other.
const UNRELATED_DB: f64 = 3.0;
/// The side of the squares in which a matrix is compared with a transposed one.
const TILE: u64 = 1024;

pub const NO_SCALE: &str = "it holds codes, and nothing that opscope knows gives their scale";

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

    pub(super) fn is_within(&self, decibels: f64) -> bool {
        self.not_finite == 0 && self.snr().is_some_and(|snr| snr >= decibels)
    }

    pub(super) fn is_unrelated(&self) -> bool {
        self.snr().is_some_and(|snr| snr < UNRELATED_DB)
    }

    pub fn add(&mut self, old: &[f64], new: &[f64]) {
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

/// Whether each value of one weight has its like in the other.
pub fn are_comparable(old: Weight, new: Weight) -> bool {
    let is_quantized = old.quantization.or(new.quantization).is_some();
    let [before, after] = [old, new].map(|weight| shape(weight, is_quantized));
    (before == after || is_quantized && are_transposes(&before, &after))
        && old.dtype().is_complex() == new.dtype().is_complex()
}

/// Quantizers transpose the weight of a `Gemm`, and leave no trace of it.
fn are_transposes(before: &[u64], after: &[u64]) -> bool {
    before.len() == 2 && before.iter().eq(after.iter().rev())
}

/// `None` if the values are equal, or not [comparable](are_comparable).
pub fn distance(old: Weight, new: Weight) -> Result<Option<Distance>, DataError> {
    let is_quantized = old.quantization.or(new.quantization).is_some();
    let [before, after] = [old, new].map(|weight| shape(weight, is_quantized));
    let may_be_transposed = is_quantized && are_transposes(&before, &after);
    if !are_comparable(old, new) {
        return Ok(None);
    }
    if let (Data::Strings(was), Data::Strings(now)) = (&old.tensor.data, &new.tensor.data) {
        let differing = was.iter().zip(now).filter(|(was, now)| was != now).count() as u64;
        return Ok((differing > 0).then(|| Distance { elements: was.len() as u64, differing, ..Distance::default() }));
    }
    let decoders = [old.decoder()?, new.decoder()?];
    let is_plain = !is_quantized && old.type_name() == new.type_name();
    if is_plain && have_equal_bytes(&decoders)? {
        return Ok(None);
    }
    let measure = |is_turned: bool| match old.code_dims().last_chunk() {
        Some(&matrix) if is_turned ^ old.is_transposed() ^ new.is_transposed() => crosswise(&decoders, matrix),
        _ => in_order(&decoders),
    };
    let mut distance = measure(before != after)?;
    if may_be_transposed && before == after && distance.is_unrelated() {
        distance = std::cmp::min_by(distance, measure(true)?, |a, b| a.noise.total_cmp(&b.noise));
    }
    // Integers past 2^53 may differ where their nearest floats do not.
    if is_plain && old.dtype().is_integer() {
        distance.differing = distance.differing.max(1);
    }
    if distance.differing > 0 && (lacks_scale(old, new, distance) || lacks_scale(new, old, distance)) {
        return Err(DataError::Invalid(NO_SCALE));
    }
    Ok(Some(distance).filter(|distance| distance.differing > 0))
}

/// Whether the stored elements of two weights are the same, whatever they stand for.
pub fn have_equal_codes(old: Weight, new: Weight) -> Result<bool, DataError> {
    let [was, now] = [old.tensor, new.tensor];
    let decoders = [Weight::from(was).decoder()?, Weight::from(now).decoder()?];
    let [before, after] = [was, now].map(|tensor| (Weight::from(tensor).type_name(), &tensor.dims));
    Ok(before == after && have_equal_bytes(&decoders)?)
}

/// Quantizers drop the leading axes of length 1.
fn shape(weight: Weight, is_quantized: bool) -> Vec<u64> {
    let dims = weight.dims();
    let ones = dims.iter().take(dims.len().saturating_sub(2)).take_while(|&&dim| is_quantized && dim == 1).count();
    dims[ones..].to_vec()
}

/// Whether `codes` would be mistaken for the real values that `other` has. Narrow floats may have been merely cast.
pub fn lacks_scale(codes: Weight, other: Weight, distance: Distance) -> bool {
    let is_real = other.quantization.is_some() || (other.dtype().is_float() && other.dtype().bits() > 8);
    let is_narrow_float = codes.dtype().is_float() && codes.dtype().bits() <= 8;
    is_real
        && codes.quantization.is_none()
        && (codes.dtype().is_integer() || (is_narrow_float && distance.is_unrelated()))
}

fn have_equal_bytes([old, new]: &[Decoder; 2]) -> Result<bool, DataError> {
    for piece in old.pieces() {
        let stored = |of: &Decoder| of.plain_bytes(piece.clone()).or_else(|| Some(of.blocks(piece.clone())?.1));
        if stored(old).transpose()? != stored(new).transpose()? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn in_order([old, new]: &[Decoder; 2]) -> Result<Distance, DataError> {
    let mut distance = Distance::default();
    for piece in old.pieces() {
        distance.add(&old.read(piece.clone())?, &new.read(piece)?);
    }
    Ok(distance)
}

/// Compares matrices that the old weight stores as `rows` × `columns`, and the new one the other way round.
fn crosswise([old, new]: &[Decoder; 2], [rows, columns]: [u64; 2]) -> Result<Distance, DataError> {
    let mut distance = Distance::default();
    let bands = |length: u64| (0..length).step_by(TILE as usize).map(move |start| start..length.min(start + TILE));
    for matrix in (0..old.elements()).step_by(rows.saturating_mul(columns).max(1) as usize) {
        for (down, across) in bands(rows).flat_map(|down| bands(columns).map(move |across| (down.clone(), across))) {
            let was = tile(old, matrix, columns, down.clone(), across.clone())?;
            let now = tile(new, matrix, rows, across, down.clone())?;
            let height = (down.end - down.start) as usize;
            for (row, was) in was.chunks(was.len() / height).enumerate() {
                distance.add(was, &now[row..].iter().step_by(height).copied().collect::<Vec<_>>());
            }
        }
    }
    Ok(distance)
}

/// Some rows and columns of the matrix that starts at element `start`.
fn tile(from: &Decoder, start: u64, width: u64, rows: Range<u64>, columns: Range<u64>) -> Result<Vec<f64>, DataError> {
    if columns == (0..width) {
        return from.read(start + rows.start * width..start + rows.end * width);
    }
    let rows = rows.map(|row| start + row * width).map(|first| from.read(first + columns.start..first + columns.end));
    Ok(rows.collect::<Result<Vec<_>, _>>()?.concat())
}
