//! Splitting a scope's members into its own nodes and the separate calls of its submodules.

use std::hash::BuildHasher;

use opscope_ir::{Model, NodeId, SecondaryMap};
use petgraph::{algo::kosaraju_scc, graph::DiGraph, unionfind::UnionFind};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{paths::PathId, placement::Placement};
use crate::modules::{Flow, Roles};

/// One call of a submodule or, without a scope, one node. The nodes are in topological order.
pub struct Call {
    pub scope: Option<PathId>,
    pub nodes: Vec<NodeId>,
}

pub struct Splitter<'a> {
    model: &'a Model,
    roles: &'a Roles,
    flow: &'a Flow,
    placement: &'a Placement,
    /// How often each scope's own nodes were called, and how often the scope with all that is in it.
    counts: SecondaryMap<PathId, (u64, u64)>,
    /// Each member's place in the list that is being split.
    slots: SecondaryMap<NodeId, u32>,
}

impl<'a> Splitter<'a> {
    pub fn new(model: &'a Model, roles: &'a Roles, flow: &'a Flow, placement: &'a Placement) -> Self {
        let mut counts: SecondaryMap<PathId, (u64, u64)> = SecondaryMap::new();
        for place in model.graphs.keys().flat_map(|graph| flow.nodes(graph)).map(|&node| placement.of(node)) {
            let own = &mut counts[place.scope].0;
            *own = place.call.map_or(*own, |call| (u64::from(call) + 1).max(*own));
        }
        // Names number only the innermost module's calls. Its parent ran as often as divides all such counts.
        for id in placement.paths.ids().rev() {
            let (whole, parent) = (gcd(counts[id].0, counts[id].1), placement.paths.parent(id));
            counts[id].1 = whole;
            counts[parent].1 = gcd(counts[parent].1, whole);
        }
        Self { model, roles, flow, placement, counts, slots: SecondaryMap::with_capacity(model.nodes.len()) }
    }

    /// Splits the nodes of a scope at `depth`. No two of the calls depend on each other.
    pub fn split(&mut self, nodes: &[NodeId], depth: usize) -> Vec<Call> {
        let scope = |node| self.placement.paths[self.placement.of(node).scope].chain.get(depth + 1).copied();
        let scopes: Vec<_> = nodes.iter().map(|&node| scope(node)).collect();
        if scopes.iter().all(Option::is_none) {
            return nodes.iter().map(|&node| Call { scope: None, nodes: vec![node] }).collect();
        }
        (0..).zip(nodes).for_each(|(slot, &node)| self.slots[node] = slot);
        let members = Members { nodes, flow: self.flow, slots: &self.slots };
        let mut labels = self.label_by_name(&members, &scopes);
        self.separate_twins(&members, &mut labels);
        let labels = members.break_cycles(compact(labels));
        let mut calls: Vec<Call> = Vec::new();
        for ((&node, &scope), label) in nodes.iter().zip(&scopes).zip(labels) {
            if label == calls.len() {
                calls.push(Call { scope, nodes: Vec::new() });
            }
            calls[label].nodes.push(node);
        }
        calls
    }

    /// Labels each member with the first member of its call.
    fn label_by_name(&self, members: &Members, scopes: &[Option<PathId>]) -> Vec<usize> {
        let mut firsts = FxHashMap::default();
        let mut labels: Vec<usize> = Vec::with_capacity(scopes.len());
        for (slot, (&node, &scope)) in members.nodes.iter().zip(scopes).enumerate() {
            let place = self.placement.of(node);
            let label = scope.map_or(slot, |scope| {
                let neighbour = || members.producers(slot).filter(|&from| scopes[from] == Some(scope)).max();
                match place.call {
                    None if self.counts[scope].1 > 1
                        && let Some(from) = neighbour() =>
                    {
                        labels[from]
                    }
                    call => {
                        let per_call = (self.counts[place.scope].0 / self.counts[scope].1.max(1)).max(1);
                        *firsts.entry((scope, u64::from(call.unwrap_or(0)) / per_call)).or_insert(slot)
                    }
                }
            });
            labels.push(label);
        }
        labels
    }

    /// A scope whose unconnected pieces all do the same with the same weights was called once for each.
    fn separate_twins(&self, members: &Members, labels: &mut [usize]) {
        let mut pieces = UnionFind::new(labels.len());
        for (from, to) in members.edges().filter(|&(from, to)| labels[from] == labels[to]) {
            pieces.union(from, to);
        }
        let pieces = pieces.into_labeling();
        if (0..labels.len()).all(|slot| pieces[slot] == pieces[labels[slot]]) {
            return;
        }
        let mut sums = vec![0u64; labels.len()];
        for (&node, &piece) in members.nodes.iter().zip(&pieces) {
            let weight = self.roles.learned(self.model, node).next();
            let print = FxBuildHasher.hash_one((self.model[node].op, self.placement.of(node).scope, weight));
            sums[piece] = sums[piece].wrapping_add(print);
        }
        let mut mixed = vec![false; labels.len()];
        labels.iter().zip(&pieces).for_each(|(&label, &piece)| mixed[label] |= sums[piece] != sums[pieces[label]]);
        labels.iter_mut().zip(pieces).filter(|(label, _)| !mixed[**label]).for_each(|(label, piece)| *label = piece);
    }
}

/// The nodes being split, addressed by their place in topological order.
struct Members<'a> {
    nodes: &'a [NodeId],
    flow: &'a Flow,
    slots: &'a SecondaryMap<NodeId, u32>,
}

impl Members<'_> {
    fn among(&self, nodes: &[NodeId]) -> impl Iterator<Item = usize> {
        let slot = |&node: &NodeId| Some(self.slots[node] as usize).filter(|&slot| self.nodes.get(slot) == Some(&node));
        nodes.iter().filter_map(slot)
    }

    fn producers(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.among(self.flow.producers(self.nodes[slot]))
    }

    fn consumers(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.among(self.flow.consumers(self.nodes[slot]))
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.nodes.len()).flat_map(|to| self.producers(to).map(move |from| (from, to)))
    }

    fn break_cycles(&self, labels: Vec<usize>) -> Vec<usize> {
        let links = || self.edges().map(|(from, to)| (labels[from] as u32, labels[to] as u32)).filter(|(a, b)| a != b);
        if links().all(|(from, to)| from < to) {
            return labels;
        }
        let graph = DiGraph::<(), ()>::from_edges(links());
        let mut stages = vec![0; labels.len()];
        let components = kosaraju_scc(&graph);
        if components.len() == graph.node_count() {
            return labels;
        }
        for (stage, component) in components.iter().rev().enumerate() {
            component.iter().for_each(|label| stages[label.index()] = stage);
        }
        let mut queue: Vec<_> = (0..labels.len()).collect();
        queue.sort_by_key(|&slot| stages[labels[slot]]);
        let mut pieces = self.schedule(&labels, &queue);
        // A node that could run early, such as one that slices a mask, belongs to the call that needs it.
        for slot in (0..labels.len()).rev() {
            if self.consumers(slot).all(|next| labels[next] == labels[slot]) {
                pieces[slot] = self.consumers(slot).map(|next| pieces[next]).min().unwrap_or(pieces[slot]);
            }
        }
        compact(pieces)
    }

    /// Runs the members, whole scopes where possible, else as much as can run of the scope that `queue` names next.
    /// Each such turn is a piece, so dependencies run from lower pieces to higher ones.
    fn schedule(&self, labels: &[usize], queue: &[usize]) -> Vec<usize> {
        const WAITING: usize = usize::MAX;
        let mut pieces = vec![WAITING; labels.len()];
        let (mut missing, mut foreign) = (vec![0; labels.len()], vec![0; labels.len()]);
        for (from, to) in self.edges() {
            missing[to] += 1;
            foreign[labels[to]] += usize::from(labels[from] != labels[to]);
        }
        let mut ready = vec![Vec::new(); labels.len()];
        (0..labels.len()).filter(|&slot| missing[slot] == 0).for_each(|slot| ready[labels[slot]].push(slot));
        let mut whole: Vec<_> = (0..labels.len()).filter(|&it| foreign[it] == 0 && !ready[it].is_empty()).collect();
        let mut queue = queue.iter();
        for piece in 0.. {
            let earliest = || queue.find(|&&slot| pieces[slot] == WAITING).map(|&slot| labels[slot]);
            let Some(label) = whole.pop().or_else(earliest) else { break };
            while let Some(slot) = ready[label].pop() {
                pieces[slot] = piece;
                for next in self.consumers(slot) {
                    let other = labels[next];
                    missing[next] -= 1;
                    ready[other].extend((missing[next] == 0).then_some(next));
                    foreign[other] -= usize::from(other != label);
                    whole.extend((other != label && foreign[other] == 0).then_some(other));
                }
            }
        }
        pieces
    }
}

/// Renumbers labels from zero, in order of first appearance.
fn compact(mut labels: Vec<usize>) -> Vec<usize> {
    let mut numbers = vec![None; labels.iter().max().map_or(0, |highest| highest + 1)];
    let mut next = 0..;
    for label in &mut labels {
        numbers[*label] = numbers[*label].or_else(|| next.next());
        *label = numbers[*label].unwrap_or_default();
    }
    labels
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
