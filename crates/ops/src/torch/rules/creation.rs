//! Operators that make a tensor from sizes and numbers.

use opscope_ir::{DType, Dim, Kind, Type};

use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{Floating, Is, Like, Promoted, Unknown},
        Fact, Inferred, Number, Site, UNKNOWN_ARGUMENT,
        algebra::Dims,
        element::{FLOAT32, INT64, OWN},
        rules::{self, unchanged},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "empty" | "empty_permuted" | "empty_strided" | "ones" | "zeros" => {
            Definition::reading(Kind::Fill, sized).giving(FLOAT32)
        }
        "rand" | "randn" => Definition::reading(Kind::Random, sized).giving(FLOAT32),
        "randint" => Definition::reading(Kind::Random, sized).giving(INT64),
        "full" => Definition::reading(Kind::Fill, sized).giving(&[Like(1)]),
        "new_empty" | "new_empty_strided" | "new_ones" | "new_zeros" => Definition::reading(Kind::FillLike, sized),
        "empty_like" | "ones_like" | "zeros_like" => Definition::of(Kind::FillLike),
        // The value of these may be data.
        "new_full" => Definition::reading(Kind::Fill, sized),
        "full_like" => Definition::of(Kind::Fill),
        "rand_like" | "randint_like" | "randn_like" => Definition::of(Kind::Random),
        "normal" => Definition::own(Kind::Random, normal).giving(&[Floating(&Promoted(0, 1))]),
        "arange" => Definition::own(Kind::Range, range).giving(OWN),
        "linspace" | "logspace" => Definition::other(spaced).giving(OWN),
        "randperm" => Definition::own(Kind::Random, |site| site.set_all(&[site.length(0)])).giving(INT64),
        "bartlett_window" | "blackman_window" | "hamming_window" | "hann_window" | "kaiser_window" => {
            Definition::other(|site| site.set_all(&[site.length(0)])).giving(FLOAT32)
        }
        "eye" => Definition::other(|site| {
            site.set_all(&[site.length("n"), site.length(if site.has("m") { "m" } else { "n" })])
        })
        .giving(FLOAT32),
        "fft_fftfreq" => Definition::other(|site| site.set_shape(0, &[site.length(0)])).giving(FLOAT32),
        "fft_rfftfreq" => {
            Definition::other(|site| site.set_shape(0, &[site.length(0).floor_div(2) + 1])).giving(FLOAT32)
        }
        "scalar_tensor" => Definition::other(from_data).giving(FLOAT32),
        "as_tensor" | "tensor" => Definition::other(from_data),
        "NumToTensor" => Definition::other(number_to_tensor).giving(OWN),
        "shape_as_tensor" => Definition::own(Kind::Measure, shape_as_tensor).giving(INT64),
        _ => return None,
    })
}

fn sized(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Fill { shape: site.integers("size")?, value: None })
}

fn normal(site: &mut Site) -> Inferred {
    if site.has("size") {
        site.set_shape(0, &site.integers("size")?)
    } else if site.has("self") {
        unchanged(site)
    } else {
        rules::broadcast(site, 0..2)
    }
}

fn range(site: &mut Site) -> Inferred {
    let is_float = |name| site.input(name).map_or(Some(false), |bound| Some(bound.ty.dtype()?.is_float()));
    let floats: Option<Vec<_>> = ["start", "end", "step"].into_iter().map(is_float).collect();
    site.declare_outputs(floats.map_or(&[Unknown], |floats| if floats.contains(&true) { FLOAT32 } else { INT64 }));
    let bound = |name, default: i64| if site.has(name) { site.number_or_unknown(name) } else { default.into() };
    let (start, end, step) = (bound("start", 0), bound("end", 0), bound("step", 1));
    rules::apply(site, &Settings::Range { start, end, step })
}

fn spaced(site: &mut Site) -> Inferred {
    let is_complex = [0, 1].into_iter().any(|bound| site.dtype(bound).is_some_and(DType::is_complex));
    site.declare_outputs(if is_complex { &[Is(DType::Complex64)] } else { FLOAT32 });
    site.set_all(&[site.length("steps")])
}

/// From a number, a tensor, or nested lists of numbers.
fn from_data(site: &mut Site) -> Inferred {
    let data = site.required(0)?;
    let (mut shape, mut inner) = (Dims::new(), data);
    while let Some(items) = inner.items() {
        shape.push((items.len() as i64).into());
        let Some(first) = items.first() else { return site.set_all(&shape) };
        inner = first;
    }
    shape.extend(inner.shape()?.iter().cloned());
    site.set_all(&shape)?;
    match (data.items(), data.numbers()) {
        (Some(items), _) if shape.len() == 1 => {
            site.set_numbers(&items.iter().map(Fact::number_or_unknown).collect::<Vec<_>>())
        }
        (_, Some(numbers)) => site.set_numbers(numbers),
        _ => {}
    }
    Ok(())
}

/// Unlike `tensor`, it keeps a Python float's 64 bits.
fn number_to_tensor(site: &mut Site) -> Inferred {
    let number = site.required(0)?;
    site.set_dtype(0, if let Type::Scalar(dtype) = number.ty { Some(dtype) } else { None });
    site.set_all(&[])?;
    site.set_numbers(number.numbers().ok_or(UNKNOWN_ARGUMENT)?);
    Ok(())
}

fn shape_as_tensor(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    site.set_all(&[Dim::from(shape.len() as i64)])?;
    site.set_numbers(&shape.iter().cloned().map(Number::from).collect::<Vec<_>>());
    Ok(())
}
