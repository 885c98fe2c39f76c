//! Attention layers. The first three inputs are the queries, keys and values.

use opscope_ir::{Dim, Kind};

use super::{elements, list, variable};
use crate::{
    Definition,
    settings::Attention,
    shapes::{
        Inferred, Site,
        algebra::{self, Axes, Dims, Listed, attention_macs, joined, unify},
        require,
    },
};

const MASK: usize = 3;

pub fn define(family: &str) -> Option<Definition> {
    let rule = match family {
        "MultiHeadAttention" | "GroupedQueryAttention" | "GroupQueryAttention" => multi_head,
        "Attention" | "AdditiveAttention" => single_head,
        _ => return None,
    };
    Some(Definition::own(Kind::Attention, rule))
}

pub fn settings(site: &Site) -> Attention {
    let is_causal = ["use_causal_mask", "causal", "is_causal"].iter().any(|name| site.flag(name));
    let length = |slot, from_end: usize| site.shape(slot).ok()?.iter().nth_back(from_end)?.fixed();
    let stated = site.int("num_heads").or(site.int("num_query_heads"));
    let has_heads = site.name() == "DotProductAttention";
    let heads = if has_heads { length(0, 1) } else { stated.or(Some(1)) };
    Attention {
        heads,
        kv_heads: if has_heads { length(1, 1) } else { site.int("num_key_value_heads").or(heads) },
        head_size: site.int("key_dim").or(site.int("head_dim")).or(length(0, 0)),
        is_causal: (is_causal || !site.has(MASK)).then_some(is_causal),
        window: site.int("sliding_window"),
        mask: Some(MASK),
        projects: stated.is_some(),
        ..Attention::default()
    }
}

fn multi_head(site: &mut Site) -> Inferred {
    let (mut macs, mut widths) = (Dim::ZERO, Vec::new());
    let gate = site.flag("use_gate").then_some((0, "gate"));
    for (slot, name) in [(0, "query"), (1, "key"), (2, "value")].into_iter().chain(gate) {
        let (input, kernel) = (site.shape(slot)?, variable(site, &format!("{name}/kernel"))?);
        let fits = input.len() >= 2 && kernel.len() == 3 && unify(&input[input.len() - 1], &kernel[0]).is_some();
        require!(fits, "a {name} of shape {} does not fit its kernel {}", Listed(input), Listed(&kernel));
        macs = macs + elements(&input[..input.len() - 1]) * elements(&kernel);
        widths.push((kernel[1].clone(), kernel[2].clone()));
    }
    let (queries, keys, output) = (site.shape(0)?, site.shape(1)?, variable(site, "attention_output/kernel")?);
    require!(keys.len() == queries.len() && output.len() > 2, "{} cannot attend to {}", Listed(queries), Listed(keys));
    let (rows, (heads, key_width)) = (&queries[..queries.len() - 1], &widths[0]);
    let axes: Axes = match list(site, &["attention_axes"]) {
        Some(axes) => algebra::axes(&axes, queries.len())?,
        None => (1..rows.len()).collect(),
    };
    let attended = |shape: &[Dim]| axes.iter().map(|&axis| shape[axis].clone()).collect::<Dims>();
    let scores = attention_macs(&(elements(rows) * heads), &elements(&attended(keys)), key_width, &widths[2].1);
    site.set_macs(macs + scores + elements(rows) * elements(&output));
    let outer = algebra::reduce(rows, &axes, false);
    site.set_shape(1, &joined(&[&outer, std::slice::from_ref(heads), &attended(queries), &attended(keys)]))?;
    site.set_shape(0, &joined(&[rows, &output[2..]]))
}

/// Additive scores are sums, so only the weighting of the values multiplies and accumulates.
fn single_head(site: &mut Site) -> Inferred {
    let (queries, values) = (site.shape(0)?, site.shape(2)?);
    let ([rows @ .., width], [.., keys, value_width]) = (queries, values) else {
        return Err(crate::shapes::Halt::Conflict(format!("{} cannot attend to {}", Listed(queries), Listed(values))));
    };
    let is_additive = site.name() == "AdditiveAttention" || site.text("score_mode") == Some("concat");
    site.set_macs(attention_macs(&elements(rows), keys, if is_additive { &Dim::ZERO } else { width }, value_width));
    site.set_each(&[value_width, keys].map(|last| joined(&[rows, std::slice::from_ref(last)])))
}

/// `keras.ops.dot_product_attention`, on `[batch, tokens, heads, width]`.
pub fn dot_product(site: &mut Site) -> Inferred {
    let ([batch, queries, heads, width], [_, keys, _, value_width]) = (site.ranked(0)?, site.ranked(2)?);
    site.set_macs(attention_macs(&(&batch * &heads * &queries), &keys, &width, &value_width));
    site.set_shape(0, &[batch, queries, heads, value_width])
}
