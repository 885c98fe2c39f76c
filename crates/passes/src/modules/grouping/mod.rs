//! Building each graph's tree of pieces, from the innermost scopes outwards.

mod blocks;
pub mod classes;
pub mod parts;
mod periods;
pub mod pieces;
mod repeats;
mod siblings;
pub mod stages;

use std::hash::{Hash, Hasher};

use opscope_ir::{GraphId, NodeId};
use rustc_hash::FxHashMap;

use self::{
    parts::Open,
    pieces::{PieceId, Pieces},
    siblings::Siblings,
};
use super::{
    Flow, GroupKind,
    equality::fingerprint::Fingerprints,
    scopes::{calls::Splitter, paths::PathId, placement::Placement},
};
use crate::{
    hashing::{Portable, hash_of},
    patterns::Part,
};

/// A search may bundle nearly all siblings, so odd graphs would nest without end.
const SYNTHETIC_DEPTH: usize = 6;

pub struct Arranger<'a, 'pieces> {
    pub pieces: Pieces<'pieces>,
    pub flow: &'a Flow,
    pub placement: &'a Placement,
    pub splitter: Splitter<'a>,
    pub fingerprints: Fingerprints<'a>,
    /// The matches in the scopes being arranged that have found no group yet.
    pub open: Vec<Open>,
}

impl Arranger<'_, '_> {
    /// The root piece of a graph, whose bodies must have been arranged already.
    pub fn graph(&mut self, graph: GraphId) -> PieceId {
        let nodes = self.flow.nodes(graph);
        // A body's nodes repeat the path of the node that holds it.
        let scopes = nodes.iter().filter(|_| graph != GraphId::MAIN).map(|&node| self.placement.of(node).scope);
        let top = scopes.reduce(|a, b| self.placement.paths.common(a, b)).unwrap_or(PathId::TOP);
        let root = self.module(top, nodes);
        self.open.clear();
        self.fingerprints.bodies[graph] = self.hash_as_body(graph, root);
        root
    }

    /// Recurses as deep as scopes nest, which is limited.
    fn module(&mut self, scope: PathId, nodes: &[NodeId]) -> PieceId {
        let calls = self.splitter.split(nodes, self.placement.paths[scope].depth());
        let earlier = self.open.len();
        let members = calls.into_iter().map(|call| match call.scope {
            Some(inner) => self.module(inner, &call.nodes),
            None => self.node(call.nodes[0]),
        });
        let (mut members, pieces, mut part) = (members.collect::<Vec<_>>(), &mut self.pieces, None);
        if members.len() > 1 {
            let (mut siblings, mut open) =
                (Siblings::in_canonical_order(pieces, members), self.open.split_off(earlier));
            (siblings, part) = parts::bundle(pieces, siblings, &mut open);
            self.open.append(&mut open);
            let siblings = repeats::fold_module_lists(pieces, siblings);
            members = parts::arranged(pieces, siblings, part.as_deref());
        }
        pieces.add_part(GroupKind::Module, Some(scope), members, part)
    }

    fn node(&mut self, node: NodeId) -> PieceId {
        let (model, roles, flow) = (self.pieces.model, self.pieces.roles, self.flow);
        let closes_cycle = |from: NodeId| model[from].graph == model[node].graph && flow.rank(from) >= flow.rank(node);
        let reads = model.reads(node).filter_map(|value| roles.source(value));
        let reads = reads.filter(|&value| !model[value].producer().is_some_and(closes_cycle));
        self.open.extend(Open::at(&self.pieces, node));
        // Stored masks of one shape hash alike, though one may have a window that the other lacks.
        let fingerprint = self.pieces.patterns.at(node).fold(self.fingerprints.of(node), |print, (_, found)| {
            match &*found.readings[0].part {
                Part::Attention(attention) => hash_of((print, attention.window, attention.causal == Some(true))),
                _ => print,
            }
        });
        self.pieces.add_node(node, fingerprint, reads)
    }

    /// Adds to a root's hash how it is wired to its graph's inputs and outputs.
    fn hash_as_body(&self, graph: GraphId, root: PieceId) -> u64 {
        let (model, root) = (self.pieces.model, &self.pieces.all[root]);
        let slots: FxHashMap<_, _> = model[graph].inputs.iter().zip(0u32..).collect();
        let mut hasher = Portable::default();
        root.hash.hash(&mut hasher);
        root.inputs.iter().for_each(|value| slots.get(value).hash(&mut hasher));
        for value in model[graph].outputs.iter().filter_map(|&value| self.pieces.roles.source(value)) {
            (slots.get(&value), self.pieces.locate(value).map(|(_, place, slot)| (place, slot))).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// A group that no scope asks for, of pieces in topological order.
pub fn synthetic(pieces: &mut Pieces, mut members: Vec<PieceId>) -> PieceId {
    if members.len() > 2 {
        let siblings = Siblings::new(pieces, members);
        members = structure(pieces, siblings);
    }
    pieces.add_group(GroupKind::Module, None, members)
}

/// A group of pieces in which no more structure is to be found.
pub fn section(pieces: &mut Pieces, members: Vec<PieceId>) -> PieceId {
    let siblings = Siblings::new(pieces, members);
    let members = blocks::cut_into_sections(pieces, siblings).pieces;
    pieces.add_group(GroupKind::Module, None, members)
}

fn structure(pieces: &mut Pieces, mut siblings: Siblings) -> Vec<PieceId> {
    if pieces.depth < SYNTHETIC_DEPTH {
        pieces.depth += 1;
        siblings = repeats::fold_runs(pieces, siblings);
        siblings = stages::bundle(pieces, siblings);
        siblings = blocks::bundle(pieces, siblings);
        siblings = stages::bundle_nameless(pieces, siblings);
        pieces.depth -= 1;
    }
    blocks::cut_into_sections(pieces, siblings).pieces
}
