//! The picture of weights without a graph: the module tree in file order, with no wires, since nothing is known to flow.

use opscope_ir::Category;
use opscope_passes::modules::GroupId;

use super::{Opening, Overview, opening::Expandable};
use crate::{Card, Form, Row, Subject, Tint, View, legible, numbers::counted, settings, text};

const MOST_WEIGHTS: usize = 12;

pub fn view(overview: &Overview<'_>, opening: &Opening) -> View {
    let mut view = View { footnotes: overview.footnotes().collect(), ..View::default() };
    view.footnotes.push("The file holds weights and no graph, so modules are listed, not wired".to_owned());
    let top = overview.top();
    let frame = (top.repeat > 1 || overview.outline[top.outer].parent.is_some())
        .then(|| view.add_frame(overview.frame(top, None)));
    add_contents(overview, opening, top.inner, frame, &mut view);
    view.sequence = (1..view.cards.len() as u32).map(|card| (card - 1, card)).collect();
    view
}

/// Recurses as deep as groups nest, which is limited.
fn add_contents(overview: &Overview<'_>, opening: &Opening, group: GroupId, frame: Option<u32>, view: &mut View) {
    let Overview { outline, folding, facts, .. } = overview;
    let weights = &outline[group].weights;
    if !weights.is_empty() {
        let mut card =
            Card::new(Form::Operator, Tint::Category(Category::Constant), &counted(weights.len() as u64, "tensor"));
        let rows = weights.iter().map(|&weight| {
            let name = &facts.model[weight].name;
            let own =
                name.strip_prefix(&outline[group].path).map_or(name.as_str(), |rest| rest.trim_start_matches('.'));
            Row { key: legible(own, 32), value: text::value_type(facts.ty(weight), None) }
        });
        card.rows = rows.collect();
        settings::shorten(&mut card.rows, MOST_WEIGHTS);
        view.add_card(Card { frame, subject: Subject::Value(weights[0]), ..card });
    }
    for unit in outline.subgroups(group).map(|inner| folding.unit(outline, inner)) {
        if overview.is_open(opening, Expandable::Unit(unit)) {
            let frame = view.add_frame(overview.frame(unit, frame));
            add_contents(overview, opening, unit.inner, Some(frame), view);
        } else {
            view.add_card(Card { frame, ..overview.module_card(unit) });
        }
    }
}
