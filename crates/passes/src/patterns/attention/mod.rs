//! Attention, with its projections.

mod cores;
mod extent;
mod sources;

use std::sync::Arc;

use opscope_ir::{Dim, Kind, NodeId, ValueId};

use self::{
    cores::{Core, fused, spelled, spelled_softmax},
    sources::{Trace, shares_source},
};
use super::{
    Level, Match, Part,
    masks::{Masks, Sense, tightest},
    network::{Network, Nodes, is_conversion, is_layout},
    part::Operand,
    spellings::DIV,
};

/// How many nodes a search visits between a projection and the scores, or between those and the softmax.
const EFFORT: usize = 96;

pub fn find(network: &mut Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let (mut masks, mut projections) = (Masks::new(network), Vec::new());
    let found = nodes.iter().filter_map(|&node| {
        let core = match network.kind(node) {
            Kind::Softmax => spelled(network, &masks, node),
            DIV if spelled_softmax(network, node).is_some() => spelled(network, &masks, node),
            Kind::Attention => fused(network, node),
            _ => None,
        };
        Some(complete(network, &mut masks, core?, node, &mut projections))
    });
    let matches = found.flatten().collect();
    for (node, operand) in projections {
        if let Some(Part::Linear(linear)) = network.part_mut(node) {
            linear.makes = Some(operand);
        }
    }
    matches
}

/// The whole attention and, if it has projections of its own, its core. Adds those to `projections` if they are three.
fn complete(
    network: &Network<'_>,
    masks: &mut Masks<'_>,
    mut core: Core,
    anchor: NodeId,
    projections: &mut Vec<(NodeId, Operand)>,
) -> Vec<Match> {
    if let Some(nodes) = extent::second_term(network, anchor, core.last) {
        core.nodes.extend_from_slice(&nodes);
        core.last = nodes[nodes.len() - 1];
    }
    let mut settings = core.settings;
    let mut trace = Trace { network, nodes: core.nodes.clone(), is_rotary: settings.rotary, effort: 0 };
    let [queries, keys, values] = [core.queries, core.keys, core.values].map(|value| {
        trace.effort = if core.projects { 0 } else { EFFORT };
        trace.projection(value)
    });
    // If all come from one layer, what is before it is the model's own width.
    let are_apart = queries.zip(values).is_some_and(|(queries, values)| queries.input != values.input);
    let [low_queries, low_values] = [queries, values].map(|up| trace.bottleneck(up.filter(|_| are_apart)?));
    settings.latent = low_values.and(values).and_then(|up| Some(up.part.widths()?.0));
    settings.rotary = trace.is_rotary;
    settings.cross = match (low_queries.or(queries), low_values.or(keys)) {
        (Some(queries), Some(keys)) => Some(!shares_source(network, queries.input, keys.input)),
        _ if core.projects => Some(!shares_source(network, core.queries, core.keys)),
        _ => shares_source(network, core.queries, core.keys).then_some(false),
    };
    if let Some(causal) = tightest(core.masks.iter().map(|&(mask, sense)| masks.causal(mask, sense))) {
        (settings.causal, settings.window) = (Some(true), settings.window.or(causal.window));
    }
    let (inner, mut whole) = (trace.nodes.clone(), trace.nodes);
    let output = network.layer_after(core.last, is_layout, &mut whole).filter(|layer| layer.part.projects());
    if settings.heads.is_none() && settings.head_size.is_some() && settings.head_size == network.length(core.values, 1)
    {
        // The heads share an axis with the batch, and are side by side again in the last projection.
        let (width, size) = (output.and_then(|layer| layer.part.widths()), settings.head_size.filter(|&size| size > 0));
        settings.heads =
            width.zip(size).filter(|((width, _), size)| width % size == 0).map(|((width, _), size)| width / size);
    }
    let found = |level, part: Part, extents: Vec<Nodes>| {
        let part = Arc::new(part);
        Match { level, anchor, readings: extents.into_iter().map(|it| network.reading(part.clone(), it)).collect() }
    };
    let mut matches = Vec::new();
    if let [Some(queries), Some(keys), Some(values)] = [queries, keys, values].map(|it| it.map(|layer| layer.last)) {
        if queries != keys && keys != values && values != queries {
            projections.extend([(queries, Operand::Queries), (keys, Operand::Keys), (values, Operand::Values)]);
        }
        let is_bias = |&(mask, sense): &(ValueId, Sense)| {
            let is_per_head = |value| network.shape(value).is_some_and(|it| it.iter().rev().nth(2) != Some(&Dim::ONE));
            let stored = network.roles.stored(mask).filter(|_| sense == Sense::Added && is_per_head(mask));
            stored.is_some_and(|stored| network.learned_shape(stored).is_some() && is_per_head(stored))
                && network.length(mask, 3) == settings.heads
        };
        let part = Part::AttentionCore { rotary: settings.rotary, bias: core.masks.iter().any(is_bias) };
        matches.push(found(Level::Chain, part, extent::of_core(network, &core.nodes, core.last, &inner).into()));
    }
    let has_side_branches = settings.cross == Some(false) && output.is_some();
    let input = low_queries
        .or(queries)
        .filter(|_| has_side_branches)
        .map(|it| network.before(it.input, is_conversion, &mut Nodes::new()));
    let widest = input.and_then(|input| extent::with_side_branches(network, &whole, input));
    let extents = [widest, output.map(|_| whole), Some(inner)].into_iter().flatten().collect();
    matches.push(found(Level::Block, Part::Attention(settings), extents));
    matches
}
