//! Looking up and scattering by tensors of indices.

use opscope_ir::{Dim, Kind};

use super::{as_stored, option};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Inferred, Site,
        algebra::{self, Dims, joined},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "GATHER" => Definition::reading(Kind::Gather, |site| {
            Ok(Settings::Gather { data: 0, indices: 1, axis: option(site, "axis"), batch_axes: batch_axes(site)? })
        }),
        "EMBEDDING_LOOKUP" => Definition::reading(Kind::Embedding, |_| {
            Ok(Settings::Gather { data: 1, indices: 0, axis: 0, batch_axes: 0 })
        }),
        "GATHER_ND" => Definition::other(|site| rules::gather_nd(site, 0)),
        "SCATTER_ND" => Definition::other(|site| site.set_shape(0, &site.integers(2)?)),
        "SPARSE_TO_DENSE" => Definition::other(|site| site.set_shape(0, &site.integers(1)?)),
        "ONE_HOT" => Definition::other(|site| {
            let mut shape = Dims::from(site.shape(0)?);
            shape.insert(algebra::axis(option(site, "axis"), shape.len() + 1)?, site.integer(1)?);
            site.set_shape(0, &shape)
        }),
        "WHERE" => Definition::other(|site| {
            let rank = site.shape(0)?.len() as i64;
            let found = site.fresh();
            site.set_shape(0, &[found, rank.into()])
        }),
        "EMBEDDING_LOOKUP_SPARSE" => Definition::other(|site| {
            let (dense, row) = (site.integers(2)?, row_shape(site, 4)?);
            site.set_shape(0, &joined(&[&dense[..dense.len().saturating_sub(1)], row]))
        }),
        "HASHTABLE_LOOKUP" => Definition::other(|site| {
            let lookups = site.ranked::<1>(0)?;
            site.set_shape(0, &joined(&[&lookups, row_shape(site, 2)?]))?;
            site.set_shape(1, &lookups)
        }),
        "HASHTABLE_FIND" => Definition::other(|site| {
            site.set_random();
            site.copy_shape(1, 0)
        }),
        "HASHTABLE_SIZE" => Definition::other(|site| {
            site.set_random();
            site.set_shape(0, &[Dim::ONE])
        }),
        "HASHTABLE" | "HASHTABLE_IMPORT" => Definition::other(as_stored),
        "LSH_PROJECTION" => Definition::other(|site| {
            let [functions, bits] = site.ranked(0)?;
            site.set_shape(0, &[if site.text("type") == Some("DENSE") { functions * bits } else { functions }])
        }),
        "SKIP_GRAM" => Definition::other(|site| {
            let count = site.fresh();
            site.set_shape(0, &[count])
        }),
        // No runtime has a kernel for it.
        "CONCAT_EMBEDDINGS" => Definition::other(|_| Ok(())),
        _ => return None,
    })
}

/// How many leading axes the data and the indices of a `GATHER` share.
pub fn batch_axes(site: &Site) -> Inferred<usize> {
    let shared = option(site, "batch_dims");
    if shared < 0 { algebra::axis(shared, site.shape(1)?.len()) } else { Ok(shared as usize) }
}

/// An input's shape without its first axis.
pub fn row_shape<'a>(site: &Site<'a, '_>, position: usize) -> Inferred<&'a [Dim]> {
    let shape = site.shape(position)?;
    require!(!shape.is_empty(), "a scalar has no rows");
    Ok(&shape[1..])
}
