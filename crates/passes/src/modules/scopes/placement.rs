//! Giving every visible node a scope.

use opscope_ir::{Binary, Kind, Model, NodeId, SecondaryMap, ValueId};
use opscope_ops::set_of;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::paths::{PathId, Paths};
use crate::{
    modules::{Flow, Roles, names},
    patterns::Patterns,
};

/// A recurrent cell has two.
const COMPOSITE_MATRICES: usize = 3;

/// A scope, and which of its calls a node belongs to. Only torch's node names count calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub scope: PathId,
    pub call: Option<u32>,
}

pub struct Placement {
    pub paths: Paths,
    places: SecondaryMap<NodeId, Option<Place>>,
}

impl Placement {
    pub fn of(&self, node: NodeId) -> Place {
        self.places[node].unwrap_or(Place { scope: PathId::TOP, call: None })
    }
}

pub struct Placer<'a> {
    pub model: &'a Model,
    roles: &'a Roles,
    pub flow: &'a Flow,
    pub paths: Paths,
    places: SecondaryMap<NodeId, Option<Place>>,
    /// The scopes that hold several layers.
    pub is_composite: SecondaryMap<PathId, bool>,
}

impl<'a> Placer<'a> {
    /// Places the nodes that a scope or a name speaks for.
    pub fn by_names(model: &'a Model, roles: &'a Roles, flow: &'a Flow) -> Self {
        let (places, is_composite) = (SecondaryMap::with_capacity(model.nodes.len()), SecondaryMap::new());
        let mut placer = Self { model, roles, flow, paths: Paths::new(model), places, is_composite };
        let nodes: Vec<_> = placer.nodes().collect();
        placer.read_scopes(&nodes);
        nodes.iter().for_each(|&node| placer.restore_folded(node));
        placer.read_weight_names(&nodes);
        placer
    }

    /// Places the others by what is around them.
    pub fn finish(mut self, patterns: &Patterns) -> Placement {
        let roles = self.roles;
        self.complete_normalizations(patterns);
        self.find_composites();
        self.model.graphs.keys().for_each(|graph| self.follow_neighbours(graph, patterns));
        self.nodes().for_each(|node| self.lift_if_shared(node));
        self.nodes().filter(|&node| roles.is_start(node)).for_each(|node| self.lift_out_of_layer(node));
        Placement { paths: self.paths.finish(), places: self.places }
    }

    /// Submodules show it, or else several products, as where a layer's weights are the entries of one dictionary.
    fn find_composites(&mut self) {
        let mut matrices: SecondaryMap<PathId, SmallVec<[ValueId; COMPOSITE_MATRICES]>> = SecondaryMap::new();
        for node in self.nodes() {
            let Some(scope) = self.scope(node) else { continue };
            let mut inner = scope;
            while inner != PathId::TOP && !self.is_composite[self.paths.parent(inner)] {
                inner = self.paths.parent(inner);
                self.is_composite[inner] = true;
            }
            if self.model.op(node).kind.multiplies() && !self.is_composite[scope] {
                let own = &mut matrices[scope];
                own.extend(self.roles.learned(self.model, node).next().filter(|weight| !own.contains(weight)));
                self.is_composite[scope] = own.len() == COMPOSITE_MATRICES;
            }
        }
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        let flow = self.flow;
        self.model.graphs.keys().flat_map(|graph| flow.nodes(graph)).copied()
    }

    pub fn scope(&self, node: NodeId) -> Option<PathId> {
        self.places[node].map(|place| place.scope)
    }

    pub fn put(&mut self, node: NodeId, scope: PathId) {
        self.places[node] = Some(Place { scope, call: None });
    }

    pub fn has_weights(&self, node: NodeId) -> bool {
        self.roles.learned(self.model, node).next().is_some()
    }

    /// An exporter that folds a normalization into a convolution leaves the result in the normalization's scope. The
    /// weight still has the convolution's name.
    fn restore_folded(&mut self, node: NodeId) {
        let is_convolution = self.model.op(node).kind == Kind::Convolution;
        let Some(scope) = self.scope(node).filter(|&it| is_convolution && !self.paths[it].class.is_empty()) else {
            return;
        };
        let Some(weight) = self.roles.learned(self.model, node).next() else { return };
        let Some((module, _)) = self.model[weight].name.rsplit_once('.') else { return };
        let (parent, own) = (self.paths.parent(scope), &self.paths[scope].dotted);
        let (outer, name) = module.rsplit_once('.').unwrap_or(("", module));
        let is_sibling =
            outer == own.rsplit_once('.').map_or("", |(outer, _)| outer) && outer == self.paths[parent].dotted;
        if is_sibling && module != own && self.paths.find(parent, name).is_none() {
            let scope = self.paths.child(parent, name);
            self.put(node, scope);
        }
    }

    fn read_scopes(&mut self, nodes: &[NodeId]) {
        let model = self.model;
        let mut by_prefix = FxHashMap::default();
        let mut by_torch = Vec::new();
        for &node in nodes {
            if let Some(scope) = model[node].scope {
                let scope = self.paths.of_scope(model, scope);
                self.put(node, scope);
            } else if let Some(prefix) = name_prefix(model, node) {
                let add = || prefix.split('/').fold(PathId::TOP, |parent, name| self.paths.child(parent, name));
                let scope = *by_prefix.entry(prefix).or_insert_with(add);
                self.put(node, scope);
                by_torch.extend(prefix.starts_with('/').then_some((node, scope)));
            }
        }
        self.read_call_numbers(&by_torch);
    }

    /// Torch names a module's later calls `relu_1`, `relu_2`. A module really named so has weights of its own.
    fn read_call_numbers(&mut self, nodes: &[(NodeId, PathId)]) {
        let mut later_calls: SecondaryMap<PathId, Option<Place>> = SecondaryMap::new();
        for id in self.paths.ids().filter(|&id| !self.paths[id].has_children) {
            later_calls[id] = names::numbered(&self.paths[id].name).and_then(|(stem, call)| {
                let scope = self.paths.find(self.paths.parent(id), stem.strip_suffix('_')?)?;
                Some(Place { scope, call: Some(call) })
            });
        }
        if later_calls.values().any(Option::is_some) {
            let weights = |&(node, scope)| self.roles.learned(self.model, node).map(move |weight| (scope, weight));
            let used: Vec<(PathId, ValueId)> = nodes.iter().flat_map(weights).collect();
            let lookup: FxHashSet<_> = used.iter().copied().collect();
            let is_shared =
                |&&(scope, weight): &&_| later_calls[scope].is_some_and(|it| lookup.contains(&(it.scope, weight)));
            let sharing: FxHashSet<_> = used.iter().filter(is_shared).map(|&(scope, _)| scope).collect();
            used.iter().filter(|(scope, _)| !sharing.contains(scope)).for_each(|&(scope, _)| later_calls[scope] = None);
        }
        for &(node, scope) in nodes {
            self.places[node] = later_calls[scope].or(Some(Place { scope, call: Some(0) }));
        }
    }

    fn read_weight_names(&mut self, nodes: &[NodeId]) {
        let (model, roles) = (self.model, self.roles);
        let unplaced: Vec<_> = nodes.iter().copied().filter(|&node| self.places[node].is_none()).collect();
        let known_only = unplaced.len() * 2 < nodes.len();
        for &node in &unplaced {
            let names = roles.learned(model, node).filter(|&value| model[value].weight().is_some());
            let names = names.map(|value| set_of(model.op(node)).source_name(&model[value].name));
            let scopes: Vec<_> = names.filter_map(|name| self.paths.of_weight(name, known_only)).collect();
            if let Some(scope) = scopes.into_iter().reduce(|a, b| self.paths.common(a, b)) {
                self.put(node, scope);
                self.absorb_steps(node, scope);
            }
        }
        // Beside weights that name their modules, one that is only called `head` is the model's own.
        if !known_only && unplaced.iter().any(|&node| self.places[node].is_some()) {
            let is_word = |value: ValueId| model[value].name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
            for node in unplaced {
                let kind = model.op(node).kind;
                let is_layer = kind.multiplies() || kind == Kind::Binary(Binary::Multiply);
                if is_layer && self.places[node].is_none() && roles.learned(model, node).any(is_word) {
                    self.put(node, PathId::TOP);
                }
            }
        }
    }
}

/// The part of a node's name before the operator's own. A fused node's name lists several; the first counts.
fn name_prefix(model: &Model, node: NodeId) -> Option<&str> {
    let name = set_of(model.op(node))
        .source_name(&model[node].name)
        .split(';')
        .next()
        .filter(|_| !is_quantizer(model, node))?;
    Some(name.rsplit_once('/')?.0)
}

/// A quantizer is named after the value that it reads, but belongs to the layers that it serves.
pub fn is_quantizer(model: &Model, node: NodeId) -> bool {
    matches!(model.op(node).kind, Kind::Quantize | Kind::DynamicQuantize)
}
