//! Selective state-space mixers: a projection, a depthwise convolution, a scan, a gate and another projection.

use opscope_ir::{Kind, NodeId, Unary};
use rustc_hash::FxHashSet;

use super::{
    Level, Match, Part,
    matcher::{
        Name,
        Pattern::{self, Anything, Fixed, Layer, Named, Op, Rearranged},
    },
    network::{LONGEST_DETOUR, Network, Nodes, is_layout},
    spellings::MUL,
};

/// An unrolled scan has a few nodes for each step.
const MOST_NODES: usize = 1 << 14;

const EXP: Kind = Kind::Unary(Unary::Exp);
/// How much of the state is left after a step, whose size depends on the data.
const DECAY: Pattern = Op(EXP, &[Op(MUL, &[Rearranged(&Named(Name::Core, &Layer(is_softplus, &Anything))), Fixed])]);

fn is_softplus(part: &Part) -> bool {
    matches!(part, Part::Activation { function: "Softplus" })
}

pub fn find(network: &Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let mut seen = FxHashSet::default();
    let decays = nodes.iter().filter(|&&node| network.kind(node) == EXP);
    decays.filter_map(|&node| mixer(network, node, &mut seen)).flatten().collect()
}

/// The scan and the whole mixer. `seen` has the convolutions that were tried before.
fn mixer(network: &Network<'_>, decay: NodeId, seen: &mut FxHashSet<NodeId>) -> Option<[Match; 2]> {
    let step = DECAY.at(network, decay)?.value(Name::Core)?;
    let earlier = |&node: &NodeId| network.maker(network.data(node).next()?);
    let mut way = std::iter::successors(network.maker(step), earlier).take(LONGEST_DETOUR * 3);
    let (convolution, channels) = way.find_map(|node| match &*network.layer_of(node)?.part {
        Part::Convolution(it) if it.depthwise && it.kernel.len() == 1 => Some((node, it.outputs)),
        _ => None,
    })?;
    let widening =
        way.filter_map(|node| network.layer_of(node)).find(|layer| matches!(*layer.part, Part::Linear(_)))?;
    let state = network.length(network.model[decay].output(0)?, 1).filter(|_| seen.insert(convolution))?;
    let gate = network.junctions(widening.last, MOST_NODES).next().filter(|&node| network.kind(node) == MUL)?;
    let start = network.flow.rank(widening.last);
    let mut whole = network.leading_to(gate, MOST_NODES, |node| network.flow.rank(node) > start)?;
    let is_linear = |node: &NodeId| network.layer_of(*node).is_some_and(|layer| matches!(*layer.part, Part::Linear(_)));
    let selection = network.leading_to(*whole.iter().rfind(|&node| is_linear(node))?, MOST_NODES, |node| {
        network.flow.rank(node) >= start
    })?;
    let selection: FxHashSet<_> = selection.into_iter().collect();
    let scan = |&last: &NodeId| {
        network.leading_to(last, MOST_NODES, |node| network.flow.rank(node) > start && !selection.contains(&node))
    };
    let scan: Nodes = network.flow.producers(gate).iter().filter_map(scan).find(|nodes| nodes.contains(&decay))?;
    // A scan that works in chunks joins them, even if there is just one.
    let skips = |kind| is_layout(kind) || kind == Kind::Concat;
    network.layer_after(gate, skips, &mut whole).filter(|layer| layer.part.projects())?;
    whole.extend_from_slice(&widening.nodes);
    let found = |level, part, nodes| Match { level, anchor: decay, readings: vec![network.reading(part, nodes)] };
    Some([
        found(Level::Block, Part::SelectiveScan { channels, state }, scan),
        found(Level::Mixer, Part::StateSpace { channels, state }, whole),
    ])
}
