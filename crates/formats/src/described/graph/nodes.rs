//! Adding modules and operators.

use opscope_ir::{Attribute, AttributeValue, GraphId, Node, OpId, Port, Scope, ValueId};
use opscope_ops::{described, torch};

use super::Builder;
use crate::described::Known;

pub fn int(name: &str, value: i64) -> Attribute {
    Attribute::new(name, AttributeValue::Int(value))
}

pub fn ints(name: &str, values: &[i64]) -> Attribute {
    Attribute::new(name, AttributeValue::Ints(values.to_vec()))
}

pub fn float(name: &str, value: f64) -> Attribute {
    Attribute::new(name, AttributeValue::Float(value))
}

pub fn flag(name: &str) -> Attribute {
    Attribute::new(name, AttributeValue::Bool(true))
}

pub fn symbol(name: &str, word: &str) -> Attribute {
    Attribute::new(name, AttributeValue::Symbol(word.to_owned()))
}

impl Builder<'_> {
    pub(super) fn module<T>(&mut self, name: &str, class: &str, fill: impl FnOnce(&mut Self) -> Known<T>) -> Known<T> {
        let (parent, inner_path) = (self.scope, self.path_of(name));
        self.scope = Some(self.model.scopes.push(Scope { parent, name: name.to_owned(), class: class.to_owned() }));
        let outer_path = std::mem::replace(&mut self.path, inner_path);
        let result = fill(self);
        (self.scope, self.path) = (parent, outer_path);
        result
    }

    /// A module of one of the family's own classes.
    pub(super) fn own<T>(&mut self, name: &str, ending: &str, fill: impl FnOnce(&mut Self) -> Known<T>) -> Known<T> {
        self.module(name, &self.class(ending), fill)
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { [&self.path, ".", name].concat() }
    }

    /// One of PyTorch's operators, as `add.Tensor` names it. `inputs` are its first arguments.
    pub(super) fn aten(&mut self, name: &'static str, inputs: &[ValueId], attributes: &[Attribute]) -> ValueId {
        let [output] = self.aten_with(name, inputs.iter().copied().map(Some), attributes);
        output
    }

    pub(super) fn aten_with<const OUTPUTS: usize>(
        &mut self,
        name: &'static str,
        inputs: impl IntoIterator<Item = Option<ValueId>>,
        attributes: &[Attribute],
    ) -> [ValueId; OUTPUTS] {
        let op = *self.operators.entry((name, OUTPUTS)).or_insert_with(|| {
            let (bare, overload) = name.split_once('.').unwrap_or((name, ""));
            let mut operator = torch::operator(&format!("aten::{bare}"), overload);
            if operator.outputs.len() < OUTPUTS {
                operator.outputs = vec![Port { variadic: true, ..Port::new("outputs") }];
            }
            if bare == "cat" {
                operator.inputs.splice(..1, [0, 1].map(|index| torch::element_port("tensors", index)));
            }
            self.model.intern(operator)
        });
        self.node(op, inputs, attributes)
    }

    /// One of the operators that PyTorch lacks.
    pub(super) fn described(
        &mut self,
        name: &'static str,
        inputs: impl IntoIterator<Item = Option<ValueId>>,
        attributes: &[Attribute],
    ) -> ValueId {
        let [output] = self.described_with(name, inputs, attributes);
        output
    }

    pub(super) fn described_with<const OUTPUTS: usize>(
        &mut self,
        name: &'static str,
        inputs: impl IntoIterator<Item = Option<ValueId>>,
        attributes: &[Attribute],
    ) -> [ValueId; OUTPUTS] {
        let op = *self.operators.entry((name, 0)).or_insert_with(|| self.model.intern(described::operator(name)));
        self.node(op, inputs, attributes)
    }

    fn node<const OUTPUTS: usize>(
        &mut self,
        op: OpId,
        inputs: impl IntoIterator<Item = Option<ValueId>>,
        attributes: &[Attribute],
    ) -> [ValueId; OUTPUTS] {
        let earlier = *self.uses.entry((self.scope, op)).and_modify(|count| *count += 1).or_default();
        let number = if earlier == 0 { String::new() } else { format!("_{earlier}") };
        let name = self.path_of(&format!("{}{number}", self.model[op].name));
        let outputs = std::array::from_fn(|slot| {
            self.model.add_value(GraphId::MAIN, if OUTPUTS == 1 { name.clone() } else { format!("{name}:{slot}") })
        });
        self.model.add_node(Node {
            name,
            inputs: inputs.into_iter().collect(),
            outputs: outputs.into_iter().map(Some).collect(),
            attributes: attributes.to_vec().into(),
            scope: self.scope,
            ..Node::new(op, GraphId::MAIN)
        });
        outputs
    }

    pub(super) fn add(&mut self, first: ValueId, second: ValueId) -> ValueId {
        self.aten("add.Tensor", &[first, second], &[])
    }

    pub(super) fn multiply(&mut self, first: ValueId, second: ValueId) -> ValueId {
        self.aten("mul.Tensor", &[first, second], &[])
    }

    pub(super) fn scale(&mut self, input: ValueId, factor: f64) -> ValueId {
        self.aten("mul.Tensor", &[input], &[float("other", factor)])
    }

    /// Cuts the last axis.
    pub(super) fn split<const PARTS: usize>(&mut self, input: ValueId, sizes: [i64; PARTS]) -> [ValueId; PARTS] {
        self.aten_with("split_with_sizes", [Some(input)], &[ints("split_sizes", &sizes), int("dim", -1)])
    }

    /// Likewise, for one part.
    pub(super) fn slice(&mut self, input: ValueId, start: i64, end: i64) -> ValueId {
        self.aten("slice.Tensor", &[input], &[int("dim", -1), int("start", start), int("end", end)])
    }

    /// Makes two axes of the last.
    pub(super) fn unflatten(&mut self, input: ValueId, sizes: [i64; 2]) -> ValueId {
        self.aten("unflatten.int", &[input], &[int("dim", -1), ints("sizes", &sizes)])
    }

    /// Makes one axis of the last two.
    pub(super) fn flatten(&mut self, input: ValueId) -> ValueId {
        self.aten("flatten.using_ints", &[input], &[int("start_dim", -2)])
    }

    pub(super) fn select(&mut self, input: ValueId, axis: i64, index: i64) -> ValueId {
        self.aten("select.int", &[input], &[int("dim", axis), int("index", index)])
    }
}
