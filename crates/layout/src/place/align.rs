//! Chooses the links that will be straight: at most one above and one below each cell, and no two that cross.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::{
    grid::{Cell, Grid, Link},
    level::Level,
    order::Order,
};

/// Channels are independent of each other, and this many are worth a thread.
const RANKS_PER_TASK: usize = 512;

pub fn choose(level: &Level, grid: &Grid, order: &Order, spine: &[u32]) -> Vec<bool> {
    let mut straight = vec![false; grid.links().len()];
    spine.iter().for_each(|&link| straight[link as usize] = true);
    let mut rest = &mut straight[..];
    let channels: Vec<_> = (0..grid.ranks).filter_map(|rank| rest.split_off_mut(..grid.channel(rank).len())).collect();
    (channels.into_par_iter().enumerate().with_min_len(RANKS_PER_TASK)).for_each_init(
        Chooser::default,
        |chooser, (rank, straight)| {
            chooser.choose_below(level, grid, order, rank as u32, straight);
        },
    );
    straight
}

/// Room that one channel after another is worked out in.
#[derive(Default)]
struct Chooser {
    /// For each cell of the upper rank and of the lower, the middle of the slots that its links lead to.
    centres: [Vec<u64>; 2],
    /// By priority, distance from those middles, upper and lower slot, and place in the channel.
    candidates: Vec<(Reverse<u8>, u64, u32, u32, u32)>,
    chosen: Vec<(u32, u32)>,
}

impl Chooser {
    /// `straight` has an entry for each link below `rank`, and marks the main path's already.
    fn choose_below(&mut self, level: &Level, grid: &Grid, order: &Order, rank: u32, straight: &mut [bool]) {
        if straight.is_empty() {
            return;
        }
        let Self { centres: [below, above], candidates, chosen } = self;
        let (tops, bottoms) = (grid.rank(rank), grid.rank(rank + 1));
        let centre_below = |cell| mean(grid.links_below(cell as u32).iter().map(|link| order.slot(link.bottom)));
        let centre_above = |cell| mean(grid.links_above(cell as u32).map(|link| order.slot(link.top)));
        below.splice(.., tops.clone().map(centre_below));
        above.splice(.., bottoms.clone().map(centre_above));

        candidates.clear();
        candidates.extend((0u32..).zip(&grid.links()[grid.channel(rank)]).map(|(index, link)| {
            let (top, bottom) = (order.slot(link.top), order.slot(link.bottom));
            let off_centre = (2 * u64::from(top)).abs_diff(above[link.bottom as usize - bottoms.start])
                + (2 * u64::from(bottom)).abs_diff(below[link.top as usize - tops.start]);
            let priority = if straight[index as usize] { u8::MAX } else { priority(level, grid, link) };
            (Reverse(priority), off_centre, top, bottom, index)
        }));
        candidates.sort_unstable();
        chosen.clear();
        for &(_, _, top, bottom, index) in candidates.iter() {
            let at = chosen.partition_point(|other| other.0 < top);
            let fits = (at == 0 || chosen[at - 1].1 < bottom)
                && chosen.get(at).is_none_or(|next| top < next.0 && bottom < next.1);
            if fits {
                chosen.insert(at, (top, bottom));
                straight[index as usize] = true;
            }
        }
    }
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
