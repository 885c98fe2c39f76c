//! Adding, removing, reordering and regrouping axes.

use opscope_ir::Dim;
use smallvec::SmallVec;

use super::{Dims, Listed, unify};
use crate::shapes::{Halt, Inferred, require};

pub type Axes = SmallVec<[usize; 6]>;

/// The position of an axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Inferred<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    require!((0..rank as i64).contains(&position), "there is no axis {axis} among {rank}");
    Ok(position as usize)
}

pub fn axes(listed: &[i64], rank: usize) -> Inferred<Axes> {
    listed.iter().map(|&listed| axis(listed, rank)).collect()
}

/// The numbers, if all lengths are numbers.
pub fn fixed(dims: &[Dim]) -> Option<SmallVec<[i64; 6]>> {
    dims.iter().map(Dim::fixed).collect()
}

pub fn reduce(shape: &[Dim], axes: &[usize], keep: bool) -> Dims {
    let kept =
        |(axis, dim): (usize, &Dim)| if axes.contains(&axis) { keep.then_some(Dim::ONE) } else { Some(dim.clone()) };
    shape.iter().enumerate().filter_map(kept).collect()
}

/// Removes the listed axes, or without a list all those of length 1.
pub fn squeeze(shape: &[Dim], listed: Option<&[i64]>) -> Inferred<Dims> {
    let Some(listed) = listed else {
        if shape.iter().any(|dim| dim.equals(&Dim::ONE).is_none()) {
            return Err(Halt::unknown("the rank depends on whether a length is 1"));
        }
        return Ok(shape.iter().filter(|&dim| *dim != Dim::ONE).cloned().collect());
    };
    let axes = axes(listed, shape.len())?;
    for &axis in &axes {
        require!(shape[axis].fixed().is_none_or(|n| n == 1), "axis {axis} of {} is not of length 1", Listed(shape));
    }
    Ok(reduce(shape, &axes, false))
}

/// Inserts axes of length 1 at these positions of the result.
pub fn unsqueeze(shape: &[Dim], listed: &[i64]) -> Inferred<Dims> {
    let mut axes = axes(listed, shape.len() + listed.len())?;
    axes.sort_unstable();
    require!(axes.is_sorted_by(|a, b| a < b), "axes {listed:?} repeat");
    let mut dims: Dims = shape.into();
    axes.into_iter().for_each(|axis| dims.insert(axis, Dim::ONE));
    Ok(dims)
}

pub fn transpose(shape: &[Dim], order: &[usize]) -> Inferred<Dims> {
    let is_permutation = order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis));
    require!(is_permutation, "{order:?} is no order for the axes of {}", Listed(shape));
    Ok(order.iter().map(|&axis| shape[axis].clone()).collect())
}

pub fn concat(shapes: &[&[Dim]], along: i64) -> Inferred<Dims> {
    let (first, rest) = shapes.split_first().ok_or_else(|| Halt::Conflict("there is nothing to join".to_owned()))?;
    let along = axis(along, first.len())?;
    let mut dims = Dims::from(*first);
    for shape in rest {
        let conflict =
            || Halt::Conflict(format!("{} and {} do not join along axis {along}", Listed(first), Listed(shape)));
        if shape.len() != dims.len() {
            return Err(conflict());
        }
        for (axis, (dim, other)) in dims.iter_mut().zip(*shape).enumerate() {
            *dim = if axis == along { &*dim + other } else { unify(dim, other).ok_or_else(conflict)? };
        }
    }
    Ok(dims)
}

/// The `target` shape, with its -1 worked out from the `input` shape.
pub fn reshape(input: Option<&[Dim]>, target: &[Dim]) -> Inferred<Dims> {
    let is_free = |dim: &Dim| dim.fixed() == Some(-1);
    let free = target.iter().position(is_free);
    require!(free == target.iter().rposition(is_free), "the shape {} has more than one -1", Listed(target));
    let mut dims = Dims::from(target);
    let Some(input) = input else {
        free.into_iter().for_each(|free| dims[free] = Dim::UNKNOWN);
        return Ok(dims);
    };
    // Cancelling equal lengths first saves multiplying formulas.
    let mut above: SmallVec<[&Dim; 6]> = input.iter().collect();
    let mut cancel = |dim: &Dim| above.iter().position(|&own| own == dim).map(|at| above.remove(at)).is_some();
    let may_cancel = |dim: &Dim| dim.is_known() && *dim != Dim::ZERO;
    let below: SmallVec<[&Dim; 6]> =
        target.iter().filter(|dim| !(is_free(dim) || may_cancel(dim) && cancel(dim))).collect();
    let all_fixed = || input.iter().chain(target).all(|dim| dim.fixed().is_some());
    if free.is_none() && !above.iter().chain(&below).all(|dim| dim.fixed().is_some()) {
        return Ok(dims);
    }
    let (above, below): (Dim, Dim) = (above.into_iter().product(), below.into_iter().product());
    let quotient = above.exact_div(&below);
    let fits = match free {
        Some(_) => {
            quotient.is_some() || above.fixed().zip(below.fixed()).is_none() || !all_fixed() && above == Dim::ZERO
        }
        None => above == below || !above.is_known() || !below.is_known(),
    };
    require!(fits, "{} cannot be reshaped to {}", Listed(input), Listed(target));
    if let Some(free) = free {
        dims[free] = quotient.unwrap_or_else(|| above.floor_div(below));
    }
    Ok(dims)
}
