//! Joining, cutting and padding.

use opscope_ir::Dim;
use smallvec::SmallVec;

use super::{SAME, check_same_type, listed, required_list};
use crate::shapes::{
    algebra::{self, Axes, Dims, Listed, fixed, unify},
    contents::Index,
    number::Number,
    rule::{
        Inferred,
        Rule::{self, Plain},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Concat" => Plain(SAME, concat),
        "Split" => Plain(SAME, split),
        "Slice" | "DynamicSlice" => Plain(SAME, slice),
        "Pad" => Plain(SAME, pad),
        "CenterCropPad" => Plain(SAME, center_crop_pad),
        _ => return None,
    })
}

fn concat(site: &mut Site) -> Inferred {
    check_same_type(site, 0..site.input_count())?;
    let along = concat_slots(site, 0..site.input_count())?;
    if let Some(arrays) = site.arrays() {
        site.fill(0, |index| {
            let mut index = Index::from(index);
            for array in &arrays {
                match index[along].checked_sub(array.lengths[along]) {
                    Some(rest) => index[along] = rest,
                    None => return array.at(&index).clone(),
                }
            }
            Number::UNKNOWN
        });
    }
    Ok(())
}

/// Sets the shape of these inputs when joined, and returns the axis.
pub fn concat_slots(site: &mut Site, slots: impl Iterator<Item = usize> + Clone) -> Inferred<usize> {
    let rank = slots.clone().find_map(|slot| site.shape(slot).ok()).map_or_else(|| site.shape(0), Ok)?.len();
    let unknown: Dims = smallvec::smallvec![Dim::UNKNOWN; rank];
    let shapes: SmallVec<[_; 6]> = slots.map(|slot| site.shape(slot).unwrap_or(&unknown)).collect();
    let along = site.int("axis").unwrap_or(1);
    site.set_shape(0, &algebra::concat(&shapes, along)?)?;
    algebra::axis(along, rank)
}

fn split(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    let axis = algebra::axis(site.int("axis").unwrap_or(0), input.len())?;
    let (length, count) = (&input[axis], site.output_count());
    let parts = listed(site, "split", 1)?.filter(|parts| !parts.is_empty()).unwrap_or_else(|| {
        // Before opset 18 the parts must be equal.
        let part = if site.opset() < 18 { length.floor_div(count as i64) } else { length.ceil_div(count as i64) };
        let last = if site.opset() < 18 { part.clone() } else { length - &part * (count as i64 - 1) };
        (1..count).map(|_| part.clone()).chain([last]).collect()
    });
    let fits = parts.len() == count && unify(&parts.iter().sum(), length).is_some();
    require!(fits, "an axis of length {length} cannot be split into {count} parts of {}", Listed(&parts));
    let (mut dims, mut offset) = (Dims::from(input), Some(0));
    for (slot, part) in parts.into_iter().enumerate() {
        dims[axis] = part;
        site.set_shape(slot, &dims)?;
        site.rearrange(slot, |index| {
            let mut source = Index::from(index);
            source[axis] += usize::try_from(offset?).ok()?;
            Some(source)
        });
        offset = offset.and_then(|offset: i64| offset.checked_add(dims[axis].fixed()?));
    }
    Ok(())
}

/// The axes that an operator works on, by default the first `count`; `None` if they are not known.
fn chosen_axes(site: &Site, slot: usize, count: usize, rank: usize) -> Inferred<Option<Axes>> {
    let listed = listed(site, "axes", slot)?.unwrap_or_else(|| (0..count as i64).map(Dim::from).collect());
    fixed(&listed).map(|axes| algebra::axes(&axes, rank)).transpose()
}

fn slice(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    site.set_rank(0, input.len())?;
    let (starts, ends) = (required_list(site, "starts", 1)?, required_list(site, "ends", 2)?);
    let steps = listed(site, "steps", 4)?.unwrap_or_else(|| starts.iter().map(|_| Dim::ONE).collect());
    let Some(axes) = chosen_axes(site, 3, starts.len(), input.len())? else { return Ok(()) };
    require!([&starts, &ends, &steps].iter().all(|list| list.len() == axes.len()), "its lists differ in length");
    let mut dims = Dims::from(input);
    let mut walks: SmallVec<[_; 4]> = input.iter().map(|_| Some((0, 1))).collect();
    for (i, &axis) in axes.iter().enumerate() {
        (dims[axis], walks[axis]) = match steps[i].fixed() {
            Some(step) => {
                let span = algebra::slice(&input[axis], &starts[i], &ends[i], step)?;
                (span.count, span.start.fixed().map(|start| (start, step)))
            }
            None => (Dim::UNKNOWN, None),
        };
    }
    site.set_shape(0, &dims)?;
    site.rearrange(0, |index| {
        index
            .iter()
            .zip(&walks)
            .map(|(&i, walk)| walk.map(|(start, step)| (start + i as i64 * step) as usize))
            .collect()
    });
    Ok(())
}

pub fn pad(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    site.set_rank(0, input.len())?;
    let pads =
        required_list(site, if site.opset() == 1 && site.ints("paddings").is_some() { "paddings" } else { "pads" }, 1)?;
    let Some(axes) = chosen_axes(site, 3, input.len(), input.len())? else { return Ok(()) };
    require!(pads.len() == 2 * axes.len(), "{} pads do not fit {} axes", pads.len(), axes.len());
    let mut dims = Dims::from(input);
    for (i, &axis) in axes.iter().enumerate() {
        dims[axis] = &input[axis] + &pads[i] + &pads[axes.len() + i];
    }
    site.set_shape(0, &dims)
}

fn center_crop_pad(site: &mut Site) -> Inferred {
    let (input, lengths) = (site.shape(0)?, site.integers(1)?);
    let axes = chosen_axes(site, 2, input.len(), input.len())?.unwrap_or_default();
    require!(lengths.len() == axes.len(), "{} lengths do not fit {} axes", lengths.len(), axes.len());
    let mut dims = Dims::from(input);
    axes.into_iter().zip(lengths).for_each(|(axis, length)| dims[axis] = length);
    site.set_shape(0, &dims)
}
