//! Operators that read or write by index, and those that select by value.

use opscope_ir::{DType, Dim, Kind};

use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{Is, Like},
        Inferred, Number, Site,
        algebra::{self, Dims, joined},
        element::INT64,
        position,
        rules::{self, unchanged},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Gather" => Definition::reading(Kind::Gather, gather),
        "GatherElements" => Definition::other(|site| site.copy_shape(1, 0)),
        "GatherND" => Definition::other(|site| rules::gather_nd(site, site.int("batch_dims").unwrap_or(0))),
        "ScatterND" => Definition::other(|site| scatter(site, 2)),
        "Scatter" | "ScatterElements" => Definition::other(|site| scatter(site, 1)),
        "ReverseSequence" | "TensorScatter" | "Trilu" => Definition::of(Kind::Other),
        "OneHot" => Definition::other(one_hot).giving(&[Like(2)]),
        "Compress" => Definition::other(compress),
        "NonZero" => Definition::other(non_zero).giving(INT64),
        "NonMaxSuppression" => Definition::other(|site| {
            let kept = site.symbols.fresh("boxes");
            site.set_shape(0, &[kept, 3.into()])
        })
        .giving(INT64),
        "Unique" => Definition::other(unique).giving(&[Like(0), Is(DType::Int64)]),
        _ => return None,
    })
}

fn gather(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Gather { data: 0, indices: 1, axis: site.int("axis").unwrap_or(0), batch_axes: 0 })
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
