//! Convolutions, pools and matrix products. Images have their channels last.

use opscope_ir::{Dim, Kind, Reduction};

use super::option;
use crate::{
    Definition,
    settings::{Convolution, Layout, MatMul, Settings, Transposed, Windows},
    shapes::{
        Inferred, Site,
        algebra::{Dims, Listed, Padding, Window, unify},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "CONV_2D" => Definition::reading(Kind::Convolution, |site| {
            let [outputs, height, width, inputs] = site.ranked(1)?;
            grouped(site, Dims::from_iter([outputs, inputs, height, width]))
        }),
        "CONV_3D" => Definition::reading(Kind::Convolution, |site| {
            let [depth, height, width, inputs, outputs] = site.ranked(1)?;
            Ok(convolution(site, Dims::from_iter([outputs, inputs, depth, height, width])).into())
        }),
        "DEPTHWISE_CONV_2D" => Definition::reading(Kind::Convolution, depthwise),
        "TRANSPOSE_CONV" => Definition::reading(Kind::Convolution, |site| {
            let [outputs, height, width, inputs] = site.ranked(1)?;
            transposed(site, Dims::from_iter([inputs, outputs, height, width]))
        }),
        "CONV_3D_TRANSPOSE" => Definition::reading(Kind::Convolution, |site| {
            let [depth, height, width, outputs, inputs] = site.ranked(1)?;
            transposed(site, Dims::from_iter([inputs, outputs, depth, height, width]))
        }),
        "AVERAGE_POOL_2D" => Definition::reading(Kind::Pool(Reduction::Mean), pool),
        "MAX_POOL_2D" => Definition::reading(Kind::Pool(Reduction::Max), pool),
        "L2_POOL_2D" => Definition::reading(Kind::Pool(Reduction::Other), pool),
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => Definition::reading(Kind::Resize, |site| {
            let lengths = site.integers(1)?;
            require!(lengths.len() == 2, "its size has {} elements, but needs a height and a width", lengths.len());
            Ok(Settings::Resize { lengths, layout: Layout::ChannelsLast })
        }),
        "FULLY_CONNECTED" => Definition::reading(Kind::Linear, |site| {
            site.ranked::<2>(1)?;
            let flattens_left = !site.flag("keep_num_dims");
            Ok(MatMul { transposes_right: true, flattens_left, bias: Some(2), ..MatMul::of(0, 1) }.into())
        }),
        "BATCH_MATMUL" => Definition::reading(Kind::MatMul, |site| {
            Ok(MatMul { transposes_left: site.flag("adj_x"), transposes_right: site.flag("adj_y"), ..MatMul::of(0, 1) }
                .into())
        }),
        _ => return None,
    })
}

fn windows(site: &Site, kernel: &[Dim]) -> Windows {
    const AXES: [(&str, &str); 3] =
        [("stride_d", "dilation_d_factor"), ("stride_h", "dilation_h_factor"), ("stride_w", "dilation_w_factor")];
    let padding = if site.text("padding") == Some("VALID") { Padding::Explicit(0, 0) } else { Padding::Same };
    let window = |(kernel, &(stride, dilation)): (&Dim, &(&str, &str))| Window {
        kernel: kernel.clone(),
        stride: option(site, stride),
        dilation: site.int(dilation).unwrap_or(1),
        padding,
        ceil: false,
    };
    kernel.iter().zip(&AXES[AXES.len() - kernel.len()..]).map(window).collect()
}

pub fn convolution(site: &Site, filter: Dims) -> Convolution {
    let windows = windows(site, &filter[2..]);
    Convolution { input: 0, bias: Some(2), filter, windows, groups: 1, layout: Layout::ChannelsLast, transposed: None }
}

fn input_channels(site: &Site) -> Option<i64> {
    site.shape(0).ok()?.last()?.fixed()
}

/// No option gives the groups: a filter with fewer channels than the input implies them.
fn grouped(site: &Site, filter: Dims) -> Inferred<Settings> {
    let groups = input_channels(site).zip(filter[1].fixed()).and_then(|(all, each)| all.checked_div(each));
    let groups = groups.unwrap_or(1).max(1);
    let outputs = &filter[0];
    require!(outputs.fixed().is_none_or(|count| count % groups == 0), "{outputs} filters do not form {groups} groups");
    Ok(Convolution { groups, ..convolution(site, filter) }.into())
}

/// Kernels ignore `depth_multiplier`, which converters have written wrongly.
fn depthwise(site: &Site) -> Inferred<Settings> {
    let [_, height, width, outputs] = site.ranked(1)?;
    grouped(site, Dims::from_iter([outputs, Dim::ONE, height, width]))
}

fn transposed(site: &Site, filter: Dims) -> Inferred<Settings> {
    let (shape, rank) = (site.integers(0)?, filter.len());
    require!(shape.len() == rank, "its output_shape has {} elements, but needs {rank}", shape.len());
    let transposed = Some(Transposed { output_lengths: shape[1..rank - 1].into(), ..Transposed::default() });
    let settings = Convolution { input: 2, bias: Some(3), transposed, ..convolution(site, filter) };
    check_output_shape(site, &shape, &settings)?;
    Ok(settings.into())
}

/// The convolution that a transposed one undoes must lead from its output's shape back to its input's.
fn check_output_shape(
    site: &Site,
    output: &[Dim],
    Convolution { input, filter, windows, .. }: &Convolution,
) -> Inferred {
    let (channels, filters) = (&output[output.len() - 1], &filter[1]);
    require!(
        unify(channels, filters).is_some(),
        "its output_shape has {channels} channels, but it has {filters} filters"
    );
    let Some(given) = site.shape(*input).ok().filter(|given| given.len() == output.len()) else { return Ok(()) };
    let places = windows.iter().zip(&output[1..]).map(|(window, length)| window.places(length));
    let needed: Dims =
        [Ok(output[0].clone())].into_iter().chain(places).chain([Ok(filter[0].clone())]).collect::<Inferred<_>>()?;
    require!(
        given.iter().zip(&needed).all(|(given, needed)| unify(given, needed).is_some()),
        "its output_shape {} needs an input of shape {}, not {}",
        Listed(output),
        Listed(&needed),
        Listed(given)
    );
    Ok(())
}

pub fn pool(site: &Site) -> Inferred<Settings> {
    let kernel = ["filter_height", "filter_width"].map(|name| option(site, name).into());
    Ok(Settings::Pool { windows: windows(site, &kernel), layout: Layout::ChannelsLast })
}
