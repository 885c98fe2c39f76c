//! Convolutions, and reductions over windows.

use opscope_ir::{Dim, Kind};

use super::{axes::reduction, dims, entries, list, option};
use crate::{
    Definition,
    settings::{Convolution, Layout, Settings, Transposed},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Axes, Dims, Listed, Padding, Product, Window, dilated, joined, places, unify},
        require,
    },
};

pub fn define(name: &str, overload: &str) -> Option<Definition> {
    Some(match name {
        "reduce_window" => Definition::own(Kind::Pool(reduction(overload)), reduce_window).described_by(pool),
        "convolution" | "dynamic_conv" => Definition::own(Kind::Convolution, convolve).described_by(convolution),
        _ => return None,
    })
}

/// Slides a window over a dilated and padded input. `names` are those of the input's and the window's dilations.
fn slide(site: &Site, input: &[Dim], window: &[Dim], names: [&str; 2]) -> Inferred<Dims> {
    let rank = input.len();
    require!(window.len() == rank, "a window of {} does not fit the lengths {}", Listed(window), Listed(input));
    let padding = entries(site, ("padding", Some(2)), 2 * rank, 0)?;
    let [strides, spacings, dilations] =
        ["window_strides", names[0], names[1]].map(|name| entries(site, (name, None), rank, 1));
    let (strides, spacings, dilations) = (strides?, spacings?, dilations?);
    let along = |axis: usize| {
        let length = dilated(&input[axis], &spacings[axis]) + &padding[2 * axis] + &padding[2 * axis + 1];
        places(&length, &window[axis], &strides[axis], &dilations[axis])
    };
    (0..rank).map(along).collect()
}

/// `names` are those of the strides and the window's dilations.
fn window(site: &Site, axis: usize, kernel: Dim, names: [&str; 2]) -> Window {
    let entry = |name, position: usize, usual| list(site, name).get(position).copied().unwrap_or(usual);
    let padding = Padding::Explicit(entry("padding", 2 * axis, 0), entry("padding", 2 * axis + 1, 0));
    Window { kernel, stride: entry(names[0], axis, 1), dilation: entry(names[1], axis, 1), padding, ceil: false }
}

fn reduce_window(site: &mut Site) -> Inferred {
    let window = dims(list(site, "window_dimensions"));
    site.set_all(&slide(site, site.shape(0)?, &window, ["base_dilations", "window_dilations"])?)
}

fn pool(site: &Site) -> Inferred<Settings> {
    let lengths = list(site, "window_dimensions");
    let (spatial, layout) = match lengths {
        [1, 1, _, ..] if lengths.last() != Some(&1) => (2..lengths.len(), Layout::ChannelsFirst),
        [1, _, .., 1] => (1..lengths.len() - 1, Layout::ChannelsLast),
        _ => (0..lengths.len(), Layout::OptionalBatch),
    };
    let windows = spatial.map(|axis| window(site, axis, lengths[axis].into(), ["window_strides", "window_dilations"]));
    Ok(Settings::Pool { windows: windows.collect(), layout })
}

/// The axes of batch and features, or of output and input features, and then the spatial ones.
fn order(site: &Site, [first, second, spatial]: [&str; 3]) -> Inferred<Axes> {
    algebra::axes(&[&[option(site, first), option(site, second)], list(site, spatial)].concat(), site.shape(0)?.len())
}

fn filter(site: &Site) -> Inferred<Dims> {
    let names = ["kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions"];
    algebra::transpose(site.shape(1)?, &order(site, names)?)
}

/// With a dilated input it is a transposed convolution.
fn is_transposed(site: &Site) -> bool {
    list(site, "lhs_dilation").iter().any(|&factor| factor > 1)
}

fn convolve(site: &mut Site) -> Inferred {
    let input = order(site, ["input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"])?;
    let output = order(site, ["output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"])?;
    let (input, kernel) = (algebra::transpose(site.shape(0)?, &input)?, filter(site)?);
    let channels = &kernel[1] * option(site, "feature_group_count").max(1);
    require!(
        unify(&input[1], &channels).is_some(),
        "the input has {} channels, but the kernel takes {channels}",
        input[1]
    );
    let batch = input[0].floor_div(option(site, "batch_group_count").max(1));
    let spatial = slide(site, &input[2..], &kernel[2..], ["lhs_dilation", "rhs_dilation"])?;
    // Only the products with real elements count.
    let positions: Dim = if is_transposed(site) { &input[2..] } else { &spatial[..] }.iter().product();
    let macs = positions * &batch * kernel.iter().product::<Dim>();
    let source: Axes = (0..output.len()).filter_map(|axis| output.iter().position(|&own| own == axis)).collect();
    let shape = algebra::transpose(&joined(&[&[batch, kernel[0].clone()], &spatial]), &source)?;
    site.set_product(Product { shape, macs })
}

fn convolution(site: &Site) -> Inferred<Settings> {
    let (mut filter, groups) = (filter(site)?, option(site, "feature_group_count").max(1));
    if option(site, "batch_group_count") > 1 {
        return Err(Halt::unknown("it groups the batch"));
    }
    let transposed = is_transposed(site).then(Transposed::default);
    if transposed.is_some() {
        (filter[0], filter[1]) = (&filter[1] * groups, filter[0].floor_div(groups));
    }
    let names = [if transposed.is_some() { "lhs_dilation" } else { "window_strides" }, "rhs_dilation"];
    let windows =
        filter[2..].iter().enumerate().map(|(axis, kernel)| window(site, axis, kernel.clone(), names)).collect();
    let layout =
        if option(site, "input_feature_dimension") == 1 { Layout::ChannelsFirst } else { Layout::ChannelsLast };
    Ok(Convolution { input: 0, bias: None, filter, windows, groups, layout, transposed }.into())
}
