//! Operators that read a shape, or change it and keep the elements.

use opscope_ir::Dim;

use super::{INT64, SAME, listed, required_list};
use crate::shapes::{
    Halt,
    algebra::{self, Axes, Dims, Listed, fixed},
    contents::Index,
    rule::{
        Inferred,
        Rule::{self, Plain},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Shape" => Plain(INT64, shape),
        "Size" => Plain(INT64, size),
        "Reshape" => Plain(SAME, reshape),
        "Flatten" => Plain(SAME, flatten),
        "Squeeze" => Plain(SAME, squeeze),
        "Unsqueeze" => Plain(SAME, unsqueeze),
        "Transpose" => Plain(SAME, transpose),
        "Expand" => Plain(SAME, expand),
        "Tile" => Plain(SAME, tile),
        "DepthToSpace" => Plain(SAME, depth_to_space),
        "SpaceToDepth" => Plain(SAME, space_to_depth),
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

fn regroup(site: &mut Site, dims: &[Dim]) -> Inferred {
    site.set_shape(0, dims)?;
    site.keep_contents();
    Ok(())
}

fn reshape(site: &mut Site) -> Inferred {
    let input = site.required(0)?.ty.shape();
    let mut target = required_list(site, "shape", 1)?;
    if !site.flag("allowzero") {
        for (axis, dim) in target.iter_mut().enumerate().filter(|(_, dim)| **dim == Dim::ZERO) {
            require!(input.is_none_or(|input| axis < input.len()), "the input has no axis {axis} for a 0 to copy");
            *dim = input.map_or(Dim::UNKNOWN, |input| input[axis].clone());
        }
    }
    regroup(site, &algebra::reshape(input, &target)?)
}

fn flatten(site: &mut Site) -> Inferred {
    let Ok(input) = site.shape(0) else { return site.set_rank(0, 2) };
    let axis = site.int("axis").unwrap_or(1);
    let (outer, inner) =
        input.split_at(if axis == input.len() as i64 { input.len() } else { algebra::axis(axis, input.len())? });
    regroup(site, &[outer.iter().product(), inner.iter().product()])
}

fn squeeze(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let dims = match listed(site, "axes", 1)?.filter(|axes| !axes.is_empty()) {
        None => algebra::squeeze(input, None)?,
        Some(axes) if let Some(axes) = fixed(&axes) => algebra::squeeze(input, Some(&axes))?,
        Some(axes) => return site.set_rank(0, input.len().saturating_sub(axes.len())),
    };
    regroup(site, &dims)
}

pub fn unsqueeze(site: &mut Site) -> Inferred {
    let (input, axes) = (site.shape(0)?, required_list(site, "axes", 1)?);
    let Some(axes) = fixed(&axes) else { return site.set_rank(0, input.len() + axes.len()) };
    regroup(site, &algebra::unsqueeze(input, &axes)?)
}

fn transpose(site: &mut Site) -> Inferred {
    let order = site.ints("perm").filter(|order| !order.is_empty());
    let input = match (site.shape(0), order) {
        (Err(Halt::Unknown(_)), Some(order)) => return site.set_rank(0, order.len()),
        (input, _) => input?,
    };
    let order: Axes =
        order.map_or_else(|| Ok((0..input.len()).rev().collect()), |order| algebra::axes(order, input.len()))?;
    site.set_shape(0, &algebra::transpose(input, &order)?)?;
    site.rearrange(0, |index| {
        let mut source = Index::from(index);
        order.iter().zip(index).for_each(|(&axis, &i)| source[axis] = i);
        Some(source)
    });
    Ok(())
}

fn expand(site: &mut Site) -> Inferred {
    site.set_shape(0, &algebra::broadcast(site.shape(0)?, &site.integers(1)?)?)?;
    site.rearrange(0, |index| Some(index.into()));
    Ok(())
}

fn tile(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let mut repeats = site.integers(1)?;
    // Opset 1 repeats along one axis.
    if site.has(2) {
        let Some(axis) = site.integer(2)?.fixed() else { return site.set_rank(0, input.len()) };
        repeats = input.iter().map(|_| Dim::ONE).collect();
        repeats[algebra::axis(axis, input.len())?] = site.integer(1)?;
    }
    require!(repeats.len() == input.len(), "{} repeats do not fit the shape {}", repeats.len(), Listed(input));
    site.set_shape(0, &input.iter().zip(&repeats).map(|(dim, times)| dim * times).collect::<Dims>())?;
    site.rearrange(0, |index| index.iter().zip(input).map(|(i, dim)| i.checked_rem(dim.fixed()? as usize)).collect());
    Ok(())
}

fn depth_to_space(site: &mut Site) -> Inferred {
    let ([batch, channels, height, width], block) = (site.ranked(0)?, site.required_int("blocksize")?);
    site.set_shape(0, &[batch, channels.floor_div(block).floor_div(block), height * block, width * block])
}

fn space_to_depth(site: &mut Site) -> Inferred {
    let ([batch, channels, height, width], block) = (site.ranked(0)?, site.required_int("blocksize")?);
    site.set_shape(0, &[batch, channels * block * block, height.floor_div(block), width.floor_div(block)])
}
