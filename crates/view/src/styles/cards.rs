//! A figure as cards, for our own layout.

use opscope_ir::{Category, GraphId, Model, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{ArrowKind, Figure, Group, Item, Look, Role};
use crate::{Card, Form, Frame, Row, Subject, Tint, View, Wire, legible};

const LONGEST_ROW: usize = 56;
const MOST_ROWS: usize = 12;

impl Figure {
    pub fn view(&self, model: &Model) -> View {
        let mut file_indices = SecondaryMap::new();
        (0..).zip(&model.main().nodes).for_each(|(index, &node)| file_indices[node] = Some(index));
        let card = |item: &Item| match item.subject {
            Subject::Node(node) => {
                let tint =
                    if item.role == Role::Output { Tint::Output } else { Tint::Category(model.op(node).category) };
                let (name, file_index) = (legible(&model[node].name, usize::MAX), file_indices[node]);
                Card { name, file_index, operators: 1, weight: 2, ..self.card(item, Form::Operator, tint) }
            }
            _ => {
                let (form, tint) = match item.role {
                    Role::Input => (Form::Pill, Tint::Input),
                    // Only the model's own outputs stand out.
                    Role::Output if item.group.is_some() => (Form::Pill, Tint::Input),
                    Role::Output => (Form::Pill, Tint::Output),
                    Role::Weight => (Form::Operator, Tint::Category(Category::Constant)),
                    Role::Intermediate | Role::Operator => (Form::Pill, Tint::Quiet),
                };
                Card { name: legible(&item.lines[0], usize::MAX), ..self.card(item, form, tint) }
            }
        };
        let (cards, frames) = (self.items.iter().map(card).collect(), self.groups.iter().map(frame).collect());
        let mut view = View { cards, frames, wires: self.wires(), ..View::default() };
        let all: usize = model.graphs_within(GraphId::MAIN).into_iter().map(|graph| model[graph].nodes.len()).sum();
        view.folded = all.saturating_sub(view.operators());
        view
    }

    fn card(&self, item: &Item, form: Form, tint: Tint) -> Card {
        let mut card = Card { subject: item.subject, frame: item.group, ..Card::new(form, tint, &item.lines[0]) };
        let details = &item.lines[1..];
        if form == Form::Pill || self.look == Look::Expression {
            card.subtitle = legible(&details.join("  "), LONGEST_ROW);
            return card;
        }
        let row = |line: &String| {
            let (key, value) = line.split_once('=').filter(|_| item.role == Role::Operator).unwrap_or(("", line));
            Row { key: legible(key, LONGEST_ROW), value: legible(value, LONGEST_ROW) }
        };
        card.rows = details.iter().take(MOST_ROWS).map(row).collect();
        if details.len() > MOST_ROWS {
            card.rows.push(Row { key: String::new(), value: format!("{} more", details.len() - MOST_ROWS) });
        }
        card
    }

    /// The arrows that carry one value from one item become one wire.
    fn wires(&self) -> Vec<Wire> {
        let (mut wires, mut indices) = (Vec::new(), FxHashMap::default());
        for arrow in &self.arrows {
            let index = *indices.entry((arrow.from, arrow.value)).or_insert_with(|| {
                let quiet = matches!(arrow.kind, ArrowKind::Runs(_));
                wires.push(Wire {
                    value: arrow.value,
                    from: arrow.from,
                    to: Vec::new(),
                    label: arrow.label.clone(),
                    quiet,
                });
                wires.len() - 1
            });
            wires[index].to.push(arrow.to);
        }
        wires
    }
}

fn frame(group: &Group) -> Frame {
    Frame {
        blocks: 0,
        part: None,
        title: legible(&group.lines[0], LONGEST_ROW),
        lines: group.lines[1..].iter().map(|line| legible(line, LONGEST_ROW)).collect(),
        tint: Tint::Category(if group.is_body { Category::Control } else { Category::Custom }),
        is_body: group.is_body,
        subject: Subject::None,
        parent: group.parent,
        repeat: 1,
    }
}
