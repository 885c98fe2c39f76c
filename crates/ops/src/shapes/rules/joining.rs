//! Joining, splitting and padding.

use opscope_ir::{Dim, limits};
use smallvec::SmallVec;

use crate::{
    settings::Operands,
    shapes::{
        Fact, Halt, Index, Inferred, Number, Site,
        algebra::{self, Dims, Listed, joined, unify},
        contents::Array,
        require,
    },
};

/// A part of unknown rank is taken to have that of the others.
fn shapes<'a>(parts: &[&'a Fact], unknown: &'a mut Dims) -> Inferred<SmallVec<[&'a [Dim]; 6]>> {
    let Some(first) = parts.first() else { return Ok(SmallVec::new()) };
    let rank = parts.iter().find_map(|part| part.shape().ok()).map_or_else(|| first.shape(), Ok)?.len();
    unknown.resize(rank, Dim::UNKNOWN);
    Ok(parts.iter().map(|part| part.shape().unwrap_or(&unknown[..])).collect())
}

pub fn concat(site: &mut Site, parts: Operands, axis: i64, skips_empty: bool) -> Inferred {
    let mut parts = site.operands(parts)?;
    if skips_empty && !parts.is_empty() {
        // A part of unknown rank may be such a one, so it says nothing of the others.
        parts.iter().try_for_each(|part| part.shape().map(drop))?;
        parts.retain(|part| part.ty.shape() != Some(&[Dim::ZERO]));
        if parts.is_empty() {
            return site.set_shape(0, &[Dim::ZERO]);
        }
    }
    let shape = algebra::concat(&shapes(&parts, &mut Dims::new())?, axis)?;
    site.set_shape(0, &shape)?;
    let along = algebra::axis(axis, shape.len())?;
    if let Some((arrays, dtype)) = Array::of_all(&parts).zip(site.output_dtype(0)) {
        site.fill(0, |index| {
            let mut index = Index::from(index);
            for array in &arrays {
                match index[along].checked_sub(array.lengths[along]) {
                    Some(rest) => index[along] = rest,
                    None => return array.at(&index).cast(dtype),
                }
            }
            Number::UNKNOWN
        });
    }
    Ok(())
}

pub fn stack(site: &mut Site, parts: Operands, axis: i64) -> Inferred {
    let (parts, mut unknown) = (site.operands(parts)?, Dims::new());
    let raised = shapes(&parts, &mut unknown)?.into_iter().map(|shape| algebra::unsqueeze(shape, &[axis]));
    let raised = raised.collect::<Inferred<Vec<_>>>()?;
    let shape = algebra::concat(&raised.iter().map(|shape| &shape[..]).collect::<Vec<_>>(), axis)?;
    site.set_shape(0, &shape)?;
    let along = algebra::axis(axis, shape.len())?;
    if let Some((arrays, dtype)) = Array::of_all(&parts).zip(site.output_dtype(0)) {
        site.fill(0, |index| {
            let mut index = Index::from(index);
            arrays[index.remove(along)].at(&index).cast(dtype)
        });
    }
    Ok(())
}

/// Whether each piece has an output slot. Otherwise they are a list, of which a graph may name only some members.
fn gives_slots(site: &Site) -> bool {
    site.arguments.is_none()
}

pub fn split(site: &mut Site, input: usize, axis: i64, lengths: &[Dim]) -> Inferred {
    let whole = site.shape(input)?;
    let axis = algebra::axis(axis, whole.len())?;
    let (length, count) = (&whole[axis], if gives_slots(site) { site.output_count() } else { lengths.len() });
    let fits = lengths.len() == count && unify(&lengths.iter().sum(), length).is_some();
    require!(fits, "an axis of length {length} cannot be split into {count} parts of {}", Listed(lengths));
    let piece = |length| joined(&[&whole[..axis], std::slice::from_ref(length), &whole[axis + 1..]]);
    site.set_each(&lengths.iter().map(piece).collect::<Vec<_>>())?;
    let mut offset = Some(0);
    for (slot, length) in lengths.iter().enumerate().take(site.output_count()) {
        site.rearrange(input, slot, |index| {
            let mut source = Index::from(index);
            source[axis] += usize::try_from(offset?).ok()?;
            Some(source)
        });
        offset = offset.and_then(|offset: i64| offset.checked_add(length.fixed()?));
    }
    Ok(())
}

pub fn unstack(site: &mut Site, axis: i64) -> Inferred {
    let whole = site.shape(0)?;
    let axis = algebra::axis(axis, whole.len())?;
    let length = &whole[axis];
    let listed = length.fixed().and_then(|count| usize::try_from(count).ok()).filter(|&n| n <= limits::LIST_MEMBERS);
    let count = if gives_slots(site) { Some(site.output_count()) } else { listed };
    let count = count.ok_or(Halt::unknown("the number of pieces is unknown"))?;
    require!(unify(length, &(count as i64).into()).is_some(), "an axis of length {length} has no {count} pieces");
    site.set_each(&vec![algebra::reduce(whole, &[axis], false); count])?;
    for slot in 0..site.output_count().min(count) {
        site.rearrange(0, slot, |index| Some([&index[..axis], &[slot], &index[axis..]].concat().into()));
    }
    Ok(())
}

pub fn pad(site: &mut Site, amounts: &[(i64, Dim, Dim)]) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    for (axis, before, after) in amounts {
        let axis = algebra::axis(*axis, dims.len())?;
        dims[axis] = &dims[axis] + before + after;
    }
    site.set_shape(0, &dims)
}
