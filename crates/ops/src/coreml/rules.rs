//! What layers and operations have in common.

use opscope_ir::Dim;

use crate::{
    settings::{Cut, Settings},
    shapes::{
        Inferred, Number, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims, Listed, Padding, Window, joined},
        require,
    },
};

/// For results of which only the stored types are known. The engine fills those in.
pub fn as_declared(_: &mut Site) -> Inferred {
    Ok(())
}

pub fn measure(site: &mut Site) -> Inferred {
    let lengths = site.shape(0)?;
    site.set_shape(0, &[(lengths.len() as i64).into()])?;
    site.set_numbers(&lengths.iter().cloned().map(Number::from).collect::<Vec<_>>());
    Ok(())
}

/// The lengths before the last `N`, and those.
pub fn last_axes<'a, const N: usize>(site: &Site<'a, '_>, position: usize) -> Inferred<(&'a [Dim], &'a [Dim; N])> {
    let shape = site.shape(position)?;
    require!(shape.len() >= N, "the shape {} has fewer than {N} axes", Listed(shape));
    shape.split_last_chunk().ok_or(UNKNOWN_ARGUMENT)
}

/// Without padding, Core ML keeps a last window even if it starts past the end.
pub fn rounded_up(window: Window) -> Window {
    match window.padding {
        Padding::Explicit(0, 0) if window.kernel.fixed().is_some_and(|kernel| kernel < window.stride) => {
            Window { padding: Padding::Explicit(0, window.stride.saturating_sub(1)), ..window }
        }
        _ => Window { ceil: true, ..window },
    }
}

/// The spatial lengths that a transposed convolution with `same` padding gives.
pub fn multiplied_lengths(site: &Site, windows: &[Window]) -> Inferred<Dims> {
    let input = site.shape(0)?;
    let spatial = &input[input.len().saturating_sub(windows.len())..];
    Ok(spatial.iter().zip(windows).map(|(length, window)| length * window.stride).collect())
}

/// NumPy's indexing, from a list for each of: begin, end, stride, and the masks of begin, end and dropped axes.
pub fn slice([starts, ends, steps, from_start, to_end, drops]: [Dims; 6]) -> Inferred<Settings> {
    require!(starts.len() == ends.len(), "it has {} beginnings and {} ends", starts.len(), ends.len());
    let mut cuts = Vec::new();
    for (axis, (start, end)) in starts.into_iter().zip(ends).enumerate() {
        let is_set = |mask: &Dims| mask.get(axis).map_or(Some(0), Dim::fixed).map(|it| it != 0).ok_or(UNKNOWN_ARGUMENT);
        let step = steps.get(axis).cloned().unwrap_or(Dim::ONE);
        let [first, past_last] = if step.fixed().is_some_and(|step| step < 0) { [-1, i64::MIN] } else { [0, i64::MAX] };
        let start = if is_set(&from_start)? { first.into() } else { start };
        let end = if is_set(&to_end)? { past_last.into() } else { end };
        if is_set(&drops)? {
            cuts.push(Cut::index(axis as i64, start));
        } else if (start.fixed(), end.fixed(), step.fixed()) != (Some(0), Some(i64::MAX), Some(1)) {
            cuts.push(Cut { axis: axis as i64, start, end, step, drops_axis: false });
        }
    }
    Ok(Settings::Slice { cuts: cuts.into() })
}

/// By `sizes` if there are any, and else evenly among the outputs.
pub fn split(site: &Site, axis: i64, sizes: Dims) -> Inferred<Settings> {
    let (shape, count) = (site.shape(0)?, site.output_count());
    let each = shape[algebra::axis(axis, shape.len())?].floor_div(count.max(1) as i64);
    Ok(Settings::Split { input: 0, axis, lengths: if sizes.is_empty() { Dims::from_elem(each, count) } else { sizes } })
}

/// Pairs of amounts for the last axes.
pub fn pad(amounts: &[Dim]) -> Inferred<Settings> {
    require!(amounts.len().is_multiple_of(2), "it has {} amounts, which form no pairs", amounts.len());
    let pairs = (-(amounts.len() as i64) / 2..).zip(amounts.chunks(2));
    Ok(Settings::Pad { amounts: pairs.map(|(axis, pair)| (axis, pair[0].clone(), pair[1].clone())).collect() })
}

/// A 0 keeps the length that the input has there, counted from the end.
pub fn reshape_keeping(site: &Site, mut shape: Dims) -> Inferred<Settings> {
    for (back, length) in shape.iter_mut().rev().enumerate().filter(|(_, length)| **length == Dim::ZERO) {
        *length = site.shape(0)?.iter().nth_back(back).cloned().unwrap_or(Dim::ONE);
    }
    Ok(Settings::Reshape { shape })
}

pub fn flatten_to_matrix(site: &Site, axis: i64) -> Inferred<Settings> {
    let shape = site.shape(0)?;
    let axis = if axis == shape.len() as i64 { shape.len() } else { algebra::axis(axis, shape.len())? };
    Ok(Settings::Reshape { shape: Dims::from_iter([shape[..axis].iter().product(), shape[axis..].iter().product()]) })
}

pub fn move_blocks(site: &mut Site, block: i64, to_depth: bool) -> Inferred {
    require!(block > 0, "its blocks have the size {block}");
    let ((batch, [channels, height, width]), area) = (last_axes(site, 0)?, Dim::from(block) * block);
    let image = match to_depth {
        true => [channels * area, height.floor_div(block), width.floor_div(block)],
        false => [channels.floor_div(area), height * block, width * block],
    };
    site.set_shape(0, &joined(&[batch, &image]))
}

pub fn sliding_windows(site: &mut Site, axis: i64, size: i64, step: i64) -> Inferred {
    let mut shape = Dims::from(site.shape(0)?);
    let axis = algebra::axis(axis, shape.len())?;
    let window =
        Window { kernel: size.into(), stride: step, dilation: 1, padding: Padding::Explicit(0, 0), ceil: false };
    shape[axis] = window.places(&shape[axis])?;
    shape.insert(axis + 1, size.into());
    site.set_shape(0, &shape)
}

pub fn one_hot(site: &mut Site, axis: i64, size: Dim) -> Inferred {
    let mut shape = Dims::from(site.shape(0)?);
    shape.insert(algebra::axis(axis, shape.len() + 1)?, size);
    site.set_shape(0, &shape)
}

pub fn non_zero(site: &mut Site) -> Inferred {
    let (rank, found) = (site.shape(0)?.len() as i64, site.fresh());
    site.set_shape(0, &[found, rank.into()])
}

pub fn random(site: &mut Site, shape: &[Dim]) -> Inferred {
    site.set_random();
    site.set_shape(0, shape)
}

/// Draws so many samples in place of the last axis.
pub fn sample(site: &mut Site, count: i64) -> Inferred {
    let (batch, [_]) = last_axes(site, 0)?;
    random(site, &joined(&[batch, &[count.into()]]))
}

/// The cost of a recurrent layer, each of whose gates multiplies the input and the state.
pub fn recurrent_macs(steps: Dim, inputs: &Dim, hidden: &Dim, gates: i64) -> Dim {
    steps * hidden * (inputs + hidden) * gates
}
