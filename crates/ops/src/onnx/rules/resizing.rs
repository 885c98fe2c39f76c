//! Resampling images.

use opscope_ir::{DType, Dim, Kind};

use crate::{
    Definition,
    shapes::{
        Element::Is,
        Halt, Inferred, Number, Site,
        algebra::{self, Axes, Dims, joined, scaled},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Resize" | "Upsample" => Definition::own(Kind::Resize, resize),
        "GridSample" => Definition::other(grid_sample),
        "AffineGrid" => Definition::other(affine_grid),
        "ImageDecoder" => Definition::other(|site| {
            let channels = if site.text("pixel_format") == Some("Grayscale") { 1 } else { 3 };
            let dims = [site.symbols.fresh("height"), site.symbols.fresh("width"), channels.into()];
            site.set_shape(0, &dims)
        })
        .giving(&[Is(DType::Uint8)]),
        _ => return None,
    })
}

fn resize(site: &mut Site) -> Inferred {
    let is_given = |slot| site.input(slot).is_some_and(|input| input.ty.shape() != Some(&[Dim::ZERO]));
    let (by_size, listed_axes) = (is_given(3), site.ints("axes").filter(|axes| !axes.is_empty()));
    let stretches = site.text("keep_aspect_ratio_policy").is_none_or(|policy| policy == "stretch");
    if by_size && stretches && listed_axes.is_none() && site.shape(0).is_err() {
        return site.set_shape(0, &site.integers(3)?);
    }
    let input = site.shape(0)?;
    site.set_rank(0, input.len())?;
    let axes: Axes =
        listed_axes.map_or_else(|| Ok((0..input.len()).collect()), |axes| algebra::axes(axes, input.len()))?;
    let old: Dims = axes.iter().map(|&axis| input[axis].clone()).collect();
    let new = match (by_size, stretches) {
        (true, true) => site.integers(3)?,
        (true, false) => match site.integers(3)? {
            sizes if sizes.len() == old.len() => keep_aspect(site, &old, &sizes),
            misfits => misfits,
        },
        (false, _) => by_scales(site, &old)?,
    };
    require!(new.len() == axes.len(), "{} sizes do not fit {} axes", new.len(), axes.len());
    let mut dims = Dims::from(input);
    axes.into_iter().zip(new).for_each(|(axis, length)| dims[axis] = length);
    site.set_shape(0, &dims)?;
    if dims.iter().all(Dim::is_known) { Ok(()) } else { Err(Halt::unknown("the result depends on how floats round")) }
}

fn by_scales(site: &Site, old: &[Dim]) -> Inferred<Dims> {
    let float = |name| site.attribute(name).and_then(|scale| scale.as_float());
    let scales: Vec<_> = if let Some(scales) = site.attribute("scales").and_then(|scales| scales.as_floats()) {
        scales.iter().copied().map(Number::Float).collect()
    } else if let Some((height, width)) = float("height_scale").zip(float("width_scale")) {
        [1.0, 1.0, height, width].map(Number::Float).into()
    } else {
        site.needed(if site.opset() < 11 || site.name() == "Upsample" { 1 } else { 2 })?.into_vec()
    };
    require!(scales.len() == old.len(), "{} scales do not fit {} axes", scales.len(), old.len());
    // The standard scales the cropped length, and onnxruntime the whole.
    if site.text("coordinate_transformation_mode") == Some("tf_crop_and_resize") {
        return Err(Halt::unknown("runtimes disagree on the size of a scaled crop"));
    }
    let resized = |(length, scale): (&Dim, &Number)| match scale.as_float() {
        Some(scale) => scaled(length, scale),
        None => scale.times(&length.clone().into()).floor().truncated(),
    };
    Ok(old.iter().zip(&scales).map(resized).collect())
}

fn keep_aspect(site: &Site, old: &[Dim], sizes: &[Dim]) -> Dims {
    let pick = if site.text("keep_aspect_ratio_policy") == Some("not_larger") { f32::min } else { f32::max };
    let ratios = old.iter().zip(sizes).map(|(old, size)| Some(size.fixed()? as f32 / old.fixed()? as f32));
    let scale = ratios.reduce(|a, b| Some(pick(a?, b?))).flatten();
    old.iter()
        .map(|old| {
            scale.zip(old.fixed()).map_or(Dim::UNKNOWN, |(scale, old)| ((scale * old as f32).round() as i64).into())
        })
        .collect()
}

fn grid_sample(site: &mut Site) -> Inferred {
    let ([batch, channels, ..], [_, spatial @ .., _]) = (site.shape(0)?, site.shape(1)?) else {
        return Err(Halt::Conflict("the input and the grid need at least 2 axes".to_owned()));
    };
    site.set_shape(0, &joined(&[&[batch.clone(), channels.clone()], spatial]))
}

fn affine_grid(site: &mut Site) -> Inferred {
    let size = site.integers(1)?;
    require!(size.len() > 2, "the size has no spatial axes");
    site.set_shape(0, &joined(&[&size[..1], &size[2..], &[(size.len() as i64 - 2).into()]]))
}
