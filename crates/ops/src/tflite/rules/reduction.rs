//! Operators that reduce, select or transform along axes.

use opscope_ir::{Binary, Dim, Kind, Reduction};

use super::indexing::row_shape;
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Fact, Inferred, Number, Site,
        algebra::{Dims, Listed, joined, places},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let reducing = |function| {
        Definition::reading(Kind::Reduce(function), |site| {
            Ok(Settings::Reduce { axes: Some(site.integers(1)?), keeps_axes: site.flag("keep_dims") })
        })
    };
    Some(match name {
        "MEAN" => reducing(Reduction::Mean),
        "SUM" => reducing(Reduction::Sum),
        "REDUCE_PROD" => reducing(Reduction::Product),
        "REDUCE_MAX" => reducing(Reduction::Max),
        "REDUCE_MIN" => reducing(Reduction::Min),
        "REDUCE_ANY" | "REDUCE_ALL" | "ARG_MAX" | "ARG_MIN" => reducing(Reduction::Other),
        "TOPK_V2" => Definition::reading(Kind::TopK, |site| Ok(Settings::TopK { axis: -1, count: site.integer(1)? })),
        "UNIQUE" => Definition::other(|site| {
            site.copy_shape(0, 1)?;
            let count = site.fresh();
            site.set_shape(0, &[count])
        }),
        "SEGMENT_SUM" => Definition::other(|site| {
            // The ids are sorted.
            let last = site.numbers(1).and_then(|ids| ids.last()).map(|id| id.truncated() + 1);
            let count = last.filter(Dim::is_known).unwrap_or_else(|| site.fresh());
            site.set_shape(0, &joined(&[&[count], row_shape(site, 0)?]))
        }),
        "UNSORTED_SEGMENT_PROD" => Definition::other(|site| segments(site, Some((Binary::Multiply, 1)))),
        "UNSORTED_SEGMENT_SUM" => Definition::other(|site| segments(site, Some((Binary::Add, 0)))),
        "UNSORTED_SEGMENT_MAX" | "UNSORTED_SEGMENT_MIN" => Definition::other(|site| segments(site, None)),
        "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5" => Definition::other(suppress),
        "REDUCE_WINDOW" => Definition::own(Kind::Pool(Reduction::Other), reduce_window),
        "RFFT2D" => Definition::other(|site| {
            let (input, lengths) = (site.shape(0)?, site.integers(1)?);
            require!(
                input.len() >= 2 && lengths.len() == 2,
                "{} has no transform of {}",
                Listed(input),
                Listed(&lengths)
            );
            site.set_shape(0, &joined(&[&input[..input.len() - 2], &[lengths[0].clone(), lengths[1].floor_div(2) + 1]]))
        }),
        _ => return None,
    })
}

/// With a function and its neutral number, the elements of a list are followed: converters merge lengths this way.
fn segments(site: &mut Site, fold: Option<(Binary, i64)>) -> Inferred {
    let (input, ids) = (site.shape(0)?, site.shape(1)?);
    require!(ids.len() <= input.len(), "ids of shape {} do not fit {}", Listed(ids), Listed(input));
    site.set_shape(0, &joined(&[&[site.integer(2)?], &input[ids.len()..]]))?;
    let ids = site.input(1).filter(|fact| fact.has_all_numbers() && ids == input).and_then(Fact::numbers);
    if let (Some((function, neutral)), Some(numbers), Some(ids), Some(dtype)) =
        (fold, site.numbers(0), ids, site.output_dtype(0))
    {
        site.fill(0, |index| {
            let members = numbers.iter().zip(ids).filter(|&(_, id)| *id == Number::from(index[0] as i64));
            members.fold(neutral.into(), |total, (next, _)| rules::binary(function, &total, next, dtype))
        });
    }
    Ok(())
}

/// The lists are padded to the greatest size, and the last output counts what is in them.
fn suppress(site: &mut Site) -> Inferred {
    let (size, last) = (site.integer(2)?, site.output_count().saturating_sub(1));
    site.set_all(&[size])?;
    site.set_shape(last, &[])
}

fn reduce_window(site: &mut Site) -> Inferred {
    let (input, window, strides, dilations) = (site.shape(0)?, site.integers(2)?, site.integers(3)?, site.integers(4)?);
    let fits = [window.len(), strides.len(), dilations.len()] == [input.len(); 3];
    require!(fits, "a window of {} does not fit the shape {}", Listed(&window), Listed(input));
    let shape = (0..input.len()).map(|axis| places(&input[axis], &window[axis], &strides[axis], &dilations[axis]));
    site.set_shape(0, &shape.collect::<Inferred<Dims>>()?)
}
