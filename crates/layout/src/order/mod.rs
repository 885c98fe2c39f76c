//! Orders the cells of each rank so that few links cross.

mod count;
mod reinsert;
mod start;
mod sweep;

pub use count::inversions;
use rayon::prelude::*;

use crate::grid::{Grid, Link};

/// Link visits to spend on a small level. A large one gets the least effort, in proportion to its size.
const BUDGET: usize = 40_000;
const ATTEMPTS: std::ops::RangeInclusive<usize> = 2..=10;
const SWEEPS: usize = 4;
const REINSERTIONS: std::ops::RangeInclusive<usize> = 1..=4;

#[derive(Clone)]
pub struct Order {
    /// The cells, rank by rank and from left to right.
    row: Vec<u32>,
    /// For each cell, where it is in `row`.
    slot: Vec<u32>,
    /// For each rank, the crossings between it and the next.
    crossings: Vec<u64>,
}

pub fn minimise_crossings(grid: &Grid) -> Order {
    let mut best = start::depth_first(grid, 0);
    if best.crossings() == 0 {
        return best;
    }
    let effort = BUDGET / grid.links().len();
    let passes = effort.clamp(*REINSERTIONS.start(), *REINSERTIONS.end());
    let attempts: Vec<_> = (0..effort.clamp(*ATTEMPTS.start(), *ATTEMPTS.end()) as u64)
        .into_par_iter()
        .map(|seed| improve(grid, if seed == 0 { best.clone() } else { start::depth_first(grid, seed) }, seed, passes))
        .collect();
    attempts.iter().for_each(|attempt| best.adopt_better_parts(grid, attempt));
    if passes > 1 {
        reinsert::improve(grid, &mut best, 0, passes);
    }
    best
}

fn improve(grid: &Grid, mut best: Order, seed: u64, passes: usize) -> Order {
    let mut current = best.clone();
    for round in 0..SWEEPS {
        if best.crossings() == 0 {
            return best;
        }
        sweep::by_barycentre(grid, &mut current, (round as u64 + seed) % 2 == 1);
        best.adopt_better_parts(grid, &current);
    }
    reinsert::improve(grid, &mut best, seed, passes);
    best
}

impl Order {
    pub fn crossings(&self) -> u64 {
        self.crossings.iter().sum()
    }

    pub fn rank(&self, grid: &Grid, rank: u32) -> &[u32] {
        &self.row[grid.rank(rank)]
    }

    pub fn slot(&self, cell: u32) -> u32 {
        self.slot[cell as usize]
    }

    /// Sorts links by where their upper ends lie.
    pub fn top_key(&self, link: &Link) -> u64 {
        u64::from(self.slot(link.top)) << 16 | u64::from(link.top_port)
    }

    pub fn bottom_key(&self, link: &Link) -> u64 {
        u64::from(self.slot(link.bottom)) << 16 | u64::from(link.bottom_port)
    }

    /// Brings `slot` into line with a stretch of `row`.
    fn reindex(&mut self, slots: std::ops::Range<usize>) {
        slots.for_each(|slot| self.slot[self.row[slot] as usize] = slot as u32);
    }

    /// Between two ranks on which the orders agree, either can replace the other. In a deep graph no one order is
    /// best everywhere, so this gains far more than keeping the best whole.
    fn adopt_better_parts(&mut self, grid: &Grid, other: &Self) {
        let mut start = 0;
        for end in 1..=grid.ranks {
            if end < grid.ranks && self.rank(grid, end) != other.rank(grid, end) {
                continue;
            }
            let channels = start as usize..end as usize;
            let cost = |order: &Self| order.crossings[channels.clone()].iter().sum::<u64>();
            if cost(other) < cost(self) {
                let cells = grid.rank(start).start..grid.rank(end - 1).end;
                self.row[cells.clone()].copy_from_slice(&other.row[cells.clone()]);
                self.slot[cells.clone()].copy_from_slice(&other.slot[cells]);
                self.crossings[channels.clone()].copy_from_slice(&other.crossings[channels]);
            }
            start = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{level::Level, rank};

    fn crossings(edges: &[(u32, u32)]) -> u64 {
        let level = Level::of_edges(edges);
        minimise_crossings(&Grid::new(&level, &rank::assign(&level))).crossings()
    }

    #[test]
    fn a_shuffled_zigzag_is_untangled() {
        assert_eq!(crossings(&[(2, 7), (0, 7), (0, 5), (3, 5), (3, 4), (1, 4), (1, 6)]), 0);
    }

    #[test]
    fn overlapping_skips_take_opposite_sides() {
        assert_eq!(crossings(&[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 3), (1, 4), (3, 5)]), 0);
    }

    #[test]
    fn unavoidable_crossings_are_counted() {
        let complete: Vec<_> = (0..3).flat_map(|from| (3..6).map(move |to| (from, to))).collect();
        assert_eq!(crossings(&complete), 9);
    }
}
