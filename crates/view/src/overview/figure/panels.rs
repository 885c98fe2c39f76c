//! Chooses the blocks to enlarge, one of each design.

use std::{
    cmp::Reverse,
    mem::{Discriminant, discriminant},
};

use rustc_hash::FxHashSet;

use super::{
    Author,
    nature::{MOST_CHILDREN, Traits},
};
use crate::{Card, Form, Frame, Part, Row, Subject, View, overview::folding::Unit};

const MOST_PANELS: usize = 5;
/// A plain row of layers adds little to its box, and only fills a page that has fewer panels than this.
const MOST_BEFORE_PLAIN: usize = 2;
/// With more boxes than the first, a panel's light operators share boxes. With more than the second, it is left out.
pub const PANEL_BOXES: (usize, usize) = (14, 24);
/// How much of the model a plain row of layers must carry to be worth a panel.
const LEAST_PLAIN: f64 = 0.1;
/// A stage is shown by its blocks if they are this much of it.
pub const MOSTLY: f64 = 0.75;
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
}
