//! A view in the making. Cards say which values they give and take, and the wires follow from that at the end.

use opscope_ir::{Category, Graph, GraphId, Model, NodeId, Origin, Type, ValueId};
use opscope_passes::{modules::Roles, shapes::Shapes};

use rayon::prelude::*;

use crate::{Card, Form, Frame, Subject, Tint, View, Wire, legible, operator::LONGEST_NAME, sparse::Sparse, text};

/// A model with what the analyses found.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub model: &'a Model,
    pub shapes: &'a Shapes,
    pub roles: &'a Roles,
}

impl<'a> Facts<'a> {
    /// How many operators the main graph and its bodies have.
    pub(crate) fn operators(&self) -> usize {
        self.model.graphs_within(GraphId::MAIN).into_iter().map(|graph| self.model[graph].nodes.len()).sum()
    }

    /// The label of a value's wire. A float type is named where it begins, and not again while it stays the same.
    pub(crate) fn label(&self, value: ValueId, ty: &Type) -> String {
        let inherited = self.model[value].producer().and_then(|node| self.ty(self.model[node].input(0)?).dtype());
        let needs_no_type = ty.shape().is_some_and(|shape| !shape.is_empty());
        text::value_type(ty, inherited.filter(|dtype| dtype.is_float() && needs_no_type))
    }

    pub(crate) fn ty(&self, value: ValueId) -> &'a Type {
        self.shapes.ty(value)
    }
}

pub struct Canvas<'a> {
    pub facts: Facts<'a>,
    pub view: View,
    givers: Sparse<ValueId, Option<u32>>,
    takers: Vec<(ValueId, u32)>,
}

impl<'a> Canvas<'a> {
    pub fn new(facts: Facts<'a>) -> Self {
        Self { facts, view: View::default(), givers: Sparse::default(), takers: Vec::new() }
    }

    pub fn give(&mut self, card: u32, value: ValueId) {
        self.givers[value] = Some(card);
    }

    pub fn take(&mut self, card: u32, value: ValueId) {
        self.takers.push((value, card));
    }

    pub fn giver(&self, value: ValueId) -> Option<u32> {
        self.givers[value]
    }

    /// The results of operators that a card takes and none gives.
    pub fn computed_elsewhere(&self) -> Vec<ValueId> {
        let is_elsewhere =
            |&value: &ValueId| self.givers[value].is_none() && self.facts.model[value].producer().is_some();
        let mut values: Vec<_> = self.takers.iter().map(|taker| taker.0).filter(is_elsewhere).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    pub fn pill(&mut self, value: ValueId, tint: Tint, frame: Option<u32>) -> u32 {
        let name = &self.facts.model[value].name;
        let card = Card::new(Form::Pill, tint, name);
        self.view.add_card(Card { name: legible(name, LONGEST_NAME), subject: Subject::Value(value), frame, ..card })
    }

    /// The pill of a value that is no input or output of the model, so that its name is only an exporter's.
    pub fn inner_pill(&mut self, value: ValueId, tint: Tint, frame: Option<u32>) -> u32 {
        let pill = self.pill(value, tint, frame);
        if let Some(end) = end_of_path(&self.facts.model[value].name) {
            self.view.cards[pill as usize].title = legible(&format!("{end} output"), 44);
        }
        pill
    }

    pub fn input(&mut self, value: ValueId, frame: Option<u32>) -> u32 {
        let card = self.pill(value, Tint::Input, frame);
        self.give(card, value);
        card
    }

    /// Draws a node. `carrier` says which value's wire, if any, brings an input. Returns the frames of its bodies,
    /// for the caller to fill.
    pub fn operator(
        &mut self,
        id: NodeId,
        card: Card,
        carrier: &dyn Fn(ValueId) -> Option<ValueId>,
    ) -> Vec<(GraphId, Option<u32>)> {
        let model = self.facts.model;
        let (node, parent) = (&model[id], card.frame);
        let card = self.view.add_card(card);
        node.present_outputs().for_each(|value| self.give(card, value));
        let bodies: Vec<_> = node.bodies().collect();
        // A loop stands above its body and feeds it. A choice stands below its branches and picks from them.
        let feeds = matches!(bodies[..], [(_, body)] if !model[body].inputs.is_empty() && model[body].outputs.len() >= node.outputs.len());
        let handed = if feeds { 0 } else { bodies.iter().map(|body| model[body.1].inputs.len()).max().unwrap_or(0) };
        let own = node.inputs.len().checked_sub(handed).unwrap_or(node.inputs.len());
        node.inputs[..own]
            .iter()
            .flatten()
            .filter_map(|&value| carrier(value))
            .for_each(|value| self.take(card, value));

        let mut frames = Vec::new();
        for (name, body) in bodies {
            let frame = Some(self.view.add_frame(Frame {
                blocks: 0,
                part: None,
                title: legible(name, 32),
                lines: Vec::new(),
                tint: Tint::Category(Category::Control),
                is_body: true,
                subject: Subject::Node(id),
                parent,
                repeat: 1,
            }));
            frames.push((body, frame));
            let Graph { inputs, outputs, .. } = &model[body];
            for (place, &input) in inputs.iter().enumerate() {
                let pill = self.input(input, frame);
                let given = (node.inputs.len() + place).checked_sub(inputs.len()).filter(|&slot| slot >= own);
                if feeds {
                    self.view.wires.push(Wire {
                        value: None,
                        from: card,
                        to: vec![pill],
                        label: String::new(),
                        quiet: true,
                    });
                } else if let Some(value) = given.and_then(|slot| carrier(node.input(slot)?)) {
                    self.take(pill, value);
                }
            }
            for (place, &output) in outputs.iter().enumerate() {
                let source = carrier(output).unwrap_or(output);
                if !feeds && model[source].producer().is_some() && model[source].graph == body {
                    self.take(card, source);
                    continue;
                }
                let pill = self.inner_pill(output, Tint::Input, frame);
                self.take(pill, source);
                if !feeds {
                    self.view.wires.push(Wire {
                        value: None,
                        from: pill,
                        to: vec![card],
                        label: String::new(),
                        quiet: false,
                    });
                } else if let Some(slot) = (node.outputs.len() + place).checked_sub(outputs.len()) {
                    node.output(slot).into_iter().for_each(|result| self.give(pill, result));
                }
            }
        }
        frames
    }

    /// Joins givers to takers. A value that no card gives gets a pill of its own.
    pub fn finish(self) -> View {
        let operators = self.facts.operators();
        self.finish_among(operators)
    }

    /// The same, for a caller that has counted the model's operators.
    pub fn finish_among(mut self, operators: usize) -> View {
        let mut takers = std::mem::take(&mut self.takers);
        takers.sort_by_key(|taker| taker.0);
        self.view.wires.reserve(takers.chunk_by(|a, b| a.0 == b.0).count());
        for takers in takers.chunk_by(|a, b| a.0 == b.0) {
            let (value, first) = takers[0];
            let from = self.givers[value].unwrap_or_else(|| self.stray(value, takers.len(), first));
            let to = takers.iter().map(|taker| taker.1).collect();
            let quiet = self.view.cards[from as usize].tint == Tint::Quiet;
            self.view.wires.push(Wire { value: Some(value), from, to, label: String::new(), quiet });
        }
        let facts = self.facts;
        self.view.wires.par_iter_mut().with_min_len(1024).for_each(|wire| {
            wire.label = wire.value.map(|value| facts.label(value, facts.ty(value))).unwrap_or_default();
        });
        // With no wire to carry its type, an input carries it itself.
        let mut wired = vec![false; self.view.cards.len()];
        self.view
            .wires
            .iter()
            .for_each(|wire| wire.to.iter().chain([&wire.from]).for_each(|&card| wired[card as usize] = true));
        for (card, _) in self.view.cards.iter_mut().zip(wired).filter(|(_, wired)| !wired) {
            if let Subject::Value(value) = card.subject {
                card.subtitle = text::value_type(self.facts.ty(value), None);
            }
        }
        self.view.folded = operators.saturating_sub(self.view.operators());
        self.view
    }

    fn stray(&mut self, value: ValueId, takers: usize, first: u32) -> u32 {
        let is_body = |&frame: &u32| self.view.frames[frame as usize].is_body;
        let frame = self.view.cards[first as usize].frame.filter(|frame| takers == 1 && is_body(frame));
        let (tint, remark) = match self.facts.model[value].origin {
            Origin::Undefined => (Tint::Fault, "undefined"),
            Origin::Weight(_) => (Tint::Category(Category::Constant), "weight"),
            Origin::Input | Origin::Node { .. } => (Tint::Input, ""),
        };
        let pill = self.inner_pill(value, tint, frame);
        self.view.cards[pill as usize].subtitle = remark.to_owned();
        pill
    }
}

/// `attn/MatMul` for an exporter's `/model/layers.0/attn/MatMul_output_0`.
fn end_of_path(name: &str) -> Option<&str> {
    let path = name.strip_suffix("_output_0").filter(|path| path.starts_with('/') && !path.ends_with('/'))?;
    Some(&path[path.rmatch_indices('/').take(2).last()?.0 + 1..])
}
