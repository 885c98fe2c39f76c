//! Operators that rearrange, join, split and pad.

use opscope_ir::{DType, Dim, Kind};

use super::{dims, option};
use crate::{
    Definition,
    settings::{Operands, Settings},
    shapes::{
        Inferred, Site,
        algebra::{self, Dims, Listed},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "RESHAPE" => Definition::reading(Kind::Reshape, reshape),
        "SQUEEZE" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Squeeze { axes: site.ints("squeeze_dims").filter(|axes| !axes.is_empty()).map(dims) })
        }),
        "EXPAND_DIMS" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Unsqueeze { axes: Dims::from_iter([site.integer(1)?]) })
        }),
        "TRANSPOSE" => Definition::reading(Kind::Transpose, |site| {
            site.required(1)?;
            Ok(Settings::Transpose { order: Some(site.fixed_list(1)?) })
        }),
        "BROADCAST_TO" => Definition::reading(Kind::Broadcast, |site| {
            Ok(Settings::Broadcast { shape: site.integers(1)?, is_mutual: false })
        }),
        "TILE" => Definition::reading(Kind::Tile, |site| Ok(Settings::Tile { repeats: site.integers(1)? })),
        "CONCATENATION" => Definition::reading(Kind::Concat, |site| {
            Ok(Settings::Concat { parts: Operands::ALL, axis: option(site, "axis"), skips_empty: false })
        })
        .of_one_type(0..usize::MAX),
        "PACK" => Definition::reading(Kind::Stack, |site| {
            Ok(Settings::Stack { parts: Operands::ALL, axis: option(site, "axis") })
        })
        .of_one_type(0..usize::MAX),
        "UNPACK" => Definition::reading(Kind::Split, |site| Ok(Settings::Unstack { axis: option(site, "axis") })),
        "SPLIT" => Definition::reading(Kind::Split, split_evenly),
        "SPLIT_V" => Definition::reading(Kind::Split, split_by_sizes),
        "PAD" | "PADV2" | "MIRROR_PAD" => Definition::reading(Kind::Pad, pad),
        "DILATE" => Definition::other(dilate),
        "SPACE_TO_DEPTH" | "DEPTH_TO_SPACE" => Definition::other(move_blocks),
        "SPACE_TO_BATCH_ND" => Definition::other(|site| move_batches(site, true)),
        "BATCH_TO_SPACE_ND" => Definition::other(|site| move_batches(site, false)),
        "MATRIX_DIAG" => Definition::other(|site| {
            let input = site.shape(0)?;
            require!(!input.is_empty(), "a scalar is no diagonal");
            site.set_shape(0, &algebra::joined(&[input, &input[input.len() - 1..]]))
        }),
        _ => return None,
    })
}

/// Older files have the shape as an option, where `[0]` stands for a scalar.
fn reshape(site: &Site) -> Inferred<Settings> {
    let is_list = site.shape(1).map_or(true, |shape| shape.len() == 1) && site.dtype(1).is_some_and(DType::is_integer);
    let shape = match site.ints("new_shape") {
        _ if is_list => site.integers(1)?,
        None | Some([0]) => Dims::new(),
        Some(shape) => dims(shape),
    };
    Ok(Settings::Reshape { shape })
}

fn length_along(site: &Site, input: usize, axis: i64) -> Inferred<Dim> {
    let shape = site.shape(input)?;
    Ok(shape[algebra::axis(axis, shape.len())?].clone())
}

fn split_evenly(site: &Site) -> Inferred<Settings> {
    let (axis, count) = (site.fixed(0)?, site.output_count());
    let length = length_along(site, 1, axis)?.floor_div(count.max(1) as i64);
    Ok(Settings::Split { input: 1, axis, lengths: smallvec::smallvec![length; count] })
}

/// One size may be -1, for the rest.
fn split_by_sizes(site: &Site) -> Inferred<Settings> {
    let (mut lengths, axis) = (site.integers(1)?, site.fixed(2)?);
    if let Some(rest) = lengths.iter().position(|length| length.fixed() == Some(-1)) {
        lengths[rest] = length_along(site, 0, axis)? - lengths.iter().sum::<Dim>() - 1;
    }
    Ok(Settings::Split { input: 0, axis, lengths })
}

fn pad(site: &Site) -> Inferred<Settings> {
    let (amounts, input) = (site.integers(1)?, site.shape(0)?);
    require!(amounts.len() == 2 * input.len(), "{} paddings do not fit the shape {}", amounts.len(), Listed(input));
    let pairs = (0..).zip(amounts.chunks(2)).map(|(axis, pair)| (axis, pair[0].clone(), pair[1].clone()));
    Ok(Settings::Pad { amounts: pairs.collect() })
}

fn dilate(site: &mut Site) -> Inferred {
    let (input, factors) = (site.shape(0)?, site.integers(1)?);
    require!(factors.len() == input.len(), "{} dilations do not fit the shape {}", factors.len(), Listed(input));
    site.set_shape(
        0,
        &input.iter().zip(&factors).map(|(length, factor)| algebra::dilated(length, factor)).collect::<Dims>(),
    )
}

pub fn divided(length: &Dim, by: &Dim) -> Inferred<Dim> {
    let divides = length.fixed().zip(by.fixed()).is_none_or(|(length, by)| by > 0 && length % by == 0);
    require!(divides, "a length of {length} is no multiple of {by}");
    Ok(length.exact_div(by).unwrap_or_else(|| length.floor_div(by)))
}

fn move_blocks(site: &mut Site) -> Inferred {
    let [batch, height, width, channels] = site.ranked(0)?;
    let block = Dim::from(option(site, "block_size"));
    let shape = match site.name() {
        "SPACE_TO_DEPTH" => [batch, divided(&height, &block)?, divided(&width, &block)?, channels * &block * &block],
        _ => [batch, height * &block, width * &block, divided(&channels, &(&block * &block))?],
    };
    site.set_shape(0, &shape)
}

fn move_batches(site: &mut Site, to_batch: bool) -> Inferred {
    let (mut shape, blocks, edges) = (Dims::from(site.shape(0)?), site.integers(1)?, site.integers(2)?);
    let fits = blocks.len() < shape.len() && edges.len() == 2 * blocks.len();
    require!(fits, "blocks of {} do not fit the shape {}", Listed(&blocks), Listed(&shape));
    let count = blocks.iter().product::<Dim>();
    for ((length, block), edge) in shape[1..].iter_mut().zip(&blocks).zip(edges.chunks(2)) {
        let edge = &edge[0] + &edge[1];
        *length = if to_batch { divided(&(&*length + edge), block)? } else { &*length * block - edge };
    }
    shape[0] = if to_batch { &shape[0] * count } else { divided(&shape[0], &count)? };
    site.set_shape(0, &shape)
}
