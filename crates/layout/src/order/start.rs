//! First orders, from depth-first walks: these draw trees and nested skips without a crossing.

use super::Order;
use crate::grid::Grid;

/// Even seeds walk down and odd ones up. The first two follow the given order of edges, and later ones shuffle it.
pub fn depth_first(grid: &Grid, seed: u64) -> Order {
    const UNSEEN: u32 = u32::MAX;
    let count = grid.cells().len();
    let downwards = seed.is_multiple_of(2);
    let mut random = (seed >= 2).then(|| fastrand::Rng::with_seed(seed));
    let mut free: Vec<u32> = (0..grid.ranks).map(|rank| grid.rank(rank).start as u32).collect();
    let mut order = Order { row: vec![0; count], slot: vec![UNSEEN; count], crossings: vec![0; grid.ranks as usize] };

    let (mut stack, mut roots) = (Vec::new(), Vec::new());
    for step in 0..grid.ranks {
        let rank = if downwards { step } else { grid.ranks - 1 - step };
        roots.clear();
        match &grid.pins {
            Some(pins) if grid.is_pinned(rank) => roots.extend(&pins[usize::from(rank > 0)]),
            _ => roots.extend(grid.rank(rank).map(|cell| cell as u32).filter(|&cell| order.slot(cell) == UNSEEN)),
        }
        if let Some(random) = random.as_mut().filter(|_| !grid.is_pinned(rank)) {
            random.shuffle(&mut roots);
        }
        stack.extend(roots.iter().rev().map(|&cell| (cell, rank)));
        while let Some((cell, rank)) = stack.pop() {
            if order.slot(cell) != UNSEEN {
                continue;
            }
            let slot = &mut free[rank as usize];
            (order.slot[cell as usize], order.row[*slot as usize]) = (*slot, cell);
            *slot += 1;
            // Trunks are visited first either way, which keeps skip connections on the left.
            let depth = stack.len();
            if downwards {
                stack.extend(grid.links_below(cell).iter().rev().map(|link| (link.bottom, rank + 1)));
            } else {
                stack.extend(grid.links_above(cell).map(|link| (link.top, rank - 1)));
            }
            if let Some(random) = &mut random {
                random.shuffle(&mut stack[depth..]);
            }
        }
    }
    for (pins, rank) in grid.pins.iter().flatten().zip([0, grid.ranks - 1]) {
        order.row[grid.rank(rank)].copy_from_slice(pins);
        order.reindex(grid.rank(rank));
    }
    order.recount(grid);
    order
}
