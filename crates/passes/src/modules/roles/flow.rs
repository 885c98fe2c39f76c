//! The dependencies between visible nodes.

use opscope_ir::{GraphId, Model, NodeId, SecondaryMap};
use smallvec::SmallVec;

use super::Roles;

type Neighbours = SmallVec<[NodeId; 4]>;

/// Edges join nodes of one graph, and always run forwards: those that close a cycle in a broken model are left out.
pub struct Flow {
    nodes: SecondaryMap<GraphId, Vec<NodeId>>,
    /// One more than a visible node's place in `edges`, which is in topological order.
    ranks: SecondaryMap<NodeId, u32>,
    edges: Vec<Edges>,
}

#[derive(Default)]
struct Edges {
    producers: Neighbours,
    consumers: Neighbours,
}

impl Flow {
    pub fn new(model: &Model, roles: &Roles) -> Self {
        let ranks = SecondaryMap::with_capacity(model.nodes.len());
        let mut flow = Self { nodes: SecondaryMap::new(), ranks, edges: vec![Edges::default()] };
        for graph in model.graphs.keys() {
            let visible: Vec<_> = roles.order(graph).iter().copied().filter(|&node| roles.is_visible(node)).collect();
            flow.edges.reserve(visible.len());
            for &node in &visible {
                let sources = model.reads(node).filter_map(|value| model[roles.source(value)?].producer());
                flow.add(node, sources.filter(|&from| model[from].graph == graph));
            }
            flow.nodes[graph] = visible;
        }
        flow
    }

    fn add(&mut self, node: NodeId, sources: impl Iterator<Item = NodeId>) {
        let mut producers = Neighbours::new();
        for from in sources.filter(|&from| self.ranks[from] != 0) {
            let consumers = &mut self.edges[self.ranks[from] as usize].consumers;
            if consumers.last() != Some(&node) {
                consumers.push(node);
                producers.push(from);
            }
        }
        self.ranks[node] = self.edges.len() as u32;
        self.edges.push(Edges { producers, consumers: Neighbours::new() });
    }

    /// A graph's visible nodes, in topological order.
    pub fn nodes(&self, graph: GraphId) -> &[NodeId] {
        &self.nodes[graph]
    }

    /// Grows along every edge.
    pub fn rank(&self, node: NodeId) -> u32 {
        self.ranks[node]
    }

    pub fn producers(&self, node: NodeId) -> &[NodeId] {
        &self.edges[self.ranks[node] as usize].producers
    }

    pub fn consumers(&self, node: NodeId) -> &[NodeId] {
        &self.edges[self.ranks[node] as usize].consumers
    }
}
