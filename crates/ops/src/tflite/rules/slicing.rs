//! TensorFlow's two ways to slice.

use opscope_ir::{Dim, Kind};
use smallvec::SmallVec;

use super::option;
use crate::{
    Definition,
    settings::{Cut, Settings},
    shapes::{
        Contents, Inferred, Site,
        algebra::{self, Dims, Listed},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    match name {
        "SLICE" => Some(Definition::own(Kind::Slice, slice)),
        "STRIDED_SLICE" => {
            Some(Definition::own(Kind::Slice, |site| masked_slice(site, SLICE_MASKS.map(|name| option(site, name)))))
        }
        _ => None,
    }
}

/// Nothing is clamped, so the sizes are the shape wherever the slice starts. A size of -1 reaches the end.
fn slice(site: &mut Site) -> Inferred {
    let (input, starts, mut sizes) = (site.shape(0)?, site.integers(1)?, site.integers(2)?);
    let misfit =
        |sizes: &[Dim]| format!("{} from {} on is no part of {}", Listed(sizes), Listed(&starts), Listed(input));
    require!([starts.len(), sizes.len()] == [input.len(); 2], "{}", misfit(&sizes));
    let mut cuts = SmallVec::new();
    for (axis, (length, start)) in input.iter().zip(&starts).enumerate() {
        if sizes[axis].fixed() == Some(-1) {
            sizes[axis] = length - start;
        }
        let end = start + &sizes[axis];
        require!((length - &end).fixed().is_none_or(|room| room >= 0), "{}", misfit(&sizes));
        cuts.push(Cut { axis: axis as i64, start: start.clone(), end, step: Dim::ONE, drops_axis: false });
    }
    if site.numbers(0).is_some() && algebra::fixed(&starts).is_some() {
        rules::apply(site, &Settings::Slice { cuts })?;
    }
    site.set_shape(0, &sizes)
}

pub const SLICE_MASKS: [&str; 5] = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];

/// NumPy's indexing. Each mask has a bit for each entry of the index.
pub fn masked_slice(site: &mut Site, masks: [i64; 5]) -> Inferred {
    let (rank, starts, ends) = (site.shape(0)?.len(), site.integers(1)?, site.integers(2)?);
    let count = starts.len();
    let steps = if site.has(3) { site.integers(3)? } else { smallvec::smallvec![Dim::ONE; count] };
    require!([ends.len(), steps.len()] == [count; 2], "begin, end and strides differ in length");
    let [from_start, to_end, is_ellipsis, is_new, is_index] =
        masks.map(|mask| move |entry: usize| entry < 32 && mask >> entry & 1 == 1);
    let named = (0..count).filter(|&entry| !is_ellipsis(entry) && !is_new(entry)).count();
    require!(named <= rank, "it slices {named} axes of {rank}");
    let ends_are_lengths = site.flag("offset");
    let (mut cuts, mut new_axes, mut axis, mut kept) = (SmallVec::new(), Vec::new(), 0, 0);
    for entry in 0..count {
        if is_ellipsis(entry) {
            (axis, kept) = (axis + (rank - named) as i64, kept + (rank - named) as i64);
            continue;
        } else if is_new(entry) {
            new_axes.push(kept);
            kept += 1;
            continue;
        }
        let step = steps[entry].clone();
        let [first, past_last] = if step.fixed().is_some_and(|step| step < 0) { [-1, i64::MIN] } else { [0, i64::MAX] };
        let start = if from_start(entry) || ends_are_lengths { first.into() } else { starts[entry].clone() };
        let end = match to_end(entry) {
            _ if ends_are_lengths => &start + &ends[entry],
            true => past_last.into(),
            false => ends[entry].clone(),
        };
        cuts.push(if is_index(entry) {
            Cut::index(axis, start)
        } else {
            Cut { axis, start, end, step, drops_axis: false }
        });
        (axis, kept) = (axis + 1, kept + i64::from(!is_index(entry)));
    }
    rules::apply(site, &Settings::Slice { cuts })?;
    if ends_are_lengths {
        site.set_contents(0, Contents::Unknown);
    }
    let sliced: Dims = site.output(0).and_then(|output| output.ty.shape()).unwrap_or_default().into();
    site.set_shape(0, &algebra::unsqueeze(&sliced, &new_axes)?)
}
