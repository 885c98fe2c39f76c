//! The operators of StableHLO that work on whole axes. Those that work element by element are with TFLite's own.

use opscope_ir::{Dim, Kind, Reduction, limits};

use super::{as_stored, dims, layout::dilated, option, reduction::places};
use crate::{
    Definition,
    settings::{Cut, Operands, Settings},
    shapes::{
        Inferred, Site,
        algebra::{self, Axes, Dims, Listed, Product, joined, unify},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name.strip_prefix("STABLEHLO_")? {
        "CONVERT" => Definition::of(Kind::Cast),
        "SELECT" => Definition::of(Kind::Select),
        "CLAMP" => Definition::own(Kind::Clip, |site| site.copy_shape(1, 0)),
        "RESHAPE" => {
            Definition::own(Kind::Reshape, |site| match site.node.output(0).and_then(|it| site.model[it].ty.shape()) {
                Some(shape) => rules::apply(site, &Settings::Reshape { shape: shape.into() }),
                None => Ok(()),
            })
        }
        "BROADCAST_IN_DIM" => Definition::own(Kind::Broadcast, as_stored),
        "IOTA" => Definition::own(Kind::Range, as_stored),
        "RNG_BIT_GENERATOR" => Definition::own(Kind::Random, |site| {
            site.set_random();
            as_stored(site)?;
            site.copy_shape(0, 0)
        }),
        "TRANSPOSE" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: Some(list(site, "permutation").into()) })
        }),
        "CONCATENATE" => Definition::reading(Kind::Concat, |site| {
            Ok(Settings::Concat { parts: Operands::ALL, axis: option(site, "dimension"), skips_empty: false })
        }),
        "SLICE" => Definition::reading(Kind::Slice, slice),
        "DYNAMIC_SLICE" => Definition::own(Kind::Slice, |site| site.set_shape(0, &dims(list(site, "slice_sizes")))),
        "DYNAMIC_UPDATE_SLICE" | "SCATTER" | "SORT" => Definition::other(rules::unchanged),
        "PAD" => Definition::own(Kind::Pad, pad),
        "GATHER" => Definition::own(Kind::Gather, gather),
        "REDUCE" => Definition::reading(Kind::Reduce(Reduction::Other), |site| {
            Ok(Settings::Reduce { axes: Some(dims(list(site, "dimensions"))), keeps_axes: false })
        }),
        "REDUCE_WINDOW" => Definition::own(Kind::Pool(Reduction::Other), reduce_window),
        "CONVOLUTION" => Definition::own(Kind::Convolution, convolve),
        "DOT_GENERAL" => Definition::own(Kind::MatMul, dot),
        _ => return None,
    })
}

/// No list that fits a tensor has more than two entries for an axis, so a longer one is cut where it still fails.
fn list<'a>(site: &Site<'a, '_>, name: &str) -> &'a [i64] {
    let entries = site.ints(name).unwrap_or_default();
    &entries[..entries.len().min(2 * limits::RANK + 1)]
}

/// A list with so many entries, which are all `usual` if it is left out.
fn entries(site: &Site, name: &str, count: usize, usual: i64) -> Inferred<Dims> {
    let given = list(site, name);
    require!(given.is_empty() || given.len() == count, "its {name} has {} entries, but needs {count}", given.len());
    Ok((0..count).map(|entry| given.get(entry).copied().unwrap_or(usual).into()).collect())
}

fn lengths(shape: &[Dim], axes: &[usize]) -> Dims {
    axes.iter().map(|&axis| shape[axis].clone()).collect()
}

fn slice(site: &Site) -> Inferred<Settings> {
    let rank = site.shape(0)?.len();
    let (starts, ends) = (entries(site, "start_indices", rank, 0)?, entries(site, "limit_indices", rank, i64::MAX)?);
    let bounds = starts.into_iter().zip(ends).zip(entries(site, "strides", rank, 1)?);
    let cuts = (0..).zip(bounds).map(|(axis, ((start, end), step))| Cut { axis, start, end, step, drops_axis: false });
    Ok(Settings::Slice { cuts: cuts.collect() })
}

fn pad(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let [low, high, between] =
        ["edge_padding_low", "edge_padding_high", "interior_padding"].map(|name| entries(site, name, input.len(), 0));
    let (low, high, between) = (low?, high?, between?);
    let padded = |axis: usize| dilated(&input[axis], &(&between[axis] + 1)) + &low[axis] + &high[axis];
    site.set_shape(0, &(0..input.len()).map(padded).collect::<Dims>())
}

/// The result has the axes of the indices, with those of a slice put in at `offset_dims`.
fn gather(site: &mut Site) -> Inferred {
    let sizes = dims(list(site, "slice_sizes"));
    let collapsed = algebra::axes(list(site, "collapsed_slice_dims"), sizes.len())?;
    let (offsets, slice) = (list(site, "offset_dims"), algebra::reduce(&sizes, &collapsed, false));
    require!(offsets.len() == slice.len(), "offset_dims {offsets:?} do not fit slices of {}", Listed(&slice));
    let mut shape = algebra::reduce(site.shape(1)?, &[option(site, "index_vector_dim") as usize], false);
    for (&axis, length) in offsets.iter().zip(slice) {
        shape.insert(algebra::axis(axis, shape.len() + 1)?, length);
    }
    site.set_shape(0, &shape)
}

/// Slides a window over a dilated and padded input. `names` are those of the input's and the window's dilations.
fn slide(site: &Site, input: &[Dim], window: &[Dim], names: [&str; 2]) -> Inferred<Dims> {
    let rank = input.len();
    require!(window.len() == rank, "a window of {} does not fit the lengths {}", Listed(window), Listed(input));
    let (strides, padding) = (entries(site, "window_strides", rank, 1)?, entries(site, "padding", 2 * rank, 0)?);
    let (spacings, dilations) = (entries(site, names[0], rank, 1)?, entries(site, names[1], rank, 1)?);
    let along = |axis: usize| {
        let length = dilated(&input[axis], &spacings[axis]) + &padding[2 * axis] + &padding[2 * axis + 1];
        places(&length, &window[axis], &strides[axis], &dilations[axis])
    };
    (0..rank).map(along).collect()
}

fn reduce_window(site: &mut Site) -> Inferred {
    let window = dims(list(site, "window_dimensions"));
    site.set_all(&slide(site, site.shape(0)?, &window, ["base_dilations", "window_dilations"])?)
}

fn convolve(site: &mut Site) -> Inferred {
    let (input, kernel) = (site.shape(0)?, site.shape(1)?);
    // The axes of batch and features, or of output and input features, and then the spatial ones.
    let order = |first, second, spatial| -> Inferred<Axes> {
        algebra::axes(&[&[option(site, first), option(site, second)], list(site, spatial)].concat(), input.len())
    };
    let input = algebra::transpose(
        input,
        &order("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions")?,
    )?;
    let kernel = algebra::transpose(
        kernel,
        &order("kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions")?,
    )?;
    let output = order("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions")?;
    let channels = &kernel[1] * option(site, "feature_group_count").max(1);
    require!(
        unify(&input[1], &channels).is_some(),
        "the input has {} channels, but the kernel takes {channels}",
        input[1]
    );
    let batch = input[0].floor_div(option(site, "batch_group_count").max(1));
    let spatial = slide(site, &input[2..], &kernel[2..], ["lhs_dilation", "rhs_dilation"])?;
    // With a dilated input it is a transposed convolution, of which only the products with real elements count.
    let is_transposed = list(site, "lhs_dilation").iter().any(|&factor| factor > 1);
    let positions: Dim = if is_transposed { &input[2..] } else { &spatial[..] }.iter().product();
    let macs = positions * &batch * kernel.iter().product::<Dim>();
    let source: Axes = (0..output.len()).filter_map(|axis| output.iter().position(|&own| own == axis)).collect();
    let shape = algebra::transpose(&joined(&[&[batch, kernel[0].clone()], &spatial]), &source)?;
    site.set_product(Product { shape, macs })
}

fn dot(site: &mut Site) -> Inferred {
    // The lengths of the batch axes, the contracted ones and the others.
    let parts = |position: usize, batch, contracted| -> Inferred<[Dims; 3]> {
        let shape = site.shape(position)?;
        let batch = algebra::axes(list(site, batch), shape.len())?;
        let contracted = algebra::axes(list(site, contracted), shape.len())?;
        let others = algebra::reduce(shape, &[&batch[..], &contracted[..]].concat(), false);
        Ok([lengths(shape, &batch), lengths(shape, &contracted), others])
    };
    let [batch, inner, rows] = parts(0, "lhs_batching_dimensions", "lhs_contracting_dimensions")?;
    let [other_batch, other_inner, columns] = parts(1, "rhs_batching_dimensions", "rhs_contracting_dimensions")?;
    for (left, right) in [(&batch, &other_batch), (&inner, &other_inner)] {
        let agree = left.len() == right.len() && left.iter().zip(right).all(|(a, b)| unify(a, b).is_some());
        require!(agree, "the lengths {} and {} of the paired axes differ", Listed(left), Listed(right));
    }
    site.set_product(Product::summing(joined(&[&batch, &rows, &columns]), &inner.iter().product()))
}
