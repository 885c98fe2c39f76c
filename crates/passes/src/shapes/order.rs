//! The order in which a graph's operators can run.

use opscope_ir::{GraphId, Model, NodeId, SecondaryMap};

/// Each graph's nodes in file order, except that producers are moved before their readers. Cycles are cut anywhere.
pub fn execution_orders(model: &Model) -> SecondaryMap<GraphId, Vec<NodeId>> {
    let mut orders = SecondaryMap::<GraphId, Vec<NodeId>>::new();
    let mut entered = SecondaryMap::<NodeId, bool>::with_capacity(model.nodes.len());
    let mut stack = Vec::new();
    for (id, graph) in &model.graphs {
        let order = &mut orders[id];
        order.reserve(graph.nodes.len());
        for &root in &graph.nodes {
            stack.push((root, false));
            while let Some((node, ready)) = stack.pop() {
                if ready {
                    order.push(node);
                } else if !std::mem::replace(&mut entered[node], true) {
                    stack.push((node, true));
                    let captures =
                        if model[node].bodies().next().is_some() { model.captures(node) } else { Vec::new() };
                    let producers =
                        model[node].present_inputs().chain(captures).filter_map(|read| model[read].producer());
                    let waiting = producers.filter(|&producer| !entered[producer] && model[producer].graph == id);
                    stack.extend(waiting.map(|producer| (producer, false)));
                }
            }
        }
    }
    orders
}
