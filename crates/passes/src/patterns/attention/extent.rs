//! Which nodes belong to an attention besides those that its search passed: scalings, tables, relative positions.

use std::collections::BTreeSet;

use opscope_ir::{Kind, NodeId, ValueId};

use crate::patterns::{
    Part,
    network::{LONGEST_DETOUR, Network, Nodes, is_layout},
    spellings::ADD,
};

/// No attention prepares its operands in more steps.
const MOST_NODES: usize = 256;

/// These nodes, and those that are wanted and lead nowhere else.
fn with_what_only_feeds(network: &Network<'_>, nodes: &[NodeId], is_wanted: impl Fn(NodeId) -> bool) -> Nodes {
    let ranked = |&node: &NodeId| (network.flow.rank(node), node);
    let mut inside: BTreeSet<_> = nodes.iter().map(ranked).collect();
    let mut front: BTreeSet<_> = nodes.iter().flat_map(|&node| network.flow.producers(node)).map(ranked).collect();
    // From the end, so that all readers of a node are settled before it.
    while let Some((rank, node)) = front.pop_last().filter(|_| inside.len() < MOST_NODES) {
        let is_private = || network.readers(node).all(|next| inside.contains(&ranked(&next)));
        if is_wanted(node) && is_private() && inside.insert((rank, node)) {
            front.extend(network.flow.producers(node).iter().map(ranked));
        }
    }
    inside.into_iter().map(|(_, node)| node).collect()
}

/// All between the projections: first with what only that reads, then just as far as the search `passed`.
pub fn of_core(network: &Network<'_>, products: &[NodeId], last: NodeId, passed: &[NodeId]) -> [Nodes; 2] {
    let is_light = |node| match network.layer_of(node) {
        Some(layer) => {
            matches!(*layer.part, Part::RotaryEmbedding | Part::Embedding { .. } | Part::RelativePositions { .. })
        }
        None => !network.model.has_bodies(node),
    };
    let rearranges = |&node: &NodeId| is_layout(network.kind(node)) && network.kind(node) != Kind::DynamicQuantize;
    let after = std::iter::successors(network.only_reader(last), |&node| network.only_reader(node));
    let widest: Nodes = products.iter().copied().chain(after.take(LONGEST_DETOUR).take_while(rearranges)).collect();
    [
        with_what_only_feeds(network, &widest, is_light),
        with_what_only_feeds(network, products, |node| is_light(node) && passed.contains(&node)),
    ]
}

/// With the further layers that only it reads, if it has any: those that start from its `input`, as when keys are taken
/// from a smaller image, and those that read no data, as a projection of relative positions does.
pub fn with_side_branches(network: &Network<'_>, whole: &[NodeId], input: ValueId) -> Option<Nodes> {
    let start = network.maker(input).map_or(0, |node| network.flow.rank(node));
    let all = with_what_only_feeds(network, whole, |node| network.flow.rank(node) > start);
    let unfed =
        all.iter().copied().filter(|&node| network.data(node).next().is_none() && network.kind(node).multiplies());
    let mut more: Nodes = unfed.flat_map(|node| network.layer_of(node)).flat_map(|it| it.nodes.clone()).collect();
    more.extend(network.following(input, all));
    more.retain(|node| !whole.contains(node));
    let is_layer = |&node: &NodeId| network.kind(node).multiplies() || network.layer_of(node).is_some();
    more.iter().any(is_layer).then(|| whole.iter().copied().chain(more.clone()).collect())
}

/// A sum after the `last` product whose other term comes from the same weights, as that of relative positions does.
pub fn second_term(network: &Network<'_>, softmax: NodeId, last: NodeId) -> Option<Nodes> {
    let mut nodes = Nodes::new();
    let sum = network.next(last, is_layout, &mut nodes).filter(|&sum| network.kind(sum) == ADD)?;
    let terms = network.leading_to(sum, MOST_NODES, |node| network.flow.rank(node) > network.flow.rank(softmax))?;
    let terms = network.following(network.model[softmax].output(0)?, terms);
    matches!(network.flow.producers(sum), [a, b] if terms.contains(a) && terms.contains(b)).then(|| {
        nodes.push(sum);
        nodes
    })
}
