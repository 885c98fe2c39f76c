//! Convolutions, pools, resampling, products, attention and recurrent layers.

use opscope_ir::{Dim, Kind, Reduction};

use super::{is, list, unpacked};
use crate::{
    Definition,
    settings::{Convolution, Layout::ChannelsFirst, MatMul, Operands, Settings, Transposed, Windows},
    shapes::{
        Halt, Inferred, Number, Site,
        algebra::{self, Axes, Dims, Listed, Padding, Window, joined},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let adaptive = |site: &Site| Ok(Settings::Resize { lengths: site.integers(1)?, layout: ChannelsFirst });
    Some(match name {
        "Convolution"
        | "GroupConvolution"
        | "ConvolutionBackpropData"
        | "GroupConvolutionBackpropData"
        | "BinaryConvolution"
        | "DeformableConvolution" => Definition::reading(Kind::Convolution, convolution),
        "MaxPool" => Definition::reading(Kind::Pool(Reduction::Max), pool),
        "AvgPool" => Definition::reading(Kind::Pool(Reduction::Mean), pool),
        "AdaptiveMaxPool" => Definition::reading(Kind::Pool(Reduction::Max), adaptive),
        "AdaptiveAvgPool" => Definition::reading(Kind::Pool(Reduction::Mean), adaptive),
        "ExtractImagePatches" => Definition::other(patches),
        "Interpolate" => Definition::own(Kind::Resize, interpolate),
        "GridSample" => Definition::other(|site| {
            let ([batch, channels, _, _], [_, height, width, _]) = (site.ranked(0)?, site.ranked(1)?);
            site.set_shape(0, &[batch, channels, height, width])
        }),
        "MatMul" => Definition::reading(Kind::MatMul, |site| {
            let (transposes_left, transposes_right) = (site.flag("transpose_a"), site.flag("transpose_b"));
            Ok(MatMul { transposes_left, transposes_right, ..MatMul::of(0, 1) }.into())
        }),
        "Einsum" => Definition::reading(Kind::Einsum, |site| {
            let equation = site.text("equation").ok_or(Halt::Conflict("attribute equation is missing".into()))?;
            Ok(Settings::Einsum { equation: equation.to_owned().into(), operands: Operands::ALL })
        }),
        "ScaledDotProductAttention" => Definition::own(Kind::Attention, attention),
        "LSTMCell" => Definition::own(Kind::Recurrent, |site| cell(site, 3)),
        "GRUCell" | "RNNCell" => Definition::own(Kind::Recurrent, |site| cell(site, 2)),
        "LSTMSequence" => Definition::own(Kind::Recurrent, |site| sequence(site, 4)),
        "GRUSequence" | "RNNSequence" => Definition::own(Kind::Recurrent, |site| sequence(site, 3)),
        _ => return None,
    })
}

fn windows(site: &Site, kernel: &[Dim]) -> Windows {
    let entry = |name, axis: usize, default| list(site, name).get(axis).copied().unwrap_or(default);
    let window = |(axis, kernel): (usize, &Dim)| {
        let padding = match site.text("auto_pad").unwrap_or_default().to_ascii_lowercase().as_str() {
            "same_upper" | "same_lower" | "auto" => Padding::Same,
            "valid" => Padding::Explicit(0, 0),
            _ => Padding::Explicit(entry("pads_begin", axis, 0), entry("pads_end", axis, 0)),
        };
        let dilation = entry("dilations", axis, entry("rates", axis, 1));
        Window { kernel: kernel.clone(), stride: entry("strides", axis, 1), dilation, padding, ceil: false }
    };
    kernel.iter().enumerate().map(window).collect()
}

/// A grouped one's kernel has a first axis for the groups.
fn convolution(site: &Site) -> Inferred<Settings> {
    let is_grouped = site.name().starts_with("Group");
    let mut filter = unpacked(site, if site.name().starts_with("Deformable") { 2 } else { 1 })?;
    require!(filter.len() > 2 + usize::from(is_grouped), "a kernel of shape {} has too few axes", Listed(&filter));
    let mut groups = site.int("group").unwrap_or(1);
    if is_grouped {
        groups = filter.remove(0).fixed().ok_or(Halt::unknown("the number of groups is unknown"))?;
        filter[0] = &filter[0] * groups;
    }
    let (mut windows, mut transposed) = (windows(site, &filter[2..]), None);
    if site.name().ends_with("BackpropData") {
        // Automatic padding only serves to reach a given shape.
        let automatic = windows.iter_mut().filter(|window| matches!(window.padding, Padding::Same) && !site.has(2));
        automatic.for_each(|window| window.padding = Padding::Explicit(0, 0));
        let output_lengths = if site.has(2) { site.integers(2)? } else { Dims::new() };
        transposed = Some(Transposed { output_padding: list(site, "output_padding").into(), output_lengths });
    }
    Ok(Convolution { input: 0, bias: None, filter, windows, groups, layout: ChannelsFirst, transposed }.into())
}

fn pool(site: &Site) -> Inferred<Settings> {
    let mut windows = windows(site, &list(site, "kernel").iter().map(|&side| side.into()).collect::<Dims>());
    let rounds_up = is(site, "rounding_type", "ceil");
    for window in &mut windows {
        window.ceil = rounds_up || is(site, "rounding_type", "ceil_torch");
        // Unlike PyTorch's, its last window may start in the padding.
        if let (Padding::Explicit(before, after), true) = (window.padding, rounds_up)
            && ((&window.kernel - 1) * window.dilation + 1 - after - window.stride).fixed() < Some(0)
        {
            let padding = Padding::Explicit(before, after.saturating_add(window.stride).saturating_sub(1));
            (window.padding, window.ceil) = (padding, false);
        }
    }
    Ok(Settings::Pool { windows, layout: ChannelsFirst })
}

fn patches(site: &mut Site) -> Inferred {
    let &[height, width] = list(site, "sizes") else {
        return Err(Halt::Conflict("attribute sizes needs two lengths".into()));
    };
    let mut shape = algebra::pool(&site.ranked::<4>(0)?, &windows(site, &[height.into(), width.into()]))?;
    shape[1] = &shape[1] * height * width;
    site.set_shape(0, &shape)
}

/// Version 1 has its axes in an attribute, version 4 takes both sizes and scales, and version 11 one of them.
fn interpolate(site: &mut Site) -> Inferred {
    let padding = |name, axis: usize| list(site, name).get(axis).copied().unwrap_or(0);
    let padded = |(axis, length): (usize, &Dim)| length + padding("pads_begin", axis) + padding("pads_end", axis);
    let mut shape: Dims = site.shape(0)?.iter().enumerate().map(padded).collect();
    site.set_rank(0, shape.len())?;
    let takes_both = site.dtype(2).is_some_and(|dtype| dtype.is_float());
    let (scales, axes) = if takes_both { (2, 3) } else { (1, 2) };
    let axes: Axes = match list(site, "axes") {
        [] if site.has(axes) => algebra::axes(&site.fixed_list(axes)?, shape.len())?,
        [] => (0..shape.len()).collect(),
        listed => algebra::axes(listed, shape.len())?,
    };
    let by_scales = is(site, "shape_calculation_mode", "scales");
    let given = site.needed(if by_scales { scales } else { 1 })?;
    require!(given.len() >= axes.len(), "{} sizes or scales do not fit {} axes", given.len(), axes.len());
    for (axis, number) in axes.into_iter().zip(given) {
        shape[axis] = if by_scales { scaled(&shape[axis], &number) } else { number.truncated() };
    }
    site.set_shape(0, &shape)
}

/// OpenVINO adds a little before it rounds down.
fn scaled(length: &Dim, scale: &Number) -> Dim {
    match (length.fixed(), scale.as_float()) {
        (Some(length), Some(scale)) => ((length as f32 * (scale as f32 + 1e-6)) as i64).into(),
        (None, Some(scale)) => algebra::scaled(length, scale),
        _ => scale.times(&length.clone().into()).floor().truncated(),
    }
}

fn attention(site: &mut Site) -> Inferred {
    let ([outer @ .., length, width], [key_outer @ .., keys, key_width], [.., value_width]) =
        (site.shape(0)?, site.shape(1)?, site.shape(2)?)
    else {
        return Err(Halt::Conflict("its queries, keys or values have too few axes".into()));
    };
    let misfit = || Halt::Conflict(format!("queries of width {width} do not fit keys of width {key_width}"));
    let width = algebra::unify(width, key_width).ok_or_else(misfit)?;
    // Several heads may share their keys.
    let outer = algebra::broadcast(outer, key_outer).unwrap_or_else(|_| outer.into());
    site.set_macs(algebra::attention_macs(&(outer.iter().product::<Dim>() * length), keys, &width, value_width));
    site.set_shape(0, &joined(&[&outer, &[length.clone(), value_width.clone()]]))
}

/// `weights` is the position of the matrix for the input. That for the state follows it.
fn cell(site: &mut Site, weights: usize) -> Inferred {
    let ([batch, given], [rows, features], [_, units]) =
        (site.ranked(0)?, site.ranked(weights)?, site.ranked(weights + 1)?);
    require!(algebra::unify(&given, &features).is_some(), "{given} features do not fit a weight that takes {features}");
    site.set_macs(&batch * rows * (features + &units));
    site.set_all(&[batch, units])
}

fn sequence(site: &mut Site, weights: usize) -> Inferred {
    let ([batch, steps, given], [directions, rows, features]) = (site.ranked(0)?, site.ranked(weights)?);
    let [_, _, units] = site.ranked(weights + 1)?;
    require!(algebra::unify(&given, &features).is_some(), "{given} features do not fit a weight that takes {features}");
    site.set_macs(&batch * &steps * &directions * rows * (features + &units));
    site.set_all(&[&batch, &directions, &units].map(Dim::clone))?;
    site.set_shape(0, &[batch, directions, steps, units])
}
