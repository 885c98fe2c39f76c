//! Finds the main path.

use crate::{
    grid::{Cell, Grid, Link},
    level::{Kind, Level},
    order::Order,
};

#[derive(Default)]
pub struct Spine {
    pub links: Vec<u32>,
    /// The first and last cell.
    pub cells: Option<(u32, u32)>,
    pub weight: u32,
}

/// The path of greatest weight; of equal ones, the middle one.
pub fn heaviest_path(level: &Level, grid: &Grid, order: &Order) -> Spine {
    let node = |cell: u32| match grid.cell(cell) {
        Cell::Node(node) => Some(&level.nodes[node as usize]),
        _ => None,
    };
    // A box without weight counts against a path, so that a plain edge beside a row of them wins.
    let weight = |cell| match node(cell) {
        Some(node) if node.kind != Kind::Block => i64::from(node.weight) + 1,
        Some(node) if node.weight == 0 => -1,
        other => other.map_or(0, |node| i64::from(node.weight)),
    };
    // A path through a frame continues the frame's own only at its main ports; elsewhere it counts for less.
    let detour = |link: &Link| {
        let net = &level.nets[link.net as usize];
        let leaves = node(link.top).and_then(|node| node.ports()).is_some_and(|p| p.main_exit != Some(net.source.port));
        let enters = (node(link.bottom).and_then(|node| node.ports()))
            .is_some_and(|ports| ports.main_entry != Some(net.targets[link.target as usize].port));
        i64::from(leaves) * weight(link.top) / 2 + i64::from(enters) * weight(link.bottom) / 2
    };

    let mut totals = vec![0i64; grid.cells().len()];
    let through = |totals: &[i64], link: &Link| totals[link.top as usize] - detour(link);
    for cell in 0..totals.len() as u32 {
        let best = grid.links_above(cell).map(|link| through(&totals, link)).max();
        totals[cell as usize] = best.unwrap_or(0) + weight(cell);
    }

    let sinks = || (0..totals.len() as u32).filter(|&cell| grid.below(cell).is_empty());
    let Some(total) = sinks().map(|cell| totals[cell as usize]).max() else { return Spine::default() };
    let last = middle(sinks().filter(|&cell| totals[cell as usize] == total), |cell| order.slot(cell).into());
    let (mut links, mut first) = (Vec::new(), last);
    while !grid.above(first).is_empty() {
        let link = |index: u32| &grid.links()[index as usize];
        let wanted = totals[first as usize] - weight(first);
        let best = grid.above(first).iter().copied().filter(|&index| through(&totals, link(index)) == wanted);
        let chosen = middle(best, |index| order.top_key(link(index)));
        links.push(chosen);
        first = link(chosen).top;
    }
    Spine { links, cells: Some((first, last)), weight: total.clamp(0, u32::MAX.into()) as u32 }
}

fn middle(candidates: impl Iterator<Item = u32>, position: impl Fn(u32) -> u64) -> u32 {
    let mut sorted: Vec<_> = candidates.collect();
    sorted.sort_unstable_by_key(|&candidate| (position(candidate), candidate));
    sorted[sorted.len() / 2]
}
