//! Plain and gated multi-layer perceptrons.

use opscope_ir::{Kind, NodeId};
use opscope_ops::settings::Settings;
use rustc_hash::FxHashSet;

use super::{
    Level, Match, Part, Reading,
    matcher::{
        Name,
        Pattern::{self, AnyOf, Layer, Named, Op, Rearranged},
    },
    network::{self, Network, is_conversion, is_layout},
    part::Mlp,
    spellings::{MUL, X},
};

/// A longer chain is a network, and better shown as a repeat.
const MOST_LAYERS: i64 = 4;

const WIDENED: Pattern = Rearranged(&Layer(is_linear, &Named(Name::Input, &Pattern::Anything)));
const FUSED: Pattern = Rearranged(&Named(Name::Core, &Layer(is_linear, &X)));
/// A projection of its own, or half of one that makes both the gate and what it gates.
const BRANCH: Pattern = AnyOf(&[WIDENED, Op(Kind::Split, &[FUSED]), Op(Kind::Slice, &[FUSED])]);
const GATED: Pattern =
    Layer(is_linear, &Rearranged(&Op(MUL, &[Named(Name::Activation, &Layer(Part::activates, &BRANCH)), BRANCH])));

fn is_linear(part: &Part) -> bool {
    matches!(part, Part::Linear(_))
}

pub fn find(network: &Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let (mut matches, mut taken) = (Vec::new(), FxHashSet::default());
    for &node in nodes.iter().rev() {
        let Some(layer) = network.layer_of(node).filter(|layer| layer.last == node && is_linear(&layer.part)) else {
            continue;
        };
        if !taken.contains(&node) {
            let reading = gated(network, layer).or_else(|| plain(network, layer, &mut taken));
            let reading = reading.filter(|reading| network.is_closed(&reading.nodes));
            matches.extend(reading.map(|reading| Match { level: Level::Block, anchor: node, readings: vec![reading] }));
        }
    }
    matches
}

fn gated(network: &Network<'_>, down: &network::Layer) -> Option<Reading> {
    let captures = GATED.at(network, down.last)?;
    let Part::Activation { function } = *captures.layer(network, Name::Activation)?.part else { return None };
    let (hidden, outputs) = down.part.widths()?;
    let widths = captures.nodes.iter().filter_map(|&node| network.layer_of(node).filter(|it| it.last != down.last));
    let (inputs, widened) = widths.filter_map(|layer| layer.part.widths()).min_by_key(|&(_, widened)| widened)?;
    let halves = if captures.value(Name::Core).is_some() { 2 } else { 1 };
    let mlp = Mlp { inputs, hidden, outputs, layers: 2, gated: true, across_tokens: false, activation: function };
    (Some(widened) == hidden.checked_mul(halves)).then(|| network.reading(Part::Mlp(mlp), captures.nodes.clone()))
}

/// Linear layers with an activation between each two. Adds those before the last to `taken`.
fn plain(network: &Network<'_>, last: &network::Layer, taken: &mut FxHashSet<NodeId>) -> Option<Reading> {
    let (hidden, outputs) = last.part.widths()?;
    let mut mlp =
        Mlp { inputs: hidden, hidden, outputs, layers: 1, gated: false, across_tokens: false, activation: "" };
    let (mut nodes, mut first, mut is_even) = (last.nodes.clone(), last, true);
    loop {
        let mut more = network::Nodes::new();
        let mut before = |layer: &network::Layer| {
            let earlier = network.layer_making(network.before(layer.input, is_layout, &mut more))?;
            more.extend_from_slice(&earlier.nodes);
            Some(earlier)
        };
        let Some(earlier) = before(first) else { break };
        let (earlier, activation) = match *earlier.part {
            Part::Activation { function } => (before(earlier), Some(function)),
            Part::Linear(ref linear) => (Some(earlier), linear.activation),
            _ => break,
        };
        let Some((earlier, activation)) = earlier.filter(|layer| is_linear(&layer.part)).zip(activation) else { break };
        // What several layers read, such as the embedding of a time step, is the end of a perceptron of its own.
        let is_private = network.is_closed(&network.ordered(nodes.iter().chain(&more).copied().collect()));
        if mlp.layers <= MOST_LAYERS && !is_private || !taken.insert(earlier.last) {
            break;
        }
        let (inputs, widened) = earlier.part.widths()?;
        is_even &= widened == hidden && (mlp.layers == 1 || activation == mlp.activation);
        (mlp.inputs, mlp.layers, mlp.activation, first) = (inputs, mlp.layers + 1, activation, earlier);
        nodes.extend(more.into_iter().filter(|_| mlp.layers <= MOST_LAYERS + 1));
    }
    let makes_group = mlp.layers == 2;
    mlp.across_tokens = mlp.layers > 1 && is_across_tokens(network, first, last);
    (is_even && (2..=MOST_LAYERS).contains(&mlp.layers))
        .then(|| Reading { makes_group, ..network.reading(Part::Mlp(mlp), nodes) })
}

/// A normalization shows which axis the channels are. The perceptron then gets the other.
fn is_across_tokens(network: &Network<'_>, first: &network::Layer, last: &network::Layer) -> bool {
    let swaps = |node: &NodeId| matches!(network.shapes.settings(network.model, *node), Some(Settings::Transpose { order: Some(order) }) if order[..] == [0, 2, 1]);
    let before = network.maker(first.input).filter(swaps).and_then(|node| network.data(node).next());
    before.and_then(|value| network.layer_making(value)).is_some_and(
        |layer| matches!(&*layer.part, Part::Normalization(it) if matches!(it.method, "LayerNorm" | "RMSNorm")),
    ) && network.next(last.last, is_conversion, &mut network::Nodes::new()).filter(swaps).is_some()
}
