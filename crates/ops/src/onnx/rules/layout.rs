//! Operators that read a shape, or change it and keep the elements.

use opscope_ir::{Dim, Kind};

use super::{listed, required_list};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Inferred, Site,
        algebra::{self, Listed},
        element::INT64,
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Shape" => Definition::own(Kind::Measure, shape).giving(INT64),
        "Size" => Definition::own(Kind::Measure, size).giving(INT64),
        "Reshape" => Definition::reading(Kind::Reshape, reshape),
        "Flatten" => Definition::own(Kind::Reshape, flatten),
        "Squeeze" => Definition::reading(Kind::Reshape, |site| {
            Ok(Settings::Squeeze { axes: listed(site, "axes", 1)?.filter(|axes| !axes.is_empty()) })
        }),
        "Unsqueeze" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Unsqueeze { axes: required_list(site, "axes", 1)? }))
        }
        "Transpose" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: site.ints("perm").filter(|order| !order.is_empty()).map(Into::into) })
        }),
        "Expand" => Definition::reading(Kind::Broadcast, |site| {
            Ok(Settings::Broadcast { shape: site.integers(1)?, is_mutual: true })
        }),
        "Tile" => Definition::reading(Kind::Tile, tile),
        "DepthToSpace" => Definition::other(depth_to_space),
        "SpaceToDepth" => Definition::other(space_to_depth),
        _ => return None,
    })
}

fn shape(site: &mut Site) -> Inferred {
    let dims = site.shape(0).or_else(|halt| site.set_rank(0, 1).and(Err(halt)))?;
    let rank = dims.len() as i64;
    let clamp = |bound: i64| (if bound < 0 { bound + rank } else { bound }).clamp(0, rank) as usize;
    let part =
        dims.get(site.int("start").map_or(0, clamp)..site.int("end").map_or(dims.len(), clamp)).unwrap_or_default();
    site.set_shape(0, &[(part.len() as i64).into()])?;
    site.fill(0, |index| part[index[0]].clone().into());
    Ok(())
}

fn size(site: &mut Site) -> Inferred {
    site.set_shape(0, &[])?;
    let count: Dim = site.shape(0)?.iter().product();
    site.fill(0, |_| count.clone().into());
    Ok(())
}

fn reshape(site: &Site) -> Inferred<Settings> {
    let input = site.required(0)?.ty.shape();
    let mut target = required_list(site, "shape", 1)?;
    if site.int("allowzero") != Some(1) {
        for (axis, dim) in target.iter_mut().enumerate().filter(|(_, dim)| **dim == Dim::ZERO) {
            require!(input.is_none_or(|input| axis < input.len()), "the input has no axis {axis} for a 0 to copy");
            *dim = input.map_or(Dim::UNKNOWN, |input| input[axis].clone());
        }
    }
    Ok(Settings::Reshape { shape: target })
}

fn flatten(site: &mut Site) -> Inferred {
    let Ok(input) = site.shape(0) else { return site.set_rank(0, 2) };
    let axis = site.int("axis").unwrap_or(1);
    let (outer, inner) =
        input.split_at(if axis == input.len() as i64 { input.len() } else { algebra::axis(axis, input.len())? });
    rules::regroup(site, &[outer.iter().product(), inner.iter().product()])
}

fn tile(site: &Site) -> Inferred<Settings> {
    let input = site.shape(0)?;
    let mut repeats = site.integers(1)?;
    // Opset 1 repeats along one axis.
    if site.has(2) {
        let axis = site.integer(2)?.fixed().map(|axis| algebra::axis(axis, input.len())).transpose()?;
        let times = site.integer(1)?;
        let along = |own| axis.map_or(Dim::UNKNOWN, |axis| if own == axis { times.clone() } else { Dim::ONE });
        repeats = (0..input.len()).map(along).collect();
    }
    require!(repeats.len() == input.len(), "{} repeats do not fit the shape {}", repeats.len(), Listed(input));
    Ok(Settings::Tile { repeats })
}

fn depth_to_space(site: &mut Site) -> Inferred {
    let ([batch, channels, height, width], block) = (site.ranked(0)?, site.required_int("blocksize")?);
    site.set_shape(0, &[batch, channels.floor_div(block).floor_div(block), height * block, width * block])
}

fn space_to_depth(site: &mut Site) -> Inferred {
    let ([batch, channels, height, width], block) = (site.ranked(0)?, site.required_int("blocksize")?);
    site.set_shape(0, &[batch, channels * block * block, height.floor_div(block), width.floor_div(block)])
}
