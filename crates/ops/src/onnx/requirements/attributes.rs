//! The values that an attribute may have.

use std::{ops::RangeInclusive, sync::LazyLock};

use opscope_ir::AttributeValue;

use super::{ByOperator, by_operator, is_among};
use crate::{
    onnx::dtype,
    shapes::{Inferred, Site, require},
};

const WINDOWED: &str =
    "AveragePool Col2Im Conv ConvInteger ConvTranspose DeformConv LpPool MaxPool MaxUnpool QLinearConv";
const RECURRENT: &str = "GRU LSTM RNN";

/// Operators, an attribute, and its values.
#[rustfmt::skip]
const CHOICES: &[(&str, &str, &str)] = &[
    (WINDOWED, "auto_pad", "NOTSET SAME_LOWER SAME_UPPER VALID"),
    (RECURRENT, "direction", "bidirectional forward reverse"),
    ("BitShift", "direction", "LEFT RIGHT"),
    ("CausalConvWithState", "activation", "none silu swish"),
    ("DepthToSpace SpaceToDepth", "mode", "CRD DCR"),
    ("Gelu", "approximate", "none tanh"),
    ("GridSample", "mode", "bicubic bilinear cubic linear nearest"),
    ("GridSample", "padding_mode", "border reflection zeros"),
    ("LinearAttention", "update_rule", "delta gated gated_delta linear"),
    ("Pad", "mode", "constant edge reflect wrap"),
    ("Resize Upsample", "mode", "bilinear cubic linear nearest"),
    ("Resize", "coordinate_transformation_mode", "align_corners asymmetric half_pixel half_pixel_symmetric \
        pytorch_half_pixel tf_crop_and_resize tf_half_pixel_for_nn"),
    ("Resize", "keep_aspect_ratio_policy", "not_larger not_smaller stretch"),
    ("RoiAlign", "mode", "avg max"),
    ("StringNormalizer", "case_change_action", "LOWER NONE UPPER"),
    ("TensorScatter", "mode", "circular linear"),
    ("TfIdfVectorizer", "mode", "IDF TF TFIDF"),
];

const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
const NATURAL: RangeInclusive<i64> = 0..=i64::MAX;

/// Operators, attributes, and the range of each of their integers.
type Bounds = (&'static str, &'static str, RangeInclusive<i64>);

static BOUNDS: LazyLock<ByOperator<Bounds>> = LazyLock::new(|| by_operator(RANGES, |entry| entry.0));

#[rustfmt::skip]
const RANGES: &[Bounds] = &[
    (WINDOWED, "dilations kernel_shape offset_group strides", POSITIVE),
    ("AveragePool Col2Im Conv ConvInteger DeformConv LpPool MaxPool QLinearConv", "pads", NATURAL),
    (RECURRENT, "hidden_size", POSITIVE),
    (RECURRENT, "layout", 0..=1),
    ("Attention", "left_window_size right_window_size", -1..=i64::MAX),
    ("ConvTranspose", "output_padding", NATURAL),
    ("CumProd CumSum", "exclusive reverse", 0..=1),
    ("DepthToSpace SpaceToDepth", "blocksize", POSITIVE),
    ("GroupNormalization", "num_groups", POSITIVE),
    ("LRN", "size", POSITIVE),
    ("LinearAttention", "kv_num_heads q_num_heads", POSITIVE),
    ("LpNormalization", "p", 1..=2),
    ("MaxPool", "storage_order", 0..=1),
    ("Mod", "fmod", 0..=1),
    ("NonMaxSuppression", "center_point_box", 0..=1),
    ("RoiAlign", "sampling_ratio", NATURAL),
    ("RotaryEmbedding", "num_heads rotary_embedding_dim", NATURAL),
    ("TfIdfVectorizer", "max_skip_count ngram_counts ngram_indexes", NATURAL),
    ("TreeEnsemble", "aggregate_function", 0..=3),
    ("TreeEnsemble", "leaf_targetids nodes_falsenodeids nodes_featureids nodes_truenodeids tree_roots", NATURAL),
    ("Transpose", "perm", NATURAL),
    ("TreeEnsemble", "n_targets", POSITIVE),
    ("TreeEnsemble", "post_transform", 0..=4),
];

pub fn check(site: &Site) -> Inferred {
    let operator = site.name();
    for attribute in &site.node.attributes {
        let name = &*attribute.name;
        let integers = match &attribute.value {
            AttributeValue::Int(number) => std::slice::from_ref(number),
            other => other.as_ints().unwrap_or_default(),
        };
        for (_, _, range) in BOUNDS.get(operator).into_iter().flatten().filter(|entry| is_among(entry.1, name)) {
            integers.iter().try_for_each(|&number| within(name, number, range))?;
        }
        let is_per_axis = matches!(name, "dilations" | "strides") && is_among(WINDOWED, operator);
        require!(!is_per_axis || !integers.is_empty(), "{name} is empty");
        if let Some(text) = attribute.value.as_str().filter(|text| !text.is_empty())
            && let Some((.., choices)) = CHOICES.iter().find(|entry| entry.1 == name && is_among(entry.0, operator))
        {
            is_one_of(name, text, choices)?;
        }
        if let [code] = *integers
            && matches!(name, "dtype" | "output_datatype" | "to")
        {
            require!(dtype(code).is_some(), "{name} is {code}, which is no element type");
        }
    }
    Ok(())
}

pub fn is_one_of(name: &str, text: &str, choices: &str) -> Inferred {
    let listed = || choices.split_whitespace().collect::<Vec<_>>().join(", ");
    require!(is_among(choices, text), "{name} is '{text}', but must be one of {}", listed());
    Ok(())
}

fn within(name: &str, number: i64, range: &RangeInclusive<i64>) -> Inferred {
    let (least, most) = (range.start(), range.end());
    let rule = || if *most == i64::MAX { format!("at least {least}") } else { format!("between {least} and {most}") };
    require!(range.contains(&number), "{name} holds {number}, but must be {}", rule());
    Ok(())
}
