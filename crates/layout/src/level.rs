//! One frame's contents as a layout problem, and the phases that solve it.

use smallvec::SmallVec;

use crate::{Rect, Route, Size, cycles, grid::Grid, order, place, rank, route};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Level {
    pub nodes: Vec<Node>,
    pub nets: Vec<Net>,
    pub precedences: Vec<(u32, u32)>,
    /// Absent for the whole picture.
    pub border: Option<Border>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub size: Size,
    pub weight: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Edges may attach anywhere.
    Block,
    /// A frame that is already laid out, or the turn of a backward edge.
    Fixed(Box<Ports>),
    /// Where a net comes in through the top of this level's frame.
    Entry,
    /// Where a net goes out through its bottom.
    Exit,
}

/// Where edges attach, measured from the left side.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ports {
    pub entries: Vec<i32>,
    pub exits: Vec<i32>,
    /// The ports on the frame's own main path.
    pub main_entry: Option<u32>,
    pub main_exit: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Net {
    pub source: End,
    pub targets: SmallVec<[End; 2]>,
    pub label: Option<Size>,
}

/// A node and, if its ports are fixed, one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct End {
    pub node: u32,
    pub port: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Border {
    pub title: Size,
    pub badge: Size,
    /// The picture will be transposed, so the title's place is along the left side.
    pub sideways: bool,
    /// The nodes that stand for the frame's ports.
    pub entries: Vec<u32>,
    pub exits: Vec<u32>,
    /// Whether the ports must keep the order that they have here.
    pub pinned: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Solution {
    pub size: Size,
    pub nodes: Vec<Rect>,
    pub routes: Vec<Route>,
    /// How far along the top the frame's title starts.
    pub title: i32,
    pub crossings: u64,
    /// The nodes at the two ends of the main path, and its weight.
    pub main_ends: Option<(u32, u32)>,
    pub weight: u32,
}

impl Level {
    pub fn solve(&self) -> Solution {
        match cycles::open(self) {
            Some(opened) => opened.close(self, opened.level.solve_acyclic()),
            None => self.solve_acyclic(),
        }
    }

    fn solve_acyclic(&self) -> Solution {
        let grid = Grid::new(self, &rank::assign(self));
        let order = order::minimise_crossings(&grid);
        let placement = place::assign(self, &grid, &order);
        Solution { crossings: order.crossings(), ..route::draw(self, &grid, &order, placement) }
    }

    /// Every pair of nodes of which the first must be ranked above the second.
    pub fn arcs(&self) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
        let drawn = self.nets.iter().flat_map(|net| net.targets.iter().map(|end| (net.source.node, end.node)));
        drawn.chain(self.precedences.iter().copied())
    }

    /// For each net, whether its label needs a rank of its own: under a box there is room for only one.
    pub fn detached_labels(&self) -> Vec<bool> {
        let mut leaving = vec![0u32; self.nodes.len()];
        self.nets.iter().for_each(|net| leaving[net.source.node as usize] += 1);
        self.nets.iter().map(|net| net.label.is_some() && leaving[net.source.node as usize] > 1).collect()
    }
}

impl Node {
    pub fn ports(&self) -> Option<&Ports> {
        match &self.kind {
            Kind::Fixed(ports) => Some(ports),
            _ => None,
        }
    }
}

#[cfg(test)]
impl Level {
    /// Equal boxes, with one net for each that is the source of any edge.
    pub fn of_edges(edges: &[(u32, u32)]) -> Self {
        let count = edges.iter().map(|&(from, to)| from.max(to) + 1).max().unwrap_or(0);
        let end = |node| End { node, port: 0 };
        let net = |node| Net {
            source: end(node),
            targets: edges.iter().filter(|edge| edge.0 == node).map(|edge| end(edge.1)).collect(),
            label: None,
        };
        Self {
            nodes: vec![Node { size: Size::new(40, 20), weight: 1, kind: Kind::Block }; count as usize],
            nets: (0..count).map(net).filter(|net| !net.targets.is_empty()).collect(),
            ..Self::default()
        }
    }
}
