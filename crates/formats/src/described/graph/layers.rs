//! The building blocks that all families share.

use opscope_ir::ValueId;

use super::{
    Builder,
    nodes::{float, int, ints, symbol},
    parameters::Stored,
};
use crate::described::{Known, families::Layout};

impl Builder<'_> {
    pub(super) fn linear(&mut self, name: &str, input: ValueId, sizes: [i64; 2], has_bias: bool) -> Known<ValueId> {
        self.module(name, "Linear", |this| this.product(input, sizes, has_bias))
    }

    /// A linear layer whose weights belong to the module that is being built.
    pub(super) fn product(&mut self, input: ValueId, [inputs, outputs]: [i64; 2], has_bias: bool) -> Known<ValueId> {
        let stored = self.stored("weight", &[outputs, inputs])?;
        // GPTQ's tools store a bias for every layer.
        let has_bias = has_bias || (stored.len() > 1 || self.weights.are_gguf) && self.stores("bias");
        let weight = self.unpacked(stored, &[outputs, inputs]);
        let bias = has_bias.then(|| self.parameter("bias", &[outputs])).transpose()?;
        let [output] = self.aten_with("linear", [Some(input), Some(weight), bias], &[]);
        Ok(output)
    }

    /// A linear layer within a block, where GPT-2 stores the matrix as inputs × outputs.
    pub(super) fn projection(&mut self, name: &str, input: ValueId, sizes: [i64; 2], has_bias: bool) -> Known<ValueId> {
        if self.architecture.family.layout != Layout::Gpt2 || self.weights.are_gguf {
            return self.linear(name, input, sizes, has_bias);
        }
        self.module(name, "Conv1D", |this| {
            let (weight, bias) = (this.parameter("weight", &sizes)?, this.parameter("bias", &sizes[1..])?);
            let weight = this.aten("t", &[weight], &[]);
            Ok(this.aten("linear", &[input, weight, bias], &[]))
        })
    }

    /// A product with the table of tokens, or with a matrix like it.
    pub(super) fn unembedding(&mut self, input: ValueId, table: &Stored, bias: Option<ValueId>) -> Known<ValueId> {
        let shape = [self.architecture.vocabulary, self.architecture.width];
        let weight = match self.architecture.is_tied {
            true => self.tied("weight", &shape, table)?,
            false => self.parameter("weight", &shape)?,
        };
        let [logits] = self.aten_with("linear", [Some(input), Some(weight), bias], &[]);
        Ok(logits)
    }

    /// Also gives the table.
    pub(super) fn embedding(&mut self, name: &str, indices: ValueId, rows: i64) -> Known<(ValueId, Stored)> {
        let (width, is_scaled) = (self.architecture.width, self.architecture.family.scales_like_gemma);
        let class = if is_scaled { self.class("TextScaledWordEmbedding") } else { "Embedding".to_owned() };
        self.module(name, &class, |this| {
            let stored = this.stored("weight", &[rows, width])?;
            let table = this.unpacked(stored.clone(), &[rows, width]);
            let output = this.aten("embedding", &[table, indices], &[]);
            Ok((if is_scaled { this.scale(output, (width as f64).sqrt()) } else { output }, stored))
        })
    }

    /// Adds a learned vector for each place in the sequence of `tokens`, if the model has those.
    pub(super) fn with_positions(&mut self, name: &str, embedded: ValueId, tokens: ValueId) -> Known<ValueId> {
        let Some(rows) = self.architecture.positions else { return Ok(embedded) };
        let length = self.aten("sym_size.int", &[tokens], &[int("dim", 1)]);
        let positions = self.aten("arange", &[length], &[]);
        let (positions, _) = self.embedding(name, positions, rows)?;
        Ok(self.add(embedded, positions))
    }

    pub(super) fn norm(&mut self, name: &str, input: ValueId, width: i64) -> Known<ValueId> {
        let family = self.architecture.family;
        let attributes = [ints("normalized_shape", &[width]), float("eps", self.architecture.epsilon)];
        let is_rms = family.layout == Layout::Llama;
        let class = if is_rms { self.class("RMSNorm") } else { "LayerNorm".to_owned() };
        self.module(name, &class, |this| {
            let mut weight = this.parameter("weight", &[width])?;
            if family.scales_like_gemma && !this.weights.are_gguf {
                weight = this.aten("add.Tensor", &[weight], &[float("other", 1.0)]);
            }
            let bias = (!is_rms).then(|| this.parameter("bias", &[width])).transpose()?;
            let inputs = [Some(input), None, Some(weight)].into_iter().chain(bias.map(Some));
            let [output] = this.aten_with(if is_rms { "rms_norm" } else { "layer_norm" }, inputs, &attributes);
            Ok(output)
        })
    }

    pub(super) fn activation(&mut self, name: &str, input: ValueId) -> Known<ValueId> {
        let activation = self.architecture.activation;
        let approximation = activation.is_approximate.then(|| symbol("approximate", "tanh"));
        self.module(name, activation.class, |this| {
            Ok(this.aten(activation.operator, &[input], approximation.as_slice()))
        })
    }

    pub(super) fn perceptron(&mut self, name: &str, input: ValueId, hidden: i64) -> Known<ValueId> {
        let architecture = self.architecture;
        let (family, width, has_bias) = (architecture.family, architecture.width, architecture.has_mlp_bias);
        self.own(name, "MLP", |this| {
            if family.layout == Layout::Gpt2 {
                let widened = this.projection("c_fc", input, [width, hidden], has_bias)?;
                let activated = this.activation("act", widened)?;
                return this.projection("c_proj", activated, [hidden, width], has_bias);
            }
            let (gate, gated) = if family.fuses_projections {
                let both = this.linear("gate_up_proj", input, [width, 2 * hidden], has_bias)?;
                let [gate, gated] = this.split(both, [hidden; 2]);
                (this.activation("activation_fn", gate)?, gated)
            } else {
                let gate = this.linear("gate_proj", input, [width, hidden], has_bias)?;
                (this.activation("act_fn", gate)?, this.linear("up_proj", input, [width, hidden], has_bias)?)
            };
            let product = this.multiply(gate, gated);
            this.linear("down_proj", product, [hidden, width], has_bias)
        })
    }

    /// Where an answer starts and ends.
    pub(super) fn answer_head(&mut self, input: ValueId) -> Known<()> {
        let logits = self.linear("qa_outputs", input, [self.architecture.width, 2], true)?;
        for (index, name) in (0..).zip(["start_logits", "end_logits"]) {
            let output = self.select(logits, -1, index);
            self.output(name, output);
        }
        Ok(())
    }
}
