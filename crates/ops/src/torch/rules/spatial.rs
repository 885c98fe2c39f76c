//! Convolutions, pools, resampling and other operators over spatial axes.

use opscope_ir::{DType, Dim, Kind, Reduction};

use super::{family, rank_in_name, text};
use crate::{
    Definition,
    settings::{Convolution, Layout, Settings, SignedAxes, Transposed, Windows},
    shapes::{
        Element::Weighted,
        Halt, Inferred, Key, Number, Site,
        algebra::{self, Dims, Listed, Padding, Product, Window, joined},
        element::WITH_INDICES,
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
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
        | "mkldnn_convolution" => Definition::reading(Kind::Convolution, convolution).giving(&[Weighted(1)]),
        "deform_conv" => Definition::own(Kind::Convolution, deformable).giving(&[Weighted(1)]),
        "avg_pool" => Definition::reading(Kind::Pool(Reduction::Mean), pool).giving(WITH_INDICES),
        "max_pool" | "quantized_max_pool" => Definition::reading(Kind::Pool(Reduction::Max), pool).giving(WITH_INDICES),
        "adaptive_avg_pool" => Definition::reading(Kind::Pool(Reduction::Mean), adaptive_pool).giving(WITH_INDICES),
        "adaptive_max_pool" => Definition::reading(Kind::Pool(Reduction::Max), adaptive_pool).giving(WITH_INDICES),
        "max_unpool" => Definition::reading(Kind::Other, adaptive_pool),
        "interpolate"
        | "upsample"
        | "upsample_bicubic"
        | "upsample_bilinear"
        | "upsample_linear"
        | "upsample_nearest"
        | "upsample_nearest_exact"
        | "upsample_trilinear" => Definition::reading(Kind::Resize, resample),
        "grid_sampler" | "grid_sampler_" => Definition::reading(Kind::Other, sample_grid),
        "affine_grid_generator" => Definition::other(affine_grid),
        "pixel_shuffle" | "pixel_unshuffle" => Definition::other(shuffle_pixels),
        "roi_align" | "roi_pool" => Definition::other(pool_regions),
        "im" => Definition::other(image_to_columns),
        "col" => Definition::other(columns_to_image),
        _ => return None,
    })
}

/// One number for each axis. A single one stands for all, and none for `default`.
fn per_axis(site: &Site, name: &'static str, default: &[i64]) -> Inferred<SignedAxes> {
    let given = site.fixed_list(name)?;
    match given[..] {
        [] => Ok(default.into()),
        [all] => Ok(smallvec::smallvec![all; default.len()]),
        _ if given.len() == default.len() => Ok(given),
        _ => Err(Halt::Conflict(format!("{name} has {} entries for {} axes", given.len(), default.len()))),
    }
}

fn windows(site: &Site, kernel: &[Dim], default_stride: &[i64]) -> Inferred<Windows> {
    let rank = kernel.len();
    let (strides, dilations) = (per_axis(site, "stride", default_stride)?, per_axis(site, "dilation", &vec![1; rank])?);
    let paddings = match text(site, "padding") {
        Ok("same") => vec![Padding::Same; rank],
        Ok(_) => vec![Padding::Explicit(0, 0); rank],
        Err(_) => {
            per_axis(site, "padding", &vec![0; rank])?.into_iter().map(|both| Padding::Explicit(both, both)).collect()
        }
    };
    let ceil = site.is_true("ceil_mode")?;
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
fn kernel_windows(site: &Site, rank: usize, strides_by_kernel: bool) -> Inferred<Windows> {
    let kernel = per_axis(site, "kernel_size", &vec![1; rank])?;
    windows(
        site,
        &kernel.iter().map(|&length| length.into()).collect::<Dims>(),
        &if strides_by_kernel { kernel.to_vec() } else { vec![1; rank] },
    )
}

pub fn convolution(site: &Site) -> Inferred<Settings> {
    let filter = Dims::from(site.shape(1)?);
    require!(filter.len() > 2, "a weight of shape {} has no spatial axes", Listed(&filter));
    let (rank, groups) = (filter.len() - 2, site.fixed("groups")?);
    let windows = windows(site, &filter[2..], &vec![1; rank])?;
    let transposed = match family(site).contains("transpose") || site.is_true("transposed")? {
        true => {
            Some(Transposed { output_padding: per_axis(site, "output_padding", &vec![0; rank])?, ..<_>::default() })
        }
        false => None,
    };
    let (bias, layout) = ("bias".position(site), Layout::OptionalBatch);
    Ok(Convolution { input: 0, bias, filter, windows, groups, layout, transposed }.into())
}

/// The offsets have an entry for each place of the window.
fn deformable(site: &mut Site) -> Inferred {
    let (weight, mut shape) = (site.shape("weight")?, Dims::from(site.shape("offset")?));
    require!(weight.len() == 4 && shape.len() == 4, "the weight and the offsets need 4 axes");
    shape[1] = weight[0].clone();
    site.set_product(Product::summing(shape, &weight[1..].iter().product()))
}

fn pool(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Pool { windows: kernel_windows(site, rank_in_name(site)?, true)?, layout: Layout::OptionalBatch })
}

/// A single length stands for all.
fn resized(rank: usize, lengths: &[Dim]) -> Inferred<Settings> {
    require!([1, rank].contains(&lengths.len()), "{} are no lengths for {rank} axes", Listed(lengths));
    Ok(Settings::Resize {
        lengths: lengths.iter().cycle().take(rank).cloned().collect(),
        layout: Layout::OptionalBatch,
    })
}

fn adaptive_pool(site: &Site) -> Inferred<Settings> {
    resized(rank_in_name(site)?, &site.integers("output_size")?)
}

fn resample(site: &Site) -> Inferred<Settings> {
    let input = site.shape(0)?;
    let spatial = input.get(2..).unwrap_or_default();
    if let Some(size) = ["output_size", "size"].into_iter().find(|&name| site.has(name)) {
        return resized(spatial.len(), &site.integers(size)?);
    }
    let scales = site.needed(if site.has("scale_factors") { "scale_factors" } else { "scale_factor" })?;
    let scaled = |(length, scale): (&Dim, &Number)| match (length.fixed(), scale.as_float()) {
        // PyTorch multiplies in 64 bits.
        (Some(length), Some(scale)) => Number::Float(length as f64 * scale).truncated(),
        (_, scale) => scale.map_or(Dim::UNKNOWN, |scale| algebra::scaled(length, scale)),
    };
    resized(spatial.len(), &spatial.iter().zip(scales.iter().cycle()).map(scaled).collect::<Dims>())
}

fn sample_grid(site: &Site) -> Inferred<Settings> {
    let grid = site.shape("grid")?;
    require!(grid.len() > 2, "a grid of shape {} has no spatial axes", Listed(grid));
    resized(grid.len() - 2, &grid[1..grid.len() - 1])
}

fn affine_grid(site: &mut Site) -> Inferred {
    let size = site.integers("size")?;
    site.set_all(&joined(&[&algebra::reduce(&size, &[1], false), &[(size.len() as i64 - 2).into()]]))
}

fn shuffle_pixels(site: &mut Site) -> Inferred {
    let (input, factor) = (site.shape(0)?, site.length(1));
    let [batch @ .., channels, height, width] = input else {
        return Err(Halt::Conflict(format!("{} is no image", Listed(input))));
    };
    let image = if family(site) == "pixel_shuffle" {
        [channels.floor_div(&factor * &factor), height * &factor, width * &factor]
    } else {
        [channels * &factor * &factor, height.floor_div(&factor), width.floor_div(&factor)]
    };
    site.set_all(&joined(&[batch, &image]))
}

fn pool_regions(site: &mut Site) -> Inferred {
    site.set_dtype(1, Some(DType::Int32));
    let shape = [
        site.shape("rois")?.first().cloned().unwrap_or_default(),
        site.shape("input")?.get(1).cloned().unwrap_or_default(),
        site.length("pooled_height"),
        site.length("pooled_width"),
    ];
    site.set_all(&shape)
}

fn image_to_columns(site: &mut Site) -> Inferred {
    let windows = kernel_windows(site, 2, false)?;
    let mut shape = algebra::pool(site.shape(0)?, &windows)?;
    let places: Dim = shape.drain(shape.len() - 2..).product();
    let channels = shape.pop().unwrap_or_default();
    site.set_all(&joined(&[&shape, &[channels * &windows[0].kernel * &windows[1].kernel, places]]))
}

fn columns_to_image(site: &mut Site) -> Inferred {
    let (input, area) = (site.shape(0)?, per_axis(site, "kernel_size", &[1, 1])?.into_iter().product::<Dim>());
    let [batch @ .., rows, _] = input else {
        return Err(Halt::Conflict(format!("{} holds no columns", Listed(input))));
    };
    let size: Dims = site.integers("output_size")?.iter().cycle().take(2).cloned().collect();
    site.set_all(&joined(&[batch, &[rows.floor_div(area)], &size]))
}
