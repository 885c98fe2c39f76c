//! Layers that keep their input's shape.

use opscope_ir::{Activation, Binary, Dim, Kind, Normalization};

use super::COMPUTED;
use crate::{
    Definition,
    keras::plain,
    settings::Settings,
    shapes::{Inferred, Site, element::INT64, rules},
};

pub fn define(family: &str, overload: &str) -> Option<Definition> {
    let keeping = |kind| Definition::own(kind, |site| site.copy_shape(0, 0));
    let normalization = |method| keeping(Kind::Normalization(method));
    Some(match (family, overload) {
        ("Activation", "linear") | ("Identity" | "ActivityRegularization", _) => keeping(Kind::Identity),
        ("Activation", "softmax") | ("Softmax", _) => Definition::reading(Kind::Softmax, along),
        ("Activation", "log_softmax") => Definition::reading(Kind::LogSoftmax, along),
        ("Activation", "glu") => return None,
        ("ReLU", "") => keeping(Kind::Activation(Activation::Relu)),
        ("Activation" | "ReLU", function) => {
            keeping(Kind::Activation(activation(&plain(function)).unwrap_or(Activation::Other)))
        }
        ("LeakyReLU" | "PReLU" | "ELU" | "ThresholdedReLU", _) => {
            keeping(Kind::Activation(activation(&plain(family)).unwrap_or(Activation::Other)))
        }
        ("BatchNormalization" | "BatchNormalizationV1" | "SyncBatchNormalization", _) => {
            normalization(Normalization::Batch)
        }
        ("RMSNormalization", _) => normalization(Normalization::Rms),
        // With `rms_scaling` it divides by the standard deviation and leaves the mean, which is neither method.
        ("LayerNormalization", "rms") | ("Normalization" | "UnitNormalization", _) => {
            normalization(Normalization::Other)
        }
        ("LayerNormalization", _) => normalization(Normalization::Layer),
        ("GroupNormalization", "instance") => normalization(Normalization::Instance),
        ("GroupNormalization", _) => normalization(Normalization::Group),
        (
            "Dropout" | "SpatialDropout" | "AlphaDropout" | "GaussianDropout" | "GaussianNoise" | "StochasticDepth",
            _,
        ) => keeping(Kind::Dropout),
        ("LayerScale", _) => keeping(Kind::Binary(Binary::Multiply)),
        ("Masking", _) => keeping(Kind::Other),
        ("Rescaling" | "AutoContrast" | "Equalization" | "Solarization" | "RandAugment" | "AugMix", _) => {
            keeping(Kind::Other).giving(COMPUTED)
        }
        ("RandomCrop" | "RandomHeight" | "RandomWidth" | "RandomFourierFeatures", _) => return None,
        _ if family.starts_with("Random") => keeping(Kind::Other).giving(COMPUTED),
        ("StringLookup" | "IntegerLookup" | "Hashing" | "Discretization", _) => Definition::other(lookup).giving(INT64),
        _ => return None,
    })
}

/// `function` is in lower case, without underscores.
pub fn activation(function: &str) -> Option<Activation> {
    Some(match function {
        "relu" => Activation::Relu,
        "relu6" => Activation::Relu6,
        "leakyrelu" => Activation::LeakyRelu,
        "prelu" => Activation::PRelu,
        "elu" => Activation::Elu,
        "gelu" => Activation::Gelu,
        "silu" | "swish" => Activation::Silu,
        "hardsilu" | "hardswish" => Activation::HardSwish,
        "hardsigmoid" => Activation::HardSigmoid,
        "mish" => Activation::Mish,
        "sigmoid" => Activation::Sigmoid,
        "softplus" => Activation::Softplus,
        "tanh" => Activation::Tanh,
        "selu" | "celu" | "softsign" | "logsigmoid" | "hardtanh" | "hardshrink" | "softshrink" | "tanhshrink"
        | "squareplus" | "sparseplus" | "sparsesigmoid" | "sparsemax" | "threshold" => Activation::Other,
        _ => return None,
    })
}

pub fn along(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Along { axis: site.int("axis").map_or(Dim::from(-1), Dim::from) })
}

/// The other modes give vectors as long as a vocabulary, which is not in the configuration.
fn lookup(site: &mut Site) -> Inferred {
    if site.text("output_mode").is_some_and(|mode| mode != "int") || site.flag("invert") {
        site.set_dtype(0, None);
        return Err(crate::shapes::Halt::unknown("its result depends on its vocabulary"));
    }
    rules::unchanged(site)
}
