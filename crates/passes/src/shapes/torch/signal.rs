//! Fourier transforms.

use opscope_ir::Dim;

use super::{
    Call, Recipe,
    element::{Element, Element::*},
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, joined},
    rule::Inferred,
};

const COMPLEX: &[Element] = &[Complex(&Floating(&Like(0)))];
const REAL: &[Element] = &[Real(&Floating(&Like(0)))];

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name.trim_end_matches(['2', 'n']) {
        "fft_fft" | "fft_ifft" => (COMPLEX, |call| transform(call, Half::Neither)),
        "fft_rfft" | "fft_ihfft" => (COMPLEX, |call| transform(call, Half::Output)),
        "fft_irfft" | "fft_hfft" => (REAL, |call| transform(call, Half::Input)),
        "stft" => (COMPLEX, short_time_transform),
        _ => return None,
    })
}

/// Which side holds only the frequencies that a real signal does not repeat.
enum Half {
    Neither,
    Input,
    Output,
}

fn transform(call: &mut Call, half: Half) -> Inferred {
    let mut shape = Dims::from(&*call.shape(0)?);
    let sizes = if call.has(1) { call.dims(1)? } else { Dims::new() };
    let axes = match sizes.len() {
        _ if call.has("dim") => algebra::axes(&call.ints("dim")?, shape.len())?,
        0 => (0..shape.len()).collect(),
        count => (shape.len().saturating_sub(count)..shape.len()).collect(),
    };
    for (position, &axis) in axes.iter().enumerate() {
        let (own, size) = (&shape[axis], sizes.get(position).filter(|size| size.fixed() != Some(-1)).cloned());
        shape[axis] = match half {
            Half::Input if position + 1 == axes.len() => size.unwrap_or_else(|| (own - Dim::ONE) * 2),
            Half::Output if position + 1 == axes.len() => size.as_ref().unwrap_or(own).floor_div(2) + 1,
            _ => size.unwrap_or_else(|| own.clone()),
        };
    }
    call.give(&shape)
}

fn short_time_transform(call: &mut Call) -> Inferred {
    let (input, size) = (call.shape(0)?, call.int("n_fft")?);
    let (length, batch) = input.split_last().ok_or_else(|| Halt::Conflict("a scalar is no signal".to_owned()))?;
    let is_complex =
        ["self", "window"].into_iter().any(|name| call.dtype(name).is_some_and(|dtype| dtype.is_complex()));
    let padding = if call.flag("center")? { size / 2 * 2 } else { 0 };
    let frames = (length + padding - size).floor_div(call.int_or("hop_length", size / 4)?) + 1;
    let frequencies = if call.int_or("onesided", (!is_complex).into())? != 0 { size / 2 + 1 } else { size };
    let mut shape = joined(&[batch, &[frequencies.into(), frames]]);
    if call.int_or("return_complex", is_complex.into())? == 0 {
        call.declare_outputs(REAL);
        shape.push(2.into());
    }
    call.give(&shape)
}
