//! BERT, which normalizes after each residual sum.

use opscope_ir::ValueId;

use super::{Builder, parameters::Stored};
use crate::described::{
    Known,
    architecture::{Head, Layer},
};

struct Encoded {
    states: ValueId,
    pooled: Option<ValueId>,
    table: Stored,
}

impl Builder<'_> {
    pub(super) fn encoder(&mut self, head: Head) -> Known<()> {
        let (width, labels) = (self.architecture.width, self.architecture.labels);
        let Encoded { states, pooled, table } = match head {
            Head::None => self.encoder_stack(self.stores("pooler.dense.weight") || !self.weights.are_stored())?,
            _ => {
                let pools = matches!(head, Head::NextSentence | Head::PreTraining | Head::Sequence);
                self.own("bert", "Model", |this| this.encoder_stack(pools))?
            }
        };
        let next_sentence =
            |this: &mut Self| this.linear("seq_relationship", pooled.unwrap_or(states), [width, 2], true);
        let outputs = match head {
            Head::None => {
                [("last_hidden_state", states)].into_iter().chain(pooled.map(|it| ("pooler_output", it))).collect()
            }
            Head::Answer => return self.answer_head(states),
            Head::Sequence | Head::Token => {
                vec![("logits", self.linear("classifier", pooled.unwrap_or(states), [width, labels], true)?)]
            }
            Head::NextSentence => vec![("logits", self.own("cls", "OnlyNSPHead", next_sentence)?)],
            Head::Language | Head::Masked => {
                vec![("logits", self.own("cls", "OnlyMLMHead", |this| this.predictions(states, &table))?)]
            }
            Head::PreTraining => self.own("cls", "PreTrainingHeads", |this| {
                let tokens = this.predictions(states, &table)?;
                Ok(vec![("prediction_logits", tokens), ("seq_relationship_logits", next_sentence(this)?)])
            })?,
        };
        outputs.into_iter().for_each(|(name, value)| self.output(name, value));
        Ok(())
    }

    fn encoder_stack(&mut self, pools: bool) -> Known<Encoded> {
        let (architecture, width) = (self.architecture, self.architecture.width);
        let tokens = self.input("input_ids");
        let (embedded, table) = self.own("embeddings", "Embeddings", |this| {
            let (mut embedded, table) = this.embedding("word_embeddings", tokens, architecture.vocabulary)?;
            if let Some(rows) = architecture.token_types {
                let types = this.input("token_type_ids");
                let (types, _) = this.embedding("token_type_embeddings", types, rows)?;
                embedded = this.add(embedded, types);
            }
            let embedded = this.with_positions("position_embeddings", embedded, tokens)?;
            Ok((this.norm("LayerNorm", embedded, width)?, table))
        })?;
        let states = self.own("encoder", "Encoder", |this| {
            architecture.layers.iter().enumerate().try_fold(embedded, |states, (index, layer)| {
                this.own(&format!("layer.{index}"), "Layer", |this| this.encoder_layer(states, layer))
            })
        })?;
        let pooler = |this: &mut Self| {
            let first = this.select(states, 1, 0);
            let pooled = this.linear("dense", first, [width; 2], true)?;
            this.module("activation", "Tanh", |this| Ok(this.aten("tanh", &[pooled], &[])))
        };
        Ok(Encoded { states, pooled: pools.then(|| self.own("pooler", "Pooler", pooler)).transpose()?, table })
    }

    fn encoder_layer(&mut self, input: ValueId, layer: &Layer) -> Known<ValueId> {
        let (width, hidden) = (self.architecture.width, self.architecture.hidden);
        let close = |this: &mut Self, result, inner, residual| {
            let result = this.linear("dense", result, [inner, width], true)?;
            let sum = this.add(result, residual);
            this.norm("LayerNorm", sum, width)
        };
        let states = self.own("attention", "Attention", |this| {
            let (attended, inner) = this.own("self", "SelfAttention", |this| this.attention(input, layer))?;
            this.own("output", "SelfOutput", |this| close(this, attended, inner, input))
        })?;
        let widened = self.own("intermediate", "Intermediate", |this| {
            let widened = this.linear("dense", states, [width, hidden], true)?;
            this.activation("intermediate_act_fn", widened)
        })?;
        self.own("output", "Output", |this| close(this, widened, hidden, states))
    }

    fn predictions(&mut self, states: ValueId, table: &Stored) -> Known<ValueId> {
        let (width, vocabulary) = (self.architecture.width, [self.architecture.vocabulary]);
        self.own("predictions", "LMPredictionHead", |this| {
            let transformed = this.own("transform", "PredictionHeadTransform", |this| {
                let states = this.linear("dense", states, [width; 2], true)?;
                let states = this.activation("transform_act_fn", states)?;
                this.norm("LayerNorm", states, width)
            })?;
            // The head and its decoder share the bias, so files have it under either name or both.
            let is_in_head = this.stores("bias") || !this.weights.are_stored();
            let has_own = !this.architecture.is_tied && (this.stores("decoder.bias") || !this.weights.are_stored());
            let shared = is_in_head.then(|| this.stored("bias", &vocabulary)).transpose()?;
            this.module("decoder", "Linear", |this| {
                let bias = match &shared {
                    Some(shared) if !has_own => this.tied("bias", &vocabulary, shared)?,
                    _ => this.parameter("bias", &vocabulary)?,
                };
                this.unembedding(transformed, table, Some(bias))
            })
        })
    }
}
