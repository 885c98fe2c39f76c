//! Cuts every net into links between neighbouring ranks.
//!
//! A net gets one trunk, with a cell in each rank that it passes, however many targets it has.

use std::ops::Range;

use crate::{
    level::{End, Level},
    lists::Lists,
};

/// Cells are numbered rank by rank, and links by their upper cell.
pub struct Grid {
    cells: Lists<Cell>,
    down: Lists<Link>,
    up: Lists<u32>,
    pub ranks: u32,
    /// The orders that the first and last rank must keep, if any.
    pub pins: Option<[Vec<u32>; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cell {
    #[default]
    Trunk,
    Node(u32),
    /// A stretch of trunk with this net's label beside it.
    Label(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    pub top: u32,
    pub bottom: u32,
    pub net: u32,
    /// Which of the net's targets it ends on, or [`Link::ONWARD`].
    pub target: u32,
    /// How far along a fixed node each end attaches, from 0 to `u16::MAX`.
    pub top_port: u16,
    pub bottom_port: u16,
}

impl Link {
    pub const ONWARD: u32 = u32::MAX;
    const MIDDLE: u16 = u16::MAX / 2;
}

impl Grid {
    pub fn new(level: &Level, ranks: &[u32]) -> Self {
        let rank_of = |end: &End| ranks[end.node as usize];
        let trunk =
            |net: &crate::level::Net| rank_of(&net.source) + 1..net.targets.iter().map(rank_of).max().unwrap_or(0);
        let empty_last = level.border.as_ref().is_some_and(|border| border.exits.is_empty());
        let rank_count = ranks.iter().max().map_or(1, |last| last + 1) + u32::from(empty_last);

        let detached = level.detached_labels();
        let nodes = (0u32..).zip(ranks).map(|(node, &rank)| (rank, Cell::Node(node)));
        let trunks = (0u32..).zip(&level.nets).zip(&detached).flat_map(|((index, net), &detached)| {
            let span = trunk(net);
            span.clone()
                .map(move |rank| (rank, if detached && rank == span.start { Cell::Label(index) } else { Cell::Trunk }))
        });
        let cells = Lists::new(rank_count as usize, nodes.chain(trunks));

        // Cells are claimed in the order in which they were listed above.
        let mut free: Vec<u32> = (0..rank_count).map(|rank| cells.span(rank..rank + 1).start as u32).collect();
        let mut claim = |rank: u32| {
            free[rank as usize] += 1;
            free[rank as usize] - 1
        };
        let node_cells: Vec<u32> = ranks.iter().map(|&rank| claim(rank)).collect();
        let mut links = Vec::with_capacity(cells.items().len() * 5 / 4);
        let mut chain = Vec::new();
        for (index, net) in (0u32..).zip(&level.nets) {
            chain.clear();
            chain.push(node_cells[net.source.node as usize]);
            chain.extend(trunk(net).map(&mut claim));
            let source_port = port(level, net.source, true);
            let link = |step: usize, bottom, target, bottom_port| {
                let top_port = if step == 0 { source_port } else { Link::MIDDLE };
                Link { top: chain[step], bottom, net: index, target, top_port, bottom_port }
            };
            links.extend((1..chain.len()).map(|step| link(step - 1, chain[step], Link::ONWARD, Link::MIDDLE)));
            for (target, end) in (0u32..).zip(&net.targets) {
                let step = (rank_of(end) - rank_of(&net.source) - 1) as usize;
                links.push(link(step, node_cells[end.node as usize], target, port(level, *end, false)));
            }
        }

        let count = cells.items().len();
        let down = Lists::new(count, links.iter().map(|link| (link.top, *link)));
        drop(links);
        let up = Lists::new(count, down.items().iter().enumerate().map(|(index, link)| (link.bottom, index as u32)));
        let pinned = level.border.as_ref().filter(|border| border.pinned);
        let cells_of = |ports: &Vec<u32>| ports.iter().map(|&node| node_cells[node as usize]).collect();
        let pins = pinned.map(|border| [&border.entries, &border.exits].map(cells_of));
        Self { cells, down, up, ranks: rank_count, pins }
    }

    pub fn cells(&self) -> &[Cell] {
        self.cells.items()
    }

    pub fn cell(&self, cell: u32) -> Cell {
        self.cells()[cell as usize]
    }

    pub fn links(&self) -> &[Link] {
        self.down.items()
    }

    pub fn rank(&self, rank: u32) -> Range<usize> {
        self.cells.span(rank..rank + 1)
    }

    /// The links from a rank to the next.
    pub fn channel(&self, rank: u32) -> Range<usize> {
        let cells = self.rank(rank);
        self.down.span(cells.start as u32..cells.end as u32)
    }

    pub fn below(&self, cell: u32) -> Range<usize> {
        self.down.span(cell..cell + 1)
    }

    pub fn above(&self, cell: u32) -> &[u32] {
        &self.up[cell]
    }

    pub fn links_below(&self, cell: u32) -> &[Link] {
        &self.down[cell]
    }

    pub fn links_above(&self, cell: u32) -> impl DoubleEndedIterator<Item = &Link> {
        self.up[cell].iter().map(|&link| &self.links()[link as usize])
    }

    /// The net that alone leaves a node, whose label therefore hangs right below it.
    pub fn attached_label(&self, cell: u32) -> Option<u32> {
        let links = self.links_below(cell);
        let net = links.first()?.net;
        (links.last()?.net == net).then_some(net)
    }

    pub fn is_pinned(&self, rank: u32) -> bool {
        self.pins.is_some() && (rank == 0 || rank + 1 == self.ranks)
    }
}

fn port(level: &Level, end: End, leaving: bool) -> u16 {
    let node = &level.nodes[end.node as usize];
    node.ports().map_or(Link::MIDDLE, |ports| {
        let x = if leaving { &ports.exits } else { &ports.entries }[end.port as usize];
        (i64::from(x) * i64::from(u16::MAX) / i64::from(node.size.width.max(1))) as u16
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edges_of_a_net_share_one_trunk() {
        let level = Level::of_edges(&[(0, 1), (1, 2), (2, 3), (3, 4), (0, 2), (0, 3), (0, 4)]);
        let grid = Grid::new(&level, &[0, 1, 2, 3, 4]);
        assert_eq!(grid.cells().iter().filter(|cell| **cell == Cell::Trunk).count(), 3);
        for rank in 0..4 {
            assert!(
                grid.links()[grid.channel(rank)]
                    .iter()
                    .all(|link| grid.rank(rank + 1).contains(&(link.bottom as usize)))
            );
        }
    }
}
