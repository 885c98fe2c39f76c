//! Blocks of 256, in which a code picks four or eight numbers at once: a point of a fixed grid.

use std::sync::LazyLock;

use super::{field, half_at, u16_at, u32_at};

/// The coordinates of all points in turn.
type Grid = LazyLock<Vec<f32>>;

static IQ1: Grid = LazyLock::new(|| grid("IQ1_S"));
static IQ2_XXS: Grid = LazyLock::new(|| grid("IQ2_XXS"));
static IQ2_XS: Grid = LazyLock::new(|| grid("IQ2_XS"));
static IQ2_S: Grid = LazyLock::new(|| grid("IQ2_S"));
static IQ3_XXS: Grid = LazyLock::new(|| grid("IQ3_XXS"));
static IQ3_S: Grid = LazyLock::new(|| grid("IQ3_S"));

/// `scripts/generate_gguf_tables.py` writes the table.
fn grid(name: &str) -> Vec<f32> {
    let row = include_str!("grids.tsv").lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t'));
    let (levels, digits) = row.and_then(|row| row.split_once('\t')).expect("the table has each grid");
    let levels: Vec<f32> = levels.split(' ').flat_map(str::parse).collect();
    digits.bytes().map(|digit| levels[usize::from(digit - b'0')]).collect()
}

fn runs<const N: usize>(out: &mut [f32; 256]) -> impl Iterator<Item = (usize, &mut [f32; N])> {
    out.as_chunks_mut().0.iter_mut().enumerate()
}

/// A set bit of `signs` negates a coordinate.
fn signed<const N: usize>(out: &mut [f32; N], grid: &[f32], point: usize, scale: f32, signs: u8) {
    for (i, (out, coordinate)) in out.iter_mut().zip(&grid[point * N..][..N]).enumerate() {
        *out = f32::from_bits((scale * coordinate).to_bits() ^ u32::from(signs >> i) << 31);
    }
}

/// Only seven signs are stored, as an even number of the eight is negative.
fn with_parity(bits: u32) -> u8 {
    let seven = bits as u8 & 0x7f;
    seven | (seven.count_ones() as u8) << 7
}

fn odd_multiple(unit: f32, code: impl Into<u32>) -> f32 {
    unit * (2 * code.into() + 1) as f32
}

/// The points of one-bit types lie an eighth above or below their grid.
fn shifted(out: &mut [f32; 8], point: usize, scale: f32, is_below: bool) {
    let shift = if is_below { -0.125 } else { 0.125 };
    out.iter_mut().zip(&IQ1[point * 8..][..8]).for_each(|(out, coordinate)| *out = scale * (coordinate + shift));
}

pub fn iq1_s(block: &[u8; 50], out: &mut [f32; 256]) {
    let unit = half_at(block, 0);
    for (run, out) in runs(out) {
        let shared = u16_at(block, 34 + run / 4 * 2);
        let point = usize::from(block[2 + run]) | usize::from(shared >> (run % 4 * 3) & 7) << 8;
        shifted(out, point, odd_multiple(unit, shared >> 12 & 7), shared >> 15 == 1);
    }
}

pub fn iq1_m(block: &[u8; 56], out: &mut [f32; 256]) {
    // The unit is spread over the top four bits of the four words of scales.
    let unit = half_at(&[block[49] >> 4 | block[51] & 0xf0, block[53] >> 4 | block[55] & 0xf0], 0);
    for (run, out) in runs(out) {
        let (high, scale) = (field(&block[32..], run, 4), u16_at(block, 48 + run / 8 * 2) >> (run / 2 % 4 * 3) & 7);
        shifted(out, usize::from(block[run]) | usize::from(high & 7) << 8, odd_multiple(unit, scale), high >= 8);
    }
}

pub fn iq2_xxs(block: &[u8; 66], out: &mut [f32; 256]) {
    let unit = half_at(block, 0) / 8.0;
    for (run, out) in runs::<8>(out) {
        let (point, shared) = (block[2 + run / 4 * 8 + run % 4], u32_at(block, 6 + run / 4 * 8));
        signed(out, &IQ2_XXS, point.into(), odd_multiple(unit, shared >> 28), with_parity(shared >> (run % 4 * 7)));
    }
}

pub fn iq2_xs(block: &[u8; 74], out: &mut [f32; 256]) {
    let unit = half_at(block, 0) / 8.0;
    for (run, out) in runs::<8>(out) {
        let (code, scale) = (u16_at(block, 2 + 2 * run), odd_multiple(unit, field(&block[66..], run / 2, 4)));
        signed(out, &IQ2_XS, usize::from(code & 511), scale, with_parity((code >> 9).into()));
    }
}

pub fn iq2_s(block: &[u8; 82], out: &mut [f32; 256]) {
    let unit = half_at(block, 0) / 8.0;
    for (run, out) in runs::<8>(out) {
        let point = usize::from(block[2 + run]) | usize::from(field(&block[66..], run, 2)) << 8;
        signed(out, &IQ2_S, point, odd_multiple(unit, field(&block[74..], run / 2, 4)), block[34 + run]);
    }
}

pub fn iq3_xxs(block: &[u8; 98], out: &mut [f32; 256]) {
    let unit = half_at(block, 0) / 4.0;
    for (run, out) in runs::<4>(out) {
        let shared = u32_at(block, 66 + run / 8 * 4);
        let signs = with_parity(shared >> (run / 2 % 4 * 7)) >> (run % 2 * 4);
        signed(out, &IQ3_XXS, block[2 + run].into(), odd_multiple(unit, shared >> 28), signs);
    }
}

pub fn iq3_s(block: &[u8; 110], out: &mut [f32; 256]) {
    let unit = half_at(block, 0);
    for (run, out) in runs::<4>(out) {
        let point = usize::from(block[2 + run]) | usize::from(field(&block[66..], run, 1)) << 8;
        signed(out, &IQ3_S, point, odd_multiple(unit, field(&block[106..], run / 8, 4)), field(&block[74..], run, 4));
    }
}
