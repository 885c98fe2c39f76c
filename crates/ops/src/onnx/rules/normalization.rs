//! Normalizations.

use opscope_ir::{DType, Kind, Normalization};

use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Element::{self, FirstOf, Is, Like, Named},
        Inferred, Site,
        algebra::{self, Axes, unify},
        require,
    },
};

const STASHED: Element = FirstOf(&[Named("stash_type"), Is(DType::Float32)]);

pub fn define(name: &str) -> Option<Definition> {
    let kind = Kind::Normalization;
    Some(match name {
        "Softmax" => Definition::reading(Kind::Softmax, along_axis),
        "LogSoftmax" => Definition::reading(Kind::LogSoftmax, along_axis),
        "Hardmax" => Definition::reading(Kind::Other, along_axis),
        "GroupNormalization" => Definition::of(kind(Normalization::Group)),
        "LRN" | "LpNormalization" | "MeanVarianceNormalization" => Definition::of(kind(Normalization::Other)),
        "RMSNormalization" => Definition::of(kind(Normalization::Rms)).giving(&[Like(1)]),
        "BatchNormalization" => Definition::own(kind(Normalization::Batch), per_channel).giving(&[Like(0), Like(3)]),
        "InstanceNormalization" => Definition::own(kind(Normalization::Instance), per_channel),
        "LayerNormalization" => Definition::own(kind(Normalization::Layer), layer).giving(&[Like(0), STASHED]),
        "SimplifiedLayerNormalization" => Definition::own(kind(Normalization::Rms), layer).giving(&[Like(1), STASHED]),
        _ => return None,
    })
}

/// Before opset 13 the input is seen as a matrix, by default with its first axis for the rows.
fn along_axis(site: &Site) -> Inferred<Settings> {
    let is_vector = site.shape(0).is_ok_and(|shape| shape.len() < 2);
    Ok(Settings::Along {
        axis: site.int("axis").unwrap_or(if site.opset() < 13 && !is_vector { 1 } else { -1 }).into(),
    })
}

fn per_channel(site: &mut Site) -> Inferred {
    site.copy_shape(0, 0)?;
    (1..site.output_count()).try_for_each(|slot| site.copy_shape(3, slot))?;
    if let ([_, channels, ..], [scales]) = (site.shape(0)?, site.shape(1)?) {
        require!(unify(channels, scales).is_some(), "the input has {channels} channels, but the scale has {scales}");
    }
    Ok(())
}

fn layer(site: &mut Site) -> Inferred {
    let input = site.shape(0)?;
    site.copy_shape(0, 0)?;
    let axes: Axes = (algebra::axis(site.int("axis").unwrap_or(-1), input.len())?..input.len()).collect();
    (1..site.output_count()).try_for_each(|slot| site.set_shape(slot, &algebra::reduce(input, &axes, true)))?;
    algebra::broadcast(input, site.shape(1)?).map(drop)
}
