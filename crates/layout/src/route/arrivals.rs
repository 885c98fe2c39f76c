//! Decides how each link meets its lower cell, now that positions are known, so as to save corners.

use crate::{
    grid::{Cell, Grid},
    level::{Kind, Level},
    order::Order,
    place::{PORT_MARGIN, PORT_SPACING, Placement},
};

/// Room beside a box for a corner and an arrowhead.
const SIDE_APPROACH: i32 = 15;
/// From an edge to a box or label that it only passes.
const CLEARANCE: i32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Top(i32),
    /// Comes down beside the box and turns into its side, as a skip connection joins its sum. Without a `descent` of
    /// its own, it branches off its net's trunk.
    Side {
        descent: Option<i32>,
        side: i32,
    },
}

impl Arrival {
    /// The `x` at which the link leaves its channel.
    pub fn descent(&self) -> Option<i32> {
        match *self {
            Self::Top(x) => Some(x),
            Self::Side { descent, .. } => descent,
        }
    }
}

pub fn plan(level: &Level, grid: &Grid, order: &Order, placement: &Placement, x: &[i32]) -> Vec<Arrival> {
    let ends = grid.links().iter().zip(&placement.offsets);
    let mut arrivals: Vec<_> = ends.map(|(link, offsets)| Arrival::Top(x[link.bottom as usize] + offsets.1)).collect();
    let mut incoming = Vec::new();
    for row in (1..grid.ranks).map(|rank| order.rank(grid, rank)) {
        // How far right this rank is in use, side arrivals included.
        let mut taken = i32::MIN;
        for (place, &cell) in row.iter().enumerate() {
            let (centre, extent) = (x[cell as usize], placement.extents[cell as usize]);
            let free_from = std::mem::replace(&mut taken, centre + extent.reach).saturating_add(CLEARANCE);
            if !matches!(grid.cell(cell), Cell::Node(node) if level.nodes[node as usize].kind == Kind::Block) {
                continue;
            }
            incoming.clear();
            incoming.extend(grid.above(cell).iter().map(|&index| {
                let (link, offsets) = (&grid.links()[index as usize], placement.offsets[index as usize]);
                Incoming {
                    index: index as usize,
                    net: link.net,
                    from: x[link.top as usize] + offsets.0,
                    port: centre + offsets.1,
                }
            }));
            incoming.sort_unstable_by_key(|link| link.port);
            let (left, right) = (centre - extent.left, centre + extent.right);
            let (before, after) = (place.checked_sub(1).map(|place| row[place]), row.get(place + 1).copied());
            let free_to =
                after.map_or(i32::MAX, |next| x[next as usize] - placement.extents[next as usize].left - CLEARANCE);

            let sideways = |link: &Incoming, neighbour: Option<u32>, room: std::ops::RangeInclusive<i32>, side| {
                let is_own_trunk =
                    |cell| grid.cell(cell) == Cell::Trunk && grid.links_above(cell).any(|up| up.net == link.net);
                match neighbour.filter(|&cell| is_own_trunk(cell)) {
                    _ if link.from == link.port => None,
                    Some(_) => Some(Arrival::Side { descent: None, side }),
                    None => room.contains(&link.from).then_some(Arrival::Side { descent: Some(link.from), side }),
                }
            };
            let mut on_top = &mut incoming[..];
            if on_top.len() > 1
                && let Some(arrival) = sideways(&on_top[0], before, free_from..=left - SIDE_APPROACH, left)
            {
                arrivals[on_top[0].index] = arrival;
                on_top = &mut on_top[1..];
            }
            if let [_, .., last] = &*on_top
                && let Some(arrival) = sideways(last, after, right + SIDE_APPROACH..=free_to, right)
            {
                arrivals[last.index] = arrival;
                taken = taken.max(arrival.descent().unwrap_or(free_to));
                let count = on_top.len() - 1;
                on_top = &mut on_top[..count];
            }
            straighten(on_top, left + PORT_MARGIN, right - PORT_MARGIN);
            on_top.iter().for_each(|link| arrivals[link.index] = Arrival::Top(link.port));
        }
    }
    arrivals
}

struct Incoming {
    index: usize,
    net: u32,
    from: i32,
    port: i32,
}

/// Moves ports under the edges that come to them, where the box is wide enough and their order allows.
fn straighten(links: &mut [Incoming], left: i32, right: i32) {
    for place in (0..links.len()).chain((0..links.len()).rev()) {
        let least = place.checked_sub(1).map_or(left, |before| links[before].port + PORT_SPACING - 1);
        let most = links.get(place + 1).map_or(right, |next| next.port - PORT_SPACING + 1);
        if (least..=most).contains(&links[place].from) {
            links[place].port = links[place].from;
        }
    }
}
