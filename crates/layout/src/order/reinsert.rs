//! Lifts a path of cells out of the order and threads it back where it crosses least.
//!
//! Sweeps move one rank at a time, so they cannot carry a long edge over to the other side of something. This can:
//! the best gap in each of the path's ranks is found by dynamic programming.

use std::ops::Range;

use super::Order;
use crate::grid::{Cell, Grid, Link};

/// How many places a cell may move in one pass. The work grows with its square, so a large level gets less.
const REACH: usize = 10;
const REACH_WHEN_LARGE: usize = 3;
const LARGE: usize = 50_000;
/// Paths stop at a channel with more links than this, where every step would be too dear.
const CROWDED: usize = 400;
/// Steps of work per link and pass, so that a tangled graph costs no more than its size.
const WORK_PER_LINK: usize = 400;
const LEAST_WORK: usize = 4_000_000;

pub fn improve(grid: &Grid, order: &mut Order, seed: u64, passes: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let reach = if grid.links().len() < LARGE { REACH } else { REACH_WHEN_LARGE };
    let mut threader = Threader { reach, ..Threader::default() };
    for _ in 0..passes {
        if order.crossings() == 0 {
            return;
        }
        threader.work = 0;
        let allowance = LEAST_WORK.max(WORK_PER_LINK * grid.links().len());
        for_each_path(grid, &mut random, |first_rank, path| {
            let channels = first_rank.saturating_sub(1) as usize..first_rank as usize + path.len();
            if threader.work < allowance
                && order.crossings[channels].iter().any(|&count| count > 0)
                && is_crossed(grid, order, first_rank, path)
            {
                threader.thread(grid, order, first_rank, path);
            }
        });
        order.recount(grid);
    }
}

/// A path that crosses nothing has no better place, and finding that out costs far less than threading it.
fn is_crossed(grid: &Grid, order: &Order, first_rank: u32, path: &[u32]) -> bool {
    let crosses = |link: &Link, channel: &[Link]| {
        let (top, bottom) = (order.top_key(link), order.bottom_key(link));
        channel.iter().any(|other| {
            let (above, below) = (top.cmp(&order.top_key(other)), bottom.cmp(&order.bottom_key(other)));
            above.is_ne() && above == below.reverse()
        })
    };
    (usize::from(first_rank == 0)..=path.len()).any(|step| {
        let channel = &grid.links()[grid.channel(first_rank + step as u32 - 1)];
        let (upper, lower) = (step.checked_sub(1).map(|above| path[above]), path.get(step).copied());
        channel.iter().any(|link| (Some(link.top) == upper || Some(link.bottom) == lower) && crosses(link, channel))
    })
}

/// Covers the movable cells with paths. Trunks stay whole; where a path could go several ways, chance decides.
fn for_each_path(grid: &Grid, random: &mut fastrand::Rng, mut visit: impl FnMut(u32, &[u32])) {
    let movable = |rank: u32| {
        !grid.is_pinned(rank) && grid.channel(rank).len().max(grid.channel(rank.saturating_sub(1)).len()) <= CROWDED
    };
    let mut covered = vec![false; grid.cells().len()];
    let mut path = Vec::new();
    for rank in (0..grid.ranks).filter(|&rank| movable(rank)) {
        for first in grid.rank(rank) {
            path.clear();
            let mut next = Some(first as u32).filter(|_| !covered[first]);
            while let Some(cell) = next {
                covered[cell as usize] = true;
                path.push(cell);
                next = match grid.links_below(cell) {
                    [] => None,
                    [only] => Some(only),
                    [onward, ..] if onward.target == Link::ONWARD && grid.cell(cell) == Cell::Trunk => Some(onward),
                    links => Some(&links[random.usize(..links.len())]),
                }
                .map(|link| link.bottom)
                .filter(|&cell| !covered[cell as usize] && movable(rank + path.len() as u32))
                .filter(|&cell| grid.above(cell).len() == 1 || random.bool());
            }
            if !path.is_empty() {
                visit(rank, &path);
            }
        }
    }
}

/// A moving cell, and the slots that it may take. Where the path has no cell, there is one idle choice.
#[derive(Clone, Copy)]
struct Mover {
    cell: u32,
    slot: usize,
    first: usize,
    choices: usize,
}

impl Mover {
    const IDLE: Self = Self { cell: u32::MAX, slot: 0, first: 0, choices: 1 };

    fn new(cell: u32, slot: usize, rank: Range<usize>, reach: usize) -> Self {
        let first = slot.saturating_sub(reach).max(rank.start);
        Self { cell, slot, first, choices: (slot + reach + 1).min(rank.end) - first }
    }

    fn reaches(&self, slot: u32) -> bool {
        (slot as usize).wrapping_sub(self.first) < self.choices
    }

    fn choices_left_of(&self, key: u64) -> usize {
        let slot = (key >> 16) as usize;
        (slot + usize::from(slot < self.slot)).saturating_sub(self.first).min(self.choices)
    }

    /// How one link's end compares with another's as `(split, flipped)`: it is on the left for choices below `split`,
    /// or, if flipped, for the others. `None` if they meet in one point, and so cannot cross.
    fn compare(&self, (cell, key): (u32, u64), (other_cell, other_key): (u32, u64)) -> Option<(usize, bool)> {
        match (cell == self.cell, other_cell == self.cell) {
            (true, false) => Some((self.choices_left_of(other_key), false)),
            (false, true) => Some((self.choices_left_of(key), true)),
            _ => (key != other_key).then_some((0, key < other_key)),
        }
    }
}

/// The cell and the sorting key at each end of a link.
#[derive(Clone, Copy)]
struct Ends {
    top: (u32, u64),
    bottom: (u32, u64),
}

#[derive(Default)]
struct Threader {
    reach: usize,
    movers: Vec<Mover>,
    /// The links of one channel with an end in a mover's reach. Any other is crossed, or not, whatever the choices.
    near: Vec<Ends>,
    /// How the crossings in one channel change from each pair of choices above and below it to the next.
    table: Vec<i64>,
    /// For each choice of a mover, the least cost so far, with the choice itself in the lowest byte.
    costs: Vec<i64>,
    next_costs: Vec<i64>,
    /// For every choice of every mover, the best choice of the one before.
    trail: Vec<u8>,
    work: usize,
}

impl Threader {
    fn thread(&mut self, grid: &Grid, order: &mut Order, first_rank: u32, path: &[u32]) {
        let reach = self.reach;
        self.movers.clear();
        self.movers.push(Mover::IDLE);
        let mover = |(rank, &cell): (u32, &u32)| Mover::new(cell, order.slot(cell) as usize, grid.rank(rank), reach);
        self.movers.extend((first_rank..).zip(path).map(mover));
        self.movers.push(Mover::IDLE);
        self.trail.clear();
        self.costs.clear();
        self.costs.push(0);

        // One crossing outweighs moving every cell; among equals, fewer moves win.
        let crossing = (path.len() as i64 + 1) << 8;
        for step in 0..=path.len() {
            let (upper, lower) = (self.movers[step], self.movers[step + 1]);
            let links = (first_rank + step as u32).checked_sub(1).map_or(0..0, |rank| grid.channel(rank));
            self.tabulate(order, &grid.links()[links], upper, lower, crossing);
            self.next_costs.clear();
            for choice in 0..lower.choices {
                let row = &self.table[choice * (upper.choices + 1)..][..upper.choices];
                let (mut change, mut best) = (0, i64::MAX);
                for (cost, mark) in self.costs.iter_mut().zip(row) {
                    change += mark;
                    *cost += change;
                    best = best.min(*cost);
                }
                let cost = (best >> 8) + i64::from(lower.first + choice != lower.slot);
                self.next_costs.push(cost << 8 | choice as i64);
                self.trail.push(best as u8);
            }
            std::mem::swap(&mut self.costs, &mut self.next_costs);
        }

        let (mut choice, mut end) = (0, self.trail.len());
        for pair in self.movers[1..].windows(2).rev() {
            let (mover, below) = (pair[0], pair[1]);
            end -= below.choices;
            choice = usize::from(self.trail[end + choice]);
            let slot = mover.first + choice;
            if slot < mover.slot {
                order.row[slot..=mover.slot].rotate_right(1);
            } else {
                order.row[mover.slot..=slot].rotate_left(1);
            }
            order.reindex(slot.min(mover.slot)..slot.max(mover.slot) + 1);
        }
    }

    /// Fills `table`, up to a constant. Two links cross where they compare differently at their two ends, which is in
    /// two opposite quadrants of the table; those are marked at their corners, for the caller to sum up.
    fn tabulate(&mut self, order: &Order, links: &[Link], upper: Mover, lower: Mover, crossing: i64) {
        self.find_near(order, links, upper, lower);
        let width = upper.choices + 1;
        self.table.clear();
        self.table.resize(width * (lower.choices + 1), 0);
        let table = &mut self.table[..];
        let mut mark = |column: usize, row: usize, sign: i64| {
            table[column] += sign;
            table[row * width] += sign;
            table[row * width + column] -= 2 * sign;
        };
        let moves = |link: &Ends| link.top.0 == upper.cell || link.bottom.0 == lower.cell;
        for (index, link) in self.near.iter().enumerate().filter(|(_, link)| moves(link)) {
            let moves_whole = link.top.0 == upper.cell && link.bottom.0 == lower.cell;
            for (at, other) in self.near.iter().enumerate() {
                // Most of the time goes to a trunk's link beside those that stay.
                if moves_whole && !moves(other) {
                    mark(upper.choices_left_of(other.top.1), lower.choices_left_of(other.bottom.1), crossing);
                } else if (at < index || !moves(other))
                    && let Some((column, top_flipped)) = upper.compare(link.top, other.top)
                    && let Some((row, bottom_flipped)) = lower.compare(link.bottom, other.bottom)
                {
                    mark(column, row, if top_flipped == bottom_flipped { crossing } else { -crossing });
                }
            }
            self.work += links.len();
        }
        self.work += self.table.len();
    }

    fn find_near(&mut self, order: &Order, links: &[Link], upper: Mover, lower: Mover) {
        let is_near = |link: &Link| upper.reaches(order.slot(link.top)) | lower.reaches(order.slot(link.bottom));
        self.near.clear();
        // A mask, since a branch for each link would often be mispredicted.
        for links in links.chunks(u64::BITS as usize) {
            let mut mask = links.iter().rev().fold(0, |mask, link| mask << 1 | u64::from(is_near(link)));
            while mask != 0 {
                let link = &links[mask.trailing_zeros() as usize];
                let (top, bottom) = ((link.top, order.top_key(link)), (link.bottom, order.bottom_key(link)));
                self.near.push(Ends { top, bottom });
                mask &= mask - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{level::Level, order::start, rank};

    #[test]
    fn threading_never_adds_a_crossing() {
        let mut gained = 0;
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let edges: Vec<_> = (0..60).map(|_| random.u32(1..30)).map(|to| (to * 7919 % 13 % to, to)).collect();
            let level = Level::of_edges(&edges);
            let grid = Grid::new(&level, &rank::assign(&level));
            let mut order = start::depth_first(&grid, seed);
            for_each_path(&grid, &mut random, |rank, path| {
                let before = order.crossings();
                Threader { reach: REACH, ..Threader::default() }.thread(&grid, &mut order, rank, path);
                order.recount(&grid);
                gained += before.checked_sub(order.crossings()).expect("crossings grew");
            });
        }
        assert!(gained > 100);
    }
}
