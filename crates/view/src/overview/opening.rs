//! Which groups are open.

use opscope_ir::{GraphId, NodeId, Owner};
use opscope_passes::modules::{Child, GroupId};
use rustc_hash::FxHashSet;

use super::{Overview, folding::Unit};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Opening {
    /// The root of a node's first body stands for all its bodies.
    groups: FxHashSet<GroupId>,
    /// Whether light operators share the card before them.
    pub(super) is_condensed: bool,
}

impl Opening {
    pub(super) fn condensed() -> Self {
        Self { is_condensed: true, ..Self::default() }
    }
}

/// Something closed that can be opened.
#[derive(Clone, Copy)]
pub(super) enum Expandable {
    Unit(Unit),
    Bodies(NodeId),
}

impl Expandable {
    pub fn unit(self) -> Option<Unit> {
        match self {
            Self::Unit(unit) => Some(unit),
            Self::Bodies(_) => None,
        }
    }
}

impl Overview<'_> {
    /// Opens this many levels.
    pub fn open_to_depth(&self, depth: u32) -> Opening {
        self.open_while(depth, |_| true)
    }

    /// Opens everything but linear layers, normalizations and their like.
    pub fn open_all_but_atoms(&self) -> Opening {
        self.open_while(u32::MAX, |expandable| expandable.unit().is_none_or(|unit| !self.is_atom(unit.inner)))
    }

    fn open_while(&self, depth: u32, wanted: impl Fn(Expandable) -> bool) -> Opening {
        let mut opening = Opening::default();
        let mut expandables = self.expandables_in(self.top().inner);
        for _ in 0..depth {
            expandables.retain(|&expandable| wanted(expandable));
            if expandables.is_empty() {
                break;
            }
            expandables.iter().for_each(|&expandable| self.open(&mut opening, expandable));
            expandables = expandables.into_iter().flat_map(|expandable| self.expandables_behind(expandable)).collect();
        }
        opening
    }

    /// Opens a group and all around it.
    pub fn expand(&self, opening: &mut Opening, group: GroupId) {
        let model = self.facts.model;
        let mut next = Some(self.folding.unit(self.outline, group).inner);
        while let Some(inner) = next {
            let around: Vec<_> = self.outline.ancestors(inner).collect();
            opening.groups.extend(around.iter().map(|&group| self.key(group)));
            let graph = self.outline.visible(inner).first().map_or(GraphId::MAIN, |&node| model[node].graph);
            next = None;
            if let Owner::Node(owner) = model[graph].owner {
                self.open(opening, Expandable::Bodies(owner));
                next = Some(self.outline.group_of(owner));
            }
        }
    }

    pub fn collapse(&self, opening: &mut Opening, group: GroupId) {
        if self.outline[group].parent.is_none() {
            opening.groups.remove(&group);
        }
        opening.groups.remove(&self.key(self.folding.unit(self.outline, group).inner));
    }

    /// The unit that fills the picture. It is always open.
    pub(super) fn top(&self) -> Unit {
        let unit = self.folding.unit(self.outline, self.root);
        // A model that is one repeat can still be closed.
        let is_model =
            self.outline[self.root].parent.is_none() && self.folding.shown(self.outline, self.root).is_none();
        if is_model && unit.repeat > 1 { Unit { inner: self.root, repeat: 1, ..unit } } else { unit }
    }

    pub(super) fn is_open(&self, opening: &Opening, expandable: Expandable) -> bool {
        self.key_of(expandable).is_some_and(|key| opening.groups.contains(&key))
    }

    pub(super) fn open(&self, opening: &mut Opening, expandable: Expandable) {
        opening.groups.extend(self.key_of(expandable));
    }

    /// The groups whose children appear when it opens.
    pub(super) fn groups_of(&self, expandable: Expandable) -> Vec<GroupId> {
        match expandable {
            Expandable::Unit(unit) => vec![unit.inner],
            Expandable::Bodies(node) => {
                self.facts.model[node].bodies().map(|(_, body)| self.outline.root(body)).collect()
            }
        }
    }

    pub(super) fn expandables_behind(&self, expandable: Expandable) -> Vec<Expandable> {
        self.groups_of(expandable).into_iter().flat_map(|group| self.expandables_in(group)).collect()
    }

    pub(super) fn expandables_in(&self, group: GroupId) -> Vec<Expandable> {
        let expandable = |child: &Child| match *child {
            Child::Node(node) => Expandable::Bodies(node),
            Child::Group(group) => {
                let unit = self.folding.unit(self.outline, group);
                unit.only_node(self.outline).map_or(Expandable::Unit(unit), Expandable::Bodies)
            }
        };
        self.outline[group]
            .children
            .iter()
            .map(expandable)
            .filter(|&expandable| self.key_of(expandable).is_some())
            .collect()
    }

    fn key_of(&self, expandable: Expandable) -> Option<GroupId> {
        match expandable {
            Expandable::Unit(unit) => (!self.outline[unit.inner].children.is_empty()).then(|| self.key(unit.inner)),
            Expandable::Bodies(node) => self.facts.model[node].bodies().next().map(|(_, body)| self.outline.root(body)),
        }
    }

    fn key(&self, group: GroupId) -> GroupId {
        self.folding.canonical(self.outline, group)
    }
}
