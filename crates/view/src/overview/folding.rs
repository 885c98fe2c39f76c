//! How repeats are drawn, and which groups share one box.

use opscope_ir::{EntityRef, NodeId};
use opscope_passes::modules::{Child, GroupId, GroupKind, Outline};
use rustc_hash::{FxHashMap, FxHashSet};

/// By default, each repeat is drawn as its first instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folding {
    unroll_all: bool,
    unrolled: FxHashSet<GroupId>,
    shown: FxHashMap<GroupId, GroupId>,
}

/// Groups that only wrap one another are drawn as one box or frame.
#[derive(Clone, Copy)]
pub struct Unit {
    pub outer: GroupId,
    /// The group whose children the frame holds.
    pub inner: GroupId,
    /// How many instances `inner` stands for within `outer`.
    pub repeat: u32,
}

impl Folding {
    /// Draws every instance of every repeat.
    pub fn unrolled() -> Self {
        Self { unroll_all: true, ..Self::default() }
    }

    /// Draws the instances that hold this group. A repeat of which another instance was asked for is unrolled.
    pub fn reveal(&mut self, outline: &Outline, group: GroupId) {
        for (instance, repeat) in instances_around(outline, group) {
            if *self.shown.entry(repeat).or_insert(instance) != instance {
                self.unrolled.insert(repeat);
            }
        }
    }

    /// Draws the instances that hold this group, in place of any others.
    pub fn switch_to(&mut self, outline: &Outline, group: GroupId) {
        self.shown.extend(instances_around(outline, group).map(|(instance, repeat)| (repeat, instance)));
    }

    /// The instance that is drawn for a repeat, unless all are.
    pub fn shown(&self, outline: &Outline, group: GroupId) -> Option<GroupId> {
        let is_folded = outline[group].kind != GroupKind::Module && !self.unroll_all && !self.unrolled.contains(&group);
        self.shown.get(&group).copied().or_else(|| outline.subgroups(group).next()).filter(|_| is_folded)
    }

    /// Whether a group is in the drawn instance of every repeat around it.
    pub(super) fn draws(&self, outline: &Outline, group: GroupId) -> bool {
        instances_around(outline, group)
            .all(|(instance, repeat)| self.shown(outline, repeat).is_none_or(|it| it == instance))
    }

    /// One id for a group and its counterparts in all other instances, so that they open and close together.
    pub fn canonical(&self, outline: &Outline, group: GroupId) -> GroupId {
        let folded = instances_around(outline, group).filter(|&(_, repeat)| self.shown(outline, repeat).is_some());
        // Ids are in preorder, and instances have equal trees; the first follows its repeat.
        GroupId::new(
            group.index() - folded.map(|(instance, repeat)| instance.index() - repeat.index() - 1).sum::<usize>(),
        )
    }

    /// Whether a group opens to more than the card that it is drawn as.
    pub fn opens(&self, outline: &Outline, group: GroupId) -> bool {
        let unit = self.unit(outline, group);
        unit.only_node(outline).is_none() && !outline[unit.inner].children.is_empty()
    }

    /// Whether it does, and is not merely wrapped by its parent.
    pub fn opens_apart(&self, outline: &Outline, group: GroupId) -> bool {
        let inner = |group| self.unit(outline, group).inner;
        self.opens(outline, group) && outline[group].parent.is_none_or(|parent| inner(parent) != inner(group))
    }

    pub(super) fn unit(&self, outline: &Outline, outer: GroupId) -> Unit {
        let mut unit = Unit { outer, inner: outer, repeat: 1 };
        loop {
            let group = &outline[unit.inner];
            match (self.shown(outline, unit.inner), &group.children[..]) {
                (Some(instance), all) => {
                    (unit.inner, unit.repeat) = (instance, unit.repeat.saturating_mul(all.len() as u32))
                }
                (None, &[Child::Group(only)]) if group.parameters == outline[only].parameters => unit.inner = only,
                _ => return unit,
            }
        }
    }
}

impl Unit {
    /// The one node that it holds, if that is all.
    pub fn only_node(self, outline: &Outline) -> Option<NodeId> {
        match outline[self.inner].children[..] {
            [Child::Node(node)] => Some(node),
            _ => None,
        }
    }

    /// From `inner` out to `outer`.
    pub fn groups(self, outline: &Outline) -> impl Iterator<Item = GroupId> {
        outline.ancestors(self.inner).take_while(move |&group| group >= self.outer)
    }
}

/// Each instance that is or holds the group, with its repeat.
fn instances_around(outline: &Outline, group: GroupId) -> impl Iterator<Item = (GroupId, GroupId)> {
    let with_parent = outline.ancestors(group).filter_map(|group| Some((group, outline[group].parent?)));
    with_parent.filter(|&(_, parent)| outline[parent].kind != GroupKind::Module)
}
