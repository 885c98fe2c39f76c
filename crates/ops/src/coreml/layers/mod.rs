//! The layers of neural networks. Older ones count their axes from the end: sequence, batch, channels, height, width.

mod control;
mod elementwise;
mod products;
mod reduction;
mod spatial;
mod tensors;

use opscope_ir::Dim;

use super::rules::as_declared;
use crate::{
    Definition,
    settings::Settings,
    shapes::{Inferred, Site, rules},
};

const SEQUENCE: i64 = -5;
const CHANNELS: i64 = -3;

pub fn define(name: &str, variant: &str) -> Option<Definition> {
    match name {
        // Models in a pipeline that only prepare features or results.
        "neuralNetworkClassifier"
        | "nonMaximumSuppression"
        | "classConfidenceThresholding"
        | "featureVectorizer"
        | "dictVectorizer"
        | "oneHotEncoder"
        | "imputer"
        | "scaler"
        | "normalizer"
        | "categoricalMapping"
        | "arrayFeatureExtractor"
        | "identity" => Some(Definition::other(as_declared)),
        _ => (elementwise::define(name, variant))
            .or_else(|| spatial::define(name, variant))
            .or_else(|| reduction::define(name, variant))
            .or_else(|| [products::define, tensors::define, control::define].iter().find_map(|define| define(name))),
    }
}

/// Applies settings whose result may be a scalar, for which layers have a list of one.
fn apply_without_scalars(site: &mut Site, settings: &Settings) -> Inferred {
    rules::apply(site, settings)?;
    let is_scalar = site.output(0).and_then(|output| output.ty.shape()).is_some_and(<[Dim]>::is_empty);
    if is_scalar { site.set_shape(0, &[Dim::ONE]) } else { Ok(()) }
}
