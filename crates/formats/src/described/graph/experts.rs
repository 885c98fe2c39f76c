//! A mixture of experts: its router, all its experts as one operator, and the expert that every token passes.

use opscope_ir::{ValueId, WeightRole};

use super::{
    Builder,
    nodes::{flag, float, int, symbol},
};
use crate::described::{
    Known,
    architecture::Experts,
    families::{Mixture, Routing},
};

/// What Mixtral's files call the block.
const OLD_BLOCK: &str = "block_sparse_moe";

/// An expert's projections, in the order of the operator's ports.
const PROJECTIONS: [&str; 4] = ["gate_proj", "up_proj", "gate_up_proj", "down_proj"];
const OLD_PROJECTIONS: [&str; 4] = ["w1", "w3", "", "w2"];

type WeightAndBias = (Option<ValueId>, Option<ValueId>);

impl Builder<'_> {
    pub(super) fn mixture(&mut self, input: ValueId, mixture: &Mixture, experts: &Experts) -> Known<ValueId> {
        let name = if self.stores(&format!("{OLD_BLOCK}.gate.weight")) { OLD_BLOCK } else { "mlp" };
        let [block_class, router_class] = mixture.classes;
        self.own(name, block_class, |this| {
            let [shares, chosen] =
                this.own(mixture.router, router_class, |this| this.route(input, mixture, experts))?;
            let routed = this.own("experts", "Experts", |this| {
                let weights = this.expert_weights(mixture, experts)?;
                let inputs = [input, chosen, shares].map(Some).into_iter().chain(weights);
                Ok(this.described("experts", inputs, &experts.attributes))
            })?;
            let shared = match experts.shared {
                None => return Ok(routed),
                Some((hidden, false)) => this.perceptron(mixture.shared, input, hidden)?,
                Some((hidden, true)) => {
                    let shared = this.perceptron(mixture.shared, input, hidden)?;
                    let gate = this.linear("shared_expert_gate", input, [this.architecture.width, 1], false)?;
                    let gate = this.aten("sigmoid", &[gate], &[]);
                    this.multiply(gate, shared)
                }
            };
            Ok(this.add(routed, shared))
        })
    }

    /// The shares of the chosen experts, and their indices.
    fn route(&mut self, input: ValueId, mixture: &Mixture, experts: &Experts) -> Known<[ValueId; 2]> {
        let weight = self.parameter("weight", &[experts.count, self.architecture.width])?;
        let bias = mixture.is_clamped.then(|| self.parameter("bias", &[experts.count])).transpose()?;
        let choice_bias = (mixture.routing == Routing::Grouped).then(|| self.choice_bias(experts.count)).transpose()?;
        let scoring = match mixture.routing {
            Routing::SoftmaxThenChoice => "softmax",
            Routing::ChoiceThenSoftmax => "softmax_of_chosen",
            Routing::Grouped => "sigmoid",
        };
        let mut attributes = vec![int("chosen", experts.chosen), symbol("scoring", scoring)];
        attributes
            .extend(experts.groups.iter().flat_map(|&(all, best)| [int("groups", all), int("chosen_groups", best)]));
        attributes.extend(experts.normalizes_shares.then(|| flag("normalizes")));
        attributes.extend(experts.share_factor.map(|factor| float("factor", factor)));
        Ok(self.described_with("router", [Some(input), Some(weight), bias, choice_bias], &attributes))
    }

    /// It balances the load, and is set by a rule and not by gradients.
    fn choice_bias(&mut self, experts: i64) -> Known<ValueId> {
        let stored = self.stored("e_score_correction_bias", &[experts])?;
        self.model.weight_roles[stored[0]] = Some(WeightRole::Buffer);
        Ok(self.unpacked(stored, &[experts]))
    }

    /// The gate, up, both of those in one, and down; then the same for biases. Each is stacked along a first axis.
    fn expert_weights(&mut self, mixture: &Mixture, experts: &Experts) -> Known<[Option<ValueId>; 8]> {
        let (width, &Experts { count, hidden, .. }) = (self.architecture.width, experts);
        let shapes = [[hidden, width], [hidden, width], [2 * hidden, width], [width, hidden]];
        let apart =
            [PROJECTIONS, OLD_PROJECTIONS].into_iter().find(|names| self.stores(&format!("0.{}.weight", names[0])));
        let used: &[usize] = if apart.is_some() || self.stores(PROJECTIONS[0]) { &[0, 1, 3] } else { &[2, 3] };
        let mut slots = [None; 8];
        for &slot in used {
            (slots[slot], slots[slot + shapes.len()]) = match apart {
                Some(names) => self.stack_experts(names[slot], count, shapes[slot])?,
                None => self.stacked_experts(PROJECTIONS[slot], count, shapes[slot], mixture)?,
            };
        }
        Ok(slots)
    }

    fn stack_experts(&mut self, name: &str, count: i64, [outputs, inputs]: [i64; 2]) -> Known<WeightAndBias> {
        let (mut matrices, mut biases, mut has_bias) = (Vec::new(), Vec::new(), None);
        for expert in 0..count {
            let stored = self.stored(&format!("{expert}.{name}.weight"), &[outputs, inputs])?;
            // GPTQ's tools store a bias for every layer.
            if *has_bias.get_or_insert_with(|| stored.len() > 1 && self.stores(&format!("0.{name}.bias"))) {
                biases.extend(self.stored(&format!("{expert}.{name}.bias"), &[outputs])?);
            }
            matrices.extend(stored);
        }
        let weight = self.assembled("stack", matrices, &[count, outputs, inputs]);
        Ok((Some(weight), (!biases.is_empty()).then(|| self.assembled("stack", biases, &[count, outputs]))))
    }

    fn stacked_experts(&mut self, name: &str, count: i64, shape: [i64; 2], mixture: &Mixture) -> Known<WeightAndBias> {
        let ([outputs, inputs], is_swapped) = (shape, mixture.is_clamped && !self.weights.are_gguf);
        let weight =
            self.parameter(name, &if is_swapped { [count, inputs, outputs] } else { [count, outputs, inputs] })?;
        let bias = mixture.is_clamped.then(|| self.parameter(&format!("{name}_bias"), &[count, outputs]));
        Ok((Some(weight), bias.transpose()?))
    }
}
