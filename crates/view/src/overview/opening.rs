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
pub(super) enum Door {
    Unit(Unit),
    Bodies(NodeId),
}

impl Door {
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
        self.open_while(u32::MAX, |door| door.unit().is_none_or(|unit| !self.is_atom(unit.inner)))
    }

    fn open_while(&self, depth: u32, wanted: impl Fn(Door) -> bool) -> Opening {
        let mut opening = Opening::default();
        let mut doors = self.doors_in(self.top().inner);
        for _ in 0..depth {
            doors.retain(|&door| wanted(door));
            if doors.is_empty() {
                break;
            }
            doors.iter().for_each(|&door| self.open_door(&mut opening, door));
            doors = doors.into_iter().flat_map(|door| self.doors_behind(door)).collect();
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
                self.open_door(opening, Door::Bodies(owner));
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

    pub(super) fn is_open(&self, opening: &Opening, door: Door) -> bool {
        self.door_key(door).is_some_and(|key| opening.groups.contains(&key))
    }

    pub(super) fn open_door(&self, opening: &mut Opening, door: Door) {
        opening.groups.extend(self.door_key(door));
    }

    /// The groups whose children appear when a door opens.
    pub(super) fn rooms(&self, door: Door) -> Vec<GroupId> {
        match door {
            Door::Unit(unit) => vec![unit.inner],
            Door::Bodies(node) => self.facts.model[node].bodies().map(|(_, body)| self.outline.root(body)).collect(),
        }
    }

    pub(super) fn doors_behind(&self, door: Door) -> Vec<Door> {
        self.rooms(door).into_iter().flat_map(|room| self.doors_in(room)).collect()
    }

    pub(super) fn doors_in(&self, group: GroupId) -> Vec<Door> {
        let door = |child: &Child| match *child {
            Child::Node(node) => Door::Bodies(node),
            Child::Group(group) => {
                let unit = self.folding.unit(self.outline, group);
                unit.only_node(self.outline).map_or(Door::Unit(unit), Door::Bodies)
            }
        };
        self.outline[group].children.iter().map(door).filter(|&door| self.door_key(door).is_some()).collect()
    }

    fn door_key(&self, door: Door) -> Option<GroupId> {
        match door {
            Door::Unit(unit) => (!self.outline[unit.inner].children.is_empty()).then(|| self.key(unit.inner)),
            Door::Bodies(node) => self.facts.model[node].bodies().next().map(|(_, body)| self.outline.root(body)),
        }
    }

    fn key(&self, group: GroupId) -> GroupId {
        self.folding.canonical(self.outline, group)
    }
}
