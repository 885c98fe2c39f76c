//! Placing nodes by what is around them, where names say nothing or mislead.

use opscope_ir::{
    Binary::{Add, Divide, Multiply, Power, Subtract},
    Category, GraphId, Kind, NodeId, Reduction,
    Unary::{Reciprocal, Rsqrt, Sqrt, Square},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    paths::PathId,
    placement::{Placer, is_quantizer},
};
use crate::{
    modules::names,
    patterns::{Part, Patterns},
};

/// The longest computation that is taken for one that the exporter shared between layers.
const SHARED_NODES: usize = 16;
/// A value with this many readers is a mask or the like, not the main path.
const BROADCAST_READERS: usize = 8;

impl Placer<'_> {
    /// Only the last step of a spelled-out layer has a named weight. This adds the steps before it: the product before
    /// a bias, or the statistics before a normalization's scale.
    pub fn absorb_steps(&mut self, last: NodeId, scope: PathId) {
        let (model, flow) = (self.model, self.flow);
        let mut pending = vec![last];
        while let Some(node) = pending.pop() {
            for &from in flow.producers(node) {
                let is_step = match (model.op(last).kind, model.op(from).kind) {
                    (Kind::Binary(Add), Kind::MatMul) => node == last && self.has_weights(from),
                    (Kind::Binary(Multiply), Kind::Binary(Add)) => {
                        flow.producers(from).len() < 2 && !self.has_weights(from)
                    }
                    (
                        Kind::Binary(Multiply),
                        Kind::Cast
                        | Kind::Binary(Divide | Multiply | Power | Subtract)
                        | Kind::Unary(Reciprocal | Rsqrt | Sqrt | Square)
                        | Kind::Reduce(Reduction::Mean),
                    ) => true,
                    _ => false,
                };
                let is_private = || flow.consumers(from).iter().all(|&next| self.scope(next) == Some(scope));
                if is_step
                    && self.scope(from).is_none()
                    && flow.consumers(from).len() < BROADCAST_READERS
                    && is_private()
                {
                    self.put(from, scope);
                    pending.push(from);
                }
            }
        }
    }

    /// All steps of a normalization belong where its weights are, however it is spelled.
    pub fn complete_normalizations(&mut self, patterns: &Patterns) {
        let readings = patterns.matches.iter().map(|found| &found.readings[0]);
        for reading in readings.filter(|reading| matches!(*reading.part, Part::Normalization(_))) {
            let weighted = reading.nodes.iter().find(|&&node| self.has_weights(node));
            let Some(scope) = weighted.and_then(|&node| self.scope(node)) else { continue };
            if reading.nodes.iter().all(|&node| self.scope(node).is_none_or(|own| own == scope)) {
                let unplaced: Vec<_> = reading.nodes.iter().filter(|&&node| self.scope(node).is_none()).collect();
                unplaced.into_iter().for_each(|&node| self.put(node, scope));
            }
        }
    }

    /// Places the remaining nodes between the nearest placed ones before and after them.
    pub fn follow_neighbours(&mut self, graph: GraphId, patterns: &Patterns) {
        let (flow, nodes) = (self.flow, self.flow.nodes(graph));
        let unplaced: Vec<_> = nodes.iter().copied().filter(|&node| self.scope(node).is_none()).collect();
        if unplaced.len() == nodes.len() {
            return;
        }
        let destinations = self.destinations(&unplaced);
        let mut entering = Vec::new();
        for &node in &unplaced {
            let scoped = flow.producers(node).iter().filter(|&&from| self.scope(from) != Some(PathId::TOP));
            let latest = scoped.max_by_key(|&&from| flow.rank(from));
            let before = latest.and_then(|&from| self.scope(from)).unwrap_or(PathId::TOP);
            let (next, leads_in) = destinations.get(&node).copied().unwrap_or((PathId::TOP, false));
            let shared = self.paths.common(before, next);
            let (behind, ahead) =
                (self.layer_between(shared, before).filter(|_| !leads_in), self.layer_between(shared, next));
            // Where the file records scopes, a join that has none is the model's own, as that of a U-Net's skip is.
            let joins = self.model.op(node).kind == Kind::Concat && flow.producers(node).len() > 1;
            let is_outside = joins && flow.consumers(node).iter().all(|&next| self.model[next].scope.is_some());
            let layer = behind.or(ahead.filter(|_| !is_outside)).filter(|_| !prepares_sequence(patterns, node));
            entering.extend(layer.filter(|_| behind.is_none()).map(|layer| (node, layer, shared)));
            self.put(node, if is_quantizer(self.model, node) { next } else { layer.unwrap_or(shared) });
        }
        self.release_preludes(&entering);
        // Each layer's own cut of a mask is part of that layer.
        for node in unplaced {
            if let (&[from], &[next]) = (flow.producers(node), flow.consumers(node))
                && flow.consumers(from).len() >= BROADCAST_READERS
                && let Some(scope) = self.scope(next)
            {
                self.put(node, scope);
            }
        }
    }

    /// What leads into the first layer of a list, and into no later one, comes before the layers. Each entry is a node,
    /// the layer that it was put in, and the scope that it would else be in.
    fn release_preludes(&mut self, entering: &[(NodeId, PathId, PathId)]) {
        let key = |node: NodeId, layer: PathId| (self.model[node].op, names::stem(&self.paths[layer].name));
        let (mut firsts, mut recurring) = (FxHashMap::default(), FxHashSet::default());
        for &(node, layer, _) in entering {
            if *firsts.entry(key(node, layer)).or_insert(layer) != layer {
                recurring.insert(key(node, layer));
            }
        }
        let is_prelude = |&&(node, layer, _): &&(NodeId, PathId, PathId)| {
            let is_first = matches!(names::numbered(&self.paths[layer].name), Some((_, 0)));
            is_first
                && !recurring.contains(&key(node, layer))
                && !self.has_weights(node)
                && !is_quantizer(self.model, node)
        };
        let preludes: Vec<_> = entering.iter().filter(is_prelude).collect();
        preludes.into_iter().for_each(|&(node, _, outside)| self.put(node, outside));
    }

    /// For each node, the scope that holds its nearest placed consumers, and whether it leads straight into that scope
    /// rather than finishing what came before, as a sum or an activation does.
    fn destinations(&self, unplaced: &[NodeId]) -> FxHashMap<NodeId, (PathId, bool)> {
        let mut found: FxHashMap<NodeId, (PathId, bool)> = FxHashMap::default();
        for &node in unplaced.iter().rev() {
            let nearest = |&next| self.scope(next).map(|scope| (scope, true)).or_else(|| found.get(&next).copied());
            // A split opens the block whose branches take its pieces.
            let is_split = self.model.op(node).kind == Kind::Split;
            let merge = |a: (PathId, bool), b: (PathId, bool)| {
                (self.paths.common(a.0, b.0), a.1 && b.1 && (is_split || a.0 == b.0))
            };
            if let Some((scope, straight)) = self.flow.consumers(node).iter().filter_map(nearest).reduce(merge) {
                let joins = self.flow.producers(node).len() > 1 && !self.has_weights(node);
                found.insert(node, (scope, straight && !joins && self.model.op(node).category != Category::Activation));
            }
        }
        found
    }

    /// The deepest numbered module of several layers that lies below `outer` and holds `inner`.
    fn layer_between(&self, outer: PathId, inner: PathId) -> Option<PathId> {
        let is_layer = |&id: &PathId| self.is_composite[id] && names::numbered(&self.paths[id].name).is_some();
        self.paths[inner].chain[self.paths[outer].depth() + 1..].iter().copied().rfind(is_layer)
    }

    pub fn lift_out_of_layer(&mut self, node: NodeId) {
        if let Some(layer) = self.scope(node).and_then(|scope| self.layer_between(PathId::TOP, scope)) {
            self.put(node, self.paths.parent(layer));
        }
    }

    /// Exporters compute what all layers need once, in the first. Taking it out lets that layer equal the others.
    pub fn lift_if_shared(&mut self, node: NodeId) {
        let (Some(own), consumers) = (self.scope(node), self.flow.consumers(node)) else { return };
        let Some(last) = consumers.last().and_then(|&next| self.scope(next)).filter(|_| consumers.len() > 1) else {
            return;
        };
        let (paths, outer) = (&self.paths, self.paths.common(own, last));
        let below = |scope: PathId| paths[scope].chain.get(paths[outer].depth() + 1).copied();
        let (Some(layer), Some(other)) = (below(own), below(last)) else { return };
        let stem = names::stem(&paths[layer].name);
        let inside = |node| self.scope(node).is_some_and(|scope| paths.contains(layer, scope));
        if stem.is_none() || names::stem(&paths[other].name).is_none() || !inside(consumers[0]) {
            return;
        }
        let (mut shared, mut origins) = (vec![node], Vec::new());
        for next in 0.. {
            let Some(&member) = shared.get(next) else { break };
            // A table of relative positions or of frequencies is shared as well as a mask.
            let op = self.model.op(member);
            let is_layer = self.has_weights(member) && (op.kind.multiplies() || op.category == Category::Normalization);
            if next == SHARED_NODES || is_layer {
                return;
            }
            for &from in self.flow.producers(member) {
                if !inside(from) {
                    origins.push(self.scope(from).filter(|&scope| paths.contains(outer, scope)).and_then(below));
                } else if !shared.contains(&from) {
                    shared.push(from);
                }
            }
        }
        let origin = origins.first().copied().flatten().filter(|&first| origins.iter().all(|&it| it == Some(first)));
        let only_reshapes = shared.iter().all(|&member| self.model.op(member).category == Category::Shape);
        let home = origin.filter(|&origin| only_reshapes && names::stem(&paths[origin].name) != stem).unwrap_or(outer);
        shared.into_iter().for_each(|member| self.put(member, home));
    }
}

/// Whether a node gives a sequence its positions or learned tokens, which no block after it does for itself.
fn prepares_sequence(patterns: &Patterns, node: NodeId) -> bool {
    matches!(
        patterns.part_of(node).map(|part| &**part),
        Some(Part::PositionEmbedding { .. } | Part::LearnedTokens { .. })
    )
}
