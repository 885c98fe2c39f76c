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
        "MultiHeadAttention" => Definition::own(Kind::Attention, |site| multi_head(site, 6, site.has(8))),
        "GroupQueryAttention" => Definition::own(Kind::Attention, |site| grouped_query(site, 6)).giving(&[
            Like(0),
            FirstOf(&[Like(3), Like(0)]),
            FirstOf(&[Like(4), Like(0)]),
            Like(0),
        ]),
        "DecoderMaskedSelfAttention" => Definition::own(Kind::Attention, |site| projected(site, 4)),
        "DecoderMaskedMultiHeadAttention" => {
            Definition::own(Kind::Attention, |site| multi_head(site, 5, site.flag("past_present_share_buffer")))
        }
        "SparseAttention" => Definition::own(Kind::Attention, |site| grouped_query(site, 7)),
        // How many keys each token sees is in the data, so these have no count of multiply-accumulates.
        "LongformerAttention" | "QOrderedAttention" | "QOrderedLongformerAttention" => Definition::of(Kind::Attention),
        "PackedAttention" => Definition::own(Kind::Attention, |site| {
            let ([tokens, _], [_, projections]) = (site.ranked(0)?, site.ranked(1)?);
            let stated = site.ints("qkv_hidden_sizes").and_then(|sizes| sizes.get(2));
            site.set_shape(0, &[tokens, stated.map_or_else(|| projections.floor_div(3), |&width| width.into())])
        }),
        "PackedMultiHeadAttention" => Definition::own(Kind::Attention, |site| match site.shape(0)? {
            [tokens, heads, _, width] => site.set_shape(0, &[tokens.clone(), heads * width]),
            _ => site.copy_shape(2, 0),
        }),
        "PagedAttention" | "SparsePagedAttention" => {
            Definition::own(Kind::Attention, paged).giving(&[Like(0), Like(3)])
        }
        "GemmaRotaryEmbedding" => {
            Definition::own(Kind::RotaryEmbedding, |site| site.set_each(&[site.shape(1)?, site.shape(3)?]))
                .giving(&[Like(1)])
        }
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

/// Rank 5 packs queries, keys and values, or the last two, along axis 3. The cache, in the slot `past`, may be a
/// buffer that is filled in place.
fn multi_head(site: &mut Site, past: usize, is_buffer: bool) -> Inferred {
    let unpacked = |slot| match site.shape(slot)? {
        [batch, length, heads, _, width] => Ok([batch, heads, length, width].map(Dim::clone)),
        _ => headed(site, slot, "num_heads"),
    };
    let key_slot = usize::from(site.has(1));
    let (queries, mut keys) = (unpacked(0)?, unpacked(key_slot)?);
    let [.., value_width] = unpacked(if site.has(2) { 2 } else { key_slot })?;
    keys[2] = if site.has(past) && is_buffer { cached(site, past)? } else { &keys[2] + cached(site, past)? };
    attend(site, queries, keys, value_width, true)
}

fn grouped_query(site: &mut Site, total_slot: usize) -> Inferred {
    let (heads, key_heads) = (site.required_int("num_heads")?, site.required_int("kv_num_heads")?);
    let [batch, length, packed] = site.ranked(0)?;
    let width = packed.floor_div(if site.has(1) { heads.into() } else { Dim::from(key_heads) * 2 + heads });
    // The cache grows, or is a longer buffer that is filled in place, or a window that forgets.
    let (total, past) = (site.integer(total_slot)?, cached(site, 3)?);
    let (total, kept) = match site.shared(total) {
        total if site.flag("sliding_window_cache") => (total.min(&past + &length - 1), past),
        total => (total.clone(), total.max(past)),
    };
    let keys = [batch.clone(), key_heads.into(), total, width.clone()];
    attend(site, [batch.clone(), heads.into(), length, width.clone()], keys, width.clone(), true)?;
    let stored_width = if site.has(3) { site.ranked(3).map(|[_, _, _, width]| width)? } else { width };
    let cache = [batch, key_heads.into(), kept, stored_width];
    (1..3).try_for_each(|slot| site.set_shape(slot, &cache))
}

fn paged(site: &mut Site) -> Inferred {
    let (heads, key_heads) = (site.required_int("num_heads")?, site.required_int("kv_num_heads")?);
    let [tokens, packed] = site.ranked(0)?;
    let width = packed.floor_div(if site.has(1) { heads.into() } else { Dim::from(key_heads) * 2 + heads });
    site.set_shape(0, &[tokens, site.int("v_head_size").filter(|&own| own > 0).map_or(width, Dim::from) * heads])?;
    (1..site.output_count()).try_for_each(|slot| site.copy_shape(slot + 2, slot))
}
