//! Convolutions, pools, resampling, products, attention and recurrent layers.

use opscope_ir::{Dim, Kind, Reduction};

use crate::{
    Definition,
    coreml::{
        arguments::{float_or, integer_or, list, sized_list},
        rules::{last_axes, multiplied_lengths, recurrent_macs, rounded_up},
    },
    settings::{Attention, Convolution, Fused, Layout, MatMul, Operands, Settings, Transposed, Windows},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, Listed, Padding, Window, joined},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "conv" | "conv_quantized" => Definition::reading(Kind::Convolution, |site| Ok(convolution(site)?.into())),
        "conv_transpose" => Definition::reading(Kind::Convolution, transposed),
        "avg_pool" => Definition::reading(Kind::Pool(Reduction::Mean), pool),
        "max_pool" => Definition::reading(Kind::Pool(Reduction::Max), pool),
        "l2_pool" => Definition::reading(Kind::Pool(Reduction::Other), pool),
        "upsample_bilinear" | "upsample_nearest_neighbor" => Definition::reading(Kind::Resize, |site| {
            let (_, [height, width]) = last_axes(site, 0)?;
            let scaled = |length, name| algebra::scaled(length, float_or(site, name, 1.0));
            Ok(resize([scaled(height, "scale_factor_height"), scaled(width, "scale_factor_width")]))
        }),
        "resize_bilinear" | "resize_nearest_neighbor" => Definition::reading(Kind::Resize, |site| {
            let lengths = [integer_or(site, "target_size_height", 1)?, integer_or(site, "target_size_width", 1)?];
            Ok(resize(lengths.map(Dim::from)))
        }),
        "resize" => Definition::reading(Kind::Resize, |site| {
            let (input, mut lengths) = (site.shape(0)?, site.integers(1)?);
            let kept = lengths.iter_mut().rev().zip(input.iter().rev()).filter(|(length, _)| **length == Dim::ZERO);
            kept.for_each(|(length, own)| *length = own.clone());
            let resized = usize::try_from(integer_or(site, "resized_dims", 2)?).unwrap_or(0);
            Ok(resize(lengths.drain(lengths.len().saturating_sub(resized)..)))
        }),
        "resample" => Definition::other(|site| {
            let ([batch, channels, _, _], [_, height, width, _]) = (site.ranked(0)?, site.ranked(1)?);
            site.set_shape(0, &[batch, channels, height, width])
        }),
        "linear" => Definition::reading(Kind::Linear, |_| {
            Ok(MatMul { transposes_right: true, bias: Some(2), ..MatMul::of(0, 1) }.into())
        }),
        "matmul" => Definition::reading(Kind::MatMul, |site| {
            let (transposes_left, transposes_right) = (site.flag("transpose_x"), site.flag("transpose_y"));
            Ok(MatMul { transposes_left, transposes_right, ..MatMul::of(0, 1) }.into())
        }),
        "einsum" => Definition::reading(Kind::Einsum, |site| {
            let equation = site.text("equation").ok_or_else(|| Halt::Conflict("it has no equation".to_owned()))?;
            Ok(Settings::Einsum { equation: equation.to_owned().into(), operands: Operands::ALL })
        }),
        "scaled_dot_product_attention" => Definition::own(Kind::Attention, |site| {
            let ((queries, [key_width]), (_, [keys, value_width])) = (last_axes(site, 0)?, last_axes(site, 2)?);
            site.set_macs(algebra::attention_macs(&queries.iter().product(), keys, key_width, value_width));
            site.set_shape(0, &joined(&[queries, std::slice::from_ref(value_width)]))
        }),
        "rnn" => Definition::own(Kind::Recurrent, |site| recurrent(site, 1)),
        "gru" => Definition::own(Kind::Recurrent, |site| recurrent(site, 3)),
        "lstm" => Definition::own(Kind::Recurrent, |site| recurrent(site, 4)),
        _ => return None,
    })
}

pub fn attention(site: &Site) -> Fused {
    let length = |slot: usize, axis: usize| site.ranked::<4>(slot).ok()?[axis].fixed();
    Fused::Attention(Attention {
        heads: length(0, 1),
        kv_heads: length(1, 1),
        head_size: length(0, 3),
        is_causal: (!site.has(3)).then_some(false),
        mask: Some(3),
        ..Attention::default()
    })
}

fn resize(lengths: impl IntoIterator<Item = Dim>) -> Settings {
    Settings::Resize { lengths: lengths.into_iter().collect(), layout: Layout::AnyBatch }
}

fn windows(site: &Site, kernel: &[Dim]) -> Inferred<Windows> {
    let count = kernel.len();
    let (strides, dilations) = (sized_list(site, "strides", count, 1)?, sized_list(site, "dilations", count, 1)?);
    let pads =
        if site.text("pad_type") == Some("custom") { sized_list(site, "pad", 2 * count, 0)? } else { <_>::default() };
    let window = |axis: usize| {
        let padding = match (site.text("pad_type"), pads.get(2 * axis..2 * axis + 2)) {
            (Some("same" | "same_lower"), _) => Padding::Same,
            (_, Some(&[before, after])) => Padding::Explicit(before, after),
            _ => Padding::Explicit(0, 0),
        };
        Window { kernel: kernel[axis].clone(), stride: strides[axis], dilation: dilations[axis], padding, ceil: false }
    };
    Ok((0..count).map(window).collect())
}

fn convolution(site: &Site) -> Inferred<Convolution> {
    let filter = Dims::from(site.shape(1)?);
    require!(filter.len() > 2, "its weight has the shape {}", Listed(&filter));
    let (windows, groups) = (windows(site, &filter[2..])?, integer_or(site, "groups", 1)?);
    Ok(Convolution {
        input: 0,
        bias: Some(2),
        filter,
        windows,
        groups,
        layout: Layout::ChannelsFirst,
        transposed: None,
    })
}

fn transposed(site: &Site) -> Inferred<Settings> {
    let settings = convolution(site)?;
    let output_lengths = match list(site, "output_shape")?.get(2..) {
        Some(lengths) => lengths.into(),
        None if site.text("pad_type") == Some("same") => multiplied_lengths(site, &settings.windows)?,
        None => Dims::new(),
    };
    Ok(Convolution { transposed: Some(Transposed { output_lengths, ..Transposed::default() }), ..settings }.into())
}

fn pool(site: &Site) -> Inferred<Settings> {
    let windows = windows(site, &list(site, "kernel_sizes")?)?;
    let windows = if site.flag("ceil_mode") { windows.into_iter().map(rounded_up).collect() } else { windows };
    Ok(Settings::Pool { windows, layout: Layout::ChannelsFirst })
}

fn recurrent(site: &mut Site, gates: i64) -> Inferred {
    let ([steps, batch, inputs], [_, hidden]) = (site.ranked(0)?, last_axes(site, if gates == 4 { 4 } else { 3 })?.1);
    let directions = if site.text("direction") == Some("bidirectional") { 2 } else { 1 };
    site.set_macs(recurrent_macs(&steps * &batch * directions, &inputs, hidden, gates));
    site.set_all(&[batch.clone(), hidden * directions])?;
    site.set_shape(0, &[if site.flag("output_sequence") { steps } else { Dim::ONE }, batch, hidden * directions])
}
