//! An order in which a graph's nodes can run.

use rustc_hash::FxHashSet;

use crate::{GraphId, Model, NodeId, ValueId};

impl Model {
    /// Whether a node has bodies. In a model of one graph, this need not look at the node's attributes.
    #[inline]
    pub fn has_bodies(&self, node: NodeId) -> bool {
        self.graphs.len() > 1 && self[node].bodies().next().is_some()
    }

    /// Everything that a node reads: its inputs, then what its bodies capture.
    #[inline]
    pub fn reads(&self, node: NodeId) -> impl Iterator<Item = ValueId> + '_ {
        self[node].present_inputs().chain(if self.has_bodies(node) { self.captures(node) } else { Vec::new() })
    }

    /// A graph's nodes, each after those that it reads from. A sorted graph keeps its order; a cycle is cut somewhere.
    pub fn topological_order(&self, graph: GraphId) -> Vec<NodeId> {
        let nodes = &self[graph].nodes;
        let producers = |node| {
            self.reads(node).filter_map(|value| self[value].producer()).filter(|&from| self[from].graph == graph)
        };
        if nodes.is_sorted() && nodes.iter().all(|&node| producers(node).all(|from| from < node)) {
            return nodes.clone();
        }
        let (mut order, mut seen, mut stack) = (Vec::with_capacity(nodes.len()), FxHashSet::default(), Vec::new());
        for &start in nodes {
            if seen.insert(start) {
                stack.push((start, producers(start)));
            }
            while let Some((node, pending)) = stack.last_mut() {
                if let Some(from) = pending.find(|&from| seen.insert(from)) {
                    stack.push((from, producers(from)));
                } else {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
        order
    }
}
