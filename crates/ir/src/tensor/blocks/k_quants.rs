//! Blocks of 256, in runs whose scales are themselves quantized.

use super::{fill, half_at, u32_at};

/// Like [`fill`], for codes whose bits lie in two places.
#[inline]
fn fill_from_two(out: &mut [f32], low: &[u8], high: &[u8], number: impl Fn(u8, u8) -> f32) {
    out.iter_mut().zip(low.iter().zip(high)).for_each(|(out, (&low, &high))| *out = number(low, high));
}

/// Where a run of 16 two-bit fields starts, and its shift. Each 32 bytes hold 128 of them.
fn two_bit_run(run: usize) -> (usize, usize) {
    (run / 8 * 32 + run % 2 * 16, run / 2 % 4 * 2)
}

/// The scale and the offset of each run of 32, from two units and sixteen 6-bit multiples of them.
#[inline]
fn scales_and_offsets(block: &[u8]) -> [[f32; 8]; 2] {
    let tails = u32_at(block, 12);
    [0, 1].map(|which| {
        let (unit, heads) = (half_at(block, 2 * which), u32_at(block, 4 + 4 * which));
        let later = tails >> (4 * which) & 0x0f0f_0f0f | heads >> 2 & 0x3030_3030;
        let multiples = u64::from(heads & 0x3f3f_3f3f) | u64::from(later) << 32;
        multiples.to_le_bytes().map(|multiple| unit * f32::from(multiple))
    })
}

pub fn q2_k(block: &[u8; 84], out: &mut [f32; 256]) {
    let (scale_unit, offset_unit) = (half_at(block, 80), half_at(block, 82));
    for (run, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let (scale, offset) = (scale_unit * f32::from(block[run] & 15), offset_unit * f32::from(block[run] >> 4));
        let (at, shift) = two_bit_run(run);
        fill(out, &block[16 + at..][..16], |byte| scale * f32::from(byte >> shift & 3) - offset);
    }
}

pub fn q3_k(block: &[u8; 110], out: &mut [f32; 256]) {
    let unit = half_at(block, 108);
    for (run, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let multiple = block[96 + run % 8] >> (run / 8 * 4) & 15 | (block[104 + run % 4] >> (run / 4 * 2) & 3) << 4;
        let (scale, (at, shift)) = (unit * (f32::from(multiple) - 32.0), two_bit_run(run));
        fill_from_two(out, &block[32 + at..][..16], &block[run % 2 * 16..][..16], |low, high| {
            scale * (f32::from(low >> shift & 3 | (high >> (run / 2) & 1) << 2) - 4.0)
        });
    }
}

pub fn q4_k(block: &[u8; 144], out: &mut [f32; 256]) {
    let [scales, offsets] = scales_and_offsets(block);
    for (run, out) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let (scale, offset, shift) = (scales[run], offsets[run], run % 2 * 4);
        fill(out, &block[16 + run / 2 * 32..][..32], |byte| scale * f32::from(byte >> shift & 15) - offset);
    }
}

pub fn q5_k(block: &[u8; 176], out: &mut [f32; 256]) {
    let [scales, offsets] = scales_and_offsets(block);
    for (run, out) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        fill_from_two(out, &block[48 + run / 2 * 32..][..32], &block[16..48], |low, high| {
            scales[run] * f32::from(low >> (run % 2 * 4) & 15 | (high >> run & 1) << 4) - offsets[run]
        });
    }
}

pub fn q6_k(block: &[u8; 210], out: &mut [f32; 256]) {
    let unit = half_at(block, 208);
    for (run, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let (scale, (at, shift)) = (unit * f32::from(block[192 + run] as i8), two_bit_run(run));
        fill_from_two(out, &block[run / 8 * 64 + run % 4 * 16..][..16], &block[128 + at..][..16], |low, high| {
            scale * (f32::from(low >> (run / 4 % 2 * 4) & 15 | (high >> shift & 3) << 4) - 32.0)
        });
    }
}

/// The codes are followed by sums of them.
pub fn q8_k(block: &[u8; 292], out: &mut [f32; 256]) {
    let scale = f32::from_bits(u32_at(block, 0));
    fill(out, &block[4..], |code| scale * f32::from(code as i8));
}
