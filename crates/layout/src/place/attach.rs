//! Spreads the links of each box along its sides, and measures how much room every cell needs.

use crate::{
    grid::{Cell, Grid},
    level::{Kind, Level},
    order::Order,
};

pub const PORT_SPACING: i32 = 11;
/// From a box's corner to its outermost port.
pub const PORT_MARGIN: i32 = 9;
/// From a trunk to its label.
pub const LABEL_INSET: i32 = 6;

/// How far a cell reaches to either side of its `x`.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub left: i32,
    pub right: i32,
    /// Like `right`, but with the label.
    pub reach: i32,
}

impl Extent {
    pub fn is_solid(self) -> bool {
        self.left + self.right > 0
    }
}

pub fn measure(level: &Level, grid: &Grid, order: &Order, straight: &[bool]) -> (Vec<Extent>, Vec<(i32, i32)>) {
    let mut offsets = vec![(0, 0); grid.links().len()];
    let mut extents = vec![Extent::default(); grid.cells().len()];
    let label_reach = |net: u32| level.nets[net as usize].label.map_or(0, |label| LABEL_INSET + label.width);
    for (cell, extent) in (0u32..).zip(&mut extents) {
        let node = match grid.cell(cell) {
            Cell::Trunk => continue,
            Cell::Label(net) => {
                extent.reach = label_reach(net);
                continue;
            }
            Cell::Node(node) => &level.nodes[node as usize],
        };
        match &node.kind {
            Kind::Entry | Kind::Exit => {}
            Kind::Fixed(ports) => {
                (extent.left, extent.right) = (node.size.width / 2, node.size.width - node.size.width / 2);
                for index in grid.below(cell) {
                    offsets[index].0 =
                        ports.exits[level.nets[grid.links()[index].net as usize].source.port as usize] - extent.left;
                }
                for (&index, link) in grid.above(cell).iter().zip(grid.links_above(cell)) {
                    let port = level.nets[link.net as usize].targets[link.target as usize].port;
                    offsets[index as usize].1 = ports.entries[port as usize] - extent.left;
                }
            }
            Kind::Block => {
                let (left, right) = spread_arrivals(grid, order, straight, cell, &mut offsets);
                let (also_left, also_right) = spread_departures(grid, order, straight, cell, &mut offsets);
                extent.left = (node.size.width / 2).max(PORT_MARGIN - left.min(also_left));
                extent.right = (node.size.width - node.size.width / 2).max(PORT_MARGIN + right.max(also_right));
                extent.reach = grid.attached_label(cell).map_or(0, label_reach);
            }
        }
        extent.reach = extent.reach.max(extent.right);
    }
    (extents, offsets)
}

/// Returns the outermost offsets.
fn spread_arrivals(grid: &Grid, order: &Order, straight: &[bool], cell: u32, offsets: &mut [(i32, i32)]) -> (i32, i32) {
    if grid.above(cell).len() < 2 {
        return (0, 0);
    }
    let link = |index: u32| &grid.links()[index as usize];
    let mut arrivals = grid.above(cell).to_vec();
    // The upper box's ports are already spread, and settle the order of two nets from one box.
    arrivals.sort_by_key(|&index| (order.top_key(link(index)), offsets[index as usize].0));
    let offset = spacing(arrivals.len(), arrivals.iter().position(|&index| straight[index as usize]));
    arrivals.iter().enumerate().for_each(|(place, &index)| offsets[index as usize].1 = offset(place));
    (offset(0), offset(arrivals.len() - 1))
}

/// The links of one net leave from one port. Returns the outermost offsets.
fn spread_departures(
    grid: &Grid,
    order: &Order,
    straight: &[bool],
    cell: u32,
    offsets: &mut [(i32, i32)],
) -> (i32, i32) {
    let links = grid.links_below(cell);
    if links.first().map(|link| link.net) == links.last().map(|link| link.net) {
        return (0, 0);
    }
    let mut next = grid.below(cell).start;
    let mut nets: Vec<_> = links
        .chunk_by(|a, b| a.net == b.net)
        .map(|net| {
            next += net.len();
            (net.iter().map(|link| order.bottom_key(link) / net.len() as u64).sum::<u64>(), next - net.len()..next)
        })
        .collect();
    nets.sort_by_key(|net| net.0);
    let offset = spacing(nets.len(), nets.iter().position(|net| straight[net.1.clone()].contains(&true)));
    for (place, (_, links)) in nets.iter().enumerate() {
        offsets[links.clone()].iter_mut().for_each(|ends| ends.0 = offset(place));
    }
    (offset(0), offset(nets.len() - 1))
}

/// Even steps, with the straight link in the middle of the box.
fn spacing(count: usize, straight: Option<usize>) -> impl Fn(usize) -> i32 {
    let twice_middle = straight.map_or(count - 1, |place| 2 * place) as i32;
    move |place| (2 * place as i32 - twice_middle) * PORT_SPACING / 2
}
