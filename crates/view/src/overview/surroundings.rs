//! What an overview needs to know of the whole model. Overviews of its parts share it, so each costs only its part.

use std::{ops::AddAssign, sync::OnceLock};

use opscope_ir::{Model, NodeId, Uses, ValueId};
use opscope_passes::modules::{Child, GroupId, Outline};
use smallvec::SmallVec;

use crate::{Facts, sparse::Sparse};

/// For each value, the visible nodes of its own graph that read it, or `None` for the graph's end. A number puts all
/// reads in order.
type Reads = Sparse<ValueId, SmallVec<[(usize, Option<NodeId>); 1]>>;

pub struct Surroundings<'a> {
    pub facts: Facts<'a>,
    pub operators: usize,
    reads: OnceLock<Reads>,
    uses: OnceLock<Uses>,
}

impl<'a> Surroundings<'a> {
    pub fn new(facts: Facts<'a>) -> Self {
        let (reads, uses) = Default::default();
        Self { facts, operators: facts.operators(), reads, uses }
    }

    pub fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| Uses::new(self.facts.model))
    }

    /// The results of `nodes` that have such a reader, in the order of those reads. `None` is the end of their graph.
    pub fn results(&self, nodes: &[NodeId], is_wanted: impl Fn(Option<NodeId>) -> bool) -> Vec<ValueId> {
        let reads = self.reads.get_or_init(|| reads(self.facts));
        let first_read = |value| reads[value].iter().find(|read| is_wanted(read.1)).map(|read| (read.0, value));
        let results = nodes.iter().flat_map(|&node| self.facts.model[node].present_outputs());
        let mut results: Vec<_> = results.filter_map(first_read).collect();
        results.sort_unstable();
        results.into_iter().map(|result| result.1).collect()
    }
}

fn reads(Facts { model, roles, .. }: Facts<'_>) -> Reads {
    let mut reads = Reads::default();
    for (id, graph) in &model.graphs {
        let readers = graph.nodes.iter().filter(|&&node| roles.is_visible(node));
        let read = readers.flat_map(|&node| model.reads(node).map(move |value| (value, Some(node))));
        for (order, (value, reader)) in read.chain(graph.outputs.iter().map(|&value| (value, None))).enumerate() {
            if let Some(source) = roles.source(value).filter(|&source| model[source].graph == id) {
                reads[source].push((order, reader));
            }
        }
    }
    reads
}

/// A group, those in it and those in its nodes' bodies, each before all that it holds.
pub fn groups_within(model: &Model, outline: &Outline, root: GroupId) -> Vec<GroupId> {
    let (mut groups, mut next) = (vec![root], 0);
    while let Some(&group) = groups.get(next) {
        let owners = own_nodes(outline, group).filter(|&node| model.has_bodies(node));
        let bodies = owners.flat_map(|node| model[node].bodies().map(|(_, body)| outline.root(body)));
        groups.extend(outline.subgroups(group).chain(bodies));
        next += 1;
    }
    groups
}

/// Visible and hidden ones, without those of its subgroups.
pub fn own_nodes(outline: &Outline, group: GroupId) -> impl Iterator<Item = NodeId> {
    let node = |child: &Child| if let Child::Node(node) = *child { Some(node) } else { None };
    outline[group].children.iter().filter_map(node).chain(outline[group].hidden.iter().copied())
}

/// As [`Outline::totals`], for the [`groups_within`] one.
pub fn totals<T: Copy + Default + AddAssign>(
    outline: &Outline,
    groups: &[GroupId],
    quantity: impl Fn(NodeId) -> T,
) -> Sparse<GroupId, T> {
    let mut totals = Sparse::default();
    for &group in groups.iter().rev() {
        let mut total = T::default();
        own_nodes(outline, group).for_each(|node| total += quantity(node));
        outline.subgroups(group).for_each(|inner| total += totals[inner]);
        totals[group] = total;
    }
    totals
}
