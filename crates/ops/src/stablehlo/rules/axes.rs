//! Operators that arrange, cut, join and reduce along whole axes.

use opscope_ir::{Dim, Kind, Reduction};

use super::{as_stored, dims, entries, list, option};
use crate::{
    Definition,
    settings::{Cut, Operands, Settings},
    shapes::{
        Halt, Inferred, Number, Site,
        algebra::{self, Dims, Listed, dilated},
        require, rules,
    },
};

pub fn define(name: &str, overload: &str) -> Option<Definition> {
    Some(match name {
        "convert" => Definition::of(Kind::Cast),
        "select" | "broadcast_select" => Definition::of(Kind::Select),
        "clamp" => Definition::own(Kind::Clip, |site| site.copy_shape(1, 0)),
        "reshape" | "dynamic_reshape" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Reshape { shape: target(site, 1)? }))
        }
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" => Definition::own(Kind::Broadcast, broadcast),
        "broadcast" => Definition::own(Kind::Broadcast, |site| {
            site.set_shape(0, &algebra::joined(&[&dims(list(site, "broadcast_sizes")), site.shape(0)?]))
        }),
        "iota" | "dynamic_iota" => Definition::own(Kind::Range, iota),
        "rng_bit_generator" => Definition::own(Kind::Random, |site| {
            site.set_random();
            as_stored(site)?;
            site.copy_shape(0, 0)
        }),
        "transpose" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: Some(list(site, "permutation").into()) })
        }),
        "concatenate" => Definition::reading(Kind::Concat, |site| {
            Ok(Settings::Concat { parts: Operands::ALL, axis: option(site, "dimension"), skips_empty: false })
        }),
        "slice" | "real_dynamic_slice" => Definition::reading(Kind::Slice, slice),
        "dynamic_slice" => Definition::own(Kind::Slice, |site| site.set_shape(0, &dims(list(site, "slice_sizes")))),
        "dynamic_update_slice" | "scatter" | "sort" => Definition::other(rules::unchanged),
        "pad" | "dynamic_pad" => Definition::own(Kind::Pad, pad),
        "gather" | "dynamic_gather" => Definition::own(Kind::Gather, gather).described_by(lookup),
        "reduce" => Definition::reading(Kind::Reduce(reduction(overload)), |site| {
            Ok(Settings::Reduce { axes: Some(dims(list(site, "dimensions"))), keeps_axes: false })
        }),
        "top_k" => {
            Definition::reading(Kind::TopK, |site| Ok(Settings::TopK { axis: -1, count: option(site, "k").into() }))
        }
        _ => return None,
    })
}

pub fn reduction(applied: &str) -> Reduction {
    match applied {
        "add" => Reduction::Sum,
        "multiply" => Reduction::Product,
        "maximum" => Reduction::Max,
        "minimum" => Reduction::Min,
        _ => Reduction::Other,
    }
}

/// The result's shape: that which an input lists, or else the stored one.
fn target(site: &Site, input: usize) -> Inferred<Dims> {
    let stored = || site.model[site.node.output(0)?].ty.shape().map(Dims::from);
    if site.has(input) { site.integers(input) } else { stored().ok_or(Halt::unknown("its result has no stored shape")) }
}

fn broadcast(site: &mut Site) -> Inferred {
    let shape = target(site, 1)?;
    site.set_shape(0, &shape)?;
    let places = algebra::axes(list(site, "broadcast_dimensions"), shape.len())?;
    let Some(input) = site.shape(0).ok().filter(|input| input.len() == places.len()) else { return Ok(()) };
    for (length, &place) in input.iter().zip(&places) {
        let fits = length.fixed().zip(shape[place].fixed()).is_none_or(|(own, new)| own == 1 || own == new);
        require!(fits, "a length of {length} cannot be expanded to {}", shape[place]);
    }
    site.rearrange(0, 0, |index| Some(places.iter().map(|&place| index[place]).collect()));
    Ok(())
}

fn iota(site: &mut Site) -> Inferred {
    let shape = target(site, 0)?;
    site.set_shape(0, &shape)?;
    let axis = algebra::axis(option(site, "iota_dimension"), shape.len())?;
    if let Some(dtype) = site.output_dtype(0) {
        site.fill(0, |index| Number::from(index[axis] as i64).cast(dtype));
    }
    Ok(())
}

fn slice(site: &Site) -> Inferred<Settings> {
    let rank = site.shape(0)?.len();
    let starts = entries(site, ("start_indices", Some(1)), rank, 0)?;
    let ends = entries(site, ("limit_indices", Some(2)), rank, i64::MAX)?;
    let bounds = starts.into_iter().zip(ends).zip(entries(site, ("strides", Some(3)), rank, 1)?);
    let cuts = (0..).zip(bounds).map(|(axis, ((start, end), step))| Cut { axis, start, end, step, drops_axis: false });
    Ok(Settings::Slice { cuts: cuts.collect() })
}

fn pad(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let [low, high, between] = [("edge_padding_low", 2), ("edge_padding_high", 3), ("interior_padding", 4)]
        .map(|(name, position)| entries(site, (name, Some(position)), input.len(), 0));
    let (low, high, between) = (low?, high?, between?);
    let padded = |axis: usize| dilated(&input[axis], &(&between[axis] + 1)) + &low[axis] + &high[axis];
    site.set_shape(0, &(0..input.len()).map(padded).collect::<Dims>())
}

fn slice_sizes(site: &Site) -> Inferred<Dims> {
    if site.has(2) { site.integers(2) } else { Ok(dims(list(site, "slice_sizes"))) }
}

/// The result has the axes of the indices, with those of a slice put in at `offset_dims`.
fn gather(site: &mut Site) -> Inferred {
    let sizes = slice_sizes(site)?;
    let dropped = [list(site, "collapsed_slice_dims"), list(site, "operand_batching_dims")].concat();
    let (offsets, slice) =
        (list(site, "offset_dims"), algebra::reduce(&sizes, &algebra::axes(&dropped, sizes.len())?, false));
    require!(offsets.len() == slice.len(), "offset_dims {offsets:?} do not fit slices of {}", Listed(&slice));
    let mut shape = algebra::reduce(site.shape(1)?, &[option(site, "index_vector_dim") as usize], false);
    for (&axis, length) in offsets.iter().zip(slice) {
        shape.insert(algebra::axis(axis, shape.len() + 1)?, length);
    }
    site.set_shape(0, &shape)
}

/// Only for a gather that takes whole rows.
fn lookup(site: &Site) -> Inferred<Settings> {
    let (table, sizes) = (site.shape(0)?, slice_sizes(site)?);
    let picks_rows = list(site, "start_index_map") == [0] && list(site, "collapsed_slice_dims") == [0];
    let is_whole =
        matches!((table, &sizes[..]), ([_, row @ ..], [one, taken @ ..]) if *one == Dim::ONE && row == taken);
    (picks_rows && is_whole)
        .then_some(Settings::Gather { data: 0, indices: 1, axis: 0, batch_axes: 0 })
        .ok_or(Halt::unknown("it takes more than rows"))
}
