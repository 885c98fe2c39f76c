//! Convolutions, pools, resampling and other operators over spatial axes.

use opscope_ir::Dim;

use super::{
    Call, Recipe,
    element::{Element::*, SAME, WITH_INDICES},
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Listed, Padding, Product, Window, joined},
    number::Number,
    rule::{Inferred, require},
};

pub fn recipe(name: &str) -> Option<Recipe> {
    if name.contains("backward") {
        return None;
    }
    // `max_pool2d_with_indices` goes by `max_pool`.
    Some(match name.split(['1', '2', '3']).next()? {
        "conv"
        | "conv_transpose"
        | "convolution"
        | "convolution_mode"
        | "cudnn_convolution"
        | "cudnn_convolution_relu"
        | "cudnn_convolution_add_relu"
        | "mkldnn_convolution" => (&[Weighted(1)], |call| convolve(call, &call.shape(1)?)),
        "deform_conv" => (&[Weighted(1)], deformable),
        "avg_pool" | "max_pool" | "quantized_max_pool" => (WITH_INDICES, pool),
        "adaptive_avg_pool" | "adaptive_max_pool" => (WITH_INDICES, adaptive_pool),
        "max_unpool" => (SAME, adaptive_pool),
        "interpolate"
        | "upsample"
        | "upsample_bicubic"
        | "upsample_bilinear"
        | "upsample_linear"
        | "upsample_nearest"
        | "upsample_nearest_exact"
        | "upsample_trilinear" => (SAME, resample),
        "grid_sampler" | "grid_sampler_" => (SAME, sample_grid),
        "affine_grid_generator" => (SAME, affine_grid),
        "pixel_shuffle" | "pixel_unshuffle" => (SAME, shuffle_pixels),
        "roi_align" | "roi_pool" => (SAME, pool_regions),
        "im" => (SAME, image_to_columns),
        "col" => (SAME, columns_to_image),
        _ => return None,
    })
}

/// One number for each axis. A single one stands for all, and none for `default`.
fn per_axis(call: &Call, name: &'static str, default: &[i64]) -> Inferred<Vec<i64>> {
    let given = call.ints(name)?;
    match given[..] {
        [] => Ok(default.to_vec()),
        [all] => Ok(vec![all; default.len()]),
        _ if given.len() == default.len() => Ok(given),
        _ => Err(Halt::Conflict(format!("{name} has {} entries for {} axes", given.len(), default.len()))),
    }
}

fn windows(call: &Call, kernel: &[Dim], default_stride: &[i64]) -> Inferred<Vec<Window>> {
    let rank = kernel.len();
    let (strides, dilations) = (per_axis(call, "stride", default_stride)?, per_axis(call, "dilation", &vec![1; rank])?);
    let paddings = match call.text("padding").as_deref() {
        Ok("same") => vec![Padding::Same; rank],
        Ok(_) => vec![Padding::Explicit(0, 0); rank],
        Err(_) => {
            per_axis(call, "padding", &vec![0; rank])?.into_iter().map(|both| Padding::Explicit(both, both)).collect()
        }
    };
    let ceil = call.flag("ceil_mode")?;
    let window = |axis: usize| Window {
        kernel: kernel[axis].clone(),
        stride: strides[axis],
        dilation: dilations[axis],
        padding: paddings[axis],
        ceil,
    };
    Ok((0..rank).map(window).collect())
}

/// The windows of an operator that has a `kernel_size`.
fn kernel_windows(call: &Call, rank: usize, strides_by_kernel: bool) -> Inferred<Vec<Window>> {
    let kernel = per_axis(call, "kernel_size", &vec![1; rank])?;
    windows(
        call,
        &kernel.iter().map(|&length| length.into()).collect::<Dims>(),
        &if strides_by_kernel { kernel } else { vec![1; rank] },
    )
}

pub fn convolve(call: &mut Call, weight: &[Dim]) -> Inferred {
    require!(weight.len() > 2, "a weight of shape {} has no spatial axes", Listed(weight));
    let (input, rank, groups) = (call.shape(0)?, weight.len() - 2, call.int("groups")?);
    let unbatched = usize::from(input.len() == rank + 1);
    let input = joined(&[&[Dim::ONE][..unbatched], &input]);
    let windows = windows(call, &weight[2..], &vec![1; rank])?;
    let mut product = if call.name().contains("transpose") || call.flag("transposed")? {
        algebra::transposed_convolution(
            &input,
            weight,
            &windows,
            groups,
            &per_axis(call, "output_padding", &vec![0; rank])?,
        )?
    } else {
        algebra::convolution(&input, weight, &windows, groups)?
    };
    product.shape.drain(..unbatched);
    call.give_product(product)
}

/// The offsets have an entry for each place of the window.
fn deformable(call: &mut Call) -> Inferred {
    let (weight, mut shape) = (call.shape("weight")?, Dims::from(&*call.shape("offset")?));
    require!(weight.len() == 4 && shape.len() == 4, "the weight and the offsets need 4 axes");
    shape[1] = weight[0].clone();
    call.give_product(Product::summing(shape, &weight[1..].iter().product()))
}

fn pool(call: &mut Call) -> Inferred {
    call.give(&algebra::pool(&call.shape(0)?, &kernel_windows(call, call.rank_in_name()?, true)?)?)
}

/// The input with these lengths for its last axes. A single length stands for all.
fn resized(call: &mut Call, rank: usize, lengths: &[Dim]) -> Inferred {
    let input = call.shape(0)?;
    require!(
        input.len() > rank && [1, rank].contains(&lengths.len()),
        "{} cannot be resized to {}",
        Listed(&input),
        Listed(lengths)
    );
    call.give(&input[..input.len() - rank].iter().chain(lengths.iter().cycle().take(rank)).cloned().collect::<Dims>())
}

fn adaptive_pool(call: &mut Call) -> Inferred {
    resized(call, call.rank_in_name()?, &call.dims("output_size")?)
}

fn resample(call: &mut Call) -> Inferred {
    let input = call.shape(0)?;
    let spatial = input.get(2..).unwrap_or_default();
    if let Some(size) = ["output_size", "size"].into_iter().find(|&name| call.has(name)) {
        return resized(call, spatial.len(), &call.dims(size)?);
    }
    let scales = call.numbers(if call.has("scale_factors") { "scale_factors" } else { "scale_factor" })?;
    let scaled = |(length, scale): (&Dim, &Number)| match (length.fixed(), scale.as_float()) {
        // PyTorch multiplies in 64 bits.
        (Some(length), Some(scale)) => Number::Float(length as f64 * scale).truncated(),
        (_, scale) => scale.map_or(Dim::UNKNOWN, |scale| algebra::scaled(length, scale)),
    };
    resized(call, spatial.len(), &spatial.iter().zip(scales.iter().cycle()).map(scaled).collect::<Dims>())
}

fn sample_grid(call: &mut Call) -> Inferred {
    let grid = call.shape("grid")?;
    require!(grid.len() > 2, "a grid of shape {} has no spatial axes", Listed(&grid));
    resized(call, grid.len() - 2, &grid[1..grid.len() - 1])
}

fn affine_grid(call: &mut Call) -> Inferred {
    let size = call.dims("size")?;
    call.give(&joined(&[&algebra::reduce(&size, &[1], false), &[(size.len() as i64 - 2).into()]]))
}

fn shuffle_pixels(call: &mut Call) -> Inferred {
    let (input, factor) = (call.shape(0)?, call.dim(1));
    let [batch @ .., channels, height, width] = &*input else {
        return Err(Halt::Conflict(format!("{} is no image", Listed(&input))));
    };
    let image = if call.name() == "pixel_shuffle" {
        [channels.floor_div(&factor * &factor), height * &factor, width * &factor]
    } else {
        [channels * &factor * &factor, height.floor_div(&factor), width.floor_div(&factor)]
    };
    call.give(&joined(&[batch, &image]))
}

fn pool_regions(call: &mut Call) -> Inferred {
    call.site.set_dtype(1, Some(opscope_ir::DType::Int32));
    let shape = [
        call.shape("rois")?.first().cloned().unwrap_or_default(),
        call.shape("input")?.get(1).cloned().unwrap_or_default(),
        call.dim("pooled_height"),
        call.dim("pooled_width"),
    ];
    call.give(&shape)
}

fn image_to_columns(call: &mut Call) -> Inferred {
    let windows = kernel_windows(call, 2, false)?;
    let mut shape = algebra::pool(&call.shape(0)?, &windows)?;
    let places: Dim = shape.drain(shape.len() - 2..).product();
    let channels = shape.pop().unwrap_or_default();
    call.give(&joined(&[&shape, &[channels * &windows[0].kernel * &windows[1].kernel, places]]))
}

fn columns_to_image(call: &mut Call) -> Inferred {
    let (input, area) = (call.shape(0)?, per_axis(call, "kernel_size", &[1, 1])?.into_iter().product::<Dim>());
    let [batch @ .., rows, _] = &*input else {
        return Err(Halt::Conflict(format!("{} holds no columns", Listed(&input))));
    };
    let size: Dims = call.dims("output_size")?.iter().cycle().take(2).cloned().collect();
    call.give(&joined(&[batch, &[rows.floor_div(area)], &size]))
}
