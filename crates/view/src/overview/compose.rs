//! Builds the view for one opening.

use opscope_ir::{GraphId, NodeId, ValueId};
use opscope_passes::modules::{Child, GroupId};
use rustc_hash::FxHashSet;

use super::{Opening, Overview, bundles, ends::Family, folding::Unit, opening::Expandable};
use crate::{Card, Tint, View, canvas::Canvas, legible};

/// If more values than this enter or leave a part of a model, they share one pill.
const MOST_ENDS: usize = 24;

pub fn view(overview: &Overview<'_>, opening: &Opening) -> View {
    let mut view = whole(overview, opening);
    bundles::label(overview, &mut view);
    view.footnotes.extend(overview.footnotes());
    view
}

/// One block in its frame, with a pill for each value that enters or leaves it. Its wires are not yet bundled.
pub fn block(overview: &Overview<'_>, opening: &Opening, unit: Unit) -> View {
    let mut composer = Composer { overview, opening, canvas: Canvas::new(overview.facts) };
    composer.opened(unit, None);
    composer.results(overview.twins.leaving(overview.facts, overview.outline, unit.inner));
    composer.canvas.finish_among(0)
}

/// All that the overview shows. Its wires are not yet bundled.
pub fn whole(overview: &Overview<'_>, opening: &Opening) -> View {
    let mut composer = Composer { overview, opening, canvas: Canvas::new(overview.facts) };
    let (families, top) = (&overview.twins.families, overview.top());
    let is_whole = overview.root == overview.outline.root(GraphId::MAIN);
    for family in &families.inputs {
        let pill = composer.family(family, Tint::Input);
        composer.canvas.give(pill, family.members[0]);
    }
    if (is_whole && top.repeat == 1) || top.only_node(overview.outline).is_some() {
        composer.unit_or_children(top);
    } else {
        composer.opened(top, None);
    }
    if is_whole {
        families.outputs.iter().for_each(|family| composer.output(family));
    } else {
        composer.ends_of_part();
    }
    composer.canvas.finish_among(overview.surroundings.operators)
}

struct Composer<'a> {
    overview: &'a Overview<'a>,
    opening: &'a Opening,
    canvas: Canvas<'a>,
}

impl Composer<'_> {
    fn family(&mut self, family: &Family, tint: Tint) -> u32 {
        let pill = self.canvas.pill(family.members[0], tint, None);
        if !family.name.is_empty() {
            let card = &mut self.canvas.view.cards[pill as usize];
            (card.title, card.repeat, card.weight) = (legible(&family.name, 32), family.members.len() as u32, 0);
        }
        pill
    }

    fn output(&mut self, family: &Family) {
        let pill = self.family(family, Tint::Output);
        let Overview { facts, twins, .. } = self.overview;
        let mut seen = FxHashSet::default();
        let carriers = family.members.iter().map(|&value| twins.carrier(*facts, value).unwrap_or(value));
        carriers.filter(|&value| seen.insert(value)).for_each(|value| self.canvas.take(pill, value));
    }

    fn ends_of_part(&mut self) {
        let entering = self.canvas.computed_elsewhere();
        if entering.len() > MOST_ENDS {
            let family = Family { name: "inputs".to_owned(), members: entering };
            let pill = self.family(&family, Tint::Input);
            family.members.iter().for_each(|&value| self.canvas.give(pill, value));
        }
        self.results(leaving(self.overview, self.overview.root));
    }

    fn results(&mut self, leaving: Vec<ValueId>) {
        let Overview { facts, twins, .. } = self.overview;
        if leaving.len() > MOST_ENDS {
            return self.output(&Family { name: "outputs".to_owned(), members: leaving });
        }
        for value in leaving {
            let pill = self.canvas.inner_pill(value, Tint::Output, None);
            self.canvas.take(pill, twins.carrier(*facts, value).unwrap_or(value));
        }
    }

    fn unit_or_children(&mut self, unit: Unit) {
        match unit.only_node(self.overview.outline) {
            Some(_) => self.unit(unit, None),
            None => self.children(unit.inner, None),
        }
    }

    /// Recurses as deep as groups and bodies nest, which is limited.
    fn children(&mut self, group: GroupId, frame: Option<u32>) {
        let Overview { outline, folding, .. } = self.overview;
        for child in &outline[group].children {
            match *child {
                Child::Node(node) => self.node(node, Card { frame, ..self.overview.operator_card(node) }),
                Child::Group(group) => self.unit(folding.unit(outline, group), frame),
            }
        }
    }

    fn unit(&mut self, unit: Unit, frame: Option<u32>) {
        match unit.only_node(self.overview.outline) {
            Some(node) => self.node(node, Card { frame, ..self.overview.lone_card(unit, node) }),
            None if self.overview.is_open(self.opening, Expandable::Unit(unit)) => {
                if self.overview.needs_no_frame(unit, frame.is_none()) {
                    self.children(unit.inner, frame);
                } else {
                    self.opened(unit, frame);
                }
            }
            None => {
                let card = self.canvas.view.add_card(Card { frame, ..self.overview.module_card(unit) });
                self.close_over(card, unit.inner);
            }
        }
    }

    fn opened(&mut self, unit: Unit, parent: Option<u32>) {
        let frame = self.canvas.view.add_frame(self.overview.frame(unit, parent));
        self.children(unit.inner, Some(frame));
    }

    fn node(&mut self, node: NodeId, mut card: Card) {
        let Overview { facts, twins, outline, .. } = self.overview;
        if self.overview.is_open(self.opening, Expandable::Bodies(node)) {
            card.operators = twins.copies(node);
            for (body, frame) in self.canvas.operator(node, card, &|value| twins.carrier(*facts, value)) {
                self.children(outline.root(body), frame);
            }
            return;
        }
        let card = self.canvas.view.add_card(self.overview.closed_card(node, card));
        facts.model[node].present_outputs().for_each(|value| self.canvas.give(card, value));
        twins.inputs(node).iter().for_each(|&value| self.canvas.take(card, value));
    }

    /// Gives one card the wires of all the drawn nodes in a group.
    fn close_over(&mut self, card: u32, group: GroupId) {
        let Overview { facts, twins, outline, folding, .. } = self.overview;
        let (mut waiting, mut nodes) = (vec![Child::Group(group)], Vec::new());
        while let Some(child) = waiting.pop() {
            match child {
                Child::Node(node) => nodes.push(node),
                Child::Group(group) => match folding.shown(outline, group) {
                    Some(instance) => waiting.push(Child::Group(instance)),
                    None => waiting.extend(&outline[group].children),
                },
            }
        }
        nodes
            .iter()
            .flat_map(|&node| facts.model[node].present_outputs())
            .for_each(|value| self.canvas.give(card, value));
        let mut seen = FxHashSet::default();
        for &value in nodes.iter().flat_map(|&node| twins.inputs(node)) {
            if self.canvas.giver(value) != Some(card) && seen.insert(value) {
                self.canvas.take(card, value);
            }
        }
    }
}

/// The results of a group that the rest of the model reads.
fn leaving(overview: &Overview<'_>, group: GroupId) -> Vec<ValueId> {
    let Overview { facts, outline, twins, surroundings, .. } = overview;
    let is_outside = |reader: Option<NodeId>| reader.is_none_or(|node| outline.position(group, node).is_none());
    let (mut results, mut seen) = (surroundings.results(outline.visible(group), is_outside), FxHashSet::default());
    results.retain(|&value| seen.insert(twins.carrier(*facts, value)));
    results
}
