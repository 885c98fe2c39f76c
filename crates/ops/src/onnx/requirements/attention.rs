//! Attention, its caches and its positions.

use opscope_ir::Dim;

use super::{divides, has_elements_within, has_shape};
use crate::shapes::{
    Inferred, Site,
    algebra::{self, Listed, unify},
    require,
};

pub fn check(site: &Site) -> Inferred {
    match site.name() {
        "Attention" => attention(site),
        "LinearAttention" => linear(site),
        "RotaryEmbedding" => rotary(site),
        "TensorScatter" => scatter(site),
        _ => Ok(()),
    }
}

/// `[batch, heads, length, width]`, with the heads that the attribute gives an input of rank 3.
fn headed(site: &Site, slot: usize, heads: &str) -> Inferred<[Dim; 4]> {
    let [batch, length, packed] = site.shape(slot)? else { return site.ranked(slot) };
    let count = site.required_int(heads)?;
    require!(count > 0, "{heads} holds {count}, but must be at least 1");
    divides(count, packed, heads)?;
    Ok([batch.clone(), count.into(), length.clone(), packed.floor_div(count)])
}

pub fn agree(what: &str, [(first, a), (second, b)]: [(&str, &Dim); 2]) -> Inferred {
    require!(unify(a, b).is_some(), "the {what} is {a} for the {first}, but {b} for the {second}");
    Ok(())
}

fn attention(site: &Site) -> Inferred {
    let [batch, heads, length, width] = headed(site, 0, "q_num_heads")?;
    let (keys, values) = (headed(site, 1, "kv_num_heads")?, headed(site, 2, "kv_num_heads")?);
    agree("batch size", [("queries", &batch), ("keys", &keys[0])])?;
    agree("head size", [("queries", &width), ("keys", &keys[3])])?;
    for (axis, what) in ["batch size", "number of heads", "length"].into_iter().enumerate() {
        agree(what, [("keys", &keys[axis]), ("values", &values[axis])])?;
    }
    keys[1].fixed().map_or(Ok(()), |count| divides(count, &heads, "the number of key heads"))?;
    require!(site.has(4) == site.has(5), "it has only one of past_key and past_value");
    let past = if site.has(4) { site.ranked::<4>(4)?[2].clone() } else { Dim::ZERO };
    has_shape(site, 4, &[&batch, &keys[1], &past, &width].map(Dim::clone))?;
    has_shape(site, 5, &[&batch, &keys[1], &past, &values[3]].map(Dim::clone))?;
    // A mask may be shorter than the keys.
    if let Ok(mask @ [leading @ .., last]) = site.shape(3) {
        let fits = (2..=4).contains(&mask.len()) && (last - &past - &keys[2]).fixed() <= Some(0);
        require!(fits, "a mask of shape {} does not fit {} keys", Listed(mask), &past + &keys[2]);
        algebra::broadcast(leading, &[batch.clone(), heads, length])?;
    }
    has_shape(site, 6, &[batch])?;
    has_elements_within(site, 6, &Dim::ZERO, &(past + &keys[2]))
}

fn linear(site: &Site) -> Inferred {
    if site.flag("v_num_heads") {
        return Ok(());
    }
    let [batch, heads, _, width] = headed(site, 0, "q_num_heads")?;
    let (keys, values) = (headed(site, 1, "kv_num_heads")?, headed(site, 2, "kv_num_heads")?);
    agree("head size", [("queries", &width), ("keys", &keys[3])])?;
    divides(site.required_int("kv_num_heads")?, &heads, "kv_num_heads")?;
    has_shape(site, 3, &[batch, keys[1].clone(), width.clone(), values[3].clone()])?;
    for (slot, name, other) in [(4, "decay", &keys[1] * width), (5, "beta", Dim::ONE)] {
        if let Ok([.., last]) = site.shape(slot) {
            let fits = [&keys[1], &other].iter().any(|allowed| unify(last, allowed).is_some());
            require!(fits, "the last axis of {name} is {last} long, but must be {} or {other}", keys[1]);
        }
    }
    Ok(())
}

fn rotary(site: &Site) -> Inferred {
    let [batch, _, length, width] = headed(site, 0, "num_heads")?;
    let half = site.int("rotary_embedding_dim").filter(|&turned| turned > 0).map_or(width, Dim::from).floor_div(2);
    if site.has(3) {
        has_shape(site, 1, &[Dim::UNKNOWN, half])?;
        has_shape(site, 3, &[batch, length])?;
    } else {
        has_shape(site, 1, &[batch, length, half])?;
    }
    has_shape(site, 2, site.shape(1)?)
}

fn scatter(site: &Site) -> Inferred {
    let (cache, update) = (site.shape(0)?, site.shape(1)?);
    let axis = algebra::axis(site.int("axis").unwrap_or(-2), cache.len())?;
    require!(axis > 0, "it cannot write along the batch axis");
    let mut needed = cache.to_vec();
    needed[axis] = Dim::UNKNOWN;
    has_shape(site, 1, &needed)?;
    let room = &cache[axis] - &update[axis];
    require!(
        room.fixed().is_none_or(|room| room >= 0),
        "an update of {} does not fit {}",
        Listed(update),
        Listed(cache)
    );
    let most = if site.text("mode") == Some("circular") { i64::MAX.into() } else { room };
    has_elements_within(site, 2, &Dim::ZERO, &most)
}
