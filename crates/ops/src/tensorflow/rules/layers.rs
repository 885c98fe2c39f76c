//! Convolutions, pools, matrix products and recurrent cells.

use opscope_ir::{Dim, Kind, Reduction};

use super::{super::fused_operators, setting};
use crate::{
    Definition,
    settings::{Convolution, Layout, MatMul, Operands, Settings, Transposed, Windows},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, Listed, Padding, Window, joined},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Conv2D" | "_FusedConv2D" => Definition::reading(Kind::Convolution, |site| convolution(site, 2)),
        "Conv3D" | "_FusedConv3D" => Definition::reading(Kind::Convolution, |site| convolution(site, 3)),
        "Conv" => Definition::reading(Kind::Convolution, |site| convolution(site, site.shape(1)?.len().max(3) - 2)),
        "DepthwiseConv2dNative" | "_FusedDepthwiseConv2dNative" | "FusedDepthwiseConv2dNative" => {
            Definition::reading(Kind::Convolution, depthwise)
        }
        "Conv2DBackpropInput" => Definition::reading(Kind::Convolution, |site| transposed(site, 2)),
        "Conv3DBackpropInputV2" => Definition::reading(Kind::Convolution, |site| transposed(site, 3)),
        "MaxPool" | "MaxPool3D" | "MaxPoolWithArgmax" => Definition::reading(Kind::Pool(Reduction::Max), pool),
        "MaxPoolV2" => Definition::reading(Kind::Pool(Reduction::Max), |site| {
            pool_of(site, &site.fixed_list(1)?, &site.fixed_list(2)?)
        }),
        "AvgPool" | "AvgPool3D" => Definition::reading(Kind::Pool(Reduction::Mean), pool),
        "Dilation2D" => Definition::reading(Kind::Pool(Reduction::Other), |site| {
            let [height, width, _] = site.ranked(1)?;
            Ok(Settings::Pool { windows: windows(site, &[height, width], strides(site))?, layout: layout(site)? })
        }),
        "ExtractImagePatches" => Definition::other(patches),
        "MatMul" | "SparseMatMul" => Definition::reading(Kind::MatMul, product),
        "_FusedMatMul" => Definition::reading(Kind::Linear, product),
        "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => Definition::reading(Kind::MatMul, |site| {
            let (transposes_left, transposes_right) = (site.flag("adj_x"), site.flag("adj_y"));
            Ok(MatMul { transposes_left, transposes_right, ..MatMul::of(0, 1) }.into())
        }),
        "Einsum" | "XlaEinsum" => Definition::reading(Kind::Einsum, |site| {
            let equation = site.text("equation").ok_or(Halt::Conflict("attribute equation is missing".into()))?;
            Ok(Settings::Einsum { equation: equation.to_owned().into(), operands: Operands::ALL })
        }),
        "LSTMBlockCell" => Definition::own(Kind::Recurrent, |site| cell(site, 1, &[3])),
        "BlockLSTM" | "BlockLSTMV2" => Definition::own(Kind::Recurrent, |site| {
            let ([steps, batch, _], [_, units], [rows, columns]) = (site.ranked(1)?, site.ranked(2)?, site.ranked(4)?);
            site.set_macs(site.length(0) * &batch * rows * columns);
            site.set_all(&[steps, batch, units])
        }),
        "GRUBlockCell" => Definition::own(Kind::Recurrent, |site| cell(site, 1, &[2, 3])),
        _ => return None,
    })
}

pub fn layout(site: &Site) -> Inferred<Layout> {
    match site.text("data_format") {
        Some("NCHW" | "NCDHW" | "CHANNELS_FIRST") => Ok(Layout::ChannelsFirst),
        None | Some("NHWC" | "NDHWC" | "CHANNELS_LAST") => Ok(Layout::ChannelsLast),
        Some(_) => Err(Halt::unknown("its data format has no rule")),
    }
}

fn strides<'a>(site: &Site<'a, '_>) -> &'a [i64] {
    site.ints("strides").unwrap_or_default()
}

/// Strides, dilations and paddings are listed for the batch and the channels too.
fn windows(site: &Site, kernel: &[Dim], strides: &[i64]) -> Inferred<Windows> {
    let (rank, first) = (kernel.len() + 2, first_spatial_axis(site)?);
    require!(strides.len() == rank, "it has {} strides, but needs {rank}", strides.len());
    let dilations = site.ints("dilations").or(site.ints("rates")).unwrap_or_default();
    let amounts = site.ints("explicit_paddings").unwrap_or_default();
    let window = |(axis, kernel): (usize, &Dim)| {
        let padding = match (site.text("padding"), amounts.get(2 * axis..2 * axis + 2)) {
            (Some("SAME"), _) => Padding::Same,
            (Some("VALID"), _) => Padding::Explicit(0, 0),
            (Some("EXPLICIT"), Some(&[before, after])) => Padding::Explicit(before, after),
            _ => return Err(Halt::Conflict("its padding is neither SAME, VALID nor EXPLICIT with amounts".into())),
        };
        let dilation = dilations.get(axis).copied().unwrap_or(1);
        Ok(Window { kernel: kernel.clone(), stride: strides[axis], dilation, padding, ceil: false })
    };
    (first..).zip(kernel).map(window).collect()
}

fn first_spatial_axis(site: &Site) -> Inferred<usize> {
    Ok(if layout(site)? == Layout::ChannelsLast { 1 } else { 2 })
}

/// The filter is stored as `[kernel…, input channels, output channels]`.
fn ungrouped(site: &Site, axes: usize) -> Inferred<Convolution> {
    let stored = site.shape(1)?;
    require!(stored.len() == axes + 2, "its filter has shape {}, but needs {} axes", Listed(stored), axes + 2);
    let (kernel, channels) = stored.split_at(axes);
    Ok(Convolution {
        input: 0,
        bias: bias(site),
        filter: joined(&[&channels[1..], &channels[..1], kernel]),
        windows: windows(site, kernel, strides(site))?,
        groups: 1,
        layout: layout(site)?,
        transposed: None,
    })
}

fn bias(site: &Site) -> Option<usize> {
    (fused_operators(site.node).next() == Some("BiasAdd")).then_some(2)
}

/// A filter with fewer channels than the input implies groups.
pub fn convolution(site: &Site, axes: usize) -> Inferred<Settings> {
    let settings = ungrouped(site, axes)?;
    let channels = rules::image(site, 0, settings.layout, Some(axes))?[1].fixed();
    let groups = channels.zip(settings.filter[1].fixed()).and_then(|(all, each)| all.checked_div(each));
    Ok(Convolution { groups: groups.or(site.int("groups")).unwrap_or(1).max(1), ..settings }.into())
}

/// The filter's last axis says how many results each channel has.
pub fn depthwise(site: &Site) -> Inferred<Settings> {
    let mut settings = ungrouped(site, 2)?;
    let channels = std::mem::replace(&mut settings.filter[1], Dim::ONE);
    settings.filter[0] = &settings.filter[0] * &channels;
    settings.groups = channels.fixed().ok_or(Halt::unknown("the filter's shape is unknown"))?;
    Ok(settings.into())
}

/// It has the filter of the convolution that it undoes. Its first input is the result's shape, or the spatial part.
fn transposed(site: &Site, axes: usize) -> Inferred<Settings> {
    let (settings, shape, first) = (ungrouped(site, axes)?, site.integers(0)?, first_spatial_axis(site)?);
    let (lengths, channels) = match shape.len() {
        count if count == axes => (&shape[..], None),
        count if count == axes + 2 => {
            (&shape[first..first + axes], shape[if first == 1 { axes + 1 } else { 1 }].fixed())
        }
        count => return Err(Halt::Conflict(format!("its result's shape has {count} lengths, but needs {}", axes + 2))),
    };
    let groups = channels.zip(settings.filter[1].fixed()).and_then(|(all, each)| all.checked_div(each));
    let transposed = Some(Transposed { output_lengths: lengths.into(), ..Transposed::default() });
    Ok(Convolution { input: 2, groups: groups.unwrap_or(1).max(1), transposed, ..settings }.into())
}

pub fn pool(site: &Site) -> Inferred<Settings> {
    pool_of(site, site.ints("ksize").unwrap_or_default(), strides(site))
}

fn pool_of(site: &Site, sizes: &[i64], strides: &[i64]) -> Inferred<Settings> {
    require!(sizes.len() > 2, "its window has {} lengths, which leaves none for an image", sizes.len());
    let spatial = &sizes[first_spatial_axis(site)?..][..sizes.len() - 2];
    if sizes.iter().filter(|&&size| size != 1).count() != spatial.iter().filter(|&&size| size != 1).count() {
        return Err(Halt::unknown("it pools over the batch or the channels"));
    }
    let kernel: Dims = spatial.iter().map(|&size| size.into()).collect();
    Ok(Settings::Pool { windows: windows(site, &kernel, strides)?, layout: layout(site)? })
}

fn patches(site: &mut Site) -> Inferred {
    let Some(&[_, height, width, _]) = site.ints("ksizes") else {
        return Err(Halt::Conflict("attribute ksizes needs four lengths".into()));
    };
    let windows = windows(site, &[height.into(), width.into()], strides(site))?;
    let mut shape = algebra::pool(&rules::image(site, 0, Layout::ChannelsLast, Some(2))?, &windows)?;
    shape[1] = &shape[1] * height * width;
    rules::set_image(site, shape, Layout::ChannelsLast)
}

pub fn product(site: &Site) -> Inferred<Settings> {
    site.ranked::<2>(0)?;
    site.ranked::<2>(1)?;
    let (transposes_left, transposes_right) = (setting(site, "transpose_a")? != 0, setting(site, "transpose_b")? != 0);
    // An input of unknown rank can only be a matrix.
    let flattens_left = site.shape(0).is_err();
    Ok(MatMul { transposes_left, transposes_right, flattens_left, bias: bias(site), ..MatMul::of(0, 1) }.into())
}

/// One step, all of whose results have the shape of its state.
fn cell(site: &mut Site, state: usize, kernels: &[usize]) -> Inferred {
    let [batch, units] = site.ranked(state)?;
    let sizes = kernels.iter().map(|&kernel| site.ranked(kernel).map(|[rows, columns]| rows * columns));
    let size = sizes.collect::<Inferred<Dims>>()?.iter().sum::<Dim>();
    site.set_macs(size * &batch);
    site.set_all(&[batch, units])
}
