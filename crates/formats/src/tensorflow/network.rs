//! Finding the network in a graph that has no signature, among the nodes that train, save and initialize it.

use super::{
    checkpoint::stem,
    flow::{Flow, NodeDef},
};

pub struct Network {
    /// The nodes that nothing else of the network reads.
    pub ends: Vec<usize>,
    /// Whether the graph holds more than the network.
    pub has_apparatus: bool,
}

pub fn find(flow: &Flow) -> Network {
    let count = flow.nodes.len();
    let (mut is_apart, mut is_fed) = (vec![false; count], vec![false; count]);
    for position in flow.order() {
        let node = &flow.nodes[position];
        is_apart[position] = is_apparatus(flow, node) || node.inputs.iter().any(|end| is_apart[end.node]);
        is_apart[position] |= node.after.iter().any(|&before| is_apart[before]) && node.op == "NoOp";
        is_fed[position] = node.is_feeder()
            || matches!(node.op, "Placeholder" | "PlaceholderV2")
            // A size that nothing reads is no result.
            || !matches!(node.op, "Shape" | "ShapeN" | "Size" | "Rank") && node.inputs.iter().any(|end| is_fed[end.node]);
    }
    let is_sound = |node: usize| !is_apart[node] && !waits_for_apparatus(flow, node, &is_apart);
    let has_apparatus = is_apart.contains(&true);
    let mut is_read = vec![false; count];
    for position in (0..count).filter(|&node| is_sound(node)) {
        flow.nodes[position].sources().for_each(|source| is_read[source] = true);
    }
    let unread = (0..count).filter(|&node| is_sound(node) && !is_read[node] && flow.regions.depth(node) == 0);
    let mut ends: Vec<_> = unread.filter(|&node| !flow.nodes[node].op.is_empty()).collect();
    let is_result = |&node: &usize| is_fed[node] && !flow.nodes[node].inputs.is_empty();
    if has_apparatus && ends.iter().any(is_result) {
        ends.retain(is_result);
    }
    Network { ends, has_apparatus }
}

/// A training step ends in an identity that waits for the updates.
fn waits_for_apparatus(flow: &Flow, node: usize, is_apart: &[bool]) -> bool {
    flow.nodes[node].after.iter().any(|&before| is_apart[before])
}

fn is_apparatus(flow: &Flow, node: &NodeDef) -> bool {
    const OPERATORS: &[&str] = &[
        "Save",
        "Restore",
        "ShardedFile",
        "MergeV2Checkpoints",
        "Apply",
        "ResourceApply",
        "SparseApply",
        "ResourceSparseApply",
        "VarIsInitialized",
        "IsVariableInitialized",
        "QueueEnqueue",
        "QueueClose",
        "MakeIterator",
    ];
    let initializes = || {
        let variable = node.inputs.first().map(|end| &flow.nodes[end.node]).filter(|it| it.is_variable());
        variable.and_then(|it| node.name.strip_prefix(it.name)).is_some_and(|rest| rest.starts_with("/Assign"))
    };
    let mut scopes = node.name.split('/').rev().skip(1).map(stem);
    OPERATORS.iter().any(|start| node.op.starts_with(start))
        || node.op.contains("Summary")
        || node.name == "saver_filename"
        || scopes.any(|scope| matches!(scope, "gradients" | "gradient_tape"))
        || node.op.starts_with("Assign") && initializes()
}
