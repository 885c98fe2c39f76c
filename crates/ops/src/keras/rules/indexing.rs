//! NumPy's basic indexing, from a key that is written as in Python: `:, 0, 1:-1, ..., None`.

use opscope_ir::Dim;
use smallvec::SmallVec;

use crate::{
    settings::{Cut, Settings},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims},
        require, rules,
    },
};

const NOT_BASIC: Halt = Halt::unknown("its index is not made of numbers and slices alone");

pub fn get_item(site: &mut Site) -> Inferred {
    let entries: Vec<_> = site.text("key").ok_or(NOT_BASIC)?.split(',').map(str::trim).collect();
    let (rank, named) = (site.shape(0)?.len(), entries.iter().filter(|&&it| it != "..." && it != "None").count());
    require!(named <= rank, "it indexes {named} axes of {rank}");
    let (mut cuts, mut new_axes, mut axis, mut kept) = (SmallVec::new(), Vec::new(), 0, 0);
    for entry in entries {
        let (taken, given) = match entry {
            "..." => ((rank - named) as i64, (rank - named) as i64),
            "None" => (0, 1),
            _ => (1, i64::from(entry.contains(':'))),
        };
        match entry {
            "..." | ":" => {}
            "None" => new_axes.push(kept),
            _ => cuts.push(cut(axis, entry).ok_or(NOT_BASIC)?),
        }
        (axis, kept) = (axis + taken, kept + given);
    }
    rules::apply(site, &Settings::Slice { cuts })?;
    let sliced: Dims = site.output(0).and_then(|output| output.ty.shape()).unwrap_or_default().into();
    site.set_shape(0, &algebra::unsqueeze(&sliced, &new_axes)?)
}

fn cut(axis: i64, entry: &str) -> Option<Cut> {
    if !entry.contains(':') {
        return Some(Cut::index(axis, entry.parse::<i64>().ok()?.into()));
    }
    let parts: Vec<_> = entry.split(':').collect();
    let part =
        |nth: usize, default| parts.get(nth).filter(|it| !it.is_empty()).map_or(Some(default), |it| it.parse().ok());
    let step: i64 = part(2, 1)?;
    let [first, past_last] = if step < 0 { [-1, i64::MIN] } else { [0, i64::MAX] };
    Some(Cut {
        axis,
        start: part(0, first)?.into(),
        end: part(1, past_last)?.into(),
        step: Dim::from(step),
        drops_axis: false,
    })
}
