//! Fourier transforms.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    shapes::{
        Element::{self, Complex, Floating, Like, Real},
        Halt, Inferred, Site,
        algebra::{self, Dims, joined},
    },
};

const COMPLEX: &[Element] = &[Complex(&Floating(&Like(0)))];
const REAL: &[Element] = &[Real(&Floating(&Like(0)))];

pub fn define(name: &str) -> Option<Definition> {
    Some(match name.trim_end_matches(['2', 'n']) {
        "fft_c2c" => Definition::of(Kind::Other),
        "fft_r2c" => Definition::other(|site| {
            let is_halved = site.is_true("onesided")?;
            with_last_transformed(site, |length| if is_halved { length.floor_div(2) + 1 } else { length.clone() })
        })
        .giving(COMPLEX),
        "fft_c2r" => Definition::other(|site| {
            let length = site.length("last_dim_size");
            with_last_transformed(site, |_| length)
        })
        .giving(REAL),
        "fft_fft" | "fft_ifft" => Definition::other(|site| transform(site, Half::Neither)).giving(COMPLEX),
        "fft_rfft" | "fft_ihfft" => Definition::other(|site| transform(site, Half::Output)).giving(COMPLEX),
        "fft_irfft" | "fft_hfft" => Definition::other(|site| transform(site, Half::Input)).giving(REAL),
        "stft" => Definition::other(short_time_transform).giving(COMPLEX),
        _ => return None,
    })
}

/// Which side holds only the frequencies that a real signal does not repeat.
enum Half {
    Neither,
    Input,
    Output,
}

fn transform(site: &mut Site, half: Half) -> Inferred {
    let mut shape = Dims::from(site.shape(0)?);
    let sizes = if site.has(1) { site.integers(1)? } else { Dims::new() };
    let axes = match sizes.len() {
        _ if site.has("dim") => algebra::axes(&site.fixed_list("dim")?, shape.len())?,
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
    site.set_all(&shape)
}

fn with_last_transformed(site: &mut Site, length: impl FnOnce(&Dim) -> Dim) -> Inferred {
    let mut shape = Dims::from(site.shape(0)?);
    if let Some(&axis) = algebra::axes(&site.fixed_list("dim")?, shape.len())?.last() {
        shape[axis] = length(&shape[axis]);
    }
    site.set_shape(0, &shape)
}

fn short_time_transform(site: &mut Site) -> Inferred {
    let (input, size) = (site.shape(0)?, site.fixed("n_fft")?);
    let (length, batch) = input.split_last().ok_or_else(|| Halt::Conflict("a scalar is no signal".to_owned()))?;
    let is_complex =
        ["self", "window"].into_iter().any(|name| site.dtype(name).is_some_and(|dtype| dtype.is_complex()));
    let padding = if site.is_true("center")? { size / 2 * 2 } else { 0 };
    let frames = (length + padding - size).floor_div(site.fixed_or("hop_length", size / 4)?) + 1;
    let frequencies = if site.fixed_or("onesided", (!is_complex).into())? != 0 { size / 2 + 1 } else { size };
    let mut shape = joined(&[batch, &[frequencies.into(), frames]]);
    if site.fixed_or("return_complex", is_complex.into())? == 0 {
        site.declare_outputs(REAL);
        shape.push(2.into());
    }
    site.set_all(&shape)
}
