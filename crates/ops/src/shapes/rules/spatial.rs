//! Convolutions, pools and resampling.

use opscope_ir::Dim;

use crate::{
    settings::{Convolution, Layout},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, Listed, Window},
        require,
    },
};

/// An input's shape with the channels before the spatial axes. If its rank is unknown but the layout fixes it, it is
/// taken to have so many spatial axes.
pub fn image(site: &Site, position: usize, layout: Layout, spatial_axes: Option<usize>) -> Inferred<Dims> {
    let mut dims: Dims = match (site.shape(position), spatial_axes) {
        (Err(Halt::Unknown(_)), Some(count)) if layout.has_one_batch_axis() => {
            smallvec::smallvec![Dim::UNKNOWN; count + 2]
        }
        (shape, _) => shape?.into(),
    };
    require!(dims.len() >= 2, "the shape {} lacks a batch or a channel axis", Listed(&dims));
    if layout == Layout::ChannelsLast {
        dims[1..].rotate_right(1);
    }
    Ok(dims)
}

/// Gives every output a shape that is ordered as [`image`] gives it.
pub fn set_image(site: &mut Site, mut dims: Dims, layout: Layout) -> Inferred {
    if layout == Layout::ChannelsLast {
        dims[1..].rotate_left(1);
    }
    // The further results of an operator on codes are their range.
    if site.operator().is_quantized { site.set_shape(0, &dims) } else { site.set_all(&dims) }
}

pub fn convolve(site: &mut Site, settings: &Convolution) -> Inferred {
    let Convolution { filter, windows, groups, layout, .. } = settings;
    require!(*groups > 0, "it has {groups} groups");
    let mut input = image(site, settings.input, *layout, Some(windows.len()))?;
    let batch_axes = match (layout, input.len().checked_sub(windows.len() + 1)) {
        (Layout::OptionalBatch, Some(0)) => 0,
        (Layout::AnyBatch, Some(count)) => count,
        _ => 1,
    };
    let batch: Dims = input.drain(..batch_axes).collect();
    input.insert(0, batch.iter().product());
    let mut product = match &settings.transposed {
        None => algebra::convolution(&input, filter, windows, *groups)?,
        Some(how) => algebra::transposed_convolution(&input, filter, windows, *groups, &how.output_padding)?,
    };
    let dictated = settings.transposed.iter().flat_map(|how| how.output_lengths.iter().rev());
    product.shape[2..].iter_mut().rev().zip(dictated).for_each(|(dim, length)| *dim = length.clone());
    if let Some([biases]) = settings.bias.and_then(|bias| site.shape(bias).ok()) {
        let channels = &product.shape[1];
        require!(algebra::unify(biases, channels).is_some(), "{biases} biases do not fit {channels} channels");
    }
    site.set_macs(product.macs);
    set_image(site, algebra::joined(&[&batch, &product.shape[1..]]), *layout)
}

pub fn convolve_separably(site: &mut Site, depthwise: &Convolution, outputs: &Dim) -> Inferred {
    let Convolution { input, filter, windows, groups, layout, .. } = depthwise;
    let input = image(site, *input, *layout, Some(windows.len()))?;
    let mut product = algebra::convolution(&input, filter, windows, *groups)?;
    site.set_macs(product.macs + product.shape.iter().product::<Dim>() * outputs);
    product.shape[1] = outputs.clone();
    set_image(site, product.shape, *layout)
}

pub fn pool(site: &mut Site, windows: &[Window], layout: Layout) -> Inferred {
    let input = image(site, 0, layout, Some(windows.len()))?;
    let kernel = || windows.iter().map(|window| window.kernel.clone()).collect::<Dims>();
    let fits = !layout.has_one_batch_axis() || input.len() == windows.len() + 2;
    require!(fits, "a kernel of {} does not fit the shape {}", Listed(&kernel()), Listed(&input));
    set_image(site, algebra::pool(&input, windows)?, layout)
}

pub fn resize(site: &mut Site, lengths: &[Dim], layout: Layout) -> Inferred {
    let mut dims = image(site, 0, layout, Some(lengths.len()))?;
    require!(dims.len() > lengths.len(), "{} cannot be resized to {}", Listed(&dims), Listed(lengths));
    dims.iter_mut().rev().zip(lengths.iter().rev()).for_each(|(dim, length)| *dim = length.clone());
    set_image(site, dims, layout)
}
