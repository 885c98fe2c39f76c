//! The card of one operator.

use opscope_ir::{Category, GraphId, Kind, Model, NodeId, ValueId};
use opscope_ops::set_of;

use crate::{Card, Facts, Form, Row, Subject, Tint, legible, settings, slice, text};

const MOST_OPERANDS: usize = 6;
pub const LONGEST_NAME: usize = 200;

/// `operand` describes the inputs that come by no wire.
pub fn card(facts: Facts<'_>, id: NodeId, operand: impl Fn(ValueId) -> Option<String>) -> Card {
    let model = facts.model;
    let (node, op) = (&model[id], model.op(id));
    let mut card = Card::new(Form::Operator, Tint::Category(op.category), &op.name);
    let is_familiar = set_of(op).is_main_domain(&op.domain);
    card.subtitle = if is_familiar { String::new() } else { legible(&op.domain, 32) };
    card.name = legible(&node.name, LONGEST_NAME);
    card.subject = Subject::Node(id);
    card.operators = 1;
    card.weight = weight(op.category);
    card.file_index = file_index(model, id);
    if let Some(rows) = Some(id).filter(|_| op.kind == Kind::Slice).and_then(|id| slice::rows(facts, id)) {
        card.rows.extend(node.input(0).and_then(operand).map(|value| Row { key: "data".to_owned(), value }));
        card.rows.extend(rows);
        return card;
    }
    for (slot, value) in node.inputs.iter().enumerate() {
        let port = op.input_port(slot);
        if let Some(value) = value.filter(|_| !port.is_some_and(|port| port.hidden)).and_then(&operand) {
            let key = match port {
                Some(port) if !port.variadic && !port.name.is_empty() => legible(&port.name, 22),
                _ => format!("input {slot}"),
            };
            card.rows.push(Row { key, value });
        }
    }
    settings::shorten(&mut card.rows, MOST_OPERANDS);
    let shows_kernel = op.category == Category::Layer && !card.rows.is_empty();
    card.rows.extend(settings::rows(facts, id, shows_kernel));
    card.rows.shrink_to_fit();
    card
}

pub fn file_index(model: &Model, node: NodeId) -> Option<u32> {
    let nodes = Some(&model.main().nodes).filter(|_| model[node].graph == GraphId::MAIN)?;
    // Ids rise in file order, unless the graph was edited.
    let index = nodes.binary_search(&node).ok().or_else(|| nodes.iter().position(|&other| other == node))?;
    Some(index as u32)
}

/// A weight's shape, or a small constant's value.
pub fn stored(model: &Model, value: ValueId) -> String {
    let literal = || text::attribute(&model[model[value].producer()?].attributes.first()?.value);
    model.weight(value).map(text::weight).or_else(|| Some(format!("= {}", literal()?))).unwrap_or_default()
}

/// The main path is the one that does the most real work.
pub fn weight(category: Category) -> u32 {
    match category {
        Category::Layer | Category::Attention => 16,
        Category::Normalization | Category::Pool | Category::Activation | Category::Control | Category::Custom => 6,
        Category::Shape | Category::Constant => 1,
        _ => 2,
    }
}
