//! Draws the sheet of a panel, and names what enters and leaves it.

use opscope_ir::{NodeId, ValueId};
use opscope_passes::modules::{GroupId, GroupKind, Repeat};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Author, panels::PANEL_BOXES};
use crate::{
    Card, Form, Part, Row, Subject, Tint, View, legible,
    overview::{Overview, compose, folding::Unit},
    rewire::{Links, reach},
};

/// How far back the name of a side input is looked for.
const LONGEST_TRAIL: usize = 64;

impl Author<'_> {
    /// `drawn` are the cards that the figure has so far.
    pub(super) fn sheet(&self, block: Unit, drawn: &[Card]) -> View {
        let view = compose::block(self.overview, &self.opening_of_panel(block), block);
        let mut sheet = self.tidy(view, PANEL_BOXES.0, true);
        self.name_steps_of_mixture(&mut sheet);
        self.overview.title_by_part(&mut sheet.frames[0], block);
        self.name_ends(&mut sheet, block, drawn);
        // Each input of a shared layer, and of each expert, has a size of its own.
        let is_parallel = |id: GroupId| self.overview.outline[id].kind == GroupKind::Repeat(Repeat::Parallel);
        if self.is_shared_head(block) || block.groups(self.overview.outline).any(is_parallel) {
            sheet.label_wires(|_| Some(""));
        }
        self.order_branches(&mut sheet);
        sheet
    }

    /// Three branches or more stand in order, as query, key and value or else as the author wrote them, around the middle one.
    fn order_branches(&self, sheet: &mut View) {
        let mut places: Vec<_> = (0..sheet.cards.len()).collect();
        let links = Links::new(sheet);
        for readers in &links.readers {
            let is_branch = |&card: &usize| sheet.cards[card].form == Form::Module && links.sources[card].len() == 1;
            let mut slots: Vec<_> = readers.iter().copied().filter(is_branch).collect();
            if slots.len() >= 3 {
                slots.sort_unstable();
                let mut branches = slots.clone();
                let makes =
                    |card: &Card| if let Some(Part::Linear(it)) = card.part.as_deref() { it.makes } else { None };
                branches.sort_by_key(|&card| {
                    (makes(&sheet.cards[card]), self.nodes(&sheet.cards[card].subject).iter().min().copied())
                });
                let weight = slots.iter().map(|&card| sheet.cards[card].weight).max().unwrap_or(1);
                for (&card, &slot) in branches.iter().zip(&slots) {
                    (places[card], sheet.cards[card].weight) = (slot, weight);
                }
            }
        }
        let cards = sheet.cards.clone();
        cards.into_iter().zip(&places).for_each(|(card, &place)| sheet.cards[place] = card);
        for wire in &mut sheet.wires {
            wire.to.iter_mut().chain([&mut wire.from]).for_each(|card| *card = places[*card as usize] as u32);
            wire.to.sort_unstable();
        }
        sheet.wires.sort_by_key(|wire| wire.from);
    }

    /// The data comes in as `input`. Whatever else comes in or goes out is called as it is in the spine.
    fn name_ends(&self, sheet: &mut View, block: Unit, drawn: &[Card]) {
        let (Overview { facts, .. }, links) = (self.overview, Links::new(sheet));
        let end = |(index, card): (usize, &Card)| match card.subject {
            Subject::Value(value) if card.form == Form::Pill && card.frame.is_none() => Some((index, value)),
            _ => None,
        };
        let ends = sheet.cards.iter().enumerate().filter_map(end);
        let (outputs, inputs): (Vec<_>, Vec<_>) = ends.partition(|end| sheet.cards[end.0].tint == Tint::Output);
        let is_data = |&&(card, value): &&(usize, ValueId)| {
            let reached = reach(&links.readers, [card]);
            let work: u32 = sheet.cards.iter().zip(reached).filter(|it| it.1).map(|it| it.0.weight).sum();
            (outputs.iter().any(|output| facts.ty(output.1) == facts.ty(value)), work)
        };
        let data = inputs.iter().rev().max_by_key(is_data).filter(|end| facts.model[end.1].producer().is_some());
        // Of three maps that are joined, none is the data more than the others.
        let is_image = |end: &&(usize, ValueId)| self.resolution(end.1).is_some();
        let data = data.filter(|_| {
            self.traits(block.inner).attends()
                || self.is_shared_head(block)
                || inputs.iter().filter(is_image).count() < 3
        });
        let input_name = |end: &(usize, ValueId)| self.origin(end.1, block, drawn).filter(|_| Some(end) != data);
        let mut names: Vec<_> = inputs.iter().map(|end| (end.0, input_name(end), "input")).collect();
        names.extend(
            outputs.iter().map(|end| (end.0, self.model_output(end.1).filter(|_| outputs.len() > 1), "output")),
        );
        let (mut hosts, mut firsts): (Vec<_>, _) = ((0..sheet.cards.len() as u32).collect(), FxHashMap::default());
        for (index, name, side) in names {
            let card = &mut sheet.cards[index];
            (card.form, card.tint, card.weight) = (Form::End, Tint::Quiet, if name.is_some() { 0 } else { 8 });
            card.title = name.clone().unwrap_or_else(|| side.to_owned());
            if let Some(name) = name {
                hosts[index] = *firsts.entry((name, side)).or_insert(index as u32);
            }
        }
        // The nameless results of one box leave it together.
        let mut firsts = FxHashMap::default();
        for &(index, _) in outputs.iter().filter(|end| sheet.cards[end.0].weight > 0) {
            hosts[index] = *firsts.entry(&links.sources[index]).or_insert(index as u32);
        }
        sheet.merge(&hosts);
        stack_side_inputs(sheet);
    }

    /// The title of the nearest box that a value comes from.
    fn origin(&self, value: ValueId, block: Unit, drawn: &[Card]) -> Option<String> {
        let Overview { facts, outline, twins, .. } = self.overview;
        let source = |node: NodeId| facts.model.reads(node).find_map(|value| facts.roles.source(value));
        let trail = std::iter::successors(Some(value), |&value| source(facts.model[value].producer()?));
        trail.take(LONGEST_TRAIL).find_map(|value| {
            let subjects = match facts.model[value].producer() {
                Some(node) => self.overview.stand_ins(Subject::Node(node)),
                None => vec![Subject::Value(twins.families.first_input(value))],
            };
            let card = subjects.iter().find_map(|&subject| drawn.iter().find(|card| card.subject == subject))?;
            // Several frames may end in a box of one title.
            let around =
                self.nodes(&card.subject).iter().take(1).flat_map(|&node| outline.ancestors(outline.group_of(node)));
            let holds_more = |&group: &GroupId| {
                !outline[group].synthetic && outline.visible(group).len() > self.nodes(&card.subject).len()
            };
            let apart = around.take_while(|&group| outline.ancestors(block.inner).all(|own| own != group));
            if let Some(frame) = apart.filter(|_| card.frame.is_some()).find(holds_more) {
                return Some(legible(&outline[frame].name, 32));
            }
            match card.subject {
                Subject::Group(group) if !self.is_unnamed(&card.subject) => {
                    Some(self.overview.heading(self.unit(group)).0)
                }
                _ if matches!(card.part.as_deref(), Some(Part::Activation { .. })) => None,
                _ => (!matches!(card.form, Form::Sum | Form::Product)).then(|| card.title.clone()),
            }
        })
    }

    fn model_output(&self, value: ValueId) -> Option<String> {
        let Overview { facts, twins, .. } = self.overview;
        twins.families.outputs.iter().find_map(|family| {
            let member = family.members.iter().find(|&&member| twins.carrier(*facts, member) == Some(value))?;
            Some(legible(if family.name.is_empty() { &facts.model[*member].name } else { &family.name }, 32))
        })
    }
}

/// Side inputs of the same boxes are listed on one edge. Their shapes are in the spine.
fn stack_side_inputs(sheet: &mut View) {
    let is_side = |card: &Card| card.form == Form::End && card.weight == 0;
    let (links, mut firsts) = (Links::new(sheet), FxHashMap::default());
    let mut hosts: Vec<_> = (0..sheet.cards.len() as u32).collect();
    for (index, readers) in links.readers.iter().enumerate().filter(|it| !it.1.is_empty()) {
        if is_side(&sheet.cards[index]) {
            hosts[index] = *firsts.entry(readers).or_insert(index as u32);
        }
        // A layer that is run on several inputs has them all as its data.
        let is_data = |&other: &usize| {
            links.readers[other] == *readers && sheet.cards[other].form == Form::End && !is_side(&sheet.cards[other])
        };
        let has_layers = readers.iter().all(|&reader| sheet.cards[reader].form == Form::Module);
        if let Some(data) = links.sources[readers[0]].iter().copied().find(is_data).filter(|_| has_layers) {
            hosts[index] = data as u32;
        } else if hosts[index] as usize != index {
            let value = sheet.cards[index].title.clone();
            sheet.cards[hosts[index] as usize].rows.push(Row { key: String::new(), value });
        }
    }
    sheet.merge(&hosts);
    let (cards, mut seen) = (&sheet.cards, FxHashSet::default());
    sheet.wires.retain_mut(|wire| {
        let is_aside = is_side(&cards[wire.from as usize]) || wire.to.iter().all(|&to| is_side(&cards[to as usize]));
        if is_aside {
            (wire.value, wire.label) = (None, String::new());
        }
        !is_aside || seen.insert((wire.from, wire.to.clone()))
    });
}
