//! Chooses the links that will be straight: at most one above and one below each cell, and no two that cross.

use std::cmp::Reverse;

use crate::{
    grid::{Cell, Grid, Link},
    level::Level,
    order::Order,
};

pub fn choose(level: &Level, grid: &Grid, order: &Order, spine: &[u32]) -> Vec<bool> {
    let mut straight = vec![false; grid.links().len()];
    spine.iter().for_each(|&link| straight[link as usize] = true);
    let (mut candidates, mut chosen) = (Vec::new(), Vec::<(u32, u32)>::new());
    let (mut centre_below, mut centre_above) = (vec![0; grid.cells().len()], vec![0; grid.cells().len()]);
    for cell in 0..grid.cells().len() as u32 {
        centre_below[cell as usize] = mean(grid.links_below(cell).iter().map(|link| order.slot(link.bottom)));
        centre_above[cell as usize] = mean(grid.links_above(cell).map(|link| order.slot(link.top)));
    }
    for rank in 0..grid.ranks {
        candidates.clear();
        candidates.extend(grid.channel(rank).map(|index| {
            let link = &grid.links()[index];
            let (top, bottom) = (order.slot(link.top), order.slot(link.bottom));
            let off_centre = (2 * u64::from(top)).abs_diff(centre_above[link.bottom as usize])
                + (2 * u64::from(bottom)).abs_diff(centre_below[link.top as usize]);
            let priority = if straight[index] { u8::MAX } else { priority(level, grid, link) };
            (Reverse(priority), off_centre, top, bottom, index)
        }));
        candidates.sort_unstable();
        chosen.clear();
        for &(_, _, top, bottom, index) in &candidates {
            let at = chosen.partition_point(|other| other.0 < top);
            let fits = (at == 0 || chosen[at - 1].1 < bottom)
                && chosen.get(at).is_none_or(|next| top < next.0 && bottom < next.1);
            if fits {
                chosen.insert(at, (top, bottom));
                straight[index] = true;
            }
        }
    }
    straight
}

/// Long runs matter most, then plain chains, then links between boxes.
fn priority(level: &Level, grid: &Grid, link: &Link) -> u8 {
    let solid = |cell| matches!(grid.cell(cell), Cell::Node(node) if level.nodes[node as usize].size.width > 0);
    let chain = grid.below(link.top).len() == 1 && grid.above(link.bottom).len() == 1;
    match (solid(link.top), solid(link.bottom)) {
        (false, false) => 3,
        _ if chain => 2,
        (true, true) => 1,
        _ => 0,
    }
}

/// Twice the mean, so that it stays whole between two neighbours.
fn mean(slots: impl Iterator<Item = u32>) -> u64 {
    let (sum, count) = slots.fold((0, 0), |(sum, count), slot| (sum + u64::from(slot), count + 1));
    if count < 2 { 2 * sum } else { 2 * sum / count }
}
