//! The finished tree.

use std::{
    ops::{AddAssign, Index, Range},
    sync::Arc,
};

use opscope_ir::{Category, GraphId, Model, NodeId, PrimaryMap, SecondaryMap, ValueId};
use rustc_hash::FxHashMap;

use super::{
    Flow, Roles,
    assemble::Assembler,
    checkpoint,
    equality::fingerprint::Fingerprints,
    grouping::{Arranger, pieces::Pieces},
    roles::graphs_outside_in,
    scopes::{calls::Splitter, placement::Placer},
};
use crate::{
    costs::Attribution,
    patterns::{Part, Patterns},
    shapes::Shapes,
};

opscope_ir::ids! {
    /// Ids are in preorder: a group comes before all that it holds.
    GroupId "m",
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum GroupKind {
    #[default]
    Module,
    /// Its children are its instances: two or more groups of equal structure.
    Repeat(Repeat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repeat {
    /// Each instance reads the one before it, all in the same way.
    Sequential,
    /// No instance depends on another.
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Child {
    Node(NodeId),
    Group(GroupId),
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub kind: GroupKind,
    /// A graph's root has none.
    pub parent: Option<GroupId>,
    /// `self_attn`, `layers.0`, or for a repeat `layers.0–31`. Each call of a module has that module's name.
    pub name: String,
    /// The dotted path from the top module.
    pub path: String,
    /// Whether the group was found by structure, so that its name is not the author's.
    pub synthetic: bool,
    /// As the file records it, else as recognised, else empty. A repeat has that of its instances.
    pub class: String,
    /// What all of it was recognised as. A repeat has none: its instances do.
    pub part: Option<Arc<Part>>,
    /// For a stage, how many of the author's blocks it holds in a row, equal or not. Else 0.
    pub blocks: u32,
    pub category: Category,
    /// Visible nodes and groups, in topological order.
    pub children: Vec<Child>,
    /// The hidden nodes that serve this group's own nodes.
    pub hidden: Vec<NodeId>,
    /// The weights that this group's own nodes read or, in a checkpoint, that it holds.
    pub weights: Vec<ValueId>,
    /// All operators in it: visible, hidden and in bodies.
    pub operators: u64,
    /// The elements of all weights in it, a shared one counted once.
    pub parameters: u64,
    /// The size of those weights.
    pub weight_bytes: u64,
    /// Equal for groups of this model whose subgroups, visible operators, attributes, weight shapes and wiring are.
    pub structure: u64,
    pub(super) visible: Range<u32>,
    /// Whether it is simple parts in one row, with no branch or skip.
    pub(super) is_row_of_layers: bool,
}

/// The groups of every graph of a model.
///
/// Each node is in exactly one group of its own graph. Among the children of a group, dependencies through
/// [`Roles::source`] run from earlier to later, unless the graph itself has a cycle.
#[derive(Default)]
pub struct Outline {
    pub(super) groups: PrimaryMap<GroupId, Group>,
    pub(super) roots: SecondaryMap<GraphId, Option<GroupId>>,
    pub(super) homes: SecondaryMap<NodeId, Option<GroupId>>,
    /// All visible nodes in preorder, and each one's place in that list.
    pub(super) visible: Vec<NodeId>,
    pub(super) places: SecondaryMap<NodeId, u32>,
    pub(super) parts: FxHashMap<NodeId, Arc<Part>>,
    /// The parts that modules cut across, with their nodes, by the last of those.
    pub(super) cut_parts: FxHashMap<NodeId, (Arc<Part>, Vec<NodeId>)>,
    /// Whether any attention has a window, so that it is worth saying which has none.
    pub(super) has_windows: bool,
}

impl Outline {
    pub fn new(model: &Model, roles: &Roles, shapes: &Shapes, weights: &Attribution) -> Self {
        if model.nodes.is_empty() && model.graphs.len() == 1 {
            return checkpoint::outline(model, weights);
        }
        let graphs = graphs_outside_in(model);
        let flow = Flow::new(model, roles);
        let (patterns, (fingerprints, placer)) = rayon::join(
            || Patterns::new(model, roles, shapes, &flow),
            || {
                rayon::join(
                    || Fingerprints::new(model, roles, shapes, &graphs),
                    || Placer::by_names(model, roles, &flow),
                )
            },
        );
        let placement = placer.finish(&patterns);
        let mut arranger = Arranger {
            pieces: Pieces::new(model, roles, shapes, &patterns, &placement.paths),
            open: Vec::new(),
            flow: &flow,
            placement: &placement,
            splitter: Splitter::new(model, roles, &flow, &placement),
            fingerprints,
        };
        let roots: Vec<_> = graphs.iter().rev().map(|&graph| (graph, arranger.graph(graph))).collect();
        // The most memory is needed while the groups are assembled, so what led to the pieces goes first.
        let Arranger { pieces, .. } = { arranger };
        drop(flow);
        let mut assembler = Assembler::new(&pieces);
        roots.into_iter().rev().for_each(|(graph, root)| assembler.add_graph(graph, root));
        assembler.finish(weights)
    }

    /// What a node is on its own, such as a convolution.
    pub fn part_of(&self, node: NodeId) -> Option<&Arc<Part>> {
        self.parts.get(&node)
    }

    /// The part that ends in this node and has no group, as BERT's perceptron has none, with all its nodes.
    pub fn cut_part(&self, last: NodeId) -> Option<&(Arc<Part>, Vec<NodeId>)> {
        self.cut_parts.get(&last)
    }

    /// The group of a whole graph: the main one, a body or a function.
    pub fn root(&self, graph: GraphId) -> GroupId {
        self.roots[graph].expect("the graph belongs to the outlined model")
    }

    /// The innermost group that holds a node, visible or not.
    #[inline]
    pub fn group_of(&self, node: NodeId) -> GroupId {
        self.homes[node].expect("the node is in a graph of the outlined model")
    }

    pub fn groups(&self) -> impl DoubleEndedIterator<Item = (GroupId, &Group)> {
        self.groups.iter()
    }

    /// The groups directly in a group. For a repeat these are its instances.
    pub fn subgroups(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        self[group].children.iter().filter_map(|child| match *child {
            Child::Group(group) => Some(group),
            Child::Node(_) => None,
        })
    }

    /// Whether a repeat is one set of weights that is run on several inputs, as a detector's head is on each level.
    pub fn is_shared_by_inputs(&self, repeat: GroupId) -> bool {
        self[repeat].kind == GroupKind::Repeat(Repeat::Parallel)
            && self[repeat].parameters > 0
            && self.subgroups(repeat).take(1).all(|instance| self[instance].parameters == self[repeat].parameters)
    }

    /// A group, then those around it up to its graph's root.
    pub fn ancestors(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        std::iter::successors(Some(group), |&group| self[group].parent)
    }

    /// All visible nodes in a group, in topological order. In groups of equal structure, such as the instances of a
    /// repeat, nodes at the same position correspond.
    #[inline]
    pub fn visible(&self, group: GroupId) -> &[NodeId] {
        &self.visible[self[group].visible.start as usize..self[group].visible.end as usize]
    }

    /// A visible node's position in [`visible`](Self::visible), if it is in that group.
    #[inline]
    pub fn position(&self, group: GroupId, node: NodeId) -> Option<usize> {
        let position = self.places[node].checked_sub(self[group].visible.start)? as usize;
        (self.visible(group).get(position) == Some(&node)).then_some(position)
    }

    /// For every group, the sum of a quantity over all its nodes, hidden ones too. Bodies are the owner's affair.
    pub fn totals<T: Clone + Default + AddAssign>(&self, quantity: impl Fn(NodeId) -> T) -> SecondaryMap<GroupId, T> {
        let mut totals = SecondaryMap::<GroupId, T>::new();
        for (node, home) in self.homes.iter() {
            if let Some(home) = *home {
                totals[home] += quantity(node);
            }
        }
        for (id, group) in self.groups.iter().rev() {
            if let Some(parent) = group.parent {
                let own = totals[id].clone();
                totals[parent] += own;
            }
        }
        totals
    }
}

impl Index<GroupId> for Outline {
    type Output = Group;

    #[inline]
    fn index(&self, id: GroupId) -> &Group {
        &self.groups[id]
    }
}
