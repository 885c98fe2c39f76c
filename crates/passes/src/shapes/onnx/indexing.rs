//! Operators that read or write by index, and those that select by value.

use opscope_ir::{DType, Dim};

use super::{INT64, SAME, unchanged};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Listed, joined},
    contents::{Index, position},
    number::Number,
    rule::{
        Element::{Is, Like},
        Inferred,
        Rule::{self, Plain},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Gather" => Plain(SAME, gather),
        "GatherElements" => Plain(SAME, |site| site.copy_shape(1, 0)),
        "GatherND" => Plain(SAME, gather_nd),
        "ScatterND" => Plain(SAME, |site| scatter(site, 2)),
        "Scatter" | "ScatterElements" => Plain(SAME, |site| scatter(site, 1)),
        "ReverseSequence" | "TensorScatter" | "Trilu" => Plain(SAME, unchanged),
        "OneHot" => Plain(&[Like(2)], one_hot),
        "Compress" => Plain(SAME, compress),
        "NonZero" => Plain(INT64, non_zero),
        "NonMaxSuppression" => Plain(INT64, |site| {
            let kept = site.symbols.fresh("boxes");
            site.set_shape(0, &[kept, 3.into()])
        }),
        "Unique" => Plain(&[Like(0), Is(DType::Int64)], unique),
        _ => return None,
    })
}

fn gather(site: &mut Site) -> Inferred {
    let (data, indices) = (site.shape(0)?, site.shape(1)?);
    let axis = algebra::axis(site.int("axis").unwrap_or(0), data.len())?;
    site.set_shape(0, &joined(&[&data[..axis], indices, &data[axis + 1..]]))?;
    if let Some((array, chosen)) = site.known_array(0).and_then(|array| Some((array, site.known_array(1)?))) {
        site.rearrange(0, |index| {
            let (before, rest) = index.split_at(axis);
            let (within, after) = rest.split_at(indices.len());
            let taken = position(chosen.at(within), array.lengths[axis])?;
            Some(before.iter().chain([&taken]).chain(after).copied().collect::<Index>())
        });
    }
    Ok(())
}

pub fn gather_nd(site: &mut Site) -> Inferred {
    let (data, indices) = (site.shape(0)?, site.shape(1)?);
    let (depth, outer) = indices.split_last().ok_or_else(|| Halt::Conflict("the indices are a scalar".to_owned()))?;
    let depth = depth.fixed().ok_or(Halt::unknown("the rank depends on the length of an index"))?;
    let indexed = usize::try_from(depth.saturating_add(site.int("batch_dims").unwrap_or(0))).unwrap_or(usize::MAX);
    require!(indexed <= data.len(), "indices of shape {} do not fit data of shape {}", Listed(indices), Listed(data));
    site.set_shape(0, &joined(&[outer, &data[indexed..]]))
}

/// Exporters write `shape[i] = n` as a scatter into a list, so that case is followed.
fn scatter(site: &mut Site, index_rank: usize) -> Inferred {
    unchanged(site)?;
    let replaces = site.text("reduction").is_none_or(|reduction| reduction == "none");
    let (Some(data), Some(indices), Some(updates)) = (site.numbers(0), site.numbers(1), site.numbers(2)) else {
        return Ok(());
    };
    let targets: Option<Vec<_>> = indices.iter().map(|index| position(index, data.len())).collect();
    if let Some(targets) = targets.filter(|targets| replaces && targets.len() == updates.len())
        && site.shape(0)?.len() == 1
        && site.shape(1)?.len() <= index_rank
    {
        let updated = |at: usize| targets.iter().rposition(|&target| target == at).map(|i| &updates[i]);
        site.fill(0, |index| updated(index[0]).or(data.get(index[0])).cloned().unwrap_or(Number::UNKNOWN));
    }
    Ok(())
}

fn one_hot(site: &mut Site) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    dims.insert(algebra::axis(site.int("axis").unwrap_or(-1), dims.len() + 1)?, site.integer(1)?);
    site.set_shape(0, &dims)
}

/// How many elements of an input are true, as a number or a new symbol.
fn count_true(site: &mut Site, slot: usize) -> Dim {
    let count =
        site.numbers(slot).and_then(|numbers| numbers.iter().map(|n| n.truth().map(i64::from)).sum::<Option<i64>>());
    count.map_or_else(|| site.fresh(), Dim::from)
}

fn compress(site: &mut Site) -> Inferred {
    let kept = count_true(site, 1);
    let Some(axis) = site.int("axis") else { return site.set_shape(0, &[kept]) };
    let mut dims = Dims::from(site.shape(0)?);
    let axis = algebra::axis(axis, dims.len())?;
    dims[axis] = kept;
    site.set_shape(0, &dims)
}

fn non_zero(site: &mut Site) -> Inferred {
    let rank = site.shape(0).map_or(Dim::UNKNOWN, |shape| (shape.len() as i64).into());
    let count = count_true(site, 0);
    // Runtimes disagree on whether a scalar has one coordinate or none.
    let rank = if rank == Dim::ZERO { site.fresh() } else { rank };
    site.set_shape(0, &[rank.clone(), count])?;
    if let Some(numbers) = site.numbers(0).filter(|_| rank == Dim::ONE) {
        let mut places = (0..).zip(numbers).filter(|(_, number)| number.truth() == Some(true));
        let all_known = numbers.iter().all(|number| number.truth().is_some());
        site.fill(0, |_| {
            places.next().filter(|_| all_known).map_or(Number::UNKNOWN, |(place, _)| Number::from(place as i64))
        });
    }
    Ok(())
}

fn unique(site: &mut Site) -> Inferred {
    let distinct = [site.fresh()];
    site.set_shape(1, &distinct)?;
    site.set_shape(3, &distinct)?;
    let Some(axis) = site.int("axis") else {
        site.set_shape(0, &distinct)?;
        return site.set_shape(2, &[site.shape(0)?.iter().product()]);
    };
    let input = site.shape(0)?;
    let axis = algebra::axis(axis, input.len())?;
    site.set_shape(0, &joined(&[&input[..axis], &distinct, &input[axis + 1..]]))?;
    site.set_shape(2, &input[axis..=axis])
}
