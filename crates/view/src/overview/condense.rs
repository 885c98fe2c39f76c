//! Makes a crowded figure shorter, as its author would: "Conv, then ReLU" is one box.

use opscope_ir::Category;
use opscope_passes::modules::is_learned;

use crate::{Card, Facts, Form, Row, Subject, View};

/// A card names this many of the operators that it took in.
const NAMED: usize = 3;

/// Moves each light operator into the card that only it reads.
pub fn apply(facts: Facts<'_>, view: &mut View) {
    let hosts = hosts(facts, view);
    let mut followers = vec![Vec::new(); hosts.len()];
    for (card, &host) in hosts.iter().enumerate().filter(|&(card, &host)| host as usize != card) {
        followers[host as usize].push(view.cards[card].title.clone());
    }
    for (card, names) in view.cards.iter_mut().zip(followers).filter(|(_, names)| !names.is_empty()) {
        let rest = if names.len() > NAMED { " …" } else { "" };
        let value = format!("then {}{rest}", names[..names.len().min(NAMED)].join(", "));
        card.rows.push(Row { key: String::new(), value });
    }
    view.merge(&hosts);
}

/// For each card, the one that it becomes part of, which may be itself.
fn hosts(facts: Facts<'_>, view: &View) -> Vec<u32> {
    let (mut readers, mut sources) = (vec![0; view.cards.len()], vec![Vec::new(); view.cards.len()]);
    for wire in &view.wires {
        readers[wire.from as usize] += wire.to.len();
        wire.to.iter().for_each(|&card| sources[card as usize].push(wire.from as usize));
    }
    let mut hosts = Vec::with_capacity(view.cards.len());
    for (index, card) in view.cards.iter().enumerate() {
        let can_host = |&from: &usize| {
            let host = &view.cards[from];
            from < index
                && readers[from] == 1
                && host.frame == card.frame
                && host.form != Form::Pill
                && host.repeat == 1
        };
        let source = match sources[index][..] {
            [only] => Some(only),
            // A mask, which many read, is no branch of the figure.
            [main, mask] | [mask, main] if readers[mask] > 1 && card.title.eq_ignore_ascii_case("mul") => Some(main),
            _ => None,
        };
        hosts.push(source.filter(can_host).filter(|_| is_light(facts, card)).map_or(index as u32, |from| hosts[from]));
    }
    hosts
}

fn is_light(facts: Facts<'_>, card: &Card) -> bool {
    let Subject::Node(node) = card.subject else { return false };
    let Facts { model, roles, .. } = facts;
    let is_layer = matches!(
        model.op(node).category,
        Category::Layer | Category::Attention | Category::Normalization | Category::Control | Category::Custom
    );
    let mut stored = model[node].present_inputs().filter_map(|input| roles.stored(input));
    let is_plain = card.form == Form::Operator && card.repeat == 1 && card.share.is_none();
    is_plain && !is_layer && !stored.any(|value| is_learned(model, value))
}
