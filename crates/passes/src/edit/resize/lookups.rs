//! `x[arange(batch), …]`, with the batch baked into the indices. The masks of `transformers` are built that way.

use opscope_ir::{Binary, DType, Dim, Kind, NodeId, ValueId};
use opscope_ops::onnx;

use super::{Factor, repairs::Repair, walk::Walk};

/// Indices are computed through so many operators, and up to so many elements.
const DEEPEST: usize = 4;
const LARGEST: usize = 1 << 24;

impl Walk<'_> {
    /// If each sample reads the same places of itself, repairs the indices and returns the result's factor.
    pub fn look_up_by_sample(&mut self, node: NodeId) -> Option<Vec<Factor>> {
        let model = self.model;
        let (data, indices) = model[node].input(0).zip(model[node].input(1))?;
        let ([factor], []) = (&self.factors[data][..], &self.factors[indices][..]) else { return None };
        let int = |name| model[node].attribute(name).and_then(|value| value.as_int()).unwrap_or(0);
        let leads = factor.axis == 0 && factor.outer == Dim::ONE && self.variables[factor.variable].is_batch;
        let rows = self.before.facts[data].ty.shape()?[0].exact_div(&factor.old)?.fixed().filter(|_| leads)?;
        let (ty, samples) = (&self.after.facts[indices].ty, factor.old.fixed()? as usize);
        let mut shape = ty.shape().filter(|it| it.len() > 1 && it[0] == factor.old)?.to_vec();
        let steps = match onnx::standard(model.op(node)).filter(|_| ty.dtype() == Some(DType::Int64))? {
            "Gather" if int("axis") == 0 && rows > 1 => vec![rows],
            "GatherND" if int("batch_dims") == 0 => {
                (0..shape.last()?.fixed()?.min(64)).map(|axis| if axis == 0 { rows } else { 0 }).collect()
            }
            _ => return None,
        };
        let numbers = self.integers(indices, DEEPEST).filter(|numbers| !numbers.is_empty())?;
        let each = numbers.len() / samples;
        let follows = numbers.iter().enumerate().all(|(at, &number)| {
            let (first, step) = (numbers[at % each], steps[at % steps.len()]);
            (step == 0 || (0..rows).contains(&first)) && number == first + step * (at / each) as i64
        });
        shape[0] = factor.new.clone();
        let factor = follows.then(|| factor.clone())?;
        self.repairs[node].push((1, Repair::Offset { factor: factor.clone(), shape, steps }));
        Some(vec![factor])
    }

    /// The elements of a value that no input affects.
    fn integers(&self, value: ValueId, depth: usize) -> Option<Vec<i64>> {
        let (model, fact) = (self.model, &self.after.facts[value]);
        if let Some(tensor) = model.stored_tensor(value) {
            return tensor.to_i64s().ok();
        } else if let Some(numbers) = fact.numbers() {
            return numbers.iter().map(|number| number.as_int()?.fixed()).collect();
        }
        let (node, depth) = (model[value].producer()?, depth.checked_sub(1)?);
        let lengths = |value: ValueId| -> Option<Vec<usize>> {
            self.after.facts[value].ty.shape()?.iter().map(|length| length.fixed()?.try_into().ok()).collect()
        };
        let shape = lengths(value)?;
        let count =
            shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length)).filter(|&it| it <= LARGEST)?;
        let broadcast = |slot: usize| -> Option<Vec<i64>> {
            let operand = model[node].input(slot)?;
            let (numbers, own) = (self.integers(operand, depth)?, lengths(operand)?);
            let element = |mut rest: usize| {
                let (mut at, mut stride) = (0, 1);
                for (&length, &own) in shape.iter().rev().zip(own.iter().rev()) {
                    (at, stride, rest) = (at + rest % length % own * stride, stride * own, rest / length);
                }
                numbers.get(at).copied()
            };
            (0..count).map(element).collect()
        };
        let combine = |apply: fn(i64, i64) -> Option<i64>| {
            broadcast(0)?.into_iter().zip(broadcast(1)?).map(|(a, b)| apply(a, b)).collect()
        };
        match model.op(node).kind {
            Kind::Binary(Binary::Add) => combine(i64::checked_add),
            Kind::Binary(Binary::Multiply) => combine(i64::checked_mul),
            Kind::Broadcast => broadcast(0),
            Kind::Reshape | Kind::Identity => self.integers(model[node].input(0)?, depth),
            _ => None,
        }
    }
}
