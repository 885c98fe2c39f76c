//! Normalizations.

use opscope_ir::DType;

use super::{SAME, unchanged};
use crate::shapes::{
    algebra::{self, Axes, unify},
    rule::{
        Element::{FirstOf, Given, Is, Like},
        Inferred,
        Rule::{self, Plain},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "GroupNormalization"
        | "Hardmax"
        | "LRN"
        | "LogSoftmax"
        | "LpNormalization"
        | "MeanVarianceNormalization"
        | "Softmax" => Plain(SAME, unchanged),
        "RMSNormalization" => Plain(&[Like(1)], unchanged),
        "BatchNormalization" => Plain(&[Like(0), Like(3)], per_channel),
        "InstanceNormalization" => Plain(SAME, per_channel),
        "LayerNormalization" => Plain(&[Like(0), FirstOf(&[Given("stash_type"), Is(DType::Float32)])], layer),
        "SimplifiedLayerNormalization" => Plain(&[Like(1), FirstOf(&[Given("stash_type"), Is(DType::Float32)])], layer),
        _ => return None,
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
