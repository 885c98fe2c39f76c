//! Models that normalize before attention and before the perceptron: GPT-2, Llama and their like.

use opscope_ir::ValueId;

use super::{Builder, nodes::float, parameters::Stored};
use crate::described::{
    Known,
    architecture::{Head, Layer},
    families::Layout,
};

struct Names {
    base: &'static str,
    tokens: &'static str,
    layers: &'static str,
    layer_class: &'static str,
    first_norm: &'static str,
    attention: &'static str,
    attention_output: &'static str,
    second_norm: &'static str,
    last_norm: &'static str,
    token_head: &'static str,
}

const LLAMA: Names = Names {
    base: "model",
    tokens: "embed_tokens",
    layers: "layers",
    layer_class: "DecoderLayer",
    first_norm: "input_layernorm",
    attention: "self_attn",
    attention_output: "o_proj",
    second_norm: "post_attention_layernorm",
    last_norm: "norm",
    token_head: "score",
};

const GPT2: Names = Names {
    base: "transformer",
    tokens: "wte",
    layers: "h",
    layer_class: "Block",
    first_norm: "ln_1",
    attention: "attn",
    attention_output: "c_proj",
    second_norm: "ln_2",
    last_norm: "ln_f",
    token_head: "classifier",
};

impl Builder<'_> {
    pub(super) fn decoder(&mut self, head: Head) -> Known<()> {
        let architecture = self.architecture;
        let names = if architecture.family.layout == Layout::Gpt2 { &GPT2 } else { &LLAMA };
        let tokens = self.input("input_ids");
        let (states, table) = match head {
            Head::None => self.decoder_stack(tokens, names)?,
            _ => self.own(names.base, architecture.family.base, |this| this.decoder_stack(tokens, names))?,
        };
        let to_labels = [architecture.width, architecture.labels];
        let output = match head {
            Head::None => states,
            Head::Answer => return self.answer_head(states),
            Head::Token => self.linear(names.token_head, states, to_labels, true)?,
            Head::Sequence => {
                let logits = self.linear("score", states, to_labels, false)?;
                self.select(logits, 1, -1)
            }
            _ => {
                let logits = self.module("lm_head", "Linear", |this| this.unembedding(states, &table, None))?;
                architecture.logit_cap.map_or(logits, |cap| self.soft_cap(logits, cap))
            }
        };
        self.output(if head == Head::None { "last_hidden_state" } else { "logits" }, output);
        Ok(())
    }

    fn decoder_stack(&mut self, tokens: ValueId, names: &Names) -> Known<(ValueId, Stored)> {
        let architecture = self.architecture;
        let (embedded, table) = self.embedding(names.tokens, tokens, architecture.vocabulary)?;
        let mut states = self.with_positions("wpe", embedded, tokens)?;
        for (index, layer) in architecture.layers.iter().enumerate() {
            let name = format!("{}.{index}", names.layers);
            states = self.own(&name, names.layer_class, |this| this.decoder_layer(states, layer, names))?;
        }
        Ok((self.norm(names.last_norm, states, architecture.width)?, table))
    }

    fn decoder_layer(&mut self, input: ValueId, layer: &Layer, names: &Names) -> Known<ValueId> {
        let architecture = self.architecture;
        let (family, width) = (architecture.family, architecture.width);
        let normalized = self.norm(names.first_norm, input, width)?;
        let mut attended = self.own(names.attention, "Attention", |this| {
            let (attended, inner) = this.attention(normalized, layer)?;
            this.projection(names.attention_output, attended, [inner, width], architecture.attention.has_output_bias)
        })?;
        let mut second_norm = names.second_norm;
        if family.normalizes_results {
            (attended, second_norm) = (self.norm(second_norm, attended, width)?, "pre_feedforward_layernorm");
        }
        let states = self.add(input, attended);
        let normalized = self.norm(second_norm, states, width)?;
        let mut result = match family.mixture.as_ref().zip(architecture.experts.as_ref()).filter(|_| layer.is_sparse) {
            Some((mixture, experts)) => self.mixture(normalized, mixture, experts)?,
            None => self.perceptron("mlp", normalized, architecture.hidden)?,
        };
        if family.normalizes_results {
            result = self.norm("post_feedforward_layernorm", result, width)?;
        }
        Ok(self.add(states, result))
    }

    fn soft_cap(&mut self, logits: ValueId, cap: f64) -> ValueId {
        let scaled = self.aten("div.Tensor", &[logits], &[float("other", cap)]);
        let bounded = self.aten("tanh", &[scaled], &[]);
        self.scale(bounded, cap)
    }
}
