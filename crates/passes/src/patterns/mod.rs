//! Recognising the parts that papers name, from operator kinds and the flow of data between them.
//!
//! Layers come first: a normalization, an activation or a product with its bias, in one operator or spelled out.
//! Larger parts are then matched over those layers, so each is described once for all spellings. No name plays a role.

mod attention;
mod convolution;
mod embeddings;
mod experts;
mod layers;
mod masks;
mod matcher;
mod merging;
mod network;
mod normalizations;
mod operators;
pub mod part;
mod perceptron;
mod spellings;
mod state_space;
mod windows;
mod wording;

use std::sync::Arc;

use opscope_ir::{Binary, Category, DType, Kind, Model, NodeId, SecondaryMap, ValueId, WeightRole};
use rustc_hash::FxHashSet;

use self::network::{Network, Nodes};
pub(crate) use self::wording::lengths;
pub use self::{part::Part, wording::Description};
use crate::{
    modules::{Flow, Roles},
    shapes::Shapes,
};

/// One part. Its readings are from the largest to the smallest, as modules may cut across the largest.
pub(crate) struct Match {
    pub level: Level,
    /// A node that all readings hold.
    pub anchor: NodeId,
    pub readings: Vec<Reading>,
}

pub(crate) struct Reading {
    pub part: Arc<Part>,
    /// Each once, in topological order.
    pub nodes: Nodes,
    /// Whether it is worth a group where no module stands for it.
    pub makes_group: bool,
}

/// Parts of one level are made of those of lower levels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Layer,
    Chain,
    Block,
    Mixer,
}

/// How much a node changes what a module is, if it is there besides a part.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Import {
    /// It converts, rearranges or pads.
    #[default]
    None,
    /// Arithmetic and indexing, of which attention has much that no pattern lists.
    Minor,
    /// A layer, or the sum that closes a residual path.
    Major,
}

pub(crate) struct Patterns {
    /// In the order of their anchors.
    pub matches: Vec<Match>,
    /// The stored masks, positions and tables of angles, which nobody would call a module's parameters.
    pub tables: FxHashSet<ValueId>,
    imports: SecondaryMap<NodeId, Import>,
    /// One more than the index of the first match at each anchor.
    firsts: SecondaryMap<NodeId, u32>,
}

impl Patterns {
    pub fn new(model: &Model, roles: &Roles, shapes: &Shapes, flow: &Flow) -> Self {
        let nodes: Vec<_> = model.graphs.keys().flat_map(|graph| flow.nodes(graph)).copied().collect();
        let mut network = Network::new(model, roles, shapes, flow);
        layers::find(&mut network, &nodes);
        let mut matches = attention::find(&mut network, &nodes);
        embeddings::find(&mut network, &nodes, &matches);
        let perceptrons = perceptron::find(&network, &nodes);
        matches.extend(experts::find(&network, &nodes, &perceptrons));
        matches.extend(perceptrons);
        matches.extend(convolution::find(&network, &nodes));
        matches.extend(state_space::find(&network, &nodes));
        matches.extend(embeddings::scaled(&network));
        matches.extend(operators::find(&network, &nodes));
        let tables = tables(&network, &matches);
        let mut imports = SecondaryMap::new();
        nodes.iter().for_each(|&node| imports[node] = import(&network, node));
        matches.extend(network.layers.into_iter().map(|layer| Match {
            level: Level::Layer,
            anchor: layer.last,
            readings: vec![Reading { part: layer.part, nodes: layer.nodes, makes_group: true }],
        }));
        matches.sort_by_key(|found| (found.anchor, found.level));
        let mut firsts = SecondaryMap::with_capacity(model.nodes.len());
        matches.iter().enumerate().rev().for_each(|(index, found)| firsts[found.anchor] = index as u32 + 1);
        Self { matches, tables, imports, firsts }
    }

    /// The matches with this anchor, and their indices.
    pub fn at(&self, node: NodeId) -> impl Iterator<Item = (usize, &Match)> {
        let first = (self.firsts[node] as usize).checked_sub(1).unwrap_or(self.matches.len());
        (first..).zip(&self.matches[first..]).take_while(move |(_, found)| found.anchor == node)
    }

    /// What a node is on its own.
    pub fn part_of(&self, node: NodeId) -> Option<&Arc<Part>> {
        let mut readings = self.at(node).flat_map(|(_, found)| &found.readings);
        readings.find(|reading| reading.nodes.len() == 1).map(|reading| &reading.part)
    }

    pub fn import(&self, node: NodeId) -> Import {
        self.imports[node]
    }
}

/// Where the file gives no roles, only those that an exporter computed, since one that the author named may be learned.
fn tables(network: &Network<'_>, matches: &[Match]) -> FxHashSet<ValueId> {
    let model = network.model;
    let operands = |&node: &NodeId| network.fixed(node).filter_map(|value| network.roles.stored(value));
    let waves =
        network.layers.iter().filter(|it| matches!(*it.part, Part::RotaryEmbedding | Part::SinusoidalEmbedding));
    let cores = matches.iter().map(|it| &it.readings[0]).filter(|it| matches!(*it.part, Part::AttentionCore { .. }));
    let is_mask = |value: &ValueId| match network.learned_shape(*value) {
        Some(&[rows, columns] | &[1, rows, columns] | &[_, 1, rows, columns]) => rows == columns,
        _ => false,
    };
    let masked =
        cores.flat_map(|it| &it.nodes).filter(|&&node| !matches!(network.kind(node), Kind::MatMul | Kind::Einsum));
    let is_unlearned = |&value: &ValueId| match model.weight_roles[value] {
        Some(role) => matches!(role, WeightRole::Buffer | WeightRole::Unregistered),
        None => model[value].weight().is_none() || !model[value].name.contains('.'),
    };
    let all = waves.flat_map(|it| &it.nodes).flat_map(operands).chain(masked.flat_map(operands).filter(is_mask));
    let indices = network.layers.iter().filter(|it| it.part.embeds()).flat_map(|it| &it.nodes).flat_map(operands);
    let is_index = |&value: &ValueId| model.stored_tensor(value).is_some_and(|it| it.dtype == DType::Int64);
    all.filter(is_unlearned).chain(indices.filter(is_index)).collect()
}

fn import(network: &Network<'_>, node: NodeId) -> Import {
    use Category::{Activation, Attention, Control, Custom, Data, Layer, Normalization, Pool, Quantization};
    let op = network.model.op(node);
    let follows_layer = |value| network.layer_making(network.before_layout(value)).is_some_and(|it| it.part.projects());
    match (op.kind, network.layer_of(node).map(|layer| &*layer.part)) {
        (kind, _) if network::is_layout(kind) || matches!(kind, Kind::Assert | Kind::Pad) => Import::None,
        (_, Some(Part::RotaryEmbedding | Part::Shift | Part::Windows { .. } | Part::Embedding { .. })) => Import::Minor,
        (_, Some(Part::RelativePositions { .. } | Part::PatchMerging)) => Import::Minor,
        (_, Some(Part::PositionEmbedding { .. } | Part::LearnedTokens { .. } | Part::Token { .. })) => Import::Minor,
        (_, Some(_)) => Import::Major,
        (Kind::Binary(Binary::Add), _) if network.data(node).count() == 2 && network.data(node).any(follows_layer) => {
            Import::Major
        }
        _ if matches!(op.category, Quantization | Data) => Import::None,
        _ if matches!(op.category, Layer | Attention | Activation | Normalization | Pool | Control | Custom) => {
            Import::Major
        }
        _ => Import::Minor,
    }
}
