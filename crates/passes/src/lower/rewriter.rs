//! What every rewrite may ask and do.

use std::sync::Arc;

use opscope_ir::{AttributeValue, Dim, Editor, Model, NodeId, SecondaryMap, Tensor, Type, ValueId};
use rustc_hash::FxHashMap;

use super::{constants::Change, kinds::Kind};
use crate::shapes::Shapes;

/// An error is the reason for a refusal, as a clause about the node; it is empty for an operator without a rewrite.
pub(super) type Outcome<T = ()> = Result<T, String>;

pub(super) struct Rewriter {
    pub editor: Editor,
    /// The main graph's weights before any was added or removed.
    pub file_weights: Vec<ValueId>,
    /// The name in the file of the operator that each node comes from.
    pub sources: SecondaryMap<NodeId, String>,
    /// The weight that a changed copy was first made from.
    pub originals: FxHashMap<ValueId, ValueId>,
    /// So that readers that need the same change share one copy.
    pub copies: FxHashMap<(ValueId, Change), ValueId>,
    shapes: Shapes,
}

impl Rewriter {
    /// From here on, the model's declared types are the inferred ones. Nameless nodes get names.
    pub fn new(mut model: Model, shapes: Shapes) -> Self {
        model.values.iter_mut().for_each(|(id, value)| value.ty = shapes.ty(id).clone());
        let mut sources = SecondaryMap::new();
        for (index, node) in model.main().nodes.clone().into_iter().enumerate() {
            sources[node] = model[node].name.clone();
            if model[node].name.is_empty() {
                model[node].name = format!("{}_{index}", model.op(node).name);
            }
        }
        let (file_weights, originals, copies) =
            (model.main().weights.clone(), FxHashMap::default(), FxHashMap::default());
        Self { editor: Editor::new(model), file_weights, sources, originals, copies, shapes }
    }

    pub fn input(&self, node: NodeId, slot: usize) -> Outcome<ValueId> {
        self.editor[node].input(slot).ok_or_else(|| format!("its input {slot} is missing"))
    }

    pub fn output(&self, node: NodeId) -> Outcome<ValueId> {
        self.editor[node].output(0).ok_or_else(|| "it has no output".into())
    }

    pub fn opset(&self, node: NodeId) -> i64 {
        self.editor.op(node).opset.unwrap_or_default()
    }

    /// An attribute as `read` takes it, if the node has it.
    pub fn attribute<'a, T>(
        &'a self,
        node: NodeId,
        name: &str,
        read: impl FnOnce(&'a AttributeValue) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let value = self.editor[node].attribute(name);
        value.map(|value| read(value).ok_or_else(|| format!("its attribute '{name}' is not valid"))).transpose()
    }

    pub fn int(&self, node: NodeId, name: &str, default: i64) -> Outcome<i64> {
        Ok(self.attribute(node, name, AttributeValue::as_int)?.unwrap_or(default))
    }

    pub fn float(&self, node: NodeId, name: &str, default: f64) -> Outcome<f64> {
        Ok(self.attribute(node, name, |value| value.as_float().filter(|number| number.is_finite()))?.unwrap_or(default))
    }

    pub fn shape(&self, value: ValueId) -> Option<&[Dim]> {
        self.editor[value].ty.shape()
    }

    pub fn rank(&self, value: ValueId) -> Outcome<i64> {
        Ok(self
            .shape(value)
            .ok_or_else(|| format!("it needs the rank of its input, {}", super::Unsupported::UNSET))?
            .len() as i64)
    }

    /// An axis of a value, counted from the front.
    pub fn axis(&self, value: ValueId, axis: i64) -> Outcome<i64> {
        if axis >= 0 && self.shape(value).is_none() {
            return Ok(axis);
        }
        let rank = self.rank(value)?;
        if (-rank..rank).contains(&axis) { Ok(axis.rem_euclid(rank)) } else { Err(format!("it has no axis {axis}")) }
    }

    pub fn tensor(&self, value: ValueId) -> Option<&Arc<Tensor>> {
        self.editor[value].weight()
    }

    /// The elements of an integer value, if they are the same in every run.
    pub fn integers(&self, value: ValueId) -> Option<Vec<i64>> {
        const LONGEST: u64 = 1024;
        match self.tensor(value) {
            Some(tensor) => (tensor.elements() <= LONGEST).then(|| tensor.to_i64s().ok())?,
            None => self.shapes.integers(value)?.iter().map(Dim::fixed).collect(),
        }
    }

    /// A list that older opsets give as an attribute and newer ones as an input.
    pub fn list(&self, node: NodeId, name: &str, slot: usize) -> Outcome<Option<Vec<i64>>> {
        match self.editor[node].input(slot) {
            Some(value) => self.integers(value).map(Some).ok_or_else(|| format!("its {name} are not constant")),
            None => self.attribute(node, name, |value| value.as_ints().map(<[_]>::to_vec)),
        }
    }

    /// A number that older opsets give as an attribute and newer ones as an input.
    pub fn number(&self, node: NodeId, name: &str, slot: usize) -> Outcome<Option<f64>> {
        let Some(value) = self.editor[node].input(slot) else {
            return self.attribute(node, name, AttributeValue::as_float);
        };
        let tensor = self.tensor(value).filter(|tensor| tensor.elements() == 1);
        let numbers = tensor.ok_or_else(|| format!("its {name} is not one constant number"))?.to_f64s();
        Ok(numbers.map_err(|error| error.to_string())?.first().copied())
    }

    pub fn replace(&mut self, node: NodeId, kind: Kind, inputs: Vec<ValueId>) {
        self.editor.replace(node, kind.applied_to(inputs));
    }

    /// Replaces a node by a kind that takes its first `count` inputs.
    pub fn relabel(&mut self, node: NodeId, kind: Kind, count: usize) -> Outcome {
        let inputs = (0..count).map(|slot| self.input(node, slot)).collect::<Outcome<_>>()?;
        self.replace(node, kind, inputs);
        Ok(())
    }

    /// Passes a node's result, which now has the type `between`, through one more step.
    pub fn append(&mut self, node: NodeId, between: Type, prefix: &str, kind: Kind, inputs: Vec<ValueId>) -> Outcome {
        let (output, name) = (self.output(node)?, self.name_after(node, prefix));
        let step = self.editor.insert_after(output, between, name, kind.applied_to(inputs));
        self.sources[step] = self.sources[node].clone();
        Ok(())
    }

    /// Adds a bias to a node's result, as a step of its own.
    pub fn append_bias(&mut self, node: NodeId, kind: Kind, bias: ValueId) -> Outcome {
        self.append(node, self.editor[self.output(node)?].ty.clone(), "Bias", kind, vec![bias])
    }

    /// `Bias_3` after `Conv_3`.
    pub fn name_after(&self, node: NodeId, prefix: &str) -> String {
        format!("{prefix}_{}", self.editor[node].name.rsplit('_').next().unwrap_or_default())
    }
}
