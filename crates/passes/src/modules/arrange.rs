//! Building each graph's tree of parts, from the innermost scopes outwards.

use std::hash::{DefaultHasher, Hash, Hasher};

use opscope_ir::{GraphId, NodeId};
use rustc_hash::FxHashMap;

use super::{
    GroupKind, blocks,
    calls::Splitter,
    fingerprint::Fingerprints,
    flow::Flow,
    idioms,
    parts::{PartId, Parts},
    paths::PathId,
    placement::Placement,
    repeats,
    siblings::Siblings,
};

/// A search may bundle nearly all siblings, so odd graphs would nest without end.
const SYNTHETIC_DEPTH: usize = 6;

pub(super) struct Arranger<'a> {
    pub parts: Parts<'a>,
    pub flow: &'a Flow,
    pub placement: &'a Placement,
    pub splitter: Splitter<'a>,
    pub fingerprints: Fingerprints<'a>,
}

impl Arranger<'_> {
    /// The root part of a graph, whose bodies must have been arranged already.
    pub fn graph(&mut self, graph: GraphId) -> PartId {
        let nodes = self.flow.nodes(graph);
        // A body's nodes repeat the path of the node that holds it.
        let scopes = nodes.iter().filter(|_| graph != GraphId::MAIN).map(|&node| self.placement.of(node).scope);
        let top = scopes.reduce(|a, b| self.placement.paths.common(a, b)).unwrap_or(PathId::TOP);
        let root = self.module(top, nodes);
        self.fingerprints.bodies[graph] = self.hash_as_body(graph, root);
        root
    }

    /// Recurses as deep as scopes nest, which is limited.
    fn module(&mut self, scope: PathId, nodes: &[NodeId]) -> PartId {
        let calls = self.splitter.split(nodes, self.placement.paths[scope].depth());
        let members = calls.into_iter().map(|call| match call.scope {
            Some(inner) => self.module(inner, &call.nodes),
            None => self.node(call.nodes[0]),
        });
        let (mut members, parts) = (members.collect::<Vec<_>>(), &mut self.parts);
        if members.len() > 1 {
            let siblings = Siblings::in_canonical_order(parts, members);
            members = if idioms::recognise(parts, &siblings).is_some() {
                siblings.parts
            } else {
                let siblings = idioms::bundle(parts, siblings);
                let siblings = repeats::fold_module_lists(parts, siblings);
                structure(parts, siblings)
            };
        }
        parts.add_group(GroupKind::Module, Some(scope), members)
    }

    fn node(&mut self, node: NodeId) -> PartId {
        let (model, roles, flow) = (self.parts.model, self.parts.roles, self.flow);
        let closes_cycle = |from: NodeId| model[from].graph == model[node].graph && flow.rank(from) >= flow.rank(node);
        let reads = model.reads(node).filter_map(|value| roles.source(value));
        let reads = reads.filter(|&value| !model[value].producer().is_some_and(closes_cycle));
        self.parts.add_node(node, self.fingerprints.of(node), reads)
    }

    /// Adds to a root's hash how it is wired to its graph's inputs and outputs.
    fn hash_as_body(&self, graph: GraphId, root: PartId) -> u64 {
        let (model, root) = (self.parts.model, &self.parts.all[root]);
        let slots: FxHashMap<_, _> = model[graph].inputs.iter().zip(0u32..).collect();
        let mut hasher = DefaultHasher::new();
        root.hash.hash(&mut hasher);
        root.inputs.iter().for_each(|value| slots.get(value).hash(&mut hasher));
        for value in model[graph].outputs.iter().filter_map(|&value| self.parts.roles.source(value)) {
            (slots.get(&value), self.parts.locate(value).map(|(_, place, slot)| (place, slot))).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// A group that no scope asks for, of parts in topological order.
pub(super) fn synthetic(parts: &mut Parts, mut members: Vec<PartId>) -> PartId {
    if members.len() > 2 {
        let siblings = Siblings::new(parts, members);
        members = structure(parts, siblings);
    }
    parts.add_group(GroupKind::Module, None, members)
}

/// A group of parts in which no more structure is to be found.
pub(super) fn section(parts: &mut Parts, members: Vec<PartId>) -> PartId {
    let siblings = Siblings::new(parts, members);
    let members = blocks::cut_into_sections(parts, siblings).parts;
    parts.add_group(GroupKind::Module, None, members)
}

fn structure(parts: &mut Parts, mut siblings: Siblings) -> Vec<PartId> {
    if parts.depth < SYNTHETIC_DEPTH {
        parts.depth += 1;
        siblings = repeats::fold_runs(parts, siblings);
        siblings = blocks::bundle(parts, siblings);
        parts.depth -= 1;
    }
    blocks::cut_into_sections(parts, siblings).parts
}
