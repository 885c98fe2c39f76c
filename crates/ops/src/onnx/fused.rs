//! The settings of operators that are whole layers.

use opscope_ir::{Kind, Normalization};

use crate::{
    settings::{Attention, Fused},
    shapes::Site,
};

pub fn read(site: &Site) -> Option<Fused> {
    match site.operator().kind {
        Kind::Attention => attention(site).map(Fused::Attention),
        Kind::Experts => Some(Fused::Experts { chosen: site.int("k") }),
        Kind::Normalization(Normalization::Group) => {
            Some(Fused::GroupNormalization { groups: site.int("num_groups").or(site.int("groups"))? })
        }
        _ => None,
    }
}

fn attention(site: &Site) -> Option<Attention> {
    let length = |slot: usize, from_end: usize| site.shape(slot).ok()?.iter().nth_back(from_end - 1)?.fixed();
    let has_rank = |rank| site.shape(0).is_ok_and(|shape| shape.len() == rank);
    let stated = site.int("num_heads");
    let per_head = |width: Option<i64>, heads: Option<i64>| width?.checked_div(heads?);
    let common = Attention {
        heads: stated,
        kv_heads: site.int("kv_num_heads").or(stated),
        is_causal: site.flag("unidirectional").then_some(true),
        is_rotary: site.flag("do_rotary"),
        ..Attention::default()
    };
    Some(match site.name() {
        "Attention" if stated.is_none() => {
            let heads = if has_rank(4) { length(0, 3) } else { site.int("q_num_heads") };
            Attention {
                heads,
                kv_heads: if has_rank(4) { length(1, 3) } else { common.kv_heads },
                head_size: if has_rank(4) { length(0, 1) } else { per_head(length(0, 1), heads) },
                is_causal: Some(site.flag("is_causal")).filter(|&is_causal| is_causal || !site.has(3)),
                mask: Some(3),
                ..common
            }
        }
        "Attention" | "QAttention" | "PackedAttention" | "DecoderMaskedSelfAttention" => {
            let width = site.ints("qkv_hidden_sizes").and_then(|sizes| sizes.first().copied());
            let head_size = per_head(width.or(per_head(length(1, 1), Some(3))), stated);
            Attention { head_size, has_one_input: true, projects: true, ..common }
        }
        "MultiHeadAttention" | "DecoderMaskedMultiHeadAttention" => {
            let head_size = if has_rank(3) { per_head(length(0, 1), stated) } else { length(0, 1) };
            Attention { head_size, mask: Some(5).filter(|_| site.name() == "MultiHeadAttention"), ..common }
        }
        "GroupQueryAttention" => {
            let packed = stated?.checked_add(common.kv_heads?.checked_mul(2)?);
            Attention {
                head_size: per_head(length(0, 1), if site.has(1) { stated } else { packed }),
                is_causal: Some(site.int("causal") != Some(0)),
                window: site.int("local_window_size").filter(|&keys| keys > 0),
                ..common
            }
        }
        _ => return None,
    })
}
