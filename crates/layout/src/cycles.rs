//! Backward edges. Each leaves its source downwards like any other, turns, climbs, and turns again into its target.

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use crate::{
    Size,
    level::{End, Kind, Level, Net, Node, Ports, Solution},
    lists::{Lists, topological_order},
};

const TURN_WIDTH: i32 = 16;

/// A level in which every backward edge is replaced by three forward ones between two turns.
pub struct Opened {
    pub level: Level,
    loops: Vec<Loop>,
}

struct Loop {
    net: usize,
    target: usize,
    /// The net from the upper turn to the lower. The next one leads from the upper turn to the target.
    climb: usize,
}

/// Returns `None` if there is no cycle.
pub fn open(level: &Level) -> Option<Opened> {
    let count = level.nodes.len();
    if topological_order(count, &Lists::new(count, level.arcs()), |&to| to).len() == count {
        return None;
    }
    let mut component = vec![0; count];
    for (index, members) in kosaraju_scc(&DiGraph::<(), ()>::from_edges(level.arcs())).iter().enumerate() {
        members.iter().for_each(|member| component[member.index()] = index);
    }
    let backward = |from: u32, to: u32| to <= from && component[from as usize] == component[to as usize];

    let mut opened = Opened { level: level.clone(), loops: Vec::new() };
    opened.level.precedences.retain(|&(from, to)| !backward(from, to));
    for (net, Net { source, targets, .. }) in level.nets.iter().enumerate() {
        for (target, &end) in targets.iter().enumerate().filter(|(_, end)| backward(source.node, end.node)) {
            let Level { nodes, nets, precedences, .. } = &mut opened.level;
            let (upper, lower) = (nodes.len() as u32, nodes.len() as u32 + 1);
            nodes.extend([turn(), turn()]);
            nets[net].targets[target] = End { node: lower, port: 0 };
            opened.loops.push(Loop { net, target, climb: nets.len() });
            let edge =
                |port, to| Net { source: End { node: upper, port }, targets: smallvec::smallvec![to], label: None };
            nets.extend([edge(1, End { node: lower, port: 1 }), edge(0, end)]);
            if end.node != source.node {
                precedences.push((end.node, source.node));
            }
        }
    }
    Some(opened)
}

fn turn() -> Node {
    let ports = Ports { entries: vec![0, TURN_WIDTH], exits: vec![0, TURN_WIDTH], ..Ports::default() };
    Node { size: Size::new(TURN_WIDTH, 0), weight: 0, kind: Kind::Fixed(Box::new(ports)) }
}

impl Opened {
    /// Joins the three parts of each backward edge, and drops the turns.
    pub fn close(&self, original: &Level, mut solution: Solution) -> Solution {
        for &Loop { net, target, climb } in &self.loops {
            let (up, down) = (solution.routes[climb].path(0), solution.routes[climb + 1].path(0));
            let route = &mut solution.routes[net];
            let points = up.into_iter().rev().chain(down);
            route.ends[target] = points.fold(route.ends[target], |corner, point| route.extend(corner, point));
        }
        solution.nodes.truncate(original.nodes.len());
        solution.routes.truncate(original.nets.len());
        solution
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsorted_edges_are_no_cycle() {
        assert!(open(&Level::of_edges(&[(2, 1), (1, 0)])).is_none());
    }

    #[test]
    fn only_the_edge_to_an_earlier_node_of_a_cycle_turns_back() {
        let opened = open(&Level::of_edges(&[(1, 2), (2, 3), (3, 1), (3, 0)])).unwrap();
        assert_eq!(opened.loops.iter().map(|edge| (edge.net, edge.target)).collect::<Vec<_>>(), [(2, 0)]);
        assert!(open(&opened.level).is_none());
    }
}
