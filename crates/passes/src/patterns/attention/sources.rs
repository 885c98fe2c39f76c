//! Where the queries, keys and values come from.

use super::cores::is_product;
use crate::patterns::{
    Part,
    network::{LONGEST_DETOUR, Layer, Network, Nodes, is_layout},
    spellings::ADD,
};
use opscope_ir::{Category, Kind, Reduction, Unary, ValueId};
use smallvec::{SmallVec, smallvec};

/// The way back from the core to the projections.
pub(super) struct Trace<'a> {
    pub network: &'a Network<'a>,
    pub nodes: Nodes,
    pub is_rotary: bool,
    pub effort: usize,
}

impl<'a> Trace<'a> {
    /// The first projection that a value comes from. All nodes on the way to any are kept.
    pub(super) fn projection(&mut self, value: ValueId) -> Option<&'a Layer> {
        let network = self.network;
        let node = network.maker(value)?;
        self.effort = self.effort.checked_sub(1)?;
        if let Some(layer) = network.layer_of(node) {
            self.is_rotary |= *layer.part == Part::RotaryEmbedding;
            let found = match *layer.part {
                Part::Linear(_) | Part::Convolution(_) => layer,
                Part::RotaryEmbedding | Part::Normalization(_) => self.projection(layer.input)?,
                _ => return None,
            };
            self.nodes.extend_from_slice(&layer.nodes);
            return Some(found);
        }
        let is_private = |value| network.maker(value).is_none_or(|from| network.only_reader(from).is_some());
        let passes = match (network.kind(node), network.model.op(node).category) {
            // A residual path has other readers.
            (ADD, _) => network.data(node).all(is_private) || network.data(node).count() == 1,
            (Kind::Unary(Unary::Sin | Unary::Cos) | Kind::Reduce(Reduction::Mean), _) => false,
            (kind, category) => {
                use Category::{Data, Math, Quantization, Reduction, Shape, Tensor, Transform};
                is_layout(kind)
                    || !kind.multiplies()
                        && matches!(category, Data | Math | Quantization | Reduction | Shape | Tensor | Transform)
            }
        };
        let inputs = network.data(node).filter(|_| passes);
        let found = inputs.fold(None, |found, input| found.or(self.projection(input)))?;
        self.nodes.push(node);
        Some(found)
    }

    /// The projection to fewer channels that this one widens again.
    pub(super) fn bottleneck(&mut self, up: &Layer) -> Option<&'a Layer> {
        let (network, mut nodes) = (self.network, Nodes::new());
        let skips = |kind| is_layout(kind) || matches!(kind, Kind::Split | Kind::Slice);
        let mut down = network.layer_making(network.before(up.input, skips, &mut nodes))?;
        if down.part.normalizes() {
            nodes.extend_from_slice(&down.nodes);
            down = network.layer_making(network.before(down.input, skips, &mut nodes))?;
        }
        let ((width, _), (narrow, wide)) = (down.part.widths()?, up.part.widths()?);
        let is_bottleneck = matches!(*down.part, Part::Linear(_)) && narrow < width && narrow < wide;
        let is_private = nodes
            .iter()
            .chain([&down.last])
            .all(|&node| network.readers(node).all(|next| network.kind(next) != ADD || nodes.contains(&next)));
        (is_bottleneck && is_private).then(|| {
            self.nodes.extend(nodes.into_iter().chain(down.nodes.iter().copied()));
            down
        })
    }
}

/// Whether the keys are made from the sequence that the queries are, whatever positions are added to either.
pub(super) fn shares_source(network: &Network<'_>, queries: ValueId, keys: ValueId) -> bool {
    let skips = |kind| is_layout(kind) || matches!(kind, Kind::Split | Kind::Slice | Kind::Gather);
    let start = network.before(queries, skips, &mut Nodes::new());
    let mut sources: SmallVec<[ValueId; 4]> = smallvec![start, network.before_layout(queries)];
    match (network.layer_making(start), network.maker(start)) {
        (Some(layer), _) if layer.part.normalizes() => sources.push(network.before_layout(layer.input)),
        (None, Some(sum)) if network.kind(sum) == ADD => {
            sources.extend(network.data(sum).next().map(|value| network.before_layout(value)));
        }
        _ => {}
    }
    // Keys may be pooled or convolved first, which takes a few steps.
    let mut pending: Vec<_> = vec![network.roles.source(keys).unwrap_or(keys)];
    for next in 0..LONGEST_DETOUR * 2 {
        let Some(&value) = pending.get(next) else { break };
        if sources.contains(&value) {
            return true;
        }
        let maker =
            network.maker(value).filter(|&node| !is_product(network, node) && network.kind(node) != Kind::Attention);
        pending.extend(maker.into_iter().flat_map(|node| network.data(node).take(LONGEST_DETOUR)));
    }
    false
}
