//! Chooses the blocks to enlarge, one of each design, and draws their sheets.

use std::{
    cmp::Reverse,
    mem::{Discriminant, discriminant},
};

use opscope_ir::{NodeId, ValueId};
use opscope_passes::modules::{GroupId, GroupKind, Repeat};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Author,
    nature::{MOST_CHILDREN, Traits},
};
use crate::{
    Card, Form, Frame, Part, Row, Subject, Tint, View, legible,
    overview::{Overview, compose, folding::Unit},
    rewire::{Links, reach},
};

const MOST_PANELS: usize = 5;
/// A plain row of layers adds little to its box, and only fills a page that has fewer panels than this.
const MOST_BEFORE_PLAIN: usize = 2;
/// With more boxes than the first, a panel's light operators share boxes. With more than the second, it is left out.
const PANEL_BOXES: (usize, usize) = (14, 24);
/// How much of the model a plain row of layers must carry to be worth a panel.
const LEAST_PLAIN: f64 = 0.1;
/// A stage is shown by its blocks if they are this much of it.
pub const MOSTLY: f64 = 0.75;
/// How far back the name of a side input is looked for.
const LONGEST_TRAIL: usize = 64;

pub struct Enlargement {
    /// The card that it enlarges, counting through the spine and the panels before it.
    pub of: u32,
    /// Its first frame is the panel.
    pub sheet: View,
}

#[derive(PartialEq, Eq, Hash)]
struct Design {
    traits: Traits,
    part: Option<Discriminant<Part>>,
    /// A layer has all the traits of the attention in it.
    holds_blocks: bool,
}

struct Candidate {
    of: u32,
    block: Unit,
    branches: bool,
    importance: f64,
}

impl Author<'_> {
    /// The most telling first.
    pub(super) fn panels(&self, spine: &View, most_boxes: usize) -> Vec<Enlargement> {
        let outline = |block: Unit| (self.design(block), self.overview.outline[block.inner].children.len());
        let stack = |frame: &Frame| match frame.subject {
            Subject::Group(group) if frame.repeat > 1 => Some(outline(self.unit(group))),
            _ => None,
        };
        let in_place: FxHashSet<_> = spine.frames.iter().filter_map(stack).collect();
        // Each block that has a panel, and whether it has branches.
        let mut shown: Vec<(Unit, bool)> = Vec::new();
        let (mut cards, mut panels) = (spine.cards.clone(), Vec::new());
        let mut candidates = self.candidates(&cards, 0, &|block| in_place.contains(&outline(block)));
        while panels.len() < MOST_PANELS {
            let rank = |&index: &usize| {
                let Candidate { block, branches, importance, .. } = candidates[index];
                let is_distinctive = matches!(
                    self.part(block),
                    Some(
                        Part::Experts(_)
                            | Part::StateSpace { .. }
                            | Part::Attention(_)
                            | Part::SqueezeExcitation { .. }
                    )
                );
                // Of all plain rows, a perceptron is the one that everybody knows.
                let importance = if !branches && self.part(block).is_some() { importance / 100.0 } else { importance };
                (branches, ((importance + if is_distinctive { 0.5 } else { 0.0 }) * 1e9) as u64)
            };
            let Some(best) = (0..candidates.len()).rev().max_by_key(rank) else { break };
            // Of the blocks of that design, the one with most to see.
            let alike =
                (0..candidates.len()).rev().filter(|&it| self.explains(candidates[it].block, candidates[best].block));
            let best = alike
                .max_by_key(|it| (candidates[*it].branches, self.variety(candidates[*it].block), rank(it)))
                .unwrap_or(best);
            let Candidate { of, block, branches, .. } = candidates.remove(best);
            if in_place.contains(&outline(block))
                || shown
                    .iter()
                    .any(|&(other, with_branches)| self.explains(other, block) && (with_branches || !branches))
            {
                continue;
            }
            if !branches && panels.len() >= MOST_BEFORE_PLAIN {
                break;
            }
            let sheet = self.sheet(block, &cards);
            let boxes = sheet.cards.iter().filter(|card| card.form != Form::End).count();
            let layers = sheet.cards.iter().filter(|card| match (card.part.as_deref(), card.subject) {
                (Some(part), _) => !matches!(part, Part::Activation { .. }),
                (None, Subject::Group(group)) => {
                    self.is_compound(self.unit(group)) && !self.overview.outline[group].synthetic
                        || self.overview.is_atom(group) && card.share.is_some() && !self.is_light(card)
                }
                (None, _) => card.form == Form::Module && card.share.is_some() && !self.is_light(card),
            });
            let is_telling =
                layers.count() > usize::from(!self.has_a_junction(block.inner)) && (2..=PANEL_BOXES.1).contains(&boxes);
            if is_telling && cards.len() + sheet.cards.len() <= most_boxes {
                shown.push((block, branches));
                // A plain perceptron in a panel has said all on its box.
                let inner = self.candidates(&sheet.cards, cards.len() as u32, &|_| false).into_iter();
                candidates.extend(inner.filter(|it| it.branches || self.part(it.block).is_none()));
                cards.extend_from_slice(&sheet.cards);
                panels.push(Enlargement { of, sheet });
            }
        }
        panels
    }

    /// Blocks that have no class to tie them to a panel of their design say which they are like.
    pub(super) fn point_to_panel(&self, spine: &mut [Card], enlarged: usize, panel: &Frame) {
        let classless = |subject| match subject {
            Subject::Group(group) if self.overview.description(self.unit(group)).title.is_empty() => {
                Some(self.unit(group))
            }
            _ => None,
        };
        let Some(block) =
            classless(panel.subject).filter(|_| spine.get(enlarged).is_some_and(|it| it.subject == panel.subject))
        else {
            return;
        };
        for card in spine.iter_mut().filter(|card| card.subject != panel.subject && card.blocks == 0) {
            if classless(card.subject)
                .is_some_and(|other| self.design(other) == self.design(block) && self.has_a_junction(other.inner))
            {
                card.rows.insert(0, Row { key: String::new(), value: format!("similar to {}", panel.title) });
            }
        }
    }

    /// Whether the panel of a block makes one of the other needless: they have one design, or it only adds to the other's.
    fn explains(&self, block: Unit, other: Unit) -> bool {
        let (own, others) = (self.design(block), self.design(other));
        let are_alike = match self.part(block) {
            Some(_) => true,
            None if own.holds_blocks => {
                self.compounds_in(block.inner).len() == self.compounds_in(other.inner).len()
                    && self.has_a_junction(block.inner)
                    && self.has_a_junction(other.inner)
            }
            None => self.hides_a_skip(block.inner) && self.hides_a_skip(other.inner),
        };
        own == others
            || (own.part, own.holds_blocks) == (others.part, others.holds_blocks)
                && own.traits.includes(others.traits)
                && are_alike
    }

    /// How many kinds of part it holds, and whether it or one of its members has a skip.
    fn variety(&self, block: Unit) -> (usize, bool, bool, u32) {
        let outline = self.overview.outline;
        let roots =
            if self.part(block).is_some() { outline.subgroups(block.inner).collect() } else { vec![block.inner] };
        let parts = roots.into_iter().flat_map(|root| outline.parts_within(root).unwrap_or_default());
        let kinds: FxHashSet<_> = parts.map(|(part, _)| discriminant(part)).collect();
        let has_inner_skip = outline.subgroups(block.inner).any(|inner| self.hides_a_skip(self.unit(inner).inner));
        (kinds.len(), self.hides_a_skip(block.inner), has_inner_skip, self.traits(block.inner).count())
    }

    fn design(&self, block: Unit) -> Design {
        Design {
            traits: self.traits(block.inner),
            part: self.part(block).map(discriminant),
            holds_blocks: self.traits(block.inner).attends() && !self.compounds_in(block.inner).is_empty(),
        }
    }

    fn candidates(&self, cards: &[Card], first: u32, is_drawn: &dyn Fn(Unit) -> bool) -> Vec<Candidate> {
        let stage = |(of, card): (u32, &Card)| match card.subject {
            Subject::Group(group) => {
                Some((of, self.unit(group))).filter(|it| self.is_compound(it.1) && !is_drawn(it.1))
            }
            _ => None,
        };
        let candidate = |(of, block): (u32, Unit)| {
            let importance = self.overview.importance(block.inner);
            let branches = self.has_a_junction(block.inner)
                || self.traits(block.inner).attends()
                || !self.compounds_in(block.inner).is_empty()
                || self.part(block).is_some_and(|part| !matches!(part, Part::Mlp(mlp) if !mlp.gated));
            let fits = self.overview.outline[block.inner].children.len() <= MOST_CHILDREN
                && self.overview.outline.describe_row(block.inner).is_none();
            (fits && (branches || importance >= LEAST_PLAIN)).then_some(Candidate { of, block, branches, importance })
        };
        let stages = (first..).zip(cards).filter_map(stage);
        let blocks = stages.flat_map(|(of, stage)| self.typical_blocks(stage).into_iter().map(move |it| (of, it)));
        blocks.filter_map(candidate).collect()
    }

    /// For a mere row of blocks, the most repeated one of each design; else the block itself. Recurses as groups nest.
    fn typical_blocks(&self, stage: Unit) -> Vec<Unit> {
        if self.is_collapsed(stage) {
            return Vec::new();
        }
        let (mut blocks, size) =
            (self.compounds_in(stage.inner), |unit: &Unit| self.overview.loads[unit.inner].operators);
        let is_a_row = blocks.iter().map(size).sum::<usize>() as f64 >= MOSTLY * size(&stage) as f64
            && blocks.iter().all(|&block| !self.is_half_a_block(block, stage.inner) || blocks.len() > 2)
            && self.part(stage).is_none()
            && !self.is_shared_head(stage)
            && !self.has_a_junction(stage.inner);
        if !is_a_row || blocks.is_empty() {
            return vec![stage];
        }
        blocks.sort_by_cached_key(|block| Reverse((block.repeat, self.hides_a_skip(block.inner), size(block))));
        let mut seen = FxHashSet::default();
        blocks.retain(|&block| seen.insert(self.design(block)));
        blocks.into_iter().flat_map(|block| self.typical_blocks(block)).collect()
    }

    /// `drawn` are the cards that the figure has so far.
    fn sheet(&self, block: Unit, drawn: &[Card]) -> View {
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
