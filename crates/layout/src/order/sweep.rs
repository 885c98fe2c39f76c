//! Sorts each rank by where its neighbours lie in the rank before.

use super::Order;
use crate::grid::Grid;

pub fn by_barycentre(grid: &Grid, order: &mut Order, downwards: bool) {
    let (mut movers, mut slots) = (Vec::new(), Vec::new());
    for step in 1..grid.ranks {
        let rank = if downwards { step } else { grid.ranks - 1 - step };
        if grid.is_pinned(rank) {
            continue;
        }
        movers.clear();
        slots.clear();
        for slot in grid.rank(rank) {
            let cell = order.row[slot];
            let centre = if downwards {
                mean(grid.links_above(cell).map(|link| order.top_key(link)))
            } else {
                mean(grid.links_below(cell).iter().map(|link| order.bottom_key(link)))
            };
            // A cell without neighbours on that side keeps its place.
            if let Some(centre) = centre {
                movers.push((centre, slot as u32, cell));
                slots.push(slot);
            }
        }
        movers.sort_unstable();
        slots.iter().zip(&movers).for_each(|(&slot, mover)| order.row[slot] = mover.2);
        order.reindex(grid.rank(rank));
    }
    order.recount(grid);
}

fn mean(keys: impl Iterator<Item = u64>) -> Option<u64> {
    match keys.fold((0u64, 0), |(sum, count), key| (sum.saturating_add(key), count + 1)) {
        (_, 0) => None,
        (key, 1) => Some(key),
        (sum, count) => Some(sum / count),
    }
}
