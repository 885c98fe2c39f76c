//! Windows that slide over spatial axes: convolutions and pools. Shapes are `[batch, channels, spatial…]`.

use opscope_ir::Dim;

use super::{Dims, Listed, Product, unify};
use crate::shapes::{Inferred, require};

/// How a window slides along one axis.
#[derive(Clone, Debug)]
pub struct Window {
    pub kernel: Dim,
    pub stride: i64,
    pub dilation: i64,
    pub padding: Padding,
    /// Whether a last window that overhangs the end counts.
    pub ceil: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Padding {
    /// So much before and after.
    Explicit(i64, i64),
    /// As much as makes the length depend on the stride alone.
    Same,
}

impl Window {
    fn extent(&self) -> Inferred<Dim> {
        require!(self.stride > 0 && self.dilation > 0, "strides and dilations must be positive");
        Ok((&self.kernel - 1) * self.dilation + 1)
    }

    /// Whether it is longer than the padded axis.
    pub fn overhangs(&self, length: &Dim) -> bool {
        let (Padding::Explicit(before, after), Ok(extent)) = (self.padding, self.extent()) else { return false };
        (length + before + after - extent).fixed().is_some_and(|room| room < 0)
    }

    /// How many places the window takes along an axis of this length.
    pub fn places(&self, length: &Dim) -> Inferred<Dim> {
        let extent = self.extent()?;
        let Padding::Explicit(before, after) = self.padding else { return Ok(length.ceil_div(self.stride)) };
        let room = length + before + after - &extent;
        let places = if self.ceil {
            // A window that would start in the padding at the end is dropped.
            (room.ceil_div(self.stride) + 1).min((length + before).ceil_div(self.stride))
        } else {
            room.floor_div(self.stride) + 1
        };
        let fits = places.fixed().is_none_or(|n| n > 0 || n == 0 && self.ceil);
        require!(fits, "a window of {extent} does not fit an axis of length {length}");
        Ok(places)
    }

    /// The length that so many places cover, plus `extra`: the inverse of [`places`](Self::places).
    pub fn covered(&self, places: &Dim, extra: i64) -> Inferred<Dim> {
        let extent = self.extent()?;
        Ok(match self.padding {
            Padding::Explicit(before, after) => (places - 1) * self.stride + extent + extra - before - after,
            // Padding cannot be negative, so a kernel that is shorter than the stride falls short.
            Padding::Same => (places - 1) * self.stride + (extent + extra).min(self.stride),
        })
    }
}

/// Slides the windows over the last axes.
pub fn pool(input: &[Dim], windows: &[Window]) -> Inferred<Dims> {
    require!(input.len() > windows.len(), "{} has no {} spatial axes", Listed(input), windows.len());
    let (leading, spatial) = input.split_at(input.len() - windows.len());
    leading.iter().cloned().map(Ok).chain(windows.iter().zip(spatial).map(|(w, length)| w.places(length))).collect()
}

/// The weight is `[output channels, input channels / groups, kernel…]`.
pub fn convolution(input: &[Dim], weight: &[Dim], windows: &[Window], groups: i64) -> Inferred<Product> {
    check_ranks(input, weight, windows)?;
    check_channels(&input[1], &(&weight[1] * groups))?;
    let mut shape = pool(input, windows)?;
    shape[1] = weight[0].clone();
    Ok(Product::summing(shape, &weight[1..].iter().product()))
}

/// The weight is `[input channels, output channels / groups, kernel…]`. `extra` is added to the spatial lengths.
pub fn transposed_convolution(
    input: &[Dim],
    weight: &[Dim],
    windows: &[Window],
    groups: i64,
    extra: &[i64],
) -> Inferred<Product> {
    check_ranks(input, weight, windows)?;
    check_channels(&input[1], &weight[0])?;
    let mut shape = Dims::from_iter([input[0].clone(), &weight[1] * groups]);
    for (axis, (window, places)) in windows.iter().zip(&input[2..]).enumerate() {
        shape.push(window.covered(places, extra.get(axis).copied().unwrap_or(0))?);
    }
    Ok(Product { shape, macs: input.iter().chain(&weight[1..]).product() })
}

fn check_ranks(input: &[Dim], weight: &[Dim], windows: &[Window]) -> Inferred {
    let fits = input.len() == windows.len() + 2 && weight.len() == input.len();
    require!(fits, "a weight of shape {} does not fit an input of shape {}", Listed(weight), Listed(input));
    Ok(())
}

fn check_channels(given: &Dim, needed: &Dim) -> Inferred {
    require!(unify(given, needed).is_some(), "the input has {given} channels, but the weight takes {needed}");
    Ok(())
}

/// `floor(length * scale)` as runtimes compute it in 32-bit floats; unknown where rounding would decide.
pub fn scaled(length: &Dim, scale: f64) -> Dim {
    if let Some(length) = length.fixed() {
        return if scale == 1.0 { length } else { (length as f32 * scale as f32) as i64 }.into();
    }
    // A scale that was rounded up from a small fraction acts like that fraction.
    let fraction = (1..=1024i32).map(|below| ((scale * f64::from(below)).round(), f64::from(below)));
    let mut fraction =
        fraction.filter(|(above, below)| (above / below) as f32 == scale as f32 && above / below <= scale);
    fraction.next().map_or(Dim::UNKNOWN, |(above, below)| (length * above as i64).floor_div(below as i64))
}

/// The length of an axis whose elements are moved `factor` apart.
pub fn dilated(length: &Dim, factor: &Dim) -> Dim {
    ((length - 1) * factor + 1).max(0)
}

/// How often a window fits into a length, which may be never.
pub fn places(length: &Dim, window: &Dim, stride: &Dim, dilation: &Dim) -> Inferred<Dim> {
    require!(stride.fixed().is_none_or(|stride| stride > 0), "strides must be positive");
    Ok(((length - dilated(window, dilation)).floor_div(stride) + 1).max(0))
}
