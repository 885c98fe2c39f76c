//! Layers that rearrange the axes after the batch.

use opscope_ir::{Dim, Kind};

use super::{dims, elements, required_list};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Listed, joined},
    },
};

pub fn define(family: &str, overload: &str) -> Option<Definition> {
    Some(match (family, overload) {
        ("Flatten", _) => Definition::reading(Kind::Reshape, |site| {
            let (batch, rest) = batched(site, 0, 1)?;
            Ok(Settings::Reshape { shape: joined(&[batch, &[elements(rest)]]) })
        }),
        ("Reshape", _) => Definition::reading(Kind::Reshape, |site| {
            let (batch, rest) = batched(site, 0, 1)?;
            let target = algebra::reshape(Some(rest), &dims(&required_list(site, &["target_shape"])?))?;
            Ok(Settings::Reshape { shape: joined(&[batch, &target]) })
        }),
        ("Permute", _) => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: Some([0].into_iter().chain(required_list(site, &["dims"])?).collect()) })
        }),
        ("RepeatVector", _) => Definition::own(Kind::Tile, |site| {
            let [batch, width] = site.ranked(0)?;
            site.set_shape(0, &[batch, site.required_int("n")?.into(), width])
        }),
        ("TimeDistributed", "merge") => Definition::reading(Kind::Reshape, |site| {
            let (samples, rest) = batched(site, 0, 2)?;
            Ok(Settings::Reshape { shape: joined(&[&[elements(samples)], rest]) })
        }),
        ("TimeDistributed", "split") => Definition::own(Kind::ReshapeLike, |site| {
            site.set_shape(0, &joined(&[batched(site, 1, 2)?.0, batched(site, 0, 1)?.1]))
        }),
        _ => return None,
    })
}

/// An input's first `count` lengths, and the rest.
fn batched<'a>(site: &Site<'a, '_>, slot: usize, count: usize) -> Inferred<(&'a [Dim], &'a [Dim])> {
    let shape = site.shape(slot)?;
    shape.split_at_checked(count).ok_or_else(|| Halt::Conflict(format!("the shape {} has too few axes", Listed(shape))))
}
