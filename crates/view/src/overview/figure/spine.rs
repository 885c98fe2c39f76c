//! Chooses what is opened in place: the main parts of a model and its deep stacks, but not a row of stages.

use opscope_ir::{Kind, ValueId};
use opscope_passes::modules::GroupId;
use rustc_hash::FxHashSet;

use super::{Author, nature::MOST_CHILDREN};
use crate::{
    Form, Part, View,
    overview::{Opening, Overview, compose, folding::Unit, opening::Expandable},
};

/// This many numbered siblings are stages, which stay closed so that they read as a row.
const ROW_OF_STAGES: usize = 3;
/// No more stages than this have room to show the layer that starts each.
const MOST_OPEN_STAGES: usize = 5;
/// A spine with fewer boxes than this says too little.
const FEWEST_BOXES: usize = 5;
/// How much of the model a module of blocks, a plain row of layers, a stack or a body must carry to be opened in place.
const LEAST_MODULE: f64 = 0.08;
const LEAST_ROW: f64 = 0.2;
const LEAST_STACK: f64 = 0.05;
const LEAST_BODY: f64 = 0.25;
/// Tokens, their types and positions, a normalization and a projection.
const MOST_EMBEDDING_STEPS: usize = 5;
const MOST_TRIALS: usize = 32;
/// Above this, a view is not worth tidying.
const MOST_CARDS: usize = 400;

/// Where a closed group lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Spine,
    /// In a repeated block that is open.
    Block,
    /// In one of a row of stages that is open, to show the layer before its blocks.
    Stage,
    Panel,
}

struct Candidate {
    expandable: Expandable,
    place: Place,
    is_wanted: bool,
    importance: f64,
}

impl Author<'_> {
    pub(super) fn spine(&self, most_boxes: usize) -> Option<View> {
        let (overview, mut opening, mut candidates) = (self.overview, Opening::default(), Vec::new());
        self.enter(overview.top().inner, Place::Spine, &mut opening, &mut candidates);
        let sheet = |opening: &Opening| {
            let view = compose::whole(overview, opening);
            (view.cards.len() <= MOST_CARDS).then(|| self.tidy(view, most_boxes, false))
        };
        let (mut view, mut shown) = (sheet(&opening)?, FxHashSet::default());
        for _ in 0..MOST_TRIALS {
            let is_bare = view.cards.iter().filter(|card| card.form != Form::Pill).count() < FEWEST_BOXES;
            let rank = |&index: &usize| (candidates[index].is_wanted, (candidates[index].importance * 1e9) as u64);
            let best = (0..candidates.len()).rev().max_by_key(rank);
            let Some(best) = best.filter(|&best| is_bare || candidates[best].is_wanted) else { break };
            let Candidate { expandable, place, .. } = candidates.remove(best);
            let stack = expandable.unit().filter(|unit| unit.repeat > 1);
            // Within a block, a second stack of the same design adds nothing.
            if stack.is_some_and(|unit| place == Place::Block && !shown.insert(self.traits(unit.inner))) {
                continue;
            }
            let (mut wider, mut further) = (opening.clone(), Vec::new());
            overview.open(&mut wider, expandable);
            for group in overview.groups_of(expandable) {
                self.enter(group, if stack.is_some() { Place::Block } else { place }, &mut wider, &mut further);
            }
            if let Some(trial) = sheet(&wider).filter(|trial| trial.cards.len() <= most_boxes) {
                (opening, view) = (wider, trial);
                candidates.append(&mut further);
            }
        }
        if self.wishes.expanded.is_empty() {
            return Some(view);
        }
        self.wishes.expanded.iter().for_each(|&group| overview.expand(&mut opening, group));
        self.wishes.collapsed.iter().for_each(|&group| overview.collapse(&mut opening, group));
        sheet(&opening)
    }

    /// What is open in the panel of a block.
    pub(super) fn opening_of_panel(&self, block: Unit) -> Opening {
        let mut opening = Opening::default();
        self.enter(block.inner, Place::Panel, &mut opening, &mut Vec::new());
        opening
    }

    /// Opens what needs no box of its own in a group, and lists what else could be opened. Recurses as groups nest.
    fn enter(&self, group: GroupId, place: Place, opening: &mut Opening, candidates: &mut Vec<Candidate>) {
        let overview = self.overview;
        let expandables = self.expandables_past_loose_groups(group, opening);
        let stems: Vec<_> =
            expandables.iter().map(|expandable| expandable.unit().and_then(|unit| self.stem(unit))).collect();
        let compounds = expandables
            .iter()
            .filter(|expandable| expandable.unit().is_some_and(|unit| self.is_compound(unit)))
            .count();
        let stages = |stem: &Option<String>| -> Vec<Unit> {
            let kin = expandables.iter().zip(&stems).filter(|(_, other)| other.is_some() && *other == stem);
            kin.filter_map(|(expandable, _)| expandable.unit()).take(MOST_OPEN_STAGES + 1).collect()
        };
        for (&expandable, stem) in expandables.iter().zip(&stems) {
            let (importance, is_wanted) = match expandable {
                Expandable::Bodies(_) => {
                    (overview.priority(expandable, None), overview.priority(expandable, None) >= LEAST_BODY)
                }
                Expandable::Unit(unit) => {
                    let is_too_large = overview.outline[unit.inner].children.len() > MOST_CHILDREN;
                    if is_too_large || self.is_collapsed(unit) {
                        continue;
                    }
                    if place == Place::Stage {
                        continue;
                    }
                    if place != Place::Spine && self.is_half_a_block(unit, group) {
                        overview.open(opening, expandable);
                        self.enter(unit.inner, place, opening, candidates);
                        continue;
                    }
                    // Beside a shared expert, the others need no panel of their own.
                    if place == Place::Panel
                        && matches!(self.part(unit), Some(Part::Experts(_)))
                        && overview.outline[unit.inner].synthetic
                    {
                        overview.open(opening, expandable);
                        continue;
                    }
                    if overview.is_atom(unit.inner) {
                        continue;
                    }
                    let is_plain = self.part(unit).is_none()
                        && unit.repeat == 1
                        && (!self.has_a_junction(unit.inner) || self.is_shared_head(unit));
                    let has_room = compounds == 1 || self.is_shared_head(self.unit(group));
                    if place == Place::Panel && is_plain && self.is_compound(unit) && has_room {
                        overview.open(opening, expandable);
                        continue;
                    }
                    let kin = stages(stem);
                    if place == Place::Spine && self.has_layer_before_blocks(unit) && self.are_plain_stages(&kin) {
                        overview.open(opening, expandable);
                        self.enter(unit.inner, Place::Stage, opening, candidates);
                        continue;
                    }
                    // A first or last block that differs a little is explained by the stack beside it.
                    let is_stack = |(other, its_stem): (&Expandable, &Option<String>)| {
                        its_stem.is_some()
                            && its_stem == stem
                            && other
                                .unit()
                                .is_some_and(|it| it.repeat > 1 && self.traits(it.inner) == self.traits(unit.inner))
                    };
                    let stays_closed =
                        kin.len() >= ROW_OF_STAGES || unit.repeat == 1 && expandables.iter().zip(&stems).any(is_stack);
                    (overview.importance(unit.inner), self.opens_in_place(unit, place, stays_closed))
                }
            };
            candidates.push(Candidate { expandable, place, is_wanted, importance });
        }
    }

    /// Whether they are a few, and each is a run of blocks with at most a layer before it.
    fn are_plain_stages(&self, stages: &[Unit]) -> bool {
        let is_plain = |&stage: &Unit| self.is_run(stage) || self.has_layer_before_blocks(stage);
        (ROW_OF_STAGES..=MOST_OPEN_STAGES).contains(&stages.len()) && stages.iter().all(is_plain)
    }

    fn is_run(&self, unit: Unit) -> bool {
        self.is_compound(unit) && (unit.repeat > 1 || self.overview.blocks(unit) > 1)
    }

    /// As where patches are merged or embedded anew, and perhaps with a normalization after the blocks.
    fn has_layer_before_blocks(&self, stage: Unit) -> bool {
        let outline = self.overview.outline;
        let members: Vec<_> = outline.subgroups(stage.inner).map(|inner| self.unit(inner)).collect();
        let is_layer = |unit: Unit| !self.is_compound(unit) || outline.describe_row(unit.inner).is_some();
        matches!(members[..], [first, run] | [first, run, _] if is_layer(first) && self.is_run(run))
            && members.iter().skip(2).all(|&last| !self.is_compound(last))
            && stage.repeat == 1
            && !self.has_a_junction(stage.inner)
    }

    fn expandables_past_loose_groups(&self, group: GroupId, opening: &mut Opening) -> Vec<Expandable> {
        let mut expandables = Vec::new();
        for expandable in self.overview.expandables_in(group) {
            match expandable.unit().filter(|&unit| self.is_loose(unit)) {
                Some(unit) => {
                    self.overview.open(opening, expandable);
                    expandables.extend(self.expandables_past_loose_groups(unit.inner, opening));
                }
                None => expandables.push(expandable),
            }
        }
        expandables
    }

    /// Whether it holds a residual sum, or a modulation, that the block around it would otherwise seem to lack.
    pub(super) fn is_half_a_block(&self, unit: Unit, block: GroupId) -> bool {
        let Overview { outline, .. } = self.overview;
        let is_half =
            |half: &Unit| half.repeat == 1 && outline[half.inner].children.len() <= 4 && self.hides_a_skip(half.inner);
        if unit.repeat == 1
            && outline[block].part.is_none()
            && self.part(unit).is_none()
            && self.traits(unit.inner).attends()
        {
            // So does a row of such halves, as self-attention and cross-attention are.
            let halves = self.compounds_in(unit.inner);
            if halves.len() == outline[unit.inner].children.len() && halves.len() == 2 && halves.iter().all(is_half) {
                return true;
            }
        }
        let modulates = |inner: GroupId| outline[inner].part.as_deref() == Some(&Part::Modulation);
        if unit.repeat == 1
            && self.traits(block).attends()
            && outline.subgroups(unit.inner).any(modulates)
            && !self.traits(unit.inner).attends()
        {
            return true;
        }
        let is_in_stage = outline[block].blocks > 1 && !self.traits(block).attends();
        let is_numbered = is_in_stage || self.stem(unit).is_some() && outline.subgroups(unit.inner).count() > 3;
        let is_alone = unit.repeat == 1 && !is_numbered && outline[unit.inner].children.len() <= 4;
        is_alone && outline[block].part.is_none() && self.part(unit).is_none() && self.hides_a_skip(unit.inner)
    }

    fn opens_in_place(&self, unit: Unit, place: Place, stays_closed: bool) -> bool {
        let importance = self.overview.importance(unit.inner);
        if !self.is_compound(unit) || self.part(unit).is_some() {
            return false;
        }
        let compounds = self.compounds_in(unit.inner);
        match (unit.repeat > 1, place) {
            (false, Place::Spine) if self.joins_resolutions(unit) && !self.is_shared_head(unit) => true,
            _ if stays_closed => false,
            (true, Place::Spine) => {
                importance >= LEAST_STACK && (!compounds.is_empty() || self.has_a_junction(unit.inner))
            }
            (true, _) => !compounds.is_empty(),
            (false, Place::Spine) if compounds.is_empty() => {
                let parts = self.overview.outline.parts_within(unit.inner).unwrap_or_default();
                let is_embedding = parts.len() <= MOST_EMBEDDING_STEPS && parts.iter().any(|(part, _)| part.embeds());
                let is_summed_up = self.overview.outline.describe_row(unit.inner).is_some();
                is_embedding || importance >= LEAST_ROW && !self.has_a_junction(unit.inner) && !is_summed_up
            }
            (false, Place::Spine) => importance >= LEAST_MODULE && !self.is_shared_head(unit),
            (false, _) => false,
        }
    }

    /// What a numbered module has in common with the others of its list.
    pub(super) fn stem(&self, unit: Unit) -> Option<String> {
        let (title, _) = self.is_compound(unit).then(|| self.overview.heading(unit))?;
        let is_unnamed = unit.groups(self.overview.outline).all(|id| self.overview.outline[id].synthetic);
        let number = title.find(|c: char| c.is_ascii_digit()).or(is_unnamed.then_some(title.len()))?;
        Some(title[..number].to_owned())
    }

    /// Whether all its layers are run on several inputs side by side.
    pub(super) fn is_shared_head(&self, unit: Unit) -> bool {
        self.overview.uses_of_all(unit) > 1
    }

    /// Whether it reads feature maps of three sizes or more, as the neck or head of a detector does.
    pub(super) fn joins_resolutions(&self, unit: Unit) -> bool {
        let Overview { facts, outline, .. } = self.overview;
        let convolutions =
            outline.visible(unit.inner).iter().filter(|&&it| facts.model.op(it).kind == Kind::Convolution);
        let inputs = convolutions.filter_map(|&node| facts.roles.source(facts.model[node].input(0)?));
        let is_outside = |&value: &ValueId| {
            facts.model[value].producer().is_none_or(|it| outline.position(unit.inner, it).is_none())
        };
        inputs.filter(is_outside).filter_map(|value| self.resolution(value)).collect::<FxHashSet<_>>().len() >= 3
    }
}
