//! Operators without weights or cost, which share boxes on a crowded sheet.

use opscope_ir::{Activation, Binary, Category, Kind, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Author;
use crate::{
    Card, Form, Part, Subject, Tint, View, legible,
    numbers::counted,
    overview::{Overview, captions},
    rewire::{Links, reach},
};

/// A box of light operators names this many of them.
const NAMED: usize = 3;

impl Author<'_> {
    /// Whether it has no weights, next to no cost and no bodies.
    pub(super) fn is_light(&self, card: &Card) -> bool {
        let (model, nodes) = (self.overview.facts.model, self.nodes(&card.subject));
        let is_light = |&node: &NodeId| {
            let is_opaque = matches!(model.op(node).kind, Kind::Unknown | Kind::Attention | Kind::Convolution);
            !is_opaque && !self.reads_learned_weights(node) && !model.has_bodies(node)
        };
        !nodes.is_empty() && nodes.iter().all(is_light)
    }

    /// On a crowded sheet, light neighbours become one box, as long as no wire would have to come back to it.
    pub(super) fn gather_light_operators(&self, view: &mut View, is_crowded: bool) {
        let (model, links) = (self.overview.facts.model, Links::new(view));
        let is_activation = |card: &Card| {
            let is_smooth = |&node: &NodeId| model.op(node).kind == Kind::Activation(Activation::Softplus);
            card.tint == Tint::Category(Category::Activation)
                && !self.nodes(&card.subject).iter().any(is_smooth)
                && (card.part.is_some() || self.nodes(&card.subject).len() <= 2)
                && self.nodes(&card.subject).iter().all(|&node| model.op(node).kind != Kind::Softmax)
        };
        let is_free = |(index, card): (usize, &Card)| {
            let kind = if let Subject::Node(node) = card.subject { model.op(node).kind } else { Kind::Other };
            let is_named = card.part.as_deref().is_some_and(|part| !matches!(part, Part::Activation { .. }));
            // A gate is what makes a block what it is.
            let is_gate = kind == Kind::Binary(Binary::Multiply)
                && links.sources[index]
                    .iter()
                    .any(|&it| is_activation(&view.cards[it]) && links.readers[it].len() == 1);
            let is_slight = self.is_light(card) || matches!(kind, Kind::Binary(_));
            is_slight && !is_named && !is_gate && !is_activation(card) && !self.is_spelled_out(card)
        };
        let free: Vec<_> = view.cards.iter().enumerate().map(is_free).collect();
        let (mut links, mut hosts): (_, Vec<_>) = (links, (0..view.cards.len() as u32).collect());
        let mut waiting: Vec<_> = (0..view.cards.len()).filter(|&card| is_crowded && free[card]).rev().collect();
        while let Some(card) = waiting.pop() {
            let can_host = |&source: &usize| {
                let others = links.readers[source].iter().copied().filter(|&other| other != card);
                free[source]
                    && view.cards[source].frame == view.cards[card].frame
                    && !reach(&links.readers, others)[card]
            };
            let Some(host) = links.sources[card].iter().copied().find(can_host) else { continue };
            hosts.iter_mut().filter(|it| **it == card as u32).for_each(|it| *it = host as u32);
            for lists in [&mut links.sources, &mut links.readers] {
                let own = std::mem::take(&mut lists[card]);
                lists[host].extend(own);
                lists.iter_mut().flatten().filter(|it| **it == card).for_each(|it| *it = host);
                lists[host].retain(|&other| other != host);
            }
            waiting.push(host);
        }
        for host in (0..view.cards.len()).filter(|&card| free[card] && hosts[card] as usize == card) {
            let members: Vec<_> = view.cards.iter().zip(&hosts).filter(|it| *it.1 as usize == host).collect();
            let nodes: Vec<_> = members.iter().flat_map(|it| self.nodes(&it.0.subject)).copied().collect();
            // A bundle is otherwise called after its most frequent operators, which may be plumbing.
            let names_plumbing = |node: &NodeId| {
                self.is_plumbing(*node) && members[0].0.title.contains(&self.overview.facts.model.op(*node).name)
            };
            if members.len() > 1 || (nodes.len() > 1 && nodes.iter().any(names_plumbing)) {
                view.cards[host] = self.card_of_light_operators(&view.cards[host], &nodes);
            }
        }
        view.merge(&hosts);
        // What such a box gives is no one value, so one edge leaves it.
        let mut firsts = FxHashMap::default();
        for index in 0..view.wires.len() {
            let from = view.wires[index].from;
            let first = *firsts.entry(from).or_insert(index);
            if first != index && view.cards[from as usize].subject == Subject::None {
                let mut to = std::mem::take(&mut view.wires[index].to);
                let wire = &mut view.wires[first];
                to.retain(|card| !wire.to.contains(card));
                wire.to.append(&mut to);
                (wire.value, wire.label) = (None, String::new());
            }
        }
        view.wires.retain(|wire| !wire.to.is_empty());
    }

    fn card_of_light_operators(&self, host: &Card, nodes: &[NodeId]) -> Card {
        let Overview { facts, .. } = self.overview;
        let mut ops: Vec<_> = nodes.iter().filter(|&&it| !self.is_plumbing(it)).map(|&it| facts.model.op(it)).collect();
        ops.sort_by_key(|op| op.category);
        let category = ops.first().map_or(Category::Math, |op| op.category);
        let mut seen = FxHashSet::default();
        let names: Vec<_> = ops.iter().map(|op| captions::word(op)).filter(|&name| seen.insert(name)).collect();
        let title = names[..names.len().min(NAMED)].join(", ") + if names.len() > NAMED { " …" } else { "" };
        Card {
            form: Form::Module,
            tint: Tint::Category(if category == Category::Layer { Category::Math } else { category }),
            title: if names.is_empty() { host.title.clone() } else { legible(&title, 36) },
            subtitle: counted(nodes.len() as u64, "operator"),
            rows: Vec::new(),
            share: None,
            part: None,
            repeat: 1,
            // It is no one operator or group any more.
            subject: Subject::None,
            ..host.clone()
        }
    }
}
