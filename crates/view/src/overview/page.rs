//! Opens groups by importance until a page is full.

use std::hash::BuildHasher;

use opscope_passes::modules::{Child, GroupId, GroupKind, Repeat};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Opening, Overview, opening::Door};
use crate::{Form, View};

/// No more views than this are laid out on trial.
const MOST_TRIALS: usize = 48;
/// With fewer boxes than this a picture says nothing, and a group is opened even if the page overflows.
const FEWEST_BOXES: usize = 5;
/// How far the page may overflow then.
const OVERFLOW: usize = 3;
/// A group that carries less of the model than this stays closed, however much room there is.
const LEAST_IMPORTANCE: f64 = 0.015;

/// Everyone knows what is inside these.
const ATOMS: &[&str] =
    &["Linear", "Embedding", "Norm", "GELU", "SiLU", "Swish", "Activation", "Conv1D", "Conv1d", "Conv2d"];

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
        let mut opening = Opening::default();
        let mut view = self.view(&opening);
        if view.cards.len() > page.boxes * OVERFLOW {
            return opening;
        }
        let mut size = (page.measure)(&view);
        let centrepiece = self.centrepiece();
        let mut doors = self.doors_in(self.top().inner);
        let (mut shown, mut trials) = (FxHashSet::default(), 0);
        while trials < MOST_TRIALS {
            let rank = |&index: &usize| self.priority(doors[index], centrepiece);
            let Some(best) = (0..doors.len()).rev().max_by(|a, b| rank(a).total_cmp(&rank(b))) else { break };
            let door = doors.remove(best);
            let is_bare = view.cards.iter().filter(|card| card.form != Form::Pill).count() < FEWEST_BOXES;
            let slack = if is_bare { OVERFLOW } else { 1 };
            let added: usize = self.rooms(door).iter().map(|&room| self.outline[room].children.len()).sum();
            let is_dull = self.is_atom(door) || self.priority(door, centrepiece) < LEAST_IMPORTANCE;
            let look = self.look(door);
            if (is_dull && !is_bare)
                || view.cards.len() + added > page.boxes * slack + 1
                || look.is_some_and(|look| shown.contains(&look))
            {
                continue;
            }
            trials += 1;
            let mut wider = opening.clone();
            self.open_door(&mut wider, door);
            let trial = self.view(&wider);
            if trial.cards.len() > page.boxes * slack {
                continue;
            }
            // A page that already overflows one way may still take more the other way.
            let (width, height) = (page.measure)(&trial);
            if width <= size.0.max(page.width * slack as u32) && height <= size.1.max(page.height * slack as u32) {
                (opening, view, size) = (wider, trial, (width, height));
                shown.extend(look);
                doors.extend(self.doors_behind(door));
            }
        }
        opening
    }

    /// The repeated block that carries most of the model. It is what an author would draw opened.
    fn centrepiece(&self) -> Option<GroupId> {
        let within = |group: GroupId| self.outline.ancestors(group).any(|outer| outer == self.root);
        let runs = self.outline.groups().rev().filter(|(_, group)| group.kind == GroupKind::Repeat(Repeat::Sequential));
        let blocks = runs.filter(|&(id, _)| within(id)).filter_map(|(id, _)| self.folding.shown(self.outline, id));
        blocks
            .max_by(|&a, &b| self.importance(a).total_cmp(&self.importance(b)))
            .filter(|&block| self.importance(block) > 0.1)
    }

    fn priority(&self, door: Door, centrepiece: Option<GroupId>) -> f64 {
        match door {
            Door::Unit(unit) => {
                let leads_there =
                    centrepiece.is_some_and(|block| self.outline.ancestors(block).any(|outer| outer == unit.outer));
                self.importance(unit.inner) + f64::from(leads_there)
            }
            Door::Bodies(node) => self.blend(self.load_of(node), 0),
        }
    }

    fn importance(&self, group: GroupId) -> f64 {
        let folded =
            self.outline.ancestors(group).skip(1).filter(|&outer| self.folding.shown(self.outline, outer).is_some());
        let copies =
            folded.fold(1, |copies: u64, outer| copies.saturating_mul(self.outline[outer].children.len() as u64));
        self.blend(self.loads[group], self.outline[group].parameters.saturating_mul(copies))
    }

    /// The mean of a part's shares of cost, parameters and operators.
    fn blend(&self, load: super::Load, parameters: u64) -> f64 {
        let whole = self.loads[self.root];
        let parts = [
            (load.macs, whole.macs),
            (parameters as f64, self.outline[self.root].parameters as f64),
            (load.operators as f64, whole.operators as f64),
        ];
        let shares = || parts.iter().filter(|part| part.1 > 0.0).map(|part| (part.0 / part.1).min(1.0));
        shares().sum::<f64>() / shares().count().max(1) as f64
    }

    pub(super) fn is_atom(&self, door: Door) -> bool {
        let Door::Unit(unit) = door else { return false };
        let group = &self.outline[unit.inner];
        let has_layers =
            self.outline.subgroups(unit.inner).filter(|&inner| self.outline[inner].parameters > 0).count() > 1;
        !has_layers && ATOMS.iter().any(|atom| group.class.ends_with(atom))
    }

    /// Equal for blocks that would look the same opened but for their sizes. A mere list of modules has none.
    fn look(&self, door: Door) -> Option<u64> {
        let Door::Unit(unit) = door else { return None };
        let group = &self.outline[unit.inner];
        let is_list = |child: &Child| matches!(*child, Child::Group(inner) if self.outline[inner].name.ends_with(|c: char| c.is_ascii_digit()));
        let mut kinds: Vec<_> = (group.children.iter())
            .map(|child| match *child {
                Child::Node(node) => self.facts.model.op(node).name.as_str(),
                Child::Group(inner) => self.outline[inner].class.as_str(),
            })
            .collect();
        kinds.sort_unstable();
        kinds.dedup();
        (!group.children.iter().all(is_list)).then(|| FxBuildHasher.hash_one((&group.class, kinds)))
    }
}
