//! Leaves a sheet with the boxes that its author would draw.

use opscope_ir::{Activation, Binary, Category, Kind, NodeId, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Author, panels::MOSTLY};
use crate::{
    Card, Form, Frame, Part, Subject, Tint, View, legible,
    numbers::counted,
    overview::{Overview, folding::Unit},
    rewire::{Links, reach},
};

/// A frame around more boxes than this would keep them all in one column.
const MOST_FRAMED: usize = 18;
const LONGEST_PATH: usize = 24;
/// A box of light operators names this many of them.
const NAMED: usize = 3;

impl Author<'_> {
    /// Light operators share boxes if there are more than `most_boxes`.
    pub(super) fn tidy(&self, view: View, most_boxes: usize, is_panel: bool) -> View {
        let mut view = self.overview.hidden.apply(self.overview.facts.model, view);
        self.drop_plumbing(&mut view, false);
        self.drop_plumbing(&mut view, true);
        self.drop_frames(&mut view, is_panel);
        self.fuse_activations(&mut view);
        let is_crowded = view.cards.iter().filter(|card| card.form != Form::Pill).count() > most_boxes;
        self.gather_light_operators(&mut view, is_crowded);
        self.draw_symbols(&mut view);
        view.cards.iter_mut().for_each(|card| self.count_blocks(card));
        view.cards.iter_mut().for_each(|card| self.put_settings_on_one_line(card, is_panel));
        view
    }

    /// What the user opened is shown as it is.
    pub(super) fn is_spelled_out(&self, card: &Card) -> bool {
        let outline = self.overview.outline;
        let holds = |node: NodeId| self.wishes.expanded.iter().any(|&group| outline.position(group, node).is_some());
        self.nodes(&card.subject).first().is_some_and(|&node| holds(node))
    }

    /// With `joins`, also what only puts the pieces of one tensor together again.
    fn drop_plumbing(&self, view: &mut View, joins: bool) {
        let (links, model) = (Links::new(view), self.overview.facts.model);
        let goes = |(index, card): (usize, &Card)| {
            let (nodes, sources) = (self.nodes(&card.subject), links.sources[index].len());
            let rejoins = |node: NodeId| {
                let is_join = matches!(model.op(node).kind, Kind::Concat | Kind::Stack);
                let is_of_data = model[node].present_inputs().all(|it| self.overview.facts.roles.source(it).is_some());
                joins && is_join && sources == 1 && is_of_data
            };
            let is_plumbing = !nodes.is_empty() && nodes.iter().all(|&node| self.is_plumbing(node) || rejoins(node));
            let prepares_a_mask = || {
                let is_integer = |value| self.overview.facts.ty(value).dtype().is_some_and(|dtype| !dtype.is_float());
                let is_mask =
                    |&it: &usize| matches!(view.cards[it].subject, Subject::Value(value) if is_integer(value));
                let is_unnamed =
                    matches!(card.subject, Subject::Group(group) if self.overview.outline[group].synthetic);
                let is_wave = |&node: &NodeId| matches!(model.op(node).kind, Kind::Unary(Unary::Sin | Unary::Cos));
                let steers = |&reader: &usize| links.sources[reader].len() > 1;
                is_unnamed
                    && links.sources[index].iter().all(is_mask)
                    && links.readers[index].iter().all(steers)
                    && self.is_light(card)
                    && !nodes.iter().any(is_wave)
            };
            let is_plumbing = is_plumbing || prepares_a_mask();
            let is_last_box = links.sources[index]
                .iter()
                .chain(&links.readers[index])
                .all(|&other| view.cards[other].form == Form::Pill);
            let is_on_a_wire = sources > 0 && !links.readers[index].is_empty();
            is_plumbing && is_on_a_wire && card.part.is_none() && !is_last_box && !self.is_spelled_out(card)
        };
        let gone: Vec<_> = view.cards.iter().enumerate().map(goes).collect();
        // A wire that leads only into plumbing is labelled with what comes out of it.
        for index in (0..view.wires.len()).rev() {
            let is_computed = view.cards[view.wires[index].from as usize].form != Form::Pill;
            if let [next] = view.wires[index].to[..]
                && is_computed
                && gone[next as usize]
                && links.sources[next as usize].len() == 1
                && let [onward] = view.wires.iter().filter(|wire| wire.from == next).collect::<Vec<_>>()[..]
            {
                (view.wires[index].value, view.wires[index].label) = (onward.value, onward.label.clone());
            }
        }
        view.folded += view.bypass(&gone).iter().map(|card| card.operators).sum::<usize>();
    }

    fn drop_frames(&self, view: &mut View, is_panel: bool) {
        let mut sizes = vec![0; view.frames.len()];
        view.cards.iter().flat_map(|card| view.frames_around(card)).for_each(|frame| sizes[frame] += 1);
        let goes = |(index, frame): (usize, &Frame)| {
            let Subject::Group(group) = frame.subject else { return sizes[index] == 0 };
            let (unit, parent) = (self.unit(group), self.overview.outline[group].parent);
            let is_in_block = |parent: u32| view.frames[parent as usize].repeat > 1 || is_panel;
            let is_in_block =
                std::iter::successors(frame.parent, |&it| view.frames[it as usize].parent).any(is_in_block);
            let is_half = is_in_block && parent.is_some_and(|parent| self.is_half_a_block(unit, parent));
            let is_asked_for = self.wishes.expanded.iter().any(|&group| self.unit(group).inner == unit.inner);
            let is_panel = is_panel && index == 0;
            let is_needless = !(2..=MOST_FRAMED).contains(&sizes[index]) || self.is_loose(unit) || is_half;
            !is_panel && (sizes[index] == 0 || (frame.repeat == 1 && is_needless && !is_asked_for))
        };
        let gone: Vec<_> = view.frames.iter().enumerate().map(goes).collect();
        // A box such as `dense` would no longer say whose it is.
        for card in view.cards.iter_mut().filter(|card| card.form == Form::Module && card.part.is_none()) {
            let Some(frame) = card.frame.filter(|&frame| gone[frame as usize]).map(|it| &view.frames[it as usize])
            else {
                continue;
            };
            let is_half = |group| {
                !self.overview.outline[group].synthetic && sizes[card.frame.unwrap_or(0) as usize] <= MOST_FRAMED
            };
            if matches!(frame.subject, Subject::Group(group) if is_half(group))
                && frame.title.len() + card.title.len() < LONGEST_PATH
                && !card.title.starts_with(&frame.title)
            {
                card.title = format!("{}.{}", frame.title, card.title);
            }
        }
        view.dissolve(&gone);
    }

    /// A stage that also holds a layer to downsample has as many blocks as the row in it.
    fn count_blocks(&self, card: &mut Card) {
        let Subject::Group(group) = card.subject else { return };
        if card.blocks == 0 && card.repeat == 1 && card.part.is_none() {
            let (Overview { loads, .. }, stage) = (self.overview, self.unit(group).inner);
            let is_main = |row: &Unit| loads[row.inner].operators as f64 >= MOSTLY * loads[stage].operators as f64;
            let row = self.compounds_in(stage).into_iter().find(is_main).filter(|&row| self.part(row).is_none());
            card.blocks = row.map(|row| self.overview.blocks(row).max(row.repeat)).filter(|&it| it > 1).unwrap_or(0);
        }
    }

    /// "Conv, then ReLU" is one box.
    fn fuse_activations(&self, view: &mut View) {
        let (links, model) = (Links::new(view), self.overview.facts.model);
        let mut hosts: Vec<_> = (0..view.cards.len() as u32).collect();
        for (index, sources) in links.sources.iter().enumerate() {
            let [source] = sources[..] else { continue };
            let (card, host) = (&view.cards[index], &view.cards[source]);
            let layers = self.nodes(&host.subject).iter().map(|&node| model.op(node).kind).filter(|it| it.multiplies());
            let is_convolution = layers.take(2).eq([Kind::Convolution]) && host.form == Form::Module;
            let is_activation = card.tint == Tint::Category(Category::Activation) && self.is_light(card);
            let is_alone = links.readers[source].len() == 1 && host.frame == card.frame && host.repeat == card.repeat;
            if is_convolution && is_activation && is_alone && !self.is_spelled_out(card) {
                let name = match (card.part.as_deref(), self.nodes(&card.subject)) {
                    (Some(Part::Activation { function }), _) => (*function).to_owned(),
                    (_, &[node]) => model.op(node).kind.title().map_or(card.title.clone(), str::to_owned),
                    _ => card.subtitle.split(" · ").next().filter(|it| it.len() < 12).unwrap_or(&card.title).to_owned(),
                };
                let host = &mut view.cards[source];
                *if host.part.is_some() { &mut host.title } else { &mut host.subtitle } += &format!(" + {name}");
                hosts[index] = source as u32;
            }
        }
        view.merge(&hosts);
    }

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
    fn gather_light_operators(&self, view: &mut View, is_crowded: bool) {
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
        let names: Vec<_> = ops.iter().map(|op| op.name.as_str()).filter(|&name| seen.insert(name)).collect();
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
