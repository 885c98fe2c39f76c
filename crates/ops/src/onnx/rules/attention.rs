//! Attention.

use opscope_ir::{DType, Dim, Kind, NodeId, TensorType, Type};

use crate::{
    Definition,
    onnx::element_type,
    shapes::{
        Element::{FirstOf, Like},
        Engine, Fact, Halt, Inferred, Outcome, Site,
        algebra::attention_macs,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "Attention" => Definition::own(Kind::Attention, attention).giving(&[Like(0), Like(0), Like(2), Like(0)]),
        "LinearAttention" => Definition::own(Kind::Attention, linear).giving(&[Like(0), FirstOf(&[Like(3), Like(0)])]),
        "RotaryEmbedding" => Definition::of(Kind::RotaryEmbedding),
        _ => return None,
    })
}

/// An input as `[batch, heads, length, width]`; one of rank 3 has the heads packed in its last axis.
pub fn headed(site: &Site, slot: usize, heads: &str) -> Inferred<[Dim; 4]> {
    let [batch, length, packed] = site.shape(slot)? else { return site.ranked(slot) };
    let heads = site.required_int(heads)?;
    Ok([batch.clone(), heads.into(), length.clone(), packed.floor_div(heads)])
}

/// The length of the cache in this slot, which is 0 without one.
pub fn cached(site: &Site, slot: usize) -> Inferred<Dim> {
    if site.has(slot) { site.ranked(slot).map(|[_, _, length, _]| length) } else { Ok(Dim::ZERO) }
}

/// Sets the cost, the result, the two caches and the scores. `keys` already counts the cached ones.
pub fn attend(site: &mut Site, queries: [Dim; 4], keys: [Dim; 4], value_width: Dim, packed: bool) -> Inferred {
    let ([batch, heads, length, width], [_, key_heads, total, _]) = (queries, keys);
    site.set_macs(attention_macs(&(&batch * &heads * &length), &total, &width, &value_width));
    site.set_shape(1, &[&batch, &key_heads, &total, &width].map(Dim::clone))?;
    site.set_shape(2, &[&batch, &key_heads, &total, &value_width].map(Dim::clone))?;
    site.set_shape(3, &[&batch, &heads, &length, &total].map(Dim::clone))?;
    if packed {
        site.set_shape(0, &[batch, length, heads * value_width])
    } else {
        site.set_shape(0, &[batch, heads, length, value_width])
    }
}

fn attention(site: &mut Site) -> Inferred {
    let (queries, mut keys) = (headed(site, 0, "q_num_heads")?, headed(site, 1, "kv_num_heads")?);
    let [.., value_width] = headed(site, 2, "kv_num_heads")?;
    keys[2] = &keys[2] + cached(site, 4)?;
    attend(site, queries, keys, value_width, site.shape(0)?.len() == 3)
}

/// Counts writing the state and reading it, and for the delta rules also the retrieval before the write.
fn linear(site: &mut Site) -> Inferred {
    let own_heads = site.flag("v_num_heads");
    let [batch, query_heads, length, key_width] = headed(site, 0, "q_num_heads")?;
    let [_, heads, _, width] = headed(site, 2, if own_heads { "v_num_heads" } else { "kv_num_heads" })?;
    let output_heads = if own_heads { heads.clone() } else { query_heads };
    let passes = if matches!(site.text("update_rule"), Some("linear" | "gated")) { 1 } else { 2 };
    site.set_macs(&batch * &length * &key_width * &width * (&heads * passes + &output_heads));
    site.set_shape(1, &[&batch, &heads, &key_width, &width].map(Dim::clone))?;
    site.set_shape(2, &[&batch, &length, &heads, &key_width, &width].map(Dim::clone))?;
    site.set_shape(0, &[batch, length, output_heads * width])
}

/// Attention whose scores and probabilities pass through bodies.
pub fn flex(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let shape = |slot| engine.input(node, slot).and_then(|input| input.ty.shape());
    let (Some([batch, heads, length, width]), Some([_, _, keys, value_width])) = (shape(0), shape(2)) else {
        return Err(Halt::unknown("the rank of an input is unknown"));
    };
    let dtype = engine.input(node, 0).and_then(|input| input.ty.dtype());
    let result = TensorType { dtype, shape: Some([batch, heads, length, value_width].map(Dim::clone).into()) };
    let precision = engine.attribute(node, "softmax_precision").and_then(element_type);
    let precision = precision.or(dtype.filter(|&dtype| dtype == DType::Float64)).unwrap_or(DType::Float32);
    let scores = Fact::data(Type::tensor(precision, [batch, heads, length, keys]));
    let mut macs = attention_macs(&(batch * heads * length), keys, width, value_width);
    for (_, body) in engine.model[node].bodies() {
        macs = macs + engine.visit_graph(body, [scores.clone()]).macs;
    }
    Ok(Outcome { outputs: [Type::Tensor(result).into()].into(), macs })
}
