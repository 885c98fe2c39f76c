//! The `expression` style: what the outputs are computed from, back to variables and cuts.

use opscope_ir::{DType, Model, NodeId, SecondaryMap, Type, ValueId};
use opscope_ops::expr::{self, label};

use super::{Arrow, ArrowKind, Figure, Look, Role};
use crate::{Subject, text};

/// A value that is drawn as an input, whatever computes it.
pub struct Cut {
    pub value: ValueId,
    pub label: String,
}

/// Whether the model is made of tensor expressions.
pub fn is_expression(model: &Model) -> bool {
    let operators = model.operators();
    model.metadata.format == expr::DOMAIN
        || !operators.is_empty() && operators.values().all(|op| op.domain == expr::DOMAIN)
}

pub fn expression_figure(model: &Model, types: &SecondaryMap<ValueId, Type>, cuts: &[Cut]) -> Figure {
    let mut drawer = Drawer::new(model, cuts);
    let operands = drawer.visit(&model.main().outputs);
    for (to, value) in operands {
        let (from, label) = (drawer.item(value), text::value_type(&types[value], Some(DType::Float32)));
        let label = if types[value].shape().is_some_and(|dims| !dims.is_empty()) { label } else { String::new() };
        drawer.figure.arrows.extend(from.map(|from| Arrow {
            from,
            to,
            kind: ArrowKind::Data,
            value: Some(value),
            label,
        }));
    }
    for &output in &model.main().outputs {
        if let Some(item) = drawer.item(output) {
            drawer.figure.items[item as usize].role = Role::Output;
        }
    }
    drawer.figure
}

struct Drawer<'a> {
    model: &'a Model,
    figure: Figure,
    cuts: SecondaryMap<ValueId, Option<&'a str>>,
    leaves: SecondaryMap<ValueId, Option<u32>>,
    nodes: SecondaryMap<NodeId, Option<u32>>,
}

enum Step {
    Visit(ValueId),
    Finish(NodeId, Vec<ValueId>),
}

impl<'a> Drawer<'a> {
    fn new(model: &'a Model, given: &'a [Cut]) -> Self {
        let mut cuts = SecondaryMap::new();
        given.iter().for_each(|cut| cuts[cut.value] = Some(cut.label.as_str()));
        Self {
            model,
            figure: Figure::new(Look::Expression),
            cuts,
            leaves: SecondaryMap::new(),
            nodes: SecondaryMap::new(),
        }
    }

    fn producer(&self, value: ValueId) -> Option<NodeId> {
        self.model[value].producer().filter(|_| self.cuts[value].is_none())
    }

    fn item(&self, value: ValueId) -> Option<u32> {
        self.producer(value).map_or(self.leaves[value], |node| self.nodes[node])
    }

    /// Adds the items, operands first, and returns each use as the reader's item and the value.
    fn visit(&mut self, outputs: &[ValueId]) -> Vec<(u32, ValueId)> {
        let model = self.model;
        let (mut uses, mut entered) = (Vec::new(), SecondaryMap::<NodeId, bool>::new());
        let mut steps: Vec<_> = outputs.iter().rev().map(|&value| Step::Visit(value)).collect();
        while let Some(step) = steps.pop() {
            match step {
                Step::Visit(value) => match self.producer(value) {
                    Some(node) if !std::mem::replace(&mut entered[node], true) => {
                        let operands: Vec<_> = model[node].present_inputs().chain(model.captures(node)).collect();
                        steps.push(Step::Finish(node, operands.clone()));
                        steps.extend(operands.into_iter().rev().map(Step::Visit));
                    }
                    None if self.leaves[value].is_none() => {
                        let name = self.cuts[value].unwrap_or(&model[value].name).to_owned();
                        self.leaves[value] =
                            Some(self.figure.add(Role::Input, vec![name], Subject::Value(value), None));
                    }
                    _ => {}
                },
                Step::Finish(node, operands) => {
                    let name = Some(model[node].name.clone()).filter(|name| !name.is_empty());
                    let lines = [label(model, node)].into_iter().chain(name).collect();
                    let item =
                        *self.nodes[node].insert(self.figure.add(Role::Operator, lines, Subject::Node(node), None));
                    uses.extend(operands.into_iter().map(|value| (item, value)));
                }
            }
        }
        uses
    }
}
