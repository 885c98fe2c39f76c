//! Fourier transforms and their windows.

use opscope_ir::{DType, Dim};

use crate::{
    Definition,
    shapes::{
        Element::{self, FirstOf, Is, Named},
        Inferred, Site,
        algebra::{self, Dims},
    },
};

const CHOSEN: &[Element] = &[FirstOf(&[Named("output_datatype"), Is(DType::Float32)])];

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "BlackmanWindow" | "HammingWindow" | "HannWindow" => {
            Definition::other(|site| site.set_shape(0, &[site.integer(0)?])).giving(CHOSEN)
        }
        "MelWeightMatrix" => {
            Definition::other(|site| site.set_shape(0, &[one_side(&site.integer(1)?), site.integer(0)?])).giving(CHOSEN)
        }
        "DFT" => Definition::other(dft),
        "STFT" => Definition::other(stft),
        _ => return None,
    })
}

fn one_side(length: &Dim) -> Dim {
    length.floor_div(2) + 1
}

fn dft(site: &mut Site) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    let axis = match site.opset() {
        ..20 => site.int("axis").unwrap_or(1),
        _ if !site.has(2) => -2,
        _ if let Some(axis) = site.integer(2)?.fixed() => axis,
        _ => return site.set_rank(0, dims.len()),
    };
    let (axis, last) = (algebra::axis(axis, dims.len())?, dims.len() - 1);
    let given = site.has(1).then(|| site.integer(1)).transpose()?;
    (dims[axis], dims[last]) = match (site.flag("onesided"), site.flag("inverse")) {
        (true, true) => (given.unwrap_or_else(|| (&dims[axis] - 1) * 2), 1.into()),
        (true, false) => (one_side(given.as_ref().unwrap_or(&dims[axis])), 2.into()),
        (false, _) => (given.unwrap_or_else(|| dims[axis].clone()), 2.into()),
    };
    site.set_shape(0, &dims)
}

fn stft(site: &mut Site) -> Inferred {
    // Runtimes also take a real signal without its last axis.
    let [batch, length] = match site.shape(0)? {
        [batch, length, _] => [batch.clone(), length.clone()],
        _ => site.ranked(0)?,
    };
    let frame = match (site.has(2), site.has(3)) {
        (true, _) => site.ranked(2).map(|[frame]| frame)?,
        (false, true) => site.integer(3)?,
        (false, false) => length.clone(),
    };
    let frames = (length - &frame).floor_div(site.integer(1)?) + 1;
    site.set_shape(
        0,
        &[batch, frames, if site.int("onesided") == Some(0) { frame } else { one_side(&frame) }, 2.into()],
    )
}
