//! What a card may show in place of something that has none of its own.

use opscope_ir::NodeId;
use opscope_passes::modules::GroupId;

use super::{Overview, surroundings::own_nodes};
use crate::Subject;

impl Overview<'_> {
    /// Whether something is among the operators that a card counts. Plumbing is not.
    pub(crate) fn counts(&self, subject: Subject) -> bool {
        !matches!(subject, Subject::Node(node) if !self.facts.roles.is_visible(node))
    }

    /// A group's counterpart in the drawn instances of the repeats around it.
    pub(crate) fn drawn_for(&self, group: GroupId) -> GroupId {
        let outline = self.outline;
        let Some(&node) = outline.visible(group).first() else { return group };
        let levels = outline.ancestors(outline.group_of(node)).take_while(|&inner| inner != group).count();
        outline.ancestors(outline.group_of(self.twins.node(node))).nth(levels).unwrap_or(group)
    }

    /// The groups in the picture, with those of bodies.
    pub(crate) fn groups(&self) -> &[GroupId] {
        &self.groups
    }

    /// The operators in those groups, hidden ones too.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.groups.iter().flat_map(|&group| own_nodes(self.outline, group))
    }

    /// The group that holds something, unless it is a value.
    pub(crate) fn home(&self, subject: Subject) -> Option<GroupId> {
        match subject {
            Subject::Node(node) => Some(self.outline.group_of(node)),
            Subject::Group(group) => Some(group),
            Subject::Value(_) | Subject::None => None,
        }
    }

    /// Nearest first: the counterpart in the drawn instance of a repeat, then the groups around it.
    pub(crate) fn stand_ins(&self, subject: Subject) -> Vec<Subject> {
        let outline = self.outline;
        let (own, home) = match subject {
            Subject::Node(node) => {
                let twin = self.twins.node(node);
                (Some(Subject::Node(twin)), outline.group_of(twin))
            }
            Subject::Group(group) => (None, group),
            Subject::Value(_) | Subject::None => return vec![subject],
        };
        // In a checkpoint, a group's own weights share a card.
        let weights = |group: GroupId| outline[group].weights.first().filter(|_| own.is_none()).copied();
        let around =
            |group| weights(group).map(Subject::Value).into_iter().chain(outline.ancestors(group).map(Subject::Group));
        own.into_iter().chain(around(home)).chain(around(self.folding.canonical(outline, home))).collect()
    }
}
