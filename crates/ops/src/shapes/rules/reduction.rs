//! Operators that work along axes.

use opscope_ir::{Binary, Dim, Kind, Reduction};

use super::{arithmetic, unchanged};
use crate::shapes::{
    Inferred, Site,
    algebra::{self, Axes, Dims, fixed},
    require,
};

pub fn along(site: &mut Site, axis: &Dim) -> Inferred {
    unchanged(site)?;
    let known = site.shape(0).ok().zip(axis.fixed());
    known.map_or(Ok(()), |(input, axis)| algebra::axis(axis, input.len().max(1)).map(drop))
}

/// A scalar counts as having the one axis 0.
pub fn reduce(site: &mut Site, axes: Option<&[Dim]>, keeps_axes: bool) -> Inferred {
    let shape = match axes.map(|axes| (fixed(axes), axes.len())) {
        None if !keeps_axes => Dims::new(),
        None => site.shape(0)?.iter().map(|_| Dim::ONE).collect(),
        Some((Some(axes), _)) => {
            let input = site.shape(0)?;
            let axes: Axes = algebra::axes(&axes, input.len().max(1))?;
            algebra::reduce(input, &axes, keeps_axes)
        }
        Some((None, count)) => {
            let rank = site.shape(0)?.len().saturating_sub(if keeps_axes { 0 } else { count });
            return (0..site.output_count()).try_for_each(|slot| site.set_rank(slot, rank));
        }
    };
    site.set_all(&shape)?;
    if shape.iter().all(|dim| *dim == Dim::ONE) {
        compute_total(site);
    }
    Ok(())
}

fn compute_total(site: &mut Site) {
    let function = match site.operator().kind {
        Kind::Reduce(Reduction::Sum) => Binary::Add,
        Kind::Reduce(Reduction::Product) => Binary::Multiply,
        Kind::Reduce(Reduction::Min) => Binary::Min,
        Kind::Reduce(Reduction::Max) => Binary::Max,
        _ => return,
    };
    if let Some(((first, rest), dtype)) = site.numbers(0).and_then(<[_]>::split_first).zip(site.output_dtype(0)) {
        let step = |result, next| arithmetic::binary(function, &result, next, dtype).cast(dtype);
        site.fill(0, |_| rest.iter().fold(first.cast(dtype), step));
    }
}

pub fn top_k(site: &mut Site, axis: i64, count: &Dim) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    let axis = algebra::axis(axis, dims.len().max(1))?;
    if let Some(length) = dims.get_mut(axis) {
        let fits = count.fixed().zip(length.fixed()).is_none_or(|(count, length)| count <= length);
        require!(fits, "an axis of length {length} has no {count} elements to take");
        *length = count.clone();
    }
    site.set_all(&dims)
}
