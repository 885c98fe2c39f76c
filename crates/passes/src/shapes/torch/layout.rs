//! Operators that rearrange axes: views, transposes, repeats and pads.

use opscope_ir::{DType, Dim};

use super::{
    Call, Recipe,
    call::UNKNOWN_ARGUMENT,
    element::{Element::*, SAME},
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Listed, joined},
    rule::{Inferred, require},
};

pub fn recipe(name: &str) -> Option<Recipe> {
    let rule: fn(&mut Call) -> Inferred = match name {
        "reshape" | "reshape_alias" | "unsafe_view" | "view" => view,
        "reshape_as" | "view_as" | "expand_as" | "resize_as" => |call| call.give(&call.shape(1)?),
        "as_strided" | "resize" => |call| call.give(&call.dims("size")?),
        "flatten" | "ravel" => flatten,
        "unflatten" => unflatten,
        "squeeze" => squeeze,
        "unsqueeze" => |call| regrouped(call, &algebra::unsqueeze(&call.shape(0)?, &[call.int("dim")?])?),
        "permute" => permute,
        "swapaxes" | "swapdims" | "transpose" => |call| swap(call, call.int(1)?, call.int(2)?),
        "adjoint" | "mH" | "mT" => |call| swap(call, -2, -1),
        "numpy_T" | "t" | "T" => |call| call.give(&call.shape(0)?.iter().rev().cloned().collect::<Dims>()),
        "moveaxis" | "movedim" => move_axes,
        "broadcast_to" | "expand" => expand,
        "broadcast_tensors" => return Some((&[], broadcast_tensors)),
        "meshgrid" => meshgrid,
        "repeat" | "tile" => repeat,
        "pad" | "constant_pad_nd" | "pad_circular" => pad,
        _ if name.starts_with("reflection_pad") && name.ends_with('d') && !name.ends_with("backward") => pad,
        "replication_pad1d" | "replication_pad2d" | "replication_pad3d" => pad,
        "atleast_1d" | "atleast_2d" | "atleast_3d" => at_least,
        "rot90" => rotate,
        "diag_embed" => embed_diagonal,
        "unfold" => unfold,
        "diagonal" => diagonal,
        "view_as_real" => return Some((&[Real(&Like(0))], |call| call.give(&joined(&[&call.shape(0)?, &[2.into()]])))),
        "view_as_complex" => {
            return Some((&[Complex(&Like(0))], |call| {
                call.give(&algebra::reduce(&call.shape(0)?, &[call.shape(0)?.len().saturating_sub(1)], false))
            }));
        }
        _ => return None,
    };
    Some((SAME, rule))
}

/// Gives the result this shape and the input's elements.
fn regrouped(call: &mut Call, shape: &[Dim]) -> Inferred {
    call.give(shape)?;
    call.site.keep_contents();
    Ok(())
}

fn view(call: &mut Call) -> Inferred {
    if !call.has("dtype") {
        return regrouped(call, &algebra::reshape(call.shape(0).ok().as_deref(), &call.dims(1)?)?);
    }
    let bits = |dtype: Option<DType>| dtype.map(|dtype| i64::from(dtype.bits())).ok_or(UNKNOWN_ARGUMENT);
    let (from, to) = (bits(call.dtype(0))?, bits(call.site.output(0).and_then(|output| output.ty.dtype()))?);
    let mut shape = Dims::from(&*call.shape(0)?);
    if let Some(last) = shape.last_mut() {
        *last = (&*last * from).floor_div(to);
    }
    call.give(&shape)
}

fn flatten(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    if shape.is_empty() {
        return regrouped(call, &[Dim::ONE]);
    }
    let first = algebra::axis(call.int_or("start_dim", 0)?, shape.len())?;
    let last = algebra::axis(call.int_or("end_dim", -1)?, shape.len())?;
    require!(first <= last, "axis {first} comes after axis {last}");
    regrouped(call, &joined(&[&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]]))
}

fn unflatten(call: &mut Call) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    let parts = algebra::reshape(Some(&shape[axis..=axis]), &call.dims("sizes")?)?;
    regrouped(call, &joined(&[&shape[..axis], &parts, &shape[axis + 1..]]))
}

/// Unlike NumPy's, it leaves alone a listed axis that is longer than 1.
fn squeeze(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    let listed =
        if call.has(1) { algebra::axes(&call.ints(1)?, shape.len().max(1))? } else { (0..shape.len()).collect() };
    let mut kept = Dims::new();
    for (axis, dim) in shape.iter().enumerate() {
        if !(listed.contains(&axis)
            && dim.equals(&Dim::ONE).ok_or(Halt::unknown("the rank depends on whether a length is 1"))?)
        {
            kept.push(dim.clone());
        }
    }
    regrouped(call, &kept)
}

fn permute(call: &mut Call) -> Inferred {
    let order = call.ints("dims")?;
    let Ok(shape) = call.shape(0) else { return call.site.set_rank(0, order.len()) };
    call.give(&algebra::transpose(&shape, &algebra::axes(&order, shape.len())?)?)
}

fn swap(call: &mut Call, a: i64, b: i64) -> Inferred {
    let mut shape = Dims::from(&*call.shape(0)?);
    if let rank @ 1.. = shape.len() {
        shape.swap(algebra::axis(a, rank)?, algebra::axis(b, rank)?);
    }
    call.give(&shape)
}

fn move_axes(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    if shape.is_empty() {
        return call.give(&[]);
    }
    let (from, to) = (algebra::axes(&call.ints(1)?, shape.len())?, algebra::axes(&call.ints(2)?, shape.len())?);
    let mut staying = (0..shape.len()).filter(|axis| !from.contains(axis));
    let source =
        |axis| to.iter().position(|&own| own == axis).map_or_else(|| staying.next(), |at| from.get(at).copied());
    let order: Vec<_> = (0..shape.len()).filter_map(source).collect();
    call.give(&algebra::transpose(&shape, &order)?)
}

fn expand(call: &mut Call) -> Inferred {
    let (mut target, input) = (call.dims(1)?, call.shape(0).ok());
    let mut own = input.iter().flat_map(|shape| shape.iter().rev());
    for dim in target.iter_mut().rev() {
        let own = own.next().cloned().unwrap_or_default();
        if dim.fixed() == Some(-1) || !dim.is_known() && own.lower_bound() > Some(1) {
            *dim = own;
        } else {
            require!(
                own.fixed().zip(dim.fixed()).is_none_or(|(own, new)| own == 1 || own == new),
                "a length of {own} cannot be expanded to {dim}"
            );
        }
    }
    call.give(&target)
}

fn broadcast_tensors(call: &mut Call) -> Inferred {
    let shapes = call.shapes(0)?;
    let shape = shapes.iter().try_fold(Dims::new(), |shape, other| algebra::broadcast(&shape, other))?;
    let items = call.items(0)?;
    if items.iter().all(|item| item.ty.dtype() == items[0].ty.dtype()) {
        call.declare_outputs(SAME);
    }
    call.give_list(&vec![shape; shapes.len()])
}

fn meshgrid(call: &mut Call) -> Inferred {
    let mut shape: Dims = call.shapes(0)?.iter().map(|shape| shape.iter().product()).collect();
    if shape.len() > 1 && call.has("indexing") && call.text("indexing")? == "xy" {
        shape.swap(0, 1);
    }
    call.give_list(&vec![shape.clone(); shape.len()])
}

fn repeat(call: &mut Call) -> Inferred {
    let (shape, times) = (call.shape(0)?, call.dims(1)?);
    let from_end =
        |dims: &[Dim], back: usize| dims.len().checked_sub(back + 1).map_or(Dim::ONE, |axis| dims[axis].clone());
    let lengths = (0..shape.len().max(times.len())).rev().map(|back| from_end(&shape, back) * from_end(&times, back));
    call.give(&lengths.collect::<Dims>())
}

/// The amounts come in pairs, starting with the last axis.
fn pad(call: &mut Call) -> Inferred {
    let mut shape = Dims::from(&*call.shape(0)?);
    let amounts = call.dims(1)?;
    require!(
        amounts.len() % 2 == 0 && amounts.len() <= 2 * shape.len(),
        "{} cannot be padded by {}",
        Listed(&shape),
        Listed(&amounts)
    );
    for (dim, pair) in shape.iter_mut().rev().zip(amounts.chunks(2)) {
        *dim = &*dim + &pair[0] + &pair[1];
    }
    call.give(&shape)
}

fn unfold(call: &mut Call) -> Inferred {
    let size = call.dim("size");
    if call.shape(0)?.is_empty() {
        return call.give(&[size]);
    }
    let (mut shape, axis) = call.along("dimension")?;
    shape[axis] = (&shape[axis] - &size).floor_div(call.dim("step")) + 1;
    shape.push(size);
    call.give(&shape)
}

/// The shape with axes of length 1 added where `atleast_2d` and its kin add them.
pub fn raised(shape: &[Dim], rank: usize) -> Dims {
    let ones = |count: usize| vec![Dim::ONE; count.saturating_sub(shape.len())];
    joined(&[&ones(rank.min(2)), shape, &[Dim::ONE][..usize::from(rank == 3 && shape.len() < 3)]])
}

fn at_least(call: &mut Call) -> Inferred {
    regrouped(call, &raised(&call.shape(0)?, call.rank_in_name()?))
}

fn rotate(call: &mut Call) -> Inferred {
    let [a, b] = call.ints("dims")?[..] else { return Err(UNKNOWN_ARGUMENT) };
    swap(call, a, if call.int("k")? % 2 == 0 { a } else { b })
}

fn embed_diagonal(call: &mut Call) -> Inferred {
    let (shape, offset, placed) = (call.shape(0)?, call.int("offset")?, [call.int("dim1")?, call.int("dim2")?]);
    let (length, batch) = shape.split_last().ok_or(UNKNOWN_ARGUMENT)?;
    let mut result = algebra::unsqueeze(batch, &placed)?;
    algebra::axes(&placed, result.len())?.into_iter().for_each(|axis| result[axis] = length + offset.saturating_abs());
    call.give(&result)
}

fn diagonal(call: &mut Call) -> Inferred {
    let ((shape, rows), (_, columns), offset) = (call.along("dim1")?, call.along("dim2")?, call.dim("offset"));
    let length = (&shape[rows] + offset.min(0)).min(&shape[columns] - offset.max(0)).max(0);
    call.give(&joined(&[&algebra::reduce(&shape, &[rows, columns], false), &[length]]))
}
