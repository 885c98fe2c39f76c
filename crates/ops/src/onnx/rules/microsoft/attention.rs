//! onnxruntime's fused attention.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    onnx::rules::attention::{attend, cached, headed},
    shapes::{
        Element::{FirstOf, Like},
        Inferred, Site,
        algebra::attention_macs,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Attention" => Definition::own(Kind::Attention, |site| projected(site, 4)),
        "QAttention" => Definition::own(Kind::Attention, |site| projected(site, 8)).giving(&[Like(2)]).quantized(),
        "MultiHeadAttention" => Definition::own(Kind::Attention, multi_head),
        "GroupQueryAttention" => Definition::own(Kind::Attention, grouped_query).giving(&[
            Like(0),
            FirstOf(&[Like(3), Like(0)]),
            FirstOf(&[Like(4), Like(0)]),
            Like(0),
        ]),
        "RelativePositionBias" => Definition::other(|site| {
            let [_, heads] = site.ranked(0)?;
            site.set_shape(0, &[Dim::ONE, heads, site.integer(1)?, site.integer(2)?])
        }),
        _ => return None,
    })
}

/// Self-attention that also computes its queries, keys and values. Its cache is in the slot `past`.
fn projected(site: &mut Site, past: usize) -> Inferred {
    let ([batch, length, features], [_, projections]) = (site.ranked(0)?, site.ranked(1)?);
    let (key_width, value_width) = match site.ints("qkv_hidden_sizes") {
        Some(&[_, keys, values]) => (keys.into(), values.into()),
        _ => (projections.floor_div(3), projections.floor_div(3)),
    };
    let earlier = if site.has(past) { site.ranked(past).map(|[_, _, _, length, _]| length)? } else { Dim::ZERO };
    let total = if site.flag("past_present_share_buffer") { earlier } else { earlier + &length };
    let (tokens, heads) = (&batch * &length, site.required_int("num_heads")?);
    site.set_macs(&tokens * features * projections + attention_macs(&tokens, &total, &key_width, &value_width));
    site.set_shape(1, &[2.into(), batch.clone(), heads.into(), total, key_width.floor_div(heads)])?;
    site.set_shape(0, &[batch, length, value_width])
}

/// Rank 5 packs queries, keys and values, or the last two, along axis 3.
fn multi_head(site: &mut Site) -> Inferred {
    let unpacked = |slot| match site.shape(slot)? {
        [batch, length, heads, _, width] => Ok([batch, heads, length, width].map(Dim::clone)),
        _ => headed(site, slot, "num_heads"),
    };
    let key_slot = usize::from(site.has(1));
    let (queries, mut keys) = (unpacked(0)?, unpacked(key_slot)?);
    let [.., value_width] = unpacked(if site.has(2) { 2 } else { key_slot })?;
    // With `past_sequence_length`, the cache is a buffer that is filled in place.
    keys[2] = if site.has(6) && site.has(8) { cached(site, 6)? } else { &keys[2] + cached(site, 6)? };
    attend(site, queries, keys, value_width, true)
}

fn grouped_query(site: &mut Site) -> Inferred {
    let (heads, key_heads) = (site.required_int("num_heads")?, site.required_int("kv_num_heads")?);
    let [batch, length, packed] = site.ranked(0)?;
    let width = packed.floor_div(if site.has(1) { heads.into() } else { Dim::from(key_heads) * 2 + heads });
    // The cache either grows, or is a longer buffer that is filled in place.
    let total = site.integer(6)?;
    let total = site.shared(total);
    let kept = total.max(cached(site, 3)?);
    let keys = [batch.clone(), key_heads.into(), total, width.clone()];
    attend(site, [batch.clone(), heads.into(), length, width.clone()], keys, width.clone(), true)?;
    let stored_width = if site.has(3) { site.ranked(3).map(|[_, _, _, width]| width)? } else { width };
    let cache = [batch, key_heads.into(), kept, stored_width];
    (1..3).try_for_each(|slot| site.set_shape(slot, &cache))
}
