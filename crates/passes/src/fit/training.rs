//! What training keeps: gradients, the optimizer's state, and the activations that the backward pass reads.

use opscope_ir::{Activation, Binary, DType, Kind, Model, NodeId, Reduction, SecondaryMap, Unary, ValueId};

use super::{Run, StoredParameters, holds_no_tensor};

#[derive(Clone, Copy, Debug)]
pub struct Optimizer {
    pub name: &'static str,
    /// How many numbers it keeps for each parameter.
    pub states: u64,
}

impl Optimizer {
    /// Its state is float32. A narrower weight would lose small updates, so it also keeps a float32 copy of that.
    pub fn bytes(self, parameters: &StoredParameters) -> u64 {
        let each = parameters.all.iter().filter_map(|parameter| {
            let own = parameter.trained()?;
            let (dtype, copies) = if own.bits() < 32 { (DType::Float32, 1) } else { (own, 0) };
            Some(dtype.bytes_for(parameter.elements).saturating_mul(self.states + copies))
        });
        each.fold(0, u64::saturating_add)
    }
}

/// Which values of the main graph have a gradient.
pub struct Gradients(SecondaryMap<ValueId, bool>);

/// What an operator's derivative is computed from.
enum Needs {
    Nothing,
    Inputs,
    /// The gradient of each factor needs the others.
    OtherInputs,
    Output,
    InputsAndOutput,
}

impl Gradients {
    pub fn new(run: Run, parameters: &StoredParameters) -> Self {
        let (model, mut gradients) = (run.model, Self(SecondaryMap::new()));
        for value in model.values.keys() {
            gradients.0[value] = parameters.of(value).is_some_and(|parameter| parameter.trained().is_some());
        }
        for &node in &model.main().nodes {
            if gradients.pass_through(model, node) {
                let may_hold_reals = |&value: &ValueId| {
                    let ty = run.shapes.ty(value);
                    !holds_no_tensor(ty) && ty.dtype().is_none_or(|dtype| dtype.is_float() || dtype.is_complex())
                };
                model[node].present_outputs().filter(may_hold_reals).for_each(|output| gradients.0[output] = true);
            }
        }
        gradients
    }

    pub fn has(&self, value: ValueId) -> bool {
        self.0[value]
    }

    pub fn pass_through(&self, model: &Model, node: NodeId) -> bool {
        let captures = if model.has_bodies(node) { model.captures(node) } else { Vec::new() };
        !matches!(model.op(node).kind, Kind::Measure | Kind::FillLike)
            && model[node].present_inputs().chain(captures).any(|input| self.0[input])
    }

    /// Each once. A view stands for the value whose memory it shares.
    pub(super) fn saved(&self, run: Run) -> Vec<ValueId> {
        let (model, mut saved) = (run.model, Vec::new());
        let mut bases = SecondaryMap::<ValueId, Option<ValueId>>::new();
        for &node in &model.main().nodes {
            let (kind, inputs) = (model.op(node).kind, || model[node].present_inputs());
            if let Some(input) = model[node].input(0).filter(|_| is_view(kind)) {
                let base = bases[input].unwrap_or(input);
                model[node].present_outputs().for_each(|output| bases[output] = Some(base));
            }
            let Some(output) = model[node].present_outputs().find(|&output| self.0[output]) else { continue };
            let is_needed = |&(slot, _): &(usize, ValueId)| {
                inputs().enumerate().any(|(other, input)| other != slot && self.0[input])
            };
            match needs(kind) {
                Needs::Nothing => {}
                Needs::Inputs => saved.extend(inputs()),
                Needs::OtherInputs => saved.extend(inputs().enumerate().filter(is_needed).map(|(_, input)| input)),
                Needs::Output => saved.push(output),
                Needs::InputsAndOutput => saved.extend(inputs().chain([output])),
            }
        }
        saved.iter_mut().for_each(|value| *value = bases[*value].unwrap_or(*value));
        saved.retain(|&value| !run.costs.is_stored(value) && !holds_no_tensor(run.shapes.ty(value)));
        saved.sort_unstable();
        saved.dedup();
        saved
    }
}

fn is_view(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Identity | Dropout | Reshape | ReshapeLike | Transpose | Broadcast | Split)
}

/// As PyTorch's autograd has it.
fn needs(kind: Kind) -> Needs {
    use Kind::{Cast, CastLike, Concat, Copy, Pad, Resize, Roll, RotaryEmbedding, Slice, Stack, Tile};
    match kind {
        _ if is_view(kind) => Needs::Nothing,
        Cast | CastLike | Concat | Copy | Pad | Resize | Roll | RotaryEmbedding | Slice | Stack | Tile => {
            Needs::Nothing
        }
        Kind::Binary(Binary::Add | Binary::Subtract) | Kind::Unary(Unary::Negate) => Needs::Nothing,
        Kind::Reduce(Reduction::Sum | Reduction::Mean) => Needs::Nothing,
        Kind::Binary(Binary::Multiply | Binary::Divide) | Kind::Gather | Kind::Embedding => Needs::OtherInputs,
        Kind::Convolution | Kind::MatMul | Kind::Linear | Kind::Einsum => Needs::OtherInputs,
        Kind::Activation(Activation::Relu | Activation::Sigmoid | Activation::Tanh) => Needs::Output,
        Kind::Unary(Unary::Exp | Unary::Sqrt | Unary::Rsqrt | Unary::Reciprocal) => Needs::Output,
        Kind::Softmax | Kind::LogSoftmax | Kind::TopK => Needs::Output,
        Kind::Attention => Needs::InputsAndOutput,
        _ => Needs::Inputs,
    }
}
