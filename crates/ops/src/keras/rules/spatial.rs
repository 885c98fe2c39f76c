//! Convolutions, pools and resampling.

use opscope_ir::{Dim, Kind, Reduction};

use super::{COMPUTED, dims, list, required_list, variable};
use crate::{
    Definition,
    keras::family,
    settings::{Convolution, Layout, Settings, Transposed, Windows},
    shapes::{
        Inferred, Site,
        algebra::{Dims, Listed, Padding, Window},
        require, rules,
    },
};

pub fn define(family: &str) -> Option<Definition> {
    let pooling = Kind::Pool(if family.contains("Max") { Reduction::Max } else { Reduction::Mean });
    Some(match family {
        "Conv" => Definition::reading(Kind::Convolution, |site| {
            let (kernel, [inputs, outputs]) = kernel(site, "kernel")?;
            let groups = site.int("groups").unwrap_or(1);
            Ok(Convolution { groups, ..convolution(site, [outputs, inputs], &kernel) }.into())
        }),
        "DepthwiseConv" => Definition::reading(Kind::Convolution, |site| Ok(depthwise(site, "kernel")?.into())),
        "SeparableConv" => Definition::reading(Kind::Convolution, |site| {
            let depthwise = Convolution { bias: None, ..depthwise(site, "depthwise_kernel")? };
            let (_, [_, outputs]) = kernel(site, "pointwise_kernel")?;
            Ok(Settings::SeparableConvolution { depthwise: Box::new(depthwise), outputs })
        }),
        "ConvTranspose" => Definition::reading(Kind::Convolution, transposed),
        "MaxPooling" | "AveragePooling" => Definition::reading(pooling, |site| {
            let kernel = dims(&each_axis(site, &required_list(site, &["pool_size"])?));
            Ok(Settings::Pool { windows: windows(site, &kernel), layout: layout(site) })
        }),
        "GlobalMaxPooling" | "GlobalAveragePooling" => Definition::reading(pooling, |site| {
            let axes = dims(&spatial_axes(site).collect::<Vec<_>>());
            Ok(Settings::Reduce { axes: Some(axes), keeps_axes: site.flag("keepdims") })
        }),
        "AdaptiveMaxPooling" | "AdaptiveAveragePooling" => Definition::reading(pooling, |site| {
            let lengths = dims(&each_axis(site, &required_list(site, &["output_size"])?));
            Ok(Settings::Resize { lengths, layout: layout(site) })
        }),
        "UpSampling" => Definition::reading(Kind::Resize, |site| {
            let factors = each_axis(site, &required_list(site, &["size"])?);
            let image = rules::image(site, 0, layout(site), Some(factors.len()))?;
            let lengths = image[2..].iter().zip(factors).map(|(length, factor)| length * factor).collect();
            Ok(Settings::Resize { lengths, layout: layout(site) })
        }),
        "Resizing" => Definition::reading(Kind::Resize, to_size).giving(COMPUTED),
        "CenterCrop" | "RandomCrop" => Definition::reading(Kind::Slice, to_size).giving(COMPUTED),
        "ZeroPadding" => Definition::reading(Kind::Pad, |site| margins(site, "padding", 1)),
        "Cropping" => Definition::reading(Kind::Slice, |site| margins(site, "cropping", -1)),
        _ => return None,
    })
}

pub fn layout(site: &Site) -> Layout {
    if site.text("data_format") == Some("channels_first") { Layout::ChannelsFirst } else { Layout::ChannelsLast }
}

fn spatial_axes(site: &Site) -> impl Iterator<Item = i64> {
    (1 + i64::from(layout(site) == Layout::ChannelsFirst)..).take(family(site.name()).1)
}

/// One number stands for all spatial axes.
fn each_axis(site: &Site, numbers: &[i64]) -> Vec<i64> {
    if let [one] = numbers { vec![*one; family(site.name()).1] } else { numbers.to_vec() }
}

/// A kernel's spatial lengths, and its last two.
pub fn kernel(site: &Site, name: &str) -> Inferred<(Dims, [Dim; 2])> {
    let shape = variable(site, name)?;
    let [spatial @ .., first, second] = &shape[..] else {
        return Err(crate::shapes::Halt::Conflict(format!("its {name} has the shape {}", Listed(&shape))));
    };
    Ok((spatial.into(), [first.clone(), second.clone()]))
}

pub fn windows(site: &Site, kernel: &[Dim]) -> Windows {
    let [strides, dilations] = ["strides", "dilation_rate"].map(|name| list(site, &[name]).unwrap_or_default());
    let is_pool = matches!(site.operator().kind, Kind::Pool(_));
    let window = |(axis, kernel): (usize, &Dim)| {
        let at = |numbers: &[i64]| numbers.get(axis).or(numbers.first()).copied();
        let dilation = at(&dilations).unwrap_or(1);
        let padding = match site.text("padding") {
            Some("same") => Padding::Same,
            Some("causal") => Padding::Explicit((kernel.fixed().unwrap_or(1) - 1).saturating_mul(dilation), 0),
            _ => Padding::Explicit(0, 0),
        };
        let stride = at(&strides).or(kernel.fixed().filter(|_| is_pool)).unwrap_or(1);
        Window { kernel: kernel.clone(), stride, dilation, padding, ceil: false }
    };
    kernel.iter().enumerate().map(window).collect()
}

fn convolution(site: &Site, channels: [Dim; 2], kernel: &[Dim]) -> Convolution {
    let filter = channels.into_iter().chain(kernel.iter().cloned()).collect();
    let windows = windows(site, kernel);
    Convolution { input: 0, bias: Some(2), filter, windows, groups: 1, layout: layout(site), transposed: None }
}

fn depthwise(site: &Site, name: &str) -> Inferred<Convolution> {
    let (kernel, [inputs, multiplier]) = kernel(site, name)?;
    let groups = inputs.fixed().unwrap_or(1);
    Ok(Convolution { groups, ..convolution(site, [inputs * multiplier, Dim::ONE], &kernel) })
}

/// Keras lengthens the result to a whole number of strides, unless `output_padding` says by how much.
fn transposed(site: &Site) -> Inferred<Settings> {
    let (kernel, [outputs, inputs]) = kernel(site, "kernel")?;
    let mut settings = convolution(site, [inputs, outputs], &kernel);
    let (asked, mut how) = (list(site, &["output_padding"]).map(|it| each_axis(site, &it)), Transposed::default());
    for (axis, window) in settings.windows.iter_mut().enumerate() {
        let extent = ((&window.kernel - 1) * window.dilation + 1).fixed().unwrap_or(1);
        let extra = asked.as_ref().and_then(|asked| asked.get(axis).copied());
        if extra.is_some() && matches!(window.padding, Padding::Same) {
            window.padding = Padding::Explicit(extent / 2, extent / 2);
        }
        how.output_padding.push(extra.unwrap_or(window.stride.saturating_sub(extent).max(0)));
    }
    Ok(Convolution { transposed: Some(how), ..settings }.into())
}

fn to_size(site: &Site) -> Inferred<Settings> {
    let lengths = dims(&[site.required_int("height")?, site.required_int("width")?]);
    Ok(Settings::Resize { lengths, layout: layout(site) })
}

/// One amount for all sides, one for each axis, or two for each.
fn margins(site: &Site, name: &str, sign: i64) -> Inferred<Settings> {
    let (given, rank) = (required_list(site, &[name])?, family(site.name()).1);
    require!([1, rank, 2 * rank].contains(&given.len()) && rank > 0, "its {name} has {} numbers", given.len());
    let amount = |side: usize| Dim::from(given[side * given.len() / (2 * rank)]) * sign;
    let amounts = spatial_axes(site).enumerate().map(|(nth, axis)| (axis, amount(2 * nth), amount(2 * nth + 1)));
    Ok(Settings::Pad { amounts: amounts.collect() })
}
