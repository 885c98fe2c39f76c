//! The settings of operators that are whole layers.

use opscope_ir::{Kind, Normalization};

use crate::{
    settings::{Attention, Fused},
    shapes::Site,
};

pub fn read(site: &Site) -> Option<Fused> {
    let length = |slot: usize, from_end: usize| site.shape(slot).ok()?.iter().nth_back(from_end - 1)?.fixed();
    match site.operator().kind {
        Kind::Normalization(Normalization::Group) => {
            Some(Fused::GroupNormalization { groups: site.fixed("num_groups").or_else(|_| site.fixed("group")).ok()? })
        }
        Kind::Attention if site.has("num_head") => {
            let heads = site.fixed("num_head").ok();
            let head_size = length(0, 1).zip(heads).and_then(|(width, heads)| width.checked_div(heads));
            Some(Fused::Attention(Attention {
                heads,
                kv_heads: heads,
                head_size,
                projects: true,
                ..Attention::default()
            }))
        }
        Kind::Attention => {
            let heads = |slot| length(slot, 3).filter(|_| site.shape(slot).is_ok_and(|shape| shape.len() == 4));
            let mask = site.operator().inputs.iter().position(|port| matches!(&*port.name, "attn_mask" | "attn_bias"));
            let is_plain = mask.is_some_and(|slot| !site.has(slot));
            Some(Fused::Attention(Attention {
                heads: heads(0),
                kv_heads: heads(1),
                head_size: length(0, 1),
                is_causal: site.is_true("is_causal").ok().filter(|&is_causal| is_causal || is_plain),
                mask,
                ..Attention::default()
            }))
        }
        _ => None,
    }
}
