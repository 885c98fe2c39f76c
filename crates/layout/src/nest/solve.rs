//! Solves each frame before its parent. Frames of one structure and size are solved once.
//!
//! A frame first orders its ports to suit itself. Where that makes edges cross outside it, it is asked to try the
//! order that would suit its parent, and the better of the two is kept.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Member, Part};
use crate::{
    level::{Kind, Level, Node, Ports, Solution},
    order::inversions,
};

/// Asking again means solving the parent again, which is not worth it for a huge one.
const LARGEST_TO_RETRY: usize = 2000;

#[derive(Clone)]
pub struct Solved {
    pub part: usize,
    pub solution: Rc<Solution>,
    /// Each inner frame, with the node that stands for it.
    pub children: Vec<(u32, Rc<Solved>)>,
    /// Counts those in inner frames too.
    crossings: u64,
}

/// A frame's entries and exits as nodes of its level, from left to right.
type PortOrder = [Vec<u32>; 2];

pub fn all(parts: &mut [Part]) -> Rc<Solved> {
    let mut solver = Solver { free: vec![None; parts.len()], parts, known: FxHashMap::default() };
    for part in (1..solver.parts.len()).rev() {
        solver.free[part] = Some(solver.solve(part, None));
    }
    solver.solve(0, None)
}

struct Solver<'a> {
    parts: &'a mut [Part],
    /// Each frame with its ports in the order that it likes best.
    free: Vec<Option<Rc<Solved>>>,
    known: FxHashMap<Level, Rc<Solution>>,
}

impl Solver<'_> {
    fn solve(&mut self, part: usize, pins: Option<&PortOrder>) -> Rc<Solved> {
        let frames = (0..).zip(&self.parts[part].members).filter_map(|(node, member)| match *member {
            Member::Part(inner) => Some((node, self.free[inner].clone()?)),
            _ => None,
        });
        let first = self.solve_with(part, pins, frames.collect());
        if first.solution.crossings == 0 || self.parts[part].members.len() > LARGEST_TO_RETRY {
            return first;
        }
        let mut children = first.children.clone();
        let mut changed = false;
        for (node, child) in &mut children {
            let (wish, saved) = self.wish(part, &first.solution, *node, child.part);
            if saved > 0 {
                let other = self.solve(child.part, Some(&wish));
                if other.crossings < child.crossings + saved {
                    (*child, changed) = (other, true);
                }
            }
        }
        let second = changed.then(|| self.solve_with(part, pins, children));
        second.filter(|second| second.crossings < first.crossings).unwrap_or(first)
    }

    fn solve_with(&mut self, part: usize, pins: Option<&PortOrder>, children: Vec<(u32, Rc<Solved>)>) -> Rc<Solved> {
        for (node, child) in &children {
            self.parts[part].level.nodes[*node as usize] = self.as_node(child);
        }
        let solution = if part == 0 {
            Rc::new(self.parts[part].level.solve())
        } else {
            let mut level = self.parts[part].level.clone();
            if let (Some(border), Some([entries, exits])) = (&mut level.border, pins.cloned()) {
                (border.entries, border.exits, border.pinned) = (entries, exits, true);
            }
            self.known.entry(level).or_insert_with_key(|level| Rc::new(level.solve())).clone()
        };
        let crossings = solution.crossings + children.iter().map(|(_, child)| child.crossings).sum::<u64>();
        Rc::new(Solved { part, solution, children, crossings })
    }

    fn ports(&self, part: usize) -> [&[u32]; 2] {
        self.parts[part].level.border.as_ref().map_or([&[], &[]], |border| [&border.entries, &border.exits])
    }

    /// A solved frame as its parent sees it.
    fn as_node(&self, Solved { part, solution, .. }: &Solved) -> Node {
        let [entries, exits] = self.ports(*part);
        let positions = |ports: &[u32]| ports.iter().map(|&node| solution.nodes[node as usize].x).collect();
        let number = |ports: &[u32], node| ports.iter().position(|&port| port == node).map(|number| number as u32);
        let ports = Ports {
            entries: positions(entries),
            exits: positions(exits),
            main_entry: solution.main_ends.and_then(|ends| number(entries, ends.0)),
            main_exit: solution.main_ends.and_then(|ends| number(exits, ends.1)),
        };
        Node { size: solution.size, weight: solution.weight, kind: Kind::Fixed(Box::new(ports)) }
    }

    /// The order of ports that would suit the edges outside a frame, and how many crossings it would save there.
    fn wish(&self, part: usize, solution: &Solution, node: u32, inner: usize) -> (PortOrder, u64) {
        let ports = self.ports(inner);
        // For each port: its `x`, and the `x` that its edge comes from or goes to.
        let mut sides = ports.map(|ports| vec![(0, 0); ports.len()]);
        for (net, route) in self.parts[part].level.nets.iter().zip(&solution.routes) {
            for (target, end) in net.targets.iter().enumerate() {
                if end.node == node {
                    let path = route.path(target);
                    sides[0][end.port as usize] = (path[path.len() - 1].x, path[path.len().saturating_sub(4)].x);
                }
                if net.source.node == node {
                    let path = route.path(target);
                    sides[1][net.source.port as usize] = (path[0].x, path[3.min(path.len() - 1)].x);
                }
            }
        }
        let mut saved = 0;
        let order = [0, 1].map(|side| {
            let mut wished: Vec<_> =
                sides[side].iter().zip(ports[side]).map(|(&(at, far), &port)| (far, at, port)).collect();
            wished.sort_unstable();
            saved += inversions(&mut wished.iter().map(|port| port.1 as u64).collect::<Vec<_>>());
            wished.into_iter().map(|port| port.2).collect()
        });
        (order, saved)
    }
}
