//! Taking parts by position.

use opscope_ir::Dim;
use smallvec::SmallVec;

use crate::{
    settings::Cut,
    shapes::{
        Halt, Index, Inferred, Site,
        algebra::{self, Axes, Dims, Listed, joined},
        position, require,
    },
};

pub fn slice(site: &mut Site, cuts: &[Cut]) -> Inferred {
    let input = site.shape(0)?;
    let (mut dims, mut dropped) = (Dims::from(input), Axes::new());
    let mut walks: SmallVec<[_; 4]> = input.iter().map(|_| Some((0, 1))).collect();
    for cut in cuts {
        let axis = algebra::axis(cut.axis, input.len())?;
        dropped.extend(cut.drops_axis.then_some(axis));
        (dims[axis], walks[axis]) = match cut.step.fixed() {
            _ if cut.drops_axis => (Dim::ONE, index_within(&cut.start, &input[axis])?.map(|index| (index, 1))),
            Some(step) => {
                let span = algebra::slice(&input[axis], &cut.start, &cut.end, step)?;
                (span.count, span.start.fixed().map(|start| (start, step)))
            }
            None => (Dim::UNKNOWN, None),
        };
    }
    site.set_shape(0, &algebra::reduce(&dims, &dropped, false))?;
    site.rearrange(0, 0, |index| {
        let mut index = index.iter();
        let source = |(axis, walk): (usize, &Option<(i64, i64)>)| {
            let steps = if dropped.contains(&axis) { 0 } else { *index.next()? as i64 };
            walk.map(|(start, step)| (start + steps * step) as usize)
        };
        walks.iter().enumerate().map(source).collect()
    });
    Ok(())
}

/// An index counted from the start, if it and the length are numbers.
fn index_within(index: &Dim, length: &Dim) -> Inferred<Option<i64>> {
    let Some((index, length)) = index.fixed().zip(length.fixed()) else { return Ok(None) };
    require!((-length..length).contains(&index), "there is no index {index} in an axis of length {length}");
    Ok(Some(if index < 0 { index + length } else { index }))
}

pub fn gather(site: &mut Site, [data, indices]: [usize; 2], axis: i64, batch_axes: usize) -> Inferred {
    let (table, picks) = (site.shape(data)?, site.shape(indices)?);
    let axis = algebra::axis(axis, table.len())?;
    let fits = batch_axes <= axis.min(picks.len());
    require!(fits, "{} and {} do not share {batch_axes} batch axes", Listed(table), Listed(picks));
    site.set_shape(0, &joined(&[&table[..axis], &picks[batch_axes..], &table[axis + 1..]]))?;
    let Some(array) = site.known_array(data).filter(|_| batch_axes == 0) else { return Ok(()) };
    if let Some(chosen) = site.known_array(indices) {
        site.rearrange(data, 0, |index| {
            let (before, rest) = index.split_at(axis);
            let (within, after) = rest.split_at(picks.len());
            let taken = position(chosen.at(within), array.lengths[axis])?;
            Some(before.iter().chain([&taken]).chain(after).copied().collect::<Index>())
        });
    }
    Ok(())
}

/// The last axis of the second input holds coordinates in the first, after so many shared batch axes.
pub fn gather_nd(site: &mut Site, batch_axes: i64) -> Inferred {
    let (data, indices) = (site.shape(0)?, site.shape(1)?);
    let (depth, outer) = indices.split_last().ok_or_else(|| Halt::Conflict("the indices are a scalar".to_owned()))?;
    let depth = depth.fixed().ok_or(Halt::unknown("the rank depends on the length of an index"))?;
    let indexed = usize::try_from(depth.saturating_add(batch_axes)).unwrap_or(usize::MAX);
    require!(indexed <= data.len(), "indices of shape {} do not fit data of shape {}", Listed(indices), Listed(data));
    site.set_shape(0, &joined(&[outer, &data[indexed..]]))
}
