//! Attention: with groups of queries, or with latent keys and values.

use opscope_ir::{Attribute, ValueId};

use super::{
    Builder,
    nodes::{flag, int, ints, symbol},
};
use crate::described::{
    Known,
    architecture::{Latent, Layer},
    families::Layout,
};

impl Builder<'_> {
    /// With the projections before it, but not the one after. Also gives the width of its result.
    pub(super) fn attention(&mut self, input: ValueId, layer: &Layer) -> Known<(ValueId, i64)> {
        let (architecture, attention) = (self.architecture, &self.architecture.attention);
        if let Some(latent) = &attention.latent {
            return self.latent_attention(input, layer, latent);
        }
        let (family, width, size) = (architecture.family, architecture.width, attention.head_size);
        let heads = [attention.heads, attention.kv_heads, attention.kv_heads];
        let (widths, has_bias) = (heads.map(|heads| heads * size), attention.has_qkv_bias);
        let (names, fused_name) = match family.layout {
            Layout::Llama => (["q_proj", "k_proj", "v_proj"], "qkv_proj"),
            _ => (["query", "key", "value"], "c_attn"),
        };
        let mut operands = [input; 3];
        if family.fuses_projections {
            let all = self.projection(fused_name, input, [width, widths.iter().sum()], has_bias)?;
            operands = self.split(all, widths);
        }
        for (slot, operand) in operands.iter_mut().enumerate() {
            if !family.fuses_projections {
                *operand = self.linear(names[slot], input, [width, widths[slot]], has_bias)?;
            }
            *operand = self.heads(*operand, heads[slot], size);
        }
        for (operand, (norm, role)) in operands.iter_mut().zip([("q_norm", "query"), ("k_norm", "key")]) {
            if family.normalizes_heads {
                *operand = self.norm(norm, *operand, size)?;
            }
            *operand = self.rotate(*operand, &[symbol("of", role)], layer);
        }
        Ok((self.attend(operands, layer, widths[1] + widths[2])?, widths[0]))
    }

    fn latent_attention(&mut self, input: ValueId, layer: &Layer, latent: &Latent) -> Known<(ValueId, i64)> {
        let (width, attention) = (self.architecture.width, &self.architecture.attention);
        let (heads, has_bias) = (attention.heads, attention.has_qkv_bias);
        let Latent { query_rank, rank, rotated, plain, value_size } = *latent;
        let queries = match query_rank {
            Some(rank) => {
                let narrow = self.linear("q_a_proj", input, [width, rank], has_bias)?;
                let narrow = self.norm("q_a_layernorm", narrow, rank)?;
                self.linear("q_b_proj", narrow, [rank, heads * (plain + rotated)], false)?
            }
            None => self.linear("q_proj", input, [width, heads * (plain + rotated)], false)?,
        };
        let queries = self.heads(queries, heads, plain + rotated);
        let queries = self.rotate(queries, &[symbol("of", "query"), int("skipped", plain)], layer);

        let both = self.linear("kv_a_proj_with_mqa", input, [width, rank + rotated], has_bias)?;
        let (narrow, shared_key) = (self.slice(both, 0, rank), self.slice(both, rank, rank + rotated));
        let narrow = self.norm("kv_a_layernorm", narrow, rank)?;
        let wide = self.module("kv_b_proj", "Linear", |this| {
            let outputs = heads * (plain + value_size);
            if !this.stores("keys") {
                return this.product(narrow, [rank, outputs], false);
            }
            let halves =
                [this.stored("keys", &[heads, rank, plain])?, this.stored("values", &[heads, value_size, rank])?];
            let weight = this.assembled("unpack", halves.concat(), &[outputs, rank]);
            Ok(this.aten("linear", &[narrow, weight], &[]))
        })?;
        let wide = self.heads(wide, heads, plain + value_size);
        let [plain_keys, values] = self.split(wide, [plain, value_size]);
        let shared_key = self.heads(shared_key, 1, rotated);
        let shared_key = self.rotate(shared_key, &[symbol("of", "key")], layer);
        let shared_key = self.aten("expand", &[shared_key], &[ints("size", &[-1, heads, -1, -1])]);
        let keys = self.aten("cat", &[plain_keys, shared_key], &[int("dim", -1)]);
        Ok((self.attend([queries, keys, values], layer, rank + rotated)?, heads * value_size))
    }

    /// From `[batch, sequence, heads × size]` to `[batch, heads, sequence, size]`.
    fn heads(&mut self, input: ValueId, heads: i64, size: i64) -> ValueId {
        let apart = self.unflatten(input, [heads, size]);
        self.swap_heads_and_sequence(apart)
    }

    fn swap_heads_and_sequence(&mut self, input: ValueId) -> ValueId {
        self.aten("transpose.int", &[input], &[int("dim0", 1), int("dim1", 2)])
    }

    fn rotate(&mut self, input: ValueId, own: &[Attribute], layer: &Layer) -> ValueId {
        let Some(rotation) = &layer.rotation else { return input };
        self.described("RoPE", [Some(input)], &[own, rotation].concat())
    }

    /// `cached` is how many elements a decoder keeps for each token.
    fn attend(&mut self, operands: [ValueId; 3], layer: &Layer, cached: i64) -> Known<ValueId> {
        let (family, attention) = (self.architecture.family, &self.architecture.attention);
        let sinks = family.has_sinks.then(|| self.parameter("sinks", &[attention.heads])).transpose()?;
        let causal = attention.is_causal.then(|| [flag("is_causal"), int("cached", cached)]).into_iter().flatten();
        let window = layer.window.map(|window| int("window", window));
        let mut attributes: Vec<_> = causal.chain(window).chain(attention.attributes.iter().cloned()).collect();
        // That is what llama.cpp keeps unless it is told otherwise.
        attributes.extend((attention.is_causal && self.weights.are_gguf).then(|| symbol("cache_dtype", "float16")));
        let result = self.described("attention", operands.into_iter().chain(sinks).map(Some), &attributes);
        let result = self.swap_heads_and_sequence(result);
        Ok(self.flatten(result))
    }
}
