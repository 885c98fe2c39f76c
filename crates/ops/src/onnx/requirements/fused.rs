//! The fused operators of onnxruntime's own domain.

use opscope_ir::Dim;

use super::{attention::agree, attributes::is_one_of, divides, has_shape, layers::convolution};
use crate::shapes::{Inferred, Site};

const CONVOLUTION_ACTIVATIONS: &str = "Clip HardSigmoid HardSwish LeakyRelu Relu Sigmoid Tanh";

pub fn check(site: &Site) -> Inferred {
    match site.name() {
        "BiasGelu" | "FastGelu" => span_the_width(site, &[1], 0),
        "SkipLayerNormalization" => span_the_width(site, &[2, 3, 4], 0),
        "SkipSimplifiedLayerNormalization" => span_the_width(site, &[2, 3], 0),
        "EmbedLayerNormalization" => {
            span_the_width(site, &[5, 6], 2)?;
            let [_, width] = site.ranked(2)?;
            (3..5).try_for_each(|slot| has_shape(site, slot, &[Dim::UNKNOWN, width.clone()]))
        }
        "FusedConv" => {
            site.text("activation").map_or(Ok(()), |text| is_one_of("activation", text, CONVOLUTION_ACTIVATIONS))?;
            convolution(site, 1)
        }
        "Attention" => projecting_attention(site),
        "MultiHeadAttention" => attention(site, "num_heads"),
        "GroupQueryAttention" => {
            divides(site.required_int("kv_num_heads")?, &site.required_int("num_heads")?.into(), "kv_num_heads")?;
            attention(site, "kv_num_heads")
        }
        _ => Ok(()),
    }
}

/// These inputs are vectors as long as the last axis of another.
fn span_the_width(site: &Site, slots: &[usize], of: usize) -> Inferred {
    let [.., width] = site.shape(of)? else { return Ok(()) };
    slots.iter().try_for_each(|&slot| has_shape(site, slot, std::slice::from_ref(width)))
}

/// One matrix projects the input to queries, keys and values.
fn projecting_attention(site: &Site) -> Inferred {
    let ([_, _, width], [rows, columns]) = (site.ranked(0)?, site.ranked(1)?);
    agree("width", [("input", &width), ("weights", &rows)])?;
    span_the_width(site, &[2], 1)?;
    let heads = site.required_int("num_heads")?;
    match site.ints("qkv_hidden_sizes").unwrap_or_default() {
        [] => divides(heads, &columns.floor_div(3), "num_heads"),
        widths => widths.iter().try_for_each(|&width| divides(heads, &width.into(), "num_heads")),
    }
}

/// Only where queries, keys and values come apart, each as `[batch, length, width]`.
fn attention(site: &Site, key_heads: &str) -> Inferred {
    let (Ok([batch, _, width]), Ok(keys @ [_, _, _]), Ok(values @ [_, _, _])) =
        (site.shape(0), site.shape(1), site.shape(2))
    else {
        return Ok(());
    };
    agree("batch size", [("queries", batch), ("keys", &keys[0])])?;
    for (axis, what) in ["batch size", "length"].into_iter().enumerate() {
        agree(what, [("keys", &keys[axis]), ("values", &values[axis])])?;
    }
    let (heads, groups) = (site.required_int("num_heads")?, site.required_int(key_heads)?);
    divides(heads, width, "num_heads")?;
    [keys, values].iter().try_for_each(|shape| divides(groups, &shape[2], key_heads))?;
    agree("head size", [("queries", &width.floor_div(heads.max(1))), ("keys", &keys[2].floor_div(groups.max(1)))])
}
