//! Finds the edges that would make a picture cost more than its size.

use crate::{
    Diagram, Size, cycles,
    level::{End, Kind, Level, Net, Node},
    rank,
};

/// How many ranks all trunks together may pass, for each box.
const CELLS_PER_BLOCK: u64 = 12;
/// An edge this short is cheaper than the two ends of a stub.
const SHORTEST_STUB: u32 = 8;

/// The `(net, target)` pairs that the caller should replace by stubs, in order. The trunks that are left
/// pass `tolerated` ranks together, or a few for each box if that is more, so that cost never falls as a graph grows.
pub fn overlong_edges(diagram: &Diagram, tolerated: u64) -> Vec<(usize, usize)> {
    // With its label, a box takes at most two ranks.
    if 2 * diagram.nets.len() as u64 * diagram.blocks.len() as u64 <= tolerated {
        return Vec::new();
    }
    let end = |node| End { node, port: 0 };
    let flat = Level {
        nodes: vec![Node { size: Size::default(), weight: 0, kind: Kind::Block }; diagram.blocks.len()],
        nets: (diagram.nets.iter())
            .map(|net| Net {
                source: end(net.source),
                targets: net.targets.iter().copied().map(end).collect(),
                label: None,
            })
            .collect(),
        ..Level::default()
    };
    let ranks = rank::assign(cycles::open(&flat).as_ref().map_or(&flat, |opened| &opened.level));
    let lengths = |net: &crate::Net| {
        let start = ranks[net.source as usize];
        net.targets.iter().map(|&target| ranks[target as usize].abs_diff(start)).collect::<Vec<_>>()
    };

    // The longest trunks go first, which spares short nets with many targets.
    let mut trunks: Vec<_> =
        diagram.nets.iter().map(|net| lengths(net).into_iter().max().unwrap_or(0)).zip(0..).collect();
    let mut cells: u64 = trunks.iter().map(|trunk| u64::from(trunk.0)).sum();
    let budget = tolerated.max(CELLS_PER_BLOCK * diagram.blocks.len() as u64);
    if cells <= budget {
        return Vec::new();
    }
    trunks.sort_unstable();
    let mut edges = Vec::new();
    while let Some((length, net)) = trunks.pop().filter(|trunk| cells > budget && trunk.0 >= SHORTEST_STUB) {
        cells -= u64::from(length);
        let long = lengths(&diagram.nets[net]).into_iter().enumerate().filter(|edge| edge.1 >= SHORTEST_STUB);
        edges.extend(long.map(|(target, _)| (net, target)));
    }
    edges.sort_unstable();
    edges
}
