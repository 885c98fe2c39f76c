//! The operators near one node or value.

use opscope_ir::{Model, NodeId, Uses, ValueId};
use opscope_passes::modules::Outline;
use rustc_hash::FxHashSet;

use crate::{Facts, NoMatch, Subject, View, flat_part, groups_named};

/// The flat view of all that lies within `radius` steps upstream or downstream of a node, value or module.
pub fn around(facts: Facts<'_>, outline: &Outline, name: &str, radius: u32) -> Result<View, NoMatch> {
    let model = facts.model;
    let uses = Uses::new(model);
    let readers = |value: ValueId| uses.of(value).iter().map(|usage| usage.node);
    let mut centre: Vec<_> = model.nodes.iter().filter(|(_, node)| node.name == name).map(|(id, _)| id).collect();
    let value =
        model.values.iter().find(|(_, value)| value.name == name).map(|(id, _)| id).filter(|_| centre.is_empty());
    match value {
        Some(value) => {
            centre.extend(model[value].producer().map_or_else(|| readers(value).collect(), |node| vec![node]))
        }
        None if centre.is_empty() => {
            let groups = groups_named(outline, name).map_err(|_| no_match(model, outline, name))?;
            let is_inside = |&node: &NodeId| outline.ancestors(outline.group_of(node)).any(|group| group == groups[0]);
            centre.extend(model.nodes.keys().filter(is_inside));
        }
        None => {}
    }

    let graph = model[*centre.first().ok_or_else(|| NoMatch::new("operator", name, []))?].graph;
    // A reader inside a body counts as the node that holds the body.
    let in_graph = |node: NodeId| {
        let owner = |&node: &NodeId| match model[model[node].graph].owner {
            opscope_ir::Owner::Node(owner) => Some(owner),
            _ => None,
        };
        std::iter::successors(Some(node), owner).find(|&node| model[node].graph == graph)
    };
    let mut near: FxHashSet<NodeId> = centre.iter().copied().collect();
    let mut spread = |step: &dyn Fn(NodeId) -> Vec<NodeId>| {
        let mut edge = centre.clone();
        for _ in 0..radius.min(model.nodes.len() as u32) {
            edge = edge.into_iter().flat_map(step).filter_map(in_graph).filter(|&node| near.insert(node)).collect();
        }
    };
    spread(&|node| model.reads(node).filter_map(|value| model[value].producer()).collect());
    spread(&|node| model[node].present_outputs().flat_map(readers).collect());

    let nodes: Vec<_> = model[graph].nodes.iter().copied().filter(|node| near.contains(node)).collect();
    let mut view = flat_part(facts, &nodes);
    let centre: FxHashSet<_> = centre.into_iter().collect();
    view.cards
        .iter_mut()
        .for_each(|card| card.marked = matches!(card.subject, Subject::Node(node) if centre.contains(&node)));
    Ok(view)
}

fn no_match(model: &Model, outline: &Outline, name: &str) -> NoMatch {
    let nodes = model.nodes.values().map(|node| node.name.as_str());
    let values = model.values.values().map(|value| value.name.as_str());
    NoMatch::new(
        "node, value or module",
        name,
        nodes.chain(values).chain(outline.groups().map(|group| group.1.path.as_str())),
    )
}
