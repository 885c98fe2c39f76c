//! Opens groups by importance until a page is full.

use opscope_passes::modules::{GroupId, GroupKind, Repeat};
use rustc_hash::FxHashSet;

use super::{Load, Opening, Overview, opening::Expandable};
use crate::{Form, View};

/// No more views than this are laid out on trial.
const MOST_TRIALS: usize = 48;
/// With fewer boxes than this a picture says nothing, and a group is opened even if the page overflows.
const FEWEST_BOXES: usize = 5;
/// How far the page may overflow then.
const OVERFLOW: usize = 3;
/// How much of the model a group must carry to be opened: little on an empty page, and more as it fills.
const LEAST_IMPORTANCE: (f64, f64) = (0.01, 0.14);
/// A repeated block that carries this much is opened before anything else.
const CENTREPIECE: f64 = 0.12;
/// Groups found by structure hold the details between an author's modules, which matter less.
const SYNTHETIC: f64 = 0.3;

/// Each level further from the centrepiece waits this much longer, so that a figure is about equally deep throughout.
const DEEPER: f64 = 0.5;
/// A condensed figure is there to show all main parts, so in it depth waits longer still.
const DEEPER_IF_CONDENSED: f64 = 0.2;
/// An outermost module that carries this much is a main part.
const MAIN_PART: f64 = 0.15;

/// The room for a picture.
pub struct Page<'a> {
    pub width: u32,
    pub height: u32,
    pub boxes: usize,
    /// Lays a view out, and gives its width and height.
    pub measure: &'a dyn Fn(&View) -> (u32, u32),
}

impl Page<'_> {
    pub fn holds(&self, view: &View) -> bool {
        view.cards.len() <= self.boxes && {
            let (width, height) = (self.measure)(view);
            width <= self.width && height <= self.height
        }
    }
}

impl Overview<'_> {
    /// The most telling opening that fits the page.
    pub fn fill(&self, page: &Page<'_>) -> Opening {
        self.fill_from(Opening::default(), page).0
    }

    /// The same, but condensed if that makes room for more of the model's main parts. Not every operator then has a
    /// card of its own to select or to colour.
    pub fn fill_tightly(&self, page: &Page<'_>) -> Opening {
        let (plain, closed) = self.fill_from(Opening::default(), page);
        let condensed = (closed > 0.0).then(|| self.fill_from(Opening::condensed(), page));
        condensed.filter(|&(_, still_closed)| still_closed < closed).map_or(plain, |(opening, _)| opening)
    }

    /// Also returns the importance of the main parts for which there was no room.
    fn fill_from(&self, mut opening: Opening, page: &Page<'_>) -> (Opening, f64) {
        let mut view = self.view(&opening);
        if view.cards.len() > page.boxes * OVERFLOW {
            return (opening, 0.0);
        }
        let deeper = if opening.is_condensed { DEEPER_IF_CONDENSED } else { DEEPER };
        let mut size = (page.measure)(&view);
        let centrepiece = self.centrepiece();
        let ranked = |expandables: Vec<Expandable>, nearness: f64| {
            expandables
                .into_iter()
                .map(move |expandable| (self.priority(expandable, centrepiece), nearness, expandable))
        };
        let urgency = |&(priority, nearness, _): &(f64, f64, Expandable)| priority * nearness;
        let mut expandables: Vec<_> = ranked(self.expandables_in(self.top().inner), 1.0).collect();
        let (mut shown, mut trials, mut closed) = (FxHashSet::default(), 0, Vec::new());
        while trials < MOST_TRIALS {
            let Some(best) = (0..expandables.len())
                .rev()
                .max_by(|&a, &b| urgency(&expandables[a]).total_cmp(&urgency(&expandables[b])))
            else {
                break;
            };
            let (priority, nearness, expandable) = expandables.remove(best);
            let is_bare = view.cards.iter().filter(|card| card.form != Form::Pill).count() < FEWEST_BOXES;
            let slack = if is_bare { OVERFLOW } else { 1 };
            let added: usize = self.groups_of(expandable).iter().map(|&group| self.outline[group].children.len()).sum();
            let fullness = view.cards.len() as f64 / page.boxes as f64;
            let least = LEAST_IMPORTANCE.0 + LEAST_IMPORTANCE.1 * fullness * fullness;
            let is_dull = expandable.unit().is_some_and(|unit| self.is_atom(unit.inner)) || priority < least;
            let look = expandable.unit().and_then(|unit| self.look(unit));
            if (is_dull && !is_bare) || look.is_some_and(|look| shown.contains(&look)) {
                continue;
            }
            let is_main_part =
                nearness == 1.0 && priority >= MAIN_PART && expandable.unit().is_some_and(|it| it.repeat == 1);
            closed.push(if is_main_part { priority } else { 0.0 });
            if !opening.is_condensed && view.cards.len() + added > page.boxes * slack + 1 {
                continue;
            }
            trials += 1;
            let mut wider = opening.clone();
            self.open(&mut wider, expandable);
            let trial = self.view(&wider);
            if trial.cards.len() > page.boxes * slack {
                continue;
            }
            // A page that already overflows one way may still take more the other way.
            let (width, height) = (page.measure)(&trial);
            if width <= size.0.max(page.width * slack as u32) && height <= size.1.max(page.height * slack as u32) {
                (opening, view, size) = (wider, trial, (width, height));
                shown.extend(look);
                closed.pop();
                let nearness = if priority > 1.0 { nearness } else { nearness * deeper };
                expandables.extend(ranked(self.expandables_behind(expandable), nearness));
            }
        }
        (opening, closed.iter().sum())
    }

    /// The repeated block that carries most of the model. It is what an author would draw opened.
    fn centrepiece(&self) -> Option<GroupId> {
        let within = |group: GroupId| self.outline.ancestors(group).any(|outer| outer == self.root);
        let runs = self.outline.groups().rev().filter(|(_, group)| group.kind == GroupKind::Repeat(Repeat::Sequential));
        let blocks = runs.filter(|&(id, _)| within(id)).filter_map(|(id, _)| self.folding.shown(self.outline, id));
        let block = blocks.max_by(|&a, &b| self.importance(a).total_cmp(&self.importance(b)))?;
        // A block that only wraps one module in a residual sum is shown by showing that module.
        let core = |&block: &GroupId| {
            let is_core =
                |&inner: &GroupId| self.importance(inner) > 0.8 * self.importance(block) && !self.is_atom(inner);
            self.outline.subgroups(block).find(is_core).filter(|_| self.outline[block].children.len() <= 2)
        };
        std::iter::successors(
            Some(block).filter(|&block| self.importance(block) > CENTREPIECE && !self.is_outweighed(block)),
            core,
        )
        .last()
    }

    /// Whether a module beside the block, or beside a group around it, does far more of the work.
    fn is_outweighed(&self, block: GroupId) -> bool {
        let path: Vec<_> = self.outline.ancestors(block).collect();
        let mut others =
            path[1..].iter().flat_map(|&outer| self.outline.subgroups(outer)).filter(|other| !path.contains(other));
        others.any(|other| !self.outline[other].synthetic && self.loads[other].macs > 2.0 * self.loads[block].macs)
    }

    pub(super) fn priority(&self, expandable: Expandable, centrepiece: Option<GroupId>) -> f64 {
        match expandable {
            Expandable::Unit(unit) => {
                let leads_there =
                    centrepiece.is_some_and(|block| self.outline.ancestors(block).any(|outer| outer == unit.outer));
                let is_detail = self.outline[unit.inner].synthetic && !self.has_learned_weights(unit.inner);
                self.importance(unit.inner) * if is_detail { SYNTHETIC } else { 1.0 } + f64::from(leads_there)
            }
            Expandable::Bodies(node) if self.facts.roles.effective(self.facts.model, node) != Some(node) => 0.0,
            Expandable::Bodies(node) => self.blend(self.load_of(node), 0.0),
        }
    }

    pub(super) fn importance(&self, group: GroupId) -> f64 {
        // Instances that share their weights hold no more parameters than one does.
        let growth = |outer: GroupId| {
            let each = self.outline[self.folding.shown(self.outline, outer)?].parameters;
            Some(self.outline[outer].parameters as f64 / each.max(1) as f64)
        };
        let copies: f64 = self.outline.ancestors(group).skip(1).filter_map(growth).product();
        self.blend(self.loads[group], self.outline[group].parameters as f64 * copies)
    }

    /// A mean of a part's shares of cost, parameters and operators.
    fn blend(&self, load: Load, parameters: f64) -> f64 {
        let whole = self.loads[self.root];
        let parts = [
            (load.macs, whole.macs, 0.45),
            (parameters, self.outline[self.root].parameters as f64, 0.35),
            (load.operators as f64, whole.operators as f64, 0.2),
        ];
        let known = || parts.iter().filter(|part| part.1 > 0.0);
        let weights: f64 = known().map(|part| part.2).sum();
        known().map(|(part, whole, weight)| (part / whole).min(1.0) * weight / weights).sum()
    }
}
