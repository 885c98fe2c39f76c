//! Operators that rearrange axes: views, transposes, repeats and pads.

use opscope_ir::{DType, Dim, Kind};

use super::{rank_in_name, text};
use crate::{
    Definition,
    settings::{Operands, Settings, SignedAxes},
    shapes::{
        Element::{Complex, Like, Real},
        Halt, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims, Listed, joined},
        element::{OWN, SAME},
        require, rules,
    },
    torch::Schema,
};

pub fn define(name: &str, schema: &Schema) -> Option<Definition> {
    let transposing = |order| Definition::reading(Kind::Transpose, order);
    Some(match name {
        "view" if schema.argument("dtype").is_some() => Definition::other(reinterpret),
        "reshape" | "reshape_alias" | "unsafe_view" | "view" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Reshape { shape: site.integers(1)? }))
        }
        "reshape_as" | "view_as" | "expand_as" => {
            Definition::own(Kind::ReshapeLike, |site| site.set_all(site.shape(1)?))
        }
        "resize_as" => Definition::other(|site| site.set_all(site.shape(1)?)),
        "as_strided" | "resize" => Definition::other(|site| site.set_all(&site.integers("size")?)),
        "flatten" | "ravel" => Definition::own(Kind::Reshape, flatten),
        "unflatten" => Definition::own(Kind::Reshape, unflatten),
        "squeeze" => Definition::reading(Kind::Reshape, squeeze),
        "unsqueeze" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Unsqueeze { axes: site.integers("dim")? }))
        }
        "permute" => transposing(|site| Ok(Settings::Transpose { order: Some(site.fixed_list("dims")?) })),
        "swapaxes" | "swapdims" | "transpose" => transposing(|site| swap(site, site.fixed(1)?, site.fixed(2)?)),
        "adjoint" | "mH" | "mT" => transposing(|site| swap(site, -2, -1)),
        "numpy_T" | "t" | "T" => transposing(|_| Ok(Settings::Transpose { order: None })),
        "moveaxis" | "movedim" => transposing(move_axes),
        "broadcast_to" | "expand" => Definition::reading(Kind::Broadcast, |site| {
            Ok(Settings::Broadcast { shape: site.integers(1)?, is_mutual: false })
        }),
        "broadcast_tensors" => Definition::other(broadcast_tensors).giving(OWN),
        "meshgrid" => Definition::other(meshgrid),
        "repeat" | "tile" => Definition::reading(Kind::Tile, |site| Ok(Settings::Tile { repeats: site.integers(1)? })),
        "pad" | "constant_pad_nd" | "pad_circular" | "reflection_pad1d" | "reflection_pad2d" | "reflection_pad3d"
        | "replication_pad1d" | "replication_pad2d" | "replication_pad3d" => Definition::reading(Kind::Pad, pad),
        "atleast_1d" | "atleast_2d" | "atleast_3d" => Definition::own(Kind::Reshape, at_least),
        "rot90" => Definition::other(rotate),
        "diag_embed" => Definition::other(embed_diagonal),
        "unfold" => Definition::other(unfold),
        "diagonal" => Definition::other(diagonal),
        "view_as_real" => {
            Definition::other(|site| site.set_all(&joined(&[site.shape(0)?, &[2.into()]]))).giving(&[Real(&Like(0))])
        }
        "view_as_complex" => {
            Definition::other(|site| site.set_all(site.shape(0)?.split_last().map_or(&[], |(_, rest)| rest)))
                .giving(&[Complex(&Like(0))])
        }
        _ => return None,
    })
}

/// The same bytes as another element type.
fn reinterpret(site: &mut Site) -> Inferred {
    let bits = |dtype: Option<DType>| dtype.map(|dtype| i64::from(dtype.bits())).ok_or(UNKNOWN_ARGUMENT);
    let (from, to) = (bits(site.dtype(0))?, bits(site.output(0).and_then(|output| output.ty.dtype()))?);
    let mut shape = Dims::from(site.shape(0)?);
    if let Some(last) = shape.last_mut() {
        *last = (&*last * from).floor_div(to);
    }
    site.set_all(&shape)
}

fn flatten(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    if shape.is_empty() {
        return rules::regroup(site, &[Dim::ONE]);
    }
    let first = algebra::axis(site.fixed_or("start_dim", 0)?, shape.len())?;
    let last = algebra::axis(site.fixed_or("end_dim", -1)?, shape.len())?;
    require!(first <= last, "axis {first} comes after axis {last}");
    rules::regroup(site, &joined(&[&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]]))
}

fn unflatten(site: &mut Site) -> Inferred {
    let (shape, axis) = site.along("dim")?;
    let parts = algebra::reshape(Some(&shape[axis..=axis]), &site.integers("sizes")?)?;
    rules::regroup(site, &joined(&[&shape[..axis], &parts, &shape[axis + 1..]]))
}

/// Unlike NumPy's, it leaves alone a listed axis that is longer than 1.
fn squeeze(site: &Site) -> Inferred<Settings> {
    if !site.has(1) {
        return Ok(Settings::Squeeze { axes: None });
    }
    let (shape, mut axes) = (site.shape(0)?, Dims::new());
    for axis in algebra::axes(&site.fixed_list(1)?, shape.len().max(1))? {
        let is_one = shape.get(axis).map_or(Some(false), |dim| dim.equals(&Dim::ONE));
        if is_one.ok_or(Halt::unknown("the rank depends on whether a length is 1"))? {
            axes.push((axis as i64).into());
        }
    }
    Ok(Settings::Squeeze { axes: Some(axes) })
}

fn swap(site: &Site, a: i64, b: i64) -> Inferred<Settings> {
    let rank = site.shape(0)?.len();
    let mut order: SignedAxes = (0..rank as i64).collect();
    if rank > 0 {
        order.swap(algebra::axis(a, rank)?, algebra::axis(b, rank)?);
    }
    Ok(Settings::Transpose { order: Some(order) })
}

fn move_axes(site: &Site) -> Inferred<Settings> {
    let shape = site.shape(0)?;
    if shape.is_empty() {
        return Ok(Settings::Transpose { order: None });
    }
    let (from, to) =
        (algebra::axes(&site.fixed_list(1)?, shape.len())?, algebra::axes(&site.fixed_list(2)?, shape.len())?);
    let mut staying = (0..shape.len()).filter(|axis| !from.contains(axis));
    let source =
        |axis| to.iter().position(|&own| own == axis).map_or_else(|| staying.next(), |at| from.get(at).copied());
    Ok(Settings::Transpose { order: Some((0..shape.len()).filter_map(source).map(|axis| axis as i64).collect()) })
}

fn broadcast_tensors(site: &mut Site) -> Inferred {
    let shapes = site.shapes(Operands::Members(0))?;
    let shape = shapes.iter().try_fold(Dims::new(), |shape, other| algebra::broadcast(&shape, other))?;
    let items = site.items(0)?;
    if items.iter().all(|item| item.ty.dtype() == items[0].ty.dtype()) {
        site.declare_outputs(SAME);
    }
    site.set_each(&vec![shape; shapes.len()])
}

fn meshgrid(site: &mut Site) -> Inferred {
    let mut shape: Dims = site.shapes(Operands::Members(0))?.iter().map(|shape| shape.iter().product()).collect();
    if shape.len() > 1 && site.has("indexing") && text(site, "indexing")? == "xy" {
        shape.swap(0, 1);
    }
    site.set_each(&vec![shape.clone(); shape.len()])
}

/// The amounts come in pairs, starting with the last axis.
fn pad(site: &Site) -> Inferred<Settings> {
    let amounts = site.integers(1)?;
    require!(amounts.len() % 2 == 0, "the amounts {} do not come in pairs", Listed(&amounts));
    let pairs = (1..).zip(amounts.chunks(2)).map(|(back, pair): (i64, _)| (-back, pair[0].clone(), pair[1].clone()));
    Ok(Settings::Pad { amounts: pairs.collect() })
}

fn unfold(site: &mut Site) -> Inferred {
    let size = site.length("size");
    if site.shape(0)?.is_empty() {
        return site.set_all(&[size]);
    }
    let (mut shape, axis) = site.along("dimension")?;
    shape[axis] = (&shape[axis] - &size).floor_div(site.length("step")) + 1;
    shape.push(size);
    site.set_all(&shape)
}

/// The shape with axes of length 1 added where `atleast_2d` and its kin add them.
pub fn raised(shape: &[Dim], rank: usize) -> Dims {
    let ones = |count: usize| vec![Dim::ONE; count.saturating_sub(shape.len())];
    joined(&[&ones(rank.min(2)), shape, &[Dim::ONE][..usize::from(rank == 3 && shape.len() < 3)]])
}

fn at_least(site: &mut Site) -> Inferred {
    rules::regroup(site, &raised(site.shape(0)?, rank_in_name(site)?))
}

fn rotate(site: &mut Site) -> Inferred {
    let mut shape = Dims::from(site.shape(0)?);
    let [a, b] = algebra::axes(&site.fixed_list("dims")?, shape.len())?[..] else { return Err(UNKNOWN_ARGUMENT) };
    shape.swap(a, if site.fixed("k")? % 2 == 0 { a } else { b });
    site.set_all(&shape)
}

fn embed_diagonal(site: &mut Site) -> Inferred {
    let (shape, offset, placed) = (site.shape(0)?, site.fixed("offset")?, [site.fixed("dim1")?, site.fixed("dim2")?]);
    let (length, batch) = shape.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    let mut result = algebra::unsqueeze(batch, &placed)?;
    algebra::axes(&placed, result.len())?.into_iter().for_each(|axis| result[axis] = length + offset.saturating_abs());
    site.set_all(&result)
}

fn diagonal(site: &mut Site) -> Inferred {
    let ((shape, rows), (_, columns), offset) = (site.along("dim1")?, site.along("dim2")?, site.length("offset"));
    let length = (&shape[rows] + offset.min(0)).min(&shape[columns] - offset.max(0)).max(0);
    site.set_all(&joined(&[&algebra::reduce(&shape, &[rows, columns], false), &[length]]))
}
