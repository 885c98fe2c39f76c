//! Operators that choose elements, so that the data often decides how many there are.

use opscope_ir::{AttributeValue, Dim, Kind};

use super::scalars;
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Inferred, Site,
        algebra::{Dims, joined},
    },
    tflite::row_shape,
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "TopK" => Definition::reading(Kind::TopK, |site| {
            Ok(Settings::TopK { axis: -1, count: site.required_int("k")?.into() })
        }),
        "InTopK" | "InTopKV2" | "LowerBound" | "UpperBound" => Definition::other(|site| site.copy_shape(1, 0)),
        "NonMaxSuppression" | "NonMaxSuppressionV2" | "NonMaxSuppressionV3" | "ListDiff" => {
            Definition::other(|site| any_count(site).map(drop))
        }
        "NonMaxSuppressionV4" | "NonMaxSuppressionV5" => Definition::other(|site| {
            let count = if site.flag("pad_to_max_output_size") { site.integer(2)? } else { site.fresh() };
            site.set_all(&[count])?;
            site.set_shape(site.output_count().saturating_sub(1), &[])
        }),
        "CombinedNonMaxSuppression" => Definition::other(|site| {
            let ([batch, _, classes], mut count) = (site.ranked(1)?, site.integer(3)?);
            if site.flag("pad_per_class") {
                count = count.min(classes * site.integer(2)?);
            }
            let boxes = [batch, count, 4.into()];
            site.set_each(&[&boxes[..], &boxes[..2], &boxes[..2], &boxes[..1]])
        }),
        "UniqueWithCounts" => Definition::other(|site| any_count(site).and_then(|_| site.copy_shape(0, 1))),
        "DynamicPartition" => Definition::other(|site| {
            let row = site.shape(0)?.get(site.shape(1)?.len()..).unwrap_or_default();
            let shapes: Vec<_> = (0..site.output_count()).map(|_| joined(&[&[site.fresh()], row])).collect();
            site.set_each(&shapes)
        }),
        "DynamicStitch" | "ParallelDynamicStitch" => Definition::other(|site| {
            let row = site.shape(site.input_count() / 2)?.get(site.shape(0)?.len()..).unwrap_or_default();
            let shape = joined(&[&[site.fresh()], row]);
            site.set_shape(0, &shape)
        }),
        "SparseSegmentSum" | "SparseSegmentMean" | "SparseSegmentSqrtN" => Definition::other(|site| {
            let shape = joined(&[&[site.fresh()], row_shape(site, 0)?]);
            site.set_shape(0, &shape)
        }),
        "StringSplit" | "StringSplitV2" => Definition::other(|site| {
            let count = any_count(site)?;
            site.set_shape(0, &[count, 2.into()])?;
            site.set_shape(2, &[2.into()])
        }),
        "LookupTableFind" | "LookupTableFindV2" => Definition::other(|site| {
            site.set_random();
            // A default that is no scalar may be one value, or one for each key.
            if site.shape(2)?.is_empty() { site.copy_shape(1, 0) } else { Ok(()) }
        }),
        "LookupTableSize" | "LookupTableSizeV2" | "HashTable" => Definition::other(|site| {
            site.set_random();
            scalars(site)
        }),
        "HashTableV2" | "MutableHashTableV2" | "LookupTableImportV2" | "InitializeTableV2" => {
            Definition::other(|_| Ok(()))
        }
        "ParseExample" | "ParseExampleV2" => Definition::other(parse_examples),
        _ => return None,
    })
}

/// Every output is a list of one length, which only a run knows.
fn any_count(site: &mut Site) -> Inferred<Dim> {
    let count = site.fresh();
    site.set_all(std::slice::from_ref(&count))?;
    Ok(count)
}

/// The outputs are the indices, values and shapes of the sparse features, and then the dense ones.
fn parse_examples(site: &mut Site) -> Inferred {
    site.set_random();
    let list = |name| if let Some(AttributeValue::List(items)) = site.attribute(name) { &items[..] } else { &[] };
    let (sparse, dense, batch) = (list("sparse_types").len(), list("dense_shapes"), site.shape(0)?);
    let rank = Dim::from(batch.len() as i64 + 1);
    for feature in 0..sparse {
        let count = site.fresh();
        site.set_shape(feature, &[count.clone(), rank.clone()])?;
        site.set_shape(sparse + feature, &[count])?;
        site.set_shape(2 * sparse + feature, std::slice::from_ref(&rank))?;
    }
    for (slot, lengths) in (3 * sparse..).zip(dense).filter_map(|(slot, shape)| Some((slot, shape.as_ints()?))) {
        let own: Dims = lengths.iter().map(|&length| if length < 0 { site.fresh() } else { length.into() }).collect();
        site.set_shape(slot, &joined(&[batch, &own]))?;
    }
    Ok(())
}
