//! Layers that carry a state from token to token.

use opscope_ir::{DType, Dim, Kind};

use crate::{
    Definition,
    onnx::rules::{attention::headed, products},
    shapes::{
        Element::{FirstOf, Is, Like},
        Halt, Inferred, Site,
        algebra::{Dims, Listed, Product, joined},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "LinearAttention" => Definition::own(Kind::Attention, linear).giving(&[Like(0), FirstOf(&[Like(3), Like(0)])]),
        "LinearAttentionGate" => Definition::of(Kind::Other),
        "GatedDeltaNet" => Definition::own(Kind::Attention, delta).giving(&[Like(0), Is(DType::Float32)]),
        "CausalConvWithState" => Definition::own(Kind::Convolution, causal),
        "VarlenCausalConvWithState" => Definition::own(Kind::Convolution, packed_causal),
        "AttnLSTM" => Definition::own(Kind::Recurrent, |site| {
            products::recurrent_outputs(site, 4, &Dim::UNKNOWN, site.ranked::<3>(2)?[2].clone())
        }),
        "NGramHashMapping" | "VarlenNGramHashMapping" => {
            Definition::other(hashes).giving(&[Like(0), Like(0), Is(DType::Int32), Like(0)])
        }
        _ => return None,
    })
}

/// With `state_window`, the states of so many last tokens are kept.
fn set_state(site: &mut Site, state: &[Dim]) -> Inferred {
    let window = site.int("state_window").filter(|&window| window > 0).map(Dim::from);
    site.set_shape(1, &joined(&[window.as_slice(), state]))
}

/// Writing the state, and for the delta rules also the retrieval before that.
fn passes(site: &Site) -> i64 {
    if matches!(site.text("update_rule"), Some("linear" | "gated")) { 1 } else { 2 }
}

fn linear(site: &mut Site) -> Inferred {
    let [batch, query_heads, length, key_width] = headed(site, 0, "q_num_heads")?;
    let [_, heads, _, width] = headed(site, 2, "kv_num_heads")?;
    let output_heads = query_heads.max(&heads);
    site.set_macs(&batch * &length * &key_width * &width * (&heads * passes(site) + &output_heads));
    set_state(site, &[&batch, &heads, &key_width, &width].map(Dim::clone))?;
    site.set_shape(0, &[batch, length, output_heads * width])
}

/// The tokens are one axis or two. Without keys and values, all three are packed and the state tells their sizes.
fn delta(site: &mut Site) -> Inferred {
    let query = site.shape(0)?;
    let (tokens, heads, width, key_width) = match (query, site.has(2).then(|| site.shape(2)).transpose()?) {
        ([tokens @ .., _, key_width], Some([.., heads, width])) => {
            (tokens, heads.clone(), width.clone(), key_width.clone())
        }
        ([tokens @ .., _], None) => {
            let [_, heads, width, key_width] = site.ranked(6)?;
            (tokens, heads, width, key_width)
        }
        _ => return Err(Halt::Conflict(format!("a query of shape {} has too few axes", Listed(query)))),
    };
    let batch = match tokens {
        _ if site.has(6) => site.ranked::<4>(6)?[0].clone(),
        _ if site.has(3) => &site.ranked::<1>(3)?[0] - 1,
        [batch, _] => batch.clone(),
        _ => Dim::UNKNOWN,
    };
    site.set_macs(tokens.iter().product::<Dim>() * &heads * &width * &key_width * (passes(site) + 1));
    site.set_shape(2, &[batch.clone(), Dim::UNKNOWN])?;
    site.set_shape(1, &[batch, heads.clone(), width.clone(), key_width])?;
    site.set_shape(0, &joined(&[tokens, &[heads, width]]))
}

fn causal(site: &mut Site) -> Inferred {
    if ["input_channels", "state_length"].iter().any(|name| site.flag(name))
        || site.int("state_channels_last") >= Some(0)
    {
        return Err(Halt::unknown("opscope has no rule for its extended layouts"));
    }
    let (input, weight) = (site.shape(0)?, site.shape(1)?);
    require!(
        input.len() > 2 && weight.len() > 2,
        "a weight of shape {} does not fit {}",
        Listed(weight),
        Listed(input)
    );
    let mut state = Dims::from(input);
    state[if site.flag("channels_last") { 1 } else { input.len() - 1 }] =
        (&weight[weight.len() - 1] - 1) * site.int("dilation").unwrap_or(1);
    set_state(site, &state)?;
    site.set_shape(2, &[input[0].clone(), site.int("state_update_capacity").unwrap_or(0).into(), weight[0].clone()])?;
    site.set_product(Product::summing(input.into(), &weight[1..].iter().product()))
}

fn packed_causal(site: &mut Site) -> Inferred {
    let ([channels, _, kernel], [batch, _, _]) = (site.ranked(1)?, site.ranked(4)?);
    site.copy_shape(4, 1)?;
    site.set_shape(2, &[batch, site.int("state_update_capacity").unwrap_or(0).into(), channels])?;
    site.set_product(Product::summing(site.shape(0)?.into(), &kernel))
}

fn hashes(site: &mut Site) -> Inferred {
    let (tokens, history) = (site.shape(0)?, Dim::from(site.required_int("max_ngram_size")?) - 1);
    let batch = if tokens.len() == 1 { &site.ranked::<1>(3)?[0] - 1 } else { site.ranked::<2>(0)?[0].clone() };
    (1..3).try_for_each(|slot| site.set_shape(slot, &[batch.clone(), history.clone()]))?;
    site.set_shape(3, &[batch, site.int("state_update_capacity").unwrap_or(0).into(), history.clone()])?;
    site.set_shape(0, &joined(&[tokens, &[history * site.required_int("n_head_per_ngram")?]]))
}
