//! Small changes that often leave a file readable, so that they reach what follows its parser.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &str = "0 1 -1 2 -2 3 64 65 1025 2147483647 -2147483649 4294967296 4611686018427387904 \
    9223372036854775807 -9223372036854775808 18446744073709551615 0.5 1e308 null None [] ()";

/// Extreme integers as pickle and protobuf write them.
const BINARY_NUMBERS: &[&[u8]] = &[
    b"J\xff\xff\xff\xff",
    b"J\xff\xff\xff\x7f",
    b"\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\x8a\x08\0\0\0\0\0\0\0\x80",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01",
];

pub fn mutate(input: &mut Vec<u8>, seed: u64) {
    let dice = &mut Rng::with_seed(seed);
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_line = |byte: u8| byte != b'\n';
    let (place, replacement) = match dice.u8(..10) {
        0..3 => {
            let number = dice.choice(NUMBERS.split(' ').collect::<Vec<_>>()).unwrap_or_default();
            (run_of(input, dice, |byte| byte.is_ascii_digit()), number.into())
        }
        3..5 => (run_of(input, dice, is_word), input[run_of(input, dice, is_word)].to_vec()),
        5 => (run_of(input, dice, is_line), input[run_of(input, dice, is_line)].to_vec()),
        6 => (bytes(input, dice, 8), Vec::new()),
        7 => (bytes(input, dice, 2), dice.choice(BINARY_NUMBERS).map(|number| number.to_vec()).unwrap_or_default()),
        8 => (bytes(input, dice, 1), vec![dice.u8(..8)]),
        _ => (bytes(input, dice, 1), vec![dice.u8(..)]),
    };
    input.splice(place, replacement);
}

fn bytes(input: &[u8], dice: &mut Rng, count: usize) -> Range<usize> {
    let start = dice.usize(..=input.len());
    start..input.len().min(start + count)
}

/// The first run of such bytes that ends after a random place.
fn run_of(input: &[u8], dice: &mut Rng, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let place = dice.usize(..=input.len());
    let inside = place + input[place..].iter().take_while(|&&byte| !belongs(byte)).count();
    let before = input[..inside].iter().rev().take_while(|&&byte| belongs(byte)).count();
    inside - before..inside + input[inside..].iter().take_while(|&&byte| belongs(byte)).count()
}
