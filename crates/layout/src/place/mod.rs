//! Gives every cell its `x`.
//!
//! Links are chosen to be straight, the main path first. They join cells into rigid columns, which are packed
//! against the main path and then eased towards their neighbours.

mod align;
mod attach;
mod pack;
mod spine;

pub use attach::{Extent, LABEL_INSET, PORT_MARGIN, PORT_SPACING};

use crate::{grid::Grid, level::Level, order::Order};

pub struct Placement {
    /// For each cell, the point that its extent and ports are measured from.
    pub x: Vec<i32>,
    pub extents: Vec<Extent>,
    /// For each link, where its upper and lower end attach.
    pub offsets: Vec<(i32, i32)>,
    pub spine: spine::Spine,
}

pub fn assign(level: &Level, grid: &Grid, order: &Order) -> Placement {
    let spine = spine::heaviest_path(level, grid, order);
    let straight = align::choose(level, grid, order, &spine.links);
    let (extents, offsets) = attach::measure(level, grid, order, &straight);
    let x = pack::columns(grid, order, &straight, &extents, &offsets, spine.cells.map(|ends| ends.0));
    Placement { x, extents, offsets, spine }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{grid::Cell, order, rank};

    fn centres(level: &Level) -> Vec<i32> {
        let grid = Grid::new(level, &rank::assign(level));
        let placement = assign(level, &grid, &order::minimise_crossings(&grid));
        let cell_of = |node| grid.cells().iter().position(|cell| *cell == Cell::Node(node)).unwrap();
        (0..level.nodes.len() as u32).map(|node| placement.x[cell_of(node)]).collect()
    }

    #[test]
    fn a_residual_block_has_a_straight_main_path() {
        let x = centres(&Level::of_edges(&[(0, 1), (1, 2), (2, 3), (0, 3), (3, 4), (4, 5), (3, 5)]));
        assert!(x.iter().all(|&centre| centre == x[0]), "{x:?}");
    }

    #[test]
    fn the_heavier_branch_is_the_straight_one() {
        let mut level = Level::of_edges(&[(0, 1), (1, 2), (2, 4), (0, 3), (3, 4)]);
        level.nodes[3].weight = 5;
        let x = centres(&level);
        assert_eq!((x[0], x[4]), (x[3], x[3]));
        assert_eq!(x[1], x[2]);
    }

    #[test]
    fn three_equal_branches_are_balanced() {
        let x = centres(&Level::of_edges(&[(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4)]));
        assert_eq!((x[0], x[4], x[1] + x[3]), (x[2], x[2], 2 * x[2]));
    }
}
