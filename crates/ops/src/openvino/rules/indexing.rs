//! Taking and replacing parts by position.

use opscope_ir::{Dim, Kind};

use super::list;
use crate::{
    Definition,
    settings::{Cut, Settings},
    shapes::{Inferred, Site, algebra, position, require, rules},
    tflite,
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Slice" => Definition::reading(Kind::Slice, slice),
        "StridedSlice" => Definition::own(Kind::Slice, |site| {
            let bits = |name| list(site, name).iter().take(32).rev().fold(0, |bits, &bit| bits << 1 | bit & 1);
            tflite::masked_slice(site, tflite::SLICE_MASKS.map(bits))
        }),
        "Gather" => Definition::reading(Kind::Gather, gather),
        "GatherElements" => Definition::other(|site| site.copy_shape(1, 0)),
        "GatherND" => Definition::other(|site| rules::gather_nd(site, site.int("batch_dims").unwrap_or(0))),
        "ScatterUpdate" | "ScatterElementsUpdate" | "ScatterNDUpdate" => Definition::other(scatter),
        "TopK" => Definition::reading(Kind::TopK, |site| {
            Ok(Settings::TopK { axis: site.required_int("axis")?, count: site.integer(1)? })
        }),
        "OneHot" => Definition::other(|site| {
            let mut shape = algebra::Dims::from(site.shape(0)?);
            shape.insert(algebra::axis(site.required_int("axis")?, shape.len() + 1)?, site.integer(1)?);
            site.set_shape(0, &shape)
        }),
        "NonZero" => Definition::other(|site| {
            let shape = [(site.shape(0)?.len().max(1) as i64).into(), site.fresh()];
            site.set_shape(0, &shape)
        }),
        _ => return None,
    })
}

fn slice(site: &Site) -> Inferred<Settings> {
    let (starts, ends, steps) = (site.integers(1)?, site.integers(2)?, site.integers(3)?);
    let axes = if site.has(4) { site.fixed_list(4)? } else { (0..starts.len() as i64).collect() };
    require!([ends.len(), steps.len(), axes.len()] == [starts.len(); 3], "start, stop, step and axes differ in length");
    // PyTorch's converter writes the end of an axis as the greatest number of either width.
    let open = |end: Dim| if end.fixed() == Some(i32::MAX.into()) { i64::MAX.into() } else { end };
    let cut = |(((axis, start), end), step)| Cut { axis, start, end: open(end), step, drops_axis: false };
    Ok(Settings::Slice { cuts: axes.into_iter().zip(starts).zip(ends).zip(steps).map(cut).collect() })
}

fn gather(site: &Site) -> Inferred<Settings> {
    let shared = site.int("batch_dims").unwrap_or(0);
    let batch_axes = if shared < 0 { algebra::axis(shared, site.shape(1)?.len())? } else { shared as usize };
    let axis = site.fixed(2).or_else(|halt| evident_axis(site).filter(|_| batch_axes == 0).ok_or(halt))?;
    Ok(Settings::Gather { data: 0, indices: 1, axis, batch_axes })
}

/// Without the weight file, the stored shapes may leave only one axis that can have been indexed.
fn evident_axis(site: &Site) -> Option<i64> {
    let [data, indices, output] =
        [site.node.input(0), site.node.input(1), site.node.output(0)].map(|value| super::stored(site, value));
    let (data, indices, output) = (data?, indices?, output?);
    let fits = |&axis: &usize| algebra::joined(&[&data[..axis], indices, &data[axis + 1..]])[..] == *output;
    let mut fitting = (0..data.len()).filter(fits);
    fitting.next().filter(|_| fitting.next().is_none()).map(|axis| axis as i64)
}

/// Converters change single lengths of a shape this way.
fn scatter(site: &mut Site) -> Inferred {
    rules::unchanged(site)?;
    let replaces = site.text("reduction").is_none_or(|reduction| reduction == "none");
    let data = site.numbers(0).filter(|_| replaces && site.shape(0).is_ok_and(|shape| shape.len() == 1));
    let (Some(data), Some(indices), Some(updates)) = (data, site.numbers(1), site.numbers(2)) else { return Ok(()) };
    let mut numbers = data.to_vec();
    for (index, update) in indices.iter().zip(updates) {
        let Some(position) = position(index, numbers.len()) else { return Ok(()) };
        numbers[position] = update.clone();
    }
    site.set_numbers(&numbers);
    Ok(())
}
