//! Convolutions and pools.

use opscope_ir::{Dim, Kind, Reduction};

use super::dims;
use crate::{
    Definition,
    settings::{Convolution, Layout, Settings, Transposed, Windows},
    shapes::{
        Element::Like,
        Halt, Inferred, Site,
        algebra::{Dims, Listed, Padding, Product, Window, joined, unify},
        element::{INT32, WITH_INDICES},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Conv" => Definition::reading(Kind::Convolution, |site| convolution(site, 1, Some(2))).of_one_type(0..3),
        "ConvInteger" => {
            Definition::reading(Kind::Convolution, |site| convolution(site, 1, None)).giving(INT32).quantized()
        }
        "QLinearConv" => {
            Definition::reading(Kind::Convolution, |site| convolution(site, 3, Some(8))).giving(&[Like(7)]).quantized()
        }
        "DeformConv" => Definition::reading(Kind::Convolution, |site| convolution(site, 1, Some(3))),
        "ConvTranspose" => Definition::reading(Kind::Convolution, transposed),
        "CausalConvWithState" => Definition::own(Kind::Convolution, causal),
        "AveragePool" => Definition::reading(Kind::Pool(Reduction::Mean), pool),
        "LpPool" => Definition::reading(Kind::Pool(Reduction::Other), pool),
        "MaxPool" => Definition::reading(Kind::Pool(Reduction::Max), pool).giving(WITH_INDICES),
        "GlobalAveragePool" => Definition::reading(Kind::Pool(Reduction::Mean), global_pool),
        "GlobalLpPool" => Definition::reading(Kind::Pool(Reduction::Other), global_pool),
        "GlobalMaxPool" => Definition::reading(Kind::Pool(Reduction::Max), global_pool),
        "MaxUnpool" => Definition::other(unpool),
        "MaxRoiPool" => Definition::other(|site| regions(site, &dims(site.ints("pooled_shape").unwrap_or_default()))),
        "RoiAlign" => Definition::other(|site| {
            regions(site, &["output_height", "output_width"].map(|name| site.int(name).unwrap_or(1).into()))
        }),
        "Crop" => Definition::other(crop),
        "Col2Im" => Definition::other(columns_to_image),
        _ => return None,
    })
}

fn windows(site: &Site, kernel: &[Dim]) -> Inferred<Windows> {
    let rank = kernel.len();
    let list = |name, count: usize| {
        let values = site.ints(name).unwrap_or_default();
        require!(values.is_empty() || values.len() == count, "{name} {values:?} do not fit {rank} spatial axes");
        Ok(values)
    };
    let (strides, dilations, pads) = (list("strides", rank)?, list("dilations", rank)?, list("pads", 2 * rank)?);
    let pad = |at: usize| pads.get(at).copied().unwrap_or(0);
    let window = |(axis, kernel): (usize, &Dim)| Window {
        kernel: kernel.clone(),
        stride: strides.get(axis).copied().unwrap_or(1),
        dilation: dilations.get(axis).copied().unwrap_or(1),
        padding: match site.text("auto_pad") {
            Some("SAME_UPPER" | "SAME_LOWER") => Padding::Same,
            Some("VALID") => Padding::Explicit(0, 0),
            _ => Padding::Explicit(pad(axis), pad(rank + axis)),
        },
        ceil: site.flag("ceil_mode"),
    };
    Ok(kernel.iter().enumerate().map(window).collect())
}

/// Some vendors' operators have the channels last.
pub fn layout(site: &Site) -> Layout {
    let by_name = site.name().starts_with("Nhwc") || site.name().ends_with("NHWC");
    let by_domain = matches!(&*site.operator().domain, "com.ms.internal.nhwc" | "qonnx.custom_op.channels_last");
    if by_name || by_domain || site.flag("channels_last") { Layout::ChannelsLast } else { Layout::ChannelsFirst }
}

/// The weight has its channels last only in `NhwcConv` and QONNX.
fn read(site: &Site, weight: usize, bias: Option<usize>) -> Inferred<Convolution> {
    let mut filter: Dims = site.shape(weight)?.into();
    require!(filter.len() > 2, "the weight's shape {} has no spatial axes", Listed(&filter));
    if site.name().starts_with("Nhwc") || site.operator().domain == "qonnx.custom_op.channels_last" {
        filter[1..].rotate_right(1);
    }
    let (windows, groups) = (windows(site, &filter[2..])?, site.int("group").unwrap_or(1));
    Ok(Convolution { input: 0, bias, filter, windows, groups, layout: layout(site), transposed: None })
}

pub fn convolution(site: &Site, weight: usize, bias: Option<usize>) -> Inferred<Settings> {
    read(site, weight, bias).map(Into::into)
}

fn transposed(site: &Site) -> Inferred<Settings> {
    let output_padding = site.ints("output_padding").unwrap_or_default().into();
    let output_lengths = dims(site.ints("output_shape").unwrap_or_default());
    Ok(Convolution { transposed: Some(Transposed { output_padding, output_lengths }), ..read(site, 1, Some(2))? }
        .into())
}

/// The padding is an input, and the bias comes after it.
pub fn transposed_with_pads(site: &Site) -> Inferred<Settings> {
    let output_padding = site.ints("output_padding").unwrap_or_default().into();
    let (mut settings, pads) = (read(site, 1, Some(3))?, site.fixed_list(2)?);
    for (window, (&before, &after)) in settings.windows.iter_mut().zip(pads.iter().zip(&pads[pads.len() / 2..])) {
        window.padding = Padding::Explicit(before, after);
    }
    Ok(Convolution { transposed: Some(Transposed { output_padding, ..Transposed::default() }), ..settings }.into())
}

fn causal(site: &mut Site) -> Inferred {
    let ([batch, channels, length], [_, _, kernel]) = (site.ranked(0)?, site.ranked(1)?);
    site.set_shape(1, &[batch.clone(), channels.clone(), (&kernel - 1) * site.int("dilation").unwrap_or(1)])?;
    site.set_product(Product::summing([batch, channels, length].into_iter().collect(), &kernel))
}

pub fn pool(site: &Site) -> Inferred<Settings> {
    let kernel = dims(site.ints("kernel_shape").unwrap_or_default());
    let (mut windows, layout) = (windows(site, &kernel)?, layout(site));
    // onnxruntime rounds towards zero, which is upwards where a window is longer than its axis.
    let image = rules::image(site, 0, layout, Some(kernel.len()))?;
    windows.iter_mut().zip(&image[2..]).for_each(|(window, length)| window.ceil |= window.overhangs(length));
    Ok(Settings::Pool { windows, layout })
}

pub fn global_pool(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Resize { lengths: site.shape(0)?.iter().skip(2).map(|_| Dim::ONE).collect(), layout: layout(site) })
}

fn unpool(site: &mut Site) -> Inferred {
    if site.has(2) {
        return site.set_shape(0, &site.integers(2)?);
    }
    let kernel = dims(site.ints("kernel_shape").unwrap_or_default());
    let mut shape = rules::image(site, 0, Layout::ChannelsFirst, Some(kernel.len()))?;
    for (dim, window) in shape[2..].iter_mut().zip(windows(site, &kernel)?) {
        *dim = window.covered(dim, 0)?;
    }
    site.set_shape(0, &shape)
}

fn regions(site: &mut Site, pooled: &[Dim]) -> Inferred {
    let ([_, channels, _, _], [count, _]) = (site.ranked(0)?, site.ranked(1)?);
    site.set_shape(0, &joined(&[&[count, channels], pooled]))
}

fn columns_to_image(site: &mut Site) -> Inferred {
    let ([batch, columns, blocks], image, block) = (site.ranked(0)?, site.integers(1)?, site.integers(2)?);
    site.set_shape(0, &joined(&[&[batch, columns.floor_div(block.iter().product::<Dim>())], &image]))?;
    let needed = windows(site, &block)?
        .iter()
        .zip(&image)
        .map(|(window, side)| window.places(side))
        .product::<Inferred<Dim>>()?;
    require!(unify(&blocks, &needed).is_some(), "it has {blocks} blocks, but the image takes {needed}");
    Ok(())
}

/// A withdrawn experiment: `border` is left, top, right and bottom, and `scale` the height and width to keep.
fn crop(site: &mut Site) -> Inferred {
    let [batch, channels, height, width] = site.ranked(0)?;
    let (height, width) = match (site.ints("scale"), site.ints("border")) {
        (Some(&[height, width]), _) => (height.into(), width.into()),
        (_, Some(&[left, top, right, bottom])) => (height - top - bottom, width - left - right),
        _ => return Err(Halt::Conflict("border needs four numbers".to_owned())),
    };
    site.set_shape(0, &[batch, channels, height, width])
}
