//! Puts the arithmetic on shapes back into the open groups of a view.

use opscope_ir::{NodeId, Owner, ValueId};
use opscope_passes::modules::{Child, GroupId, Role};
use rustc_hash::FxHashMap;

use super::{Opening, Overview, opening::Expandable};
use crate::{Card, Subject, Tint, View, Wire, operator};

impl Overview<'_> {
    /// Adds a quiet card for each such operator to the view that was made for `opening`.
    pub fn add_shape_arithmetic(&self, opening: &Opening, view: &mut View) {
        let mut frames = FxHashMap::<_, Vec<_>>::default();
        (0..).zip(&view.frames).for_each(|(index, frame)| frames.entry(frame.subject).or_default().push(index));
        let mut finder = Finder { overview: self, opening, frames, found: Vec::new() };
        finder.group(self.top().outer, None, true);

        let (model, roles) = (self.facts.model, self.facts.roles);
        let stored = |value| match roles.stored(value) {
            Some(stored) => Some(operator::stored(model, stored)),
            None => roles.is_constant(value).then(|| "constant".to_owned()),
        };
        for &(node, frame) in &finder.found {
            view.add_card(Card { frame, tint: Tint::Quiet, weight: 0, ..operator::card(self.facts, node, stored) });
        }
        view.folded = view.folded.saturating_sub(finder.found.len());
        self.wire(finder.found.iter().map(|found| found.0), view);
    }

    fn wire(&self, added: impl Iterator<Item = NodeId>, view: &mut View) {
        let (model, uses) = (self.facts.model, self.surroundings.uses());
        let givers = (0..).zip(&view.cards).filter(|(_, card)| card.tint != Tint::Output);
        let cards: FxHashMap<Subject, u32> = givers.map(|(index, card)| (card.subject, index)).collect();
        let mut edges = Vec::new();
        for node in added {
            let card = cards[&Subject::Node(node)];
            for value in model[node].present_inputs().filter(|&value| !self.facts.roles.is_constant(value)) {
                let value = self.facts.roles.source(value).unwrap_or(value);
                let pill = cards.get(&Subject::Value(self.twins.families.first_input(value))).copied();
                let from = pill.or_else(|| self.card_of(model[value].producer()?, &cards));
                edges.extend(from.map(|from| (value, from, card)));
            }
            for value in model[node].present_outputs() {
                let readers = uses.of(value).iter().filter_map(|usage| self.card_of(usage.node, &cards));
                edges.extend(readers.map(|to| (value, card, to)));
            }
        }
        edges.sort_unstable();
        edges.dedup();
        self.add_edges(&edges, view);
    }

    /// A value that already has a wire from that card gets further arrows.
    fn add_edges(&self, edges: &[(ValueId, u32, u32)], view: &mut View) {
        let ends = view.wires.iter().map(|wire| (wire.value, wire.from));
        let mut wires: FxHashMap<_, _> = ends.zip(0..).collect();
        for &(value, from, to) in edges {
            let wire = *wires.entry((Some(value), from)).or_insert_with(|| {
                let label = self.facts.label(value, self.facts.ty(value));
                view.wires.push(Wire { value: Some(value), from, to: Vec::new(), label, quiet: true });
                view.wires.len() - 1
            });
            view.wires[wire].to.push(to);
        }
    }

    /// A node's own card, or that of the closed group or operator around it.
    fn card_of(&self, node: NodeId, cards: &FxHashMap<Subject, u32>) -> Option<u32> {
        let model = self.facts.model;
        let owner =
            |&node: &NodeId| if let Owner::Node(owner) = model[model[node].graph].owner { Some(owner) } else { None };
        let around = |node| self.outline.ancestors(self.outline.group_of(node)).map(Subject::Group);
        std::iter::successors(Some(node), owner)
            .flat_map(|node| std::iter::once(Subject::Node(node)).chain(around(node)))
            .find_map(|subject| cards.get(&subject).copied())
    }
}

struct Finder<'a> {
    overview: &'a Overview<'a>,
    opening: &'a Opening,
    frames: FxHashMap<Subject, Vec<u32>>,
    /// Each operator with the frame that it belongs in.
    found: Vec<(NodeId, Option<u32>)>,
}

impl Finder<'_> {
    /// Recurses as deep as groups and bodies nest, which is limited.
    fn group(&mut self, group: GroupId, frame: Option<u32>, is_open: bool) {
        let Overview { facts, outline, folding, .. } = self.overview;
        let unit = folding.unit(outline, group);
        let is_room = is_open && outline[group].parent.is_none();
        let shows_inside =
            unit.only_node(outline).is_some() || self.overview.is_open(self.opening, Expandable::Unit(unit));
        if !is_open && !shows_inside {
            return;
        }
        let frame = self.frame(Subject::Group(group), 0).or(frame);
        let is_nested = is_room && group != self.overview.root;
        let groups: Vec<_> = if is_nested { vec![group] } else { unit.groups(outline).collect() };
        let hidden = groups.iter().flat_map(|&group| &outline[group].hidden);
        let arithmetic = hidden.filter(|&&node| facts.roles.of(node) == Role::ShapeArithmetic);
        self.found.extend(arithmetic.map(|&node| (node, frame)));
        for child in &outline[groups[0]].children {
            match *child {
                Child::Group(inner) => self.group(inner, frame, false),
                Child::Node(node) => self.bodies(node),
            }
        }
    }

    fn bodies(&mut self, node: NodeId) {
        let Overview { facts, outline, .. } = self.overview;
        for (index, (_, body)) in facts.model[node].bodies().enumerate() {
            if let Some(frame) = self.frame(Subject::Node(node), index) {
                self.group(outline.root(body), Some(frame), true);
            }
        }
    }

    fn frame(&self, subject: Subject, index: usize) -> Option<u32> {
        self.frames.get(&subject)?.get(index).copied()
    }
}
