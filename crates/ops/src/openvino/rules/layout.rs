//! Operators that read, make or change a shape.

use opscope_ir::{Dim, Kind};

use super::{is, list, stored};
use crate::{
    Definition,
    settings::{Operands, Settings, SignedAxes},
    shapes::{
        Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Axes, Dims, Listed, joined},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "ShapeOf" => Definition::own(Kind::Measure, shape),
        "Reshape" => Definition::reading(Kind::Reshape, reshape),
        "Squeeze" => Definition::reading(Kind::Reshape, squeeze),
        "Unsqueeze" => Definition::reading(Kind::Reshape, |site| Ok(Settings::Unsqueeze { axes: site.integers(1)? })),
        "Transpose" => Definition::reading(Kind::Transpose, transpose),
        "Broadcast" => Definition::own(Kind::Broadcast, broadcast),
        "Tile" => Definition::reading(Kind::Tile, |site| Ok(Settings::Tile { repeats: site.integers(1)? })),
        "Concat" => Definition::reading(Kind::Concat, |site| {
            Ok(Settings::Concat { parts: Operands::ALL, axis: site.required_int("axis")?, skips_empty: false })
        }),
        "Split" | "VariadicSplit" => Definition::reading(Kind::Split, split),
        "Pad" => Definition::reading(Kind::Pad, pad),
        "DepthToSpace" | "SpaceToDepth" | "ReorgYolo" => Definition::other(move_depth),
        "BatchToSpace" | "SpaceToBatch" => Definition::other(move_batch),
        "Range" => Definition::reading(Kind::Range, |site| {
            Ok(Settings::Range { start: site.number(0)?, end: site.number(1)?, step: site.number(2)? })
        }),
        "RandomUniform" => Definition::own(Kind::Random, |site| {
            site.set_random();
            site.set_shape(0, &site.integers(0)?)
        }),
        "Multinomial" => Definition::own(Kind::Random, |site| {
            let [batch, _] = site.ranked(0)?;
            site.set_random();
            site.set_shape(0, &[batch, site.integer(1)?])
        }),
        "Eye" => Definition::other(|site| {
            let batch = if site.has(3) { site.integers(3)? } else { Dims::new() };
            site.set_shape(0, &joined(&[&batch, &[site.integer(0)?, site.integer(1)?]]))
        }),
        "DFT" | "IDFT" | "RDFT" | "IRDFT" => Definition::other(fourier),
        _ => return None,
    })
}

fn shape(site: &mut Site) -> Inferred {
    let dims = site.shape(0).or_else(|halt| site.set_rank(0, 1).and(Err(halt)))?;
    site.set_shape(0, &[(dims.len() as i64).into()])?;
    site.fill(0, |index| dims[index[0]].clone().into());
    Ok(())
}

fn reshape(site: &Site) -> Inferred<Settings> {
    let (input, mut shape) = (site.required(0)?.ty.shape(), site.integers(1)?);
    for (axis, length) in shape.iter_mut().enumerate().filter(|(_, it)| site.flag("special_zero") && **it == Dim::ZERO)
    {
        require!(input.is_none_or(|input| axis < input.len()), "the input has no axis {axis} for a 0 to copy");
        *length = input.map_or(Dim::UNKNOWN, |input| input[axis].clone());
    }
    // Without the weight file, the stored shape serves where it leaves only one length open.
    let is_stored = site.node.input(1).is_some_and(|value| site.model[value].weight().is_some());
    if let Some(stored) = stored(site, site.node.output(0)).filter(|_| is_stored && site.numbers(1).is_none())
        && stored.iter().filter(|length| !length.is_known()).count() == 1
    {
        shape = stored.iter().map(|length| length.fixed().unwrap_or(-1).into()).collect();
    }
    Ok(Settings::Reshape { shape })
}

/// An axis that is longer than 1 stays, even if it is listed.
fn squeeze(site: &Site) -> Inferred<Settings> {
    let Some(mut axes) = site.has(1).then(|| site.integers(1)).transpose()?.filter(|axes| !axes.is_empty()) else {
        return Ok(Settings::Squeeze { axes: None });
    };
    let input = site.shape(0)?;
    let length = |axis: &Dim| input[algebra::axis(axis.fixed()?, input.len()).ok()?].fixed();
    axes.retain(|axis| !input.is_empty() && length(axis).is_none_or(|length| length == 1));
    Ok(Settings::Squeeze { axes: Some(axes) })
}

fn transpose(site: &Site) -> Inferred<Settings> {
    let order = site.fixed_list(1).or_else(|halt| evident_order(site).ok_or(halt))?;
    Ok(Settings::Transpose { order: Some(order).filter(|order| !order.is_empty()) })
}

/// Without the weight file, an order that gives the stored shape: of equal lengths, the first comes first.
fn evident_order(site: &Site) -> Option<SignedAxes> {
    let (input, output) = (stored(site, site.node.input(0))?, stored(site, site.node.output(0))?);
    let is_as_stored = |(stored, own): (&Dim, &Dim)| !stored.is_known() || stored == own;
    site.shape(0).ok().filter(|shape| input.iter().zip(*shape).all(is_as_stored))?;
    let mut order = SignedAxes::new();
    for length in output.iter().filter(|_| input.iter().filter(|length| !length.is_known()).count() <= 1) {
        order.push((0..).zip(input).find(|(axis, own)| *own == length && !order.contains(axis))?.0);
    }
    (order.len() == input.len()).then_some(order)
}

fn broadcast(site: &mut Site) -> Inferred {
    let shape = site.integers(1)?;
    if is(site, "mode", "explicit") || is(site, "mode", "pdpd") {
        return site.set_shape(0, &shape);
    }
    rules::apply(site, &Settings::Broadcast { shape, is_mutual: is(site, "mode", "bidirectional") })
}

/// Into equal parts, or parts of given lengths of which one may be -1.
fn split(site: &Site) -> Inferred<Settings> {
    let (shape, axis) = site.along(1)?;
    let count = site.output_count();
    let mut lengths =
        if site.has(2) { site.integers(2)? } else { vec![shape[axis].floor_div(count as i64); count].into() };
    let rest = &shape[axis] - lengths.iter().sum::<Dim>() - 1;
    lengths.iter_mut().filter(|length| length.fixed() == Some(-1)).for_each(|length| *length = rest.clone());
    Ok(Settings::Split { input: 0, axis: axis as i64, lengths })
}

fn pad(site: &Site) -> Inferred<Settings> {
    let sides = (0..).zip(site.integers(1)?).zip(site.integers(2)?);
    let mut amounts: Vec<_> = sides.map(|((axis, before), after)| (axis, before, after)).collect();
    // Without the weight file, all that is sure is by how much the stored lengths grow. A batch is never padded.
    if let Some((input, output)) = stored(site, site.node.input(0)).zip(stored(site, site.node.output(0)))
        && site.node.input(1).is_some_and(|value| site.model[value].weight().is_some() && site.numbers(1).is_none())
    {
        let growth =
            |axis, before: &Dim, after: &Dim| if axis == 0 && !before.is_known() { Dim::ZERO } else { after - before };
        amounts = (0..).zip(input).zip(output).map(|((axis, a), b)| (axis, Dim::ZERO, growth(axis, a, b))).collect();
    }
    Ok(Settings::Pad { amounts })
}

fn move_depth(site: &mut Site) -> Inferred {
    let block = site.int("block_size").or(list(site, "stride").first().copied()).unwrap_or(1);
    let mut shape = Dims::from(site.shape(0)?);
    require!(shape.len() > 2 && block > 0, "{} cannot be cut into blocks of {block}", Listed(&shape));
    for axis in 2..shape.len() {
        let (grows, shrinks) = if site.name() == "DepthToSpace" { (axis, 1) } else { (1, axis) };
        (shape[grows], shape[shrinks]) = (&shape[grows] * block, shape[shrinks].floor_div(block));
    }
    site.set_shape(0, &shape)
}

fn move_batch(site: &mut Site) -> Inferred {
    let (mut shape, blocks) = (Dims::from(site.shape(0)?), site.fixed_list(1)?);
    let (before, after) = (site.integers(2)?, site.integers(3)?);
    let fits = [blocks.len(), before.len(), after.len()] == [shape.len(); 3] && blocks.iter().all(|&block| block > 0);
    require!(fits, "its blocks and margins do not fit the shape {}", Listed(&shape));
    for axis in 1..shape.len() {
        let (block, margin) = (blocks[axis], &before[axis] + &after[axis]);
        (shape[0], shape[axis]) = match site.name() {
            "SpaceToBatch" => (&shape[0] * block, (&shape[axis] + margin).floor_div(block)),
            _ => (shape[0].floor_div(block), &shape[axis] * block - margin),
        };
    }
    site.set_shape(0, &shape)
}

/// A complex number is a last axis of length 2.
fn fourier(site: &mut Site) -> Inferred {
    let (mut shape, name) = (Dims::from(site.shape(0)?), site.name());
    if name != "RDFT" {
        shape.pop();
    }
    let axes: Axes = algebra::axes(&site.fixed_list(1)?, shape.len())?;
    let last = *axes.last().ok_or(UNKNOWN_ARGUMENT)?;
    if name == "IRDFT" {
        shape[last] = (&shape[last] - 1) * 2;
    }
    let sizes = if site.has(2) { site.integers(2)? } else { Dims::new() };
    axes.iter().zip(sizes).filter(|(_, size)| size.fixed() != Some(-1)).for_each(|(&axis, size)| shape[axis] = size);
    if name == "RDFT" {
        shape[last] = shape[last].floor_div(2) + 1;
    }
    shape.extend((name != "IRDFT").then(|| 2.into()));
    site.set_shape(0, &shape)
}
