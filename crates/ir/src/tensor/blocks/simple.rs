//! Blocks whose codes are small integers or entries of a short table.

use super::{field, fill, half_at, u32_at};
use crate::DType;

/// Twice the values of a 4-bit float.
const DOUBLED_FP4: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
const NON_LINEAR: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// The low halves of the bytes give the first half of the numbers.
#[inline]
fn nibbles(out: &mut [f32], bytes: &[u8], number: impl Fn(u8) -> f32) {
    let (low, high) = out.split_at_mut(out.len() / 2);
    fill(low, bytes, |byte| number(byte & 15));
    fill(high, bytes, |byte| number(byte >> 4));
}

fn looked_up(out: &mut [f32], bytes: &[u8], table: &[i8; 16], scale: f32) {
    nibbles(out, bytes, |code| scale * f32::from(table[usize::from(code)]));
}

/// Nibbles, after a word with their fifth bits.
fn five_bits(out: &mut [f32; 32], bytes: &[u8], number: impl Fn(f32) -> f32) {
    let fifths = u32_at(bytes, 0);
    nibbles(out, &bytes[4..], f32::from);
    (0..).zip(out).for_each(|(i, out)| *out = number(*out + if fifths & 1 << i == 0 { 0.0 } else { 16.0 }));
}

pub fn q1_0(block: &[u8; 18], out: &mut [f32; 128]) {
    let scale = half_at(block, 0);
    for (out, byte) in out.as_chunks_mut::<8>().0.iter_mut().zip(&block[2..]) {
        fill(out, &[1, 2, 4, 8, 16, 32, 64, 128], |bit| {
            f32::from_bits(scale.to_bits() ^ u32::from(byte & bit == 0) << 31)
        });
    }
}

pub fn q2_0(block: &[u8; 18], out: &mut [f32; 64]) {
    let scale = half_at(block, 0);
    (0..).zip(out).for_each(|(i, out)| *out = scale * (f32::from(field(&block[2..], i, 2)) - 1.0));
}

pub fn q4_0(block: &[u8; 18], out: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    nibbles(out, &block[2..], |code| scale * (f32::from(code) - 8.0));
}

pub fn q4_1(block: &[u8; 20], out: &mut [f32; 32]) {
    let (scale, least) = (half_at(block, 0), half_at(block, 2));
    nibbles(out, &block[4..], |code| scale * f32::from(code) + least);
}

pub fn q5_0(block: &[u8; 22], out: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    five_bits(out, &block[2..], |code| scale * (code - 16.0));
}

pub fn q5_1(block: &[u8; 24], out: &mut [f32; 32]) {
    let (scale, least) = (half_at(block, 0), half_at(block, 2));
    five_bits(out, &block[4..], |code| scale * code + least);
}

pub fn q8_0(block: &[u8; 34], out: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    fill(out, &block[2..], |code| scale * f32::from(code as i8));
}

/// The scale is followed by the sum of the block.
pub fn q8_1(block: &[u8; 36], out: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    fill(out, &block[4..], |code| scale * f32::from(code as i8));
}

/// Each byte is a fraction whose first digits in base 3 are the codes.
pub fn tq1_0(block: &[u8; 54], out: &mut [f32; 256]) {
    let scale = half_at(block, 52);
    for (bytes, numbers) in [(0..32, 0..160), (32..48, 160..240), (48..52, 240..256)] {
        for (out, power) in out[numbers].chunks_mut(bytes.len()).zip([1, 3, 9, 27, 81]) {
            let digit = |byte: u8| (u16::from(byte.wrapping_mul(power)) * 3) >> 8;
            fill(out, &block[bytes.clone()], |byte| scale * (f32::from(digit(byte)) - 1.0));
        }
    }
}

pub fn tq2_0(block: &[u8; 66], out: &mut [f32; 256]) {
    let scale = half_at(block, 64);
    for (run, out) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        fill(out, &block[run / 4 * 32..], |byte| scale * (f32::from(byte >> (run % 4 * 2) & 3) - 1.0));
    }
}

pub fn mxfp4(block: &[u8; 17], out: &mut [f32; 32]) {
    let half_scale = f64::from_bits((u64::from(block[0]) + 1023 - 128) << 52);
    looked_up(out, &block[1..], &DOUBLED_FP4, half_scale as f32);
}

pub fn nvfp4(block: &[u8; 36], out: &mut [f32; 64]) {
    for (run, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        // An 8-bit float without a sign, in which the code of NaN is 0 and that of its negative is the next number.
        let scale = match block[run] {
            0x7f => 0.0,
            0xff => 480.0,
            code => DType::Float8E4M3Fn.decode_code(code & 0x7f) as f32,
        };
        looked_up(out, &block[4 + 8 * run..], &DOUBLED_FP4, scale / 2.0);
    }
}

pub fn iq4_nl(block: &[u8; 18], out: &mut [f32; 32]) {
    looked_up(out, &block[2..], &NON_LINEAR, half_at(block, 0));
}

pub fn iq4_xs(block: &[u8; 136], out: &mut [f32; 256]) {
    let unit = half_at(block, 0);
    for (run, out) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let scale = field(&block[4..], run, 4) | field(&block[2..], run, 2) << 4;
        looked_up(out, &block[8 + 16 * run..], &NON_LINEAR, unit * (f32::from(scale) - 32.0));
    }
}
