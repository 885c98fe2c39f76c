//! Mixtures of experts, with their router.

use std::sync::Arc;

use opscope_ir::{Kind, NodeId, Reduction, ValueId};
use opscope_ops::settings::{Fused, Settings};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{
    Level, Match, Part,
    network::{LONGEST_DETOUR, Layer, Network, Nodes, is_layout},
    part::Experts,
};

const MOST_EXPERTS: i64 = 1024;
/// No expert, with the indexing around it, is longer than this.
const EXPERT_NODES: usize = 64;
/// How many places where the router's choices meet again are tried as the end.
const ENDS: usize = 4;

pub fn find(network: &Network<'_>, nodes: &[NodeId], perceptrons: &[Match]) -> Vec<Match> {
    let perceptrons: FxHashSet<_> = perceptrons.iter().map(|found| found.anchor).collect();
    let found = nodes.iter().filter_map(|&node| match network.kind(node) {
        Kind::TopK => routed(network, node, &perceptrons),
        Kind::Experts => fused(network, node),
        _ => None,
    });
    found.collect()
}

fn fused(network: &Network<'_>, node: NodeId) -> Option<Match> {
    let Fused::Experts { chosen } = network.shapes.fused(network.model, node)? else { return None };
    let stacked = network.fixed(node).find_map(|weight| network.shape(weight).filter(|shape| shape.len() == 3))?;
    let part = Arc::new(Part::Experts(Experts { experts: stacked[0].fixed()?, chosen }));
    let input = network.before_layout(network.data(node).next()?);
    let start = network.maker(input).map_or(0, |node| network.flow.rank(node));
    let before = network.leading_to(node, EXPERT_NODES, |node| network.flow.rank(node) > start);
    let with_router = before.map(|nodes| network.following(input, nodes)).filter(|nodes| nodes.len() > 1);
    let extents = with_router.into_iter().chain([smallvec![node]]);
    Some(Match {
        level: Level::Mixer,
        anchor: node,
        readings: extents.map(|it| network.reading(part.clone(), it)).collect(),
    })
}

/// The linear layer that scores come from.
fn router<'a>(network: &'a Network<'_>, mut scores: ValueId) -> Option<&'a Layer> {
    for _ in 0..LONGEST_DETOUR {
        let node = network.maker(scores)?;
        match network.layer_of(node) {
            Some(layer) if layer.part.projects() => return Some(layer),
            _ if network.kind(node).multiplies() || network.kind(node) == Kind::TopK => return None,
            // A choice has its condition first.
            _ if network.kind(node) == Kind::Select => {
                let is_number = |value: &ValueId| network.shapes.ty(*value).dtype().is_some_and(|it| it.is_float());
                scores = network.data(node).find(is_number)?;
            }
            _ => scores = network.data(node).next()?,
        }
    }
    None
}

fn routed(network: &Network<'_>, choice: NodeId, perceptrons: &FxHashSet<NodeId>) -> Option<Match> {
    let scores = network.data(choice).next()?;
    let router = router(network, scores)?;
    let (_, experts) = router.part.widths().filter(|(_, experts)| (2..=MOST_EXPERTS).contains(experts))?;
    if network.length(scores, 1).is_some_and(|length| length != experts) {
        return None;
    }
    let chosen = match network.shapes.settings(network.model, choice) {
        Some(Settings::TopK { count, .. }) => count.fixed(),
        _ => None,
    };
    let (input, most) = (network.before_layout(router.input), EXPERT_NODES * (experts as usize + 2));
    let start = network.maker(input).map_or(0, |node| network.flow.rank(node));
    let is_stacked = |weight| matches!(network.learned_shape(weight), Some(&[count, _, _]) if count == experts as u64);
    let (last, nodes) = network.junctions(choice, most).take(ENDS).find_map(|last| {
        let nodes = network.following(input, network.leading_to(last, most, |node| network.flow.rank(node) > start)?);
        let separate = nodes.iter().filter(|node| perceptrons.contains(node)).count();
        let stacks = nodes.iter().filter(|&&node| network.fixed(node).any(is_stacked)).count();
        (separate == experts as usize || stacks >= 2).then_some((last, nodes))
    })?;
    let mut longer: Nodes = nodes.clone();
    let ends = std::iter::successors(network.only_reader(last), |&node| network.only_reader(node));
    let gathers = |&node: &NodeId| is_layout(network.kind(node)) || network.kind(node) == Kind::Reduce(Reduction::Sum);
    longer.extend(ends.take(LONGEST_DETOUR).take_while(gathers));
    let readings = [longer, nodes].map(|nodes| network.reading(Part::Experts(Experts { experts, chosen }), nodes));
    Some(Match { level: Level::Mixer, anchor: choice, readings: readings.into() })
}
