//! Joining, cutting and padding.

use opscope_ir::{Dim, Kind};

use super::{listed, required_list};
use crate::{
    Definition,
    settings::{Cut, Operands, Settings, SignedAxes},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, fixed},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Concat" => Definition::reading(Kind::Concat, |site| concat(site, Operands::ALL)).of_one_type(0..usize::MAX),
        "Split" => Definition::reading(Kind::Split, split),
        "Slice" | "DynamicSlice" => Definition::reading(Kind::Slice, slice),
        "Pad" => Definition::reading(Kind::Pad, pad),
        "CenterCropPad" => Definition::other(center_crop_pad),
        _ => return None,
    })
}

pub fn concat(site: &Site, parts: Operands) -> Inferred<Settings> {
    Ok(Settings::Concat { parts, axis: site.int("axis").unwrap_or(1), skips_empty: false })
}

fn split(site: &Site) -> Inferred<Settings> {
    let (input, axis, count) = (site.shape(0)?, site.int("axis").unwrap_or(0), site.output_count() as i64);
    let length = &input[algebra::axis(axis, input.len())?];
    let lengths = listed(site, "split", 1)?.filter(|lengths| !lengths.is_empty()).unwrap_or_else(|| {
        // Before opset 18 the parts must be equal.
        let part = if site.opset() < 18 { length.floor_div(count) } else { length.ceil_div(count) };
        let last = if site.opset() < 18 { part.clone() } else { length - &part * (count - 1) };
        (1..count).map(|_| part.clone()).chain([last]).collect()
    });
    Ok(Settings::Split { input: 0, axis, lengths })
}

/// The axes that an operator works on, by default the first `count`; `None` if they are not known.
fn chosen_axes(site: &Site, slot: usize, count: usize) -> Inferred<Option<SignedAxes>> {
    Ok(listed(site, "axes", slot)?.map_or_else(|| Some((0..count as i64).collect()), |axes| fixed(&axes)))
}

/// Where the lists are unknown, any axis may be cut anywhere.
fn slice(site: &Site) -> Inferred<Settings> {
    let cut = |axis, start, end, step| Cut { axis, start, end, step, drops_axis: false };
    let lists = || {
        let (starts, ends) = (required_list(site, "starts", 1)?, required_list(site, "ends", 2)?);
        let steps = listed(site, "steps", 4)?.unwrap_or_else(|| starts.iter().map(|_| Dim::ONE).collect());
        Ok(chosen_axes(site, 3, starts.len())?.map(|axes| (axes, starts, ends, steps)))
    };
    let (axes, starts, ends, steps) = match lists() {
        Ok(Some(lists)) => lists,
        Ok(None) | Err(Halt::Unknown(_)) => {
            let anywhere = |axis| cut(axis as i64, Dim::UNKNOWN, Dim::UNKNOWN, Dim::UNKNOWN);
            return Ok(Settings::Slice { cuts: (0..site.shape(0)?.len()).map(anywhere).collect() });
        }
        Err(conflict) => return Err(conflict),
    };
    require!([&starts, &ends, &steps].iter().all(|list| list.len() == axes.len()), "its lists differ in length");
    let cuts = axes.into_iter().zip(starts).zip(ends).zip(steps);
    Ok(Settings::Slice { cuts: cuts.map(|(((axis, start), end), step)| cut(axis, start, end, step)).collect() })
}

fn pad(site: &Site) -> Inferred<Settings> {
    let rank = site.shape(0)?.len();
    let name = if site.opset() == 1 && site.ints("paddings").is_some() { "paddings" } else { "pads" };
    let (pads, axes) = match (required_list(site, name, 1), chosen_axes(site, 3, rank)) {
        (Ok(pads), Ok(Some(axes))) => (pads, axes),
        (Err(conflict @ Halt::Conflict(_)), _) => return Err(conflict),
        _ => (smallvec::smallvec![Dim::UNKNOWN; 2 * rank], (0..rank as i64).collect()),
    };
    require!(pads.len() == 2 * axes.len(), "{} pads do not fit {} axes", pads.len(), axes.len());
    let amounts = axes.iter().enumerate().map(|(i, &axis)| (axis, pads[i].clone(), pads[axes.len() + i].clone()));
    Ok(Settings::Pad { amounts: amounts.collect() })
}

fn center_crop_pad(site: &mut Site) -> Inferred {
    let (input, lengths) = (site.shape(0)?, site.integers(1)?);
    let axes = algebra::axes(&chosen_axes(site, 2, input.len())?.unwrap_or_default(), input.len())?;
    require!(lengths.len() == axes.len(), "{} lengths do not fit {} axes", lengths.len(), axes.len());
    let mut dims = Dims::from(input);
    // The standard does not say what a negative length means.
    let known = |length: Dim| if length.lower_bound().is_some_and(|least| least >= 0) { length } else { Dim::UNKNOWN };
    axes.into_iter().zip(lengths).for_each(|(axis, length)| dims[axis] = known(length));
    site.set_shape(0, &dims)
}
