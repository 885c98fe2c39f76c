//! Gives every rank its `y`, and draws the nets as vertical runs joined by horizontal tracks between ranks.

mod arrivals;
mod bounds;
mod tracks;

use arrivals::Arrival;
use tracks::{Bus, Track};

use crate::{
    Point, Rect, Route,
    grid::{Cell, Grid, Link},
    level::{Kind, Level, Solution},
    order::Order,
    place::{LABEL_INSET, Placement},
};

/// From a box to the next one below, when only a straight edge lies between.
const RANK_GAP: i32 = 22;
const BELOW_BOX: i32 = 12;
const ABOVE_LABEL: i32 = 3;
const BELOW_LABEL: i32 = 4;
/// From the last track to the next rank: room for a corner and an arrowhead.
const APPROACH: i32 = 16;
const TRACK_GAP: i32 = 8;
/// The height of a channel that has slanted edges.
const SLANT: i32 = 40;

pub fn draw(level: &Level, grid: &Grid, order: &Order, mut placement: Placement) -> Solution {
    let bounds::Bounds { origin, mut size, title } = bounds::horizontal(level, grid, &placement);
    let x = std::mem::take(&mut placement.x).into_iter().map(|x| x - origin).collect();
    let placement = &placement;
    let mut router = Router {
        level,
        grid,
        placement,
        x,
        arrivals: Vec::new(),
        nodes: vec![Rect::default(); level.nodes.len()],
        routes: vec![Route::default(); level.nets.len()],
        trunk_ends: vec![0; level.nets.len()],
    };
    router.arrivals = arrivals::plan(level, grid, order, placement, &router.x);

    let mut y = 0;
    for rank in 0..grid.ranks {
        let mut floor = router.set_rank(rank, y);
        if rank == 0 {
            floor.clear = floor.clear.max(bounds::head_room(level));
        }
        y = if rank + 1 < grid.ranks { router.cross_channel(rank, floor) } else { floor.clear };
    }
    size.height = size.height.max(y);
    router.reach_border(size.height);

    let node_at = |cell| match grid.cell(cell) {
        Cell::Node(node) => node,
        _ => unreachable!("a trunk never ends a path"),
    };
    let main_ends = placement.spine.cells.map(|(first, last)| (node_at(first), node_at(last)));
    let Router { nodes, routes, .. } = router;
    Solution { size, nodes, routes, title, main_ends, weight: placement.spine.weight, crossings: 0 }
}

/// How far down a rank reaches.
#[derive(Clone, Copy)]
struct Floor {
    /// The lowest edge of any box.
    solid: Option<i32>,
    /// Below this there is no box or label.
    clear: i32,
}

struct Router<'a> {
    level: &'a Level,
    grid: &'a Grid,
    placement: &'a Placement,
    x: Vec<i32>,
    /// For each link, how it meets its lower cell.
    arrivals: Vec<Arrival>,
    nodes: Vec<Rect>,
    routes: Vec<Route>,
    /// For each net, the corner from which its trunk now runs down.
    trunk_ends: Vec<u32>,
}

impl Router<'_> {
    fn top_x(&self, index: usize) -> i32 {
        self.x[self.grid.links()[index].top as usize] + self.placement.offsets[index].0
    }

    /// Sets the boxes and labels of a rank, and starts the nets that leave it.
    fn set_rank(&mut self, rank: u32, y: i32) -> Floor {
        let mut floor = Floor { solid: None, clear: y };
        for cell in self.grid.rank(rank) {
            let (x, extent) = (self.x[cell], self.placement.extents[cell]);
            let (label, label_y) = match self.grid.cells()[cell] {
                Cell::Trunk => continue,
                Cell::Label(net) => (Some(net), y),
                Cell::Node(node) => {
                    let height = self.level.nodes[node as usize].size.height;
                    self.nodes[node as usize] = Rect::new(x - extent.left, y, extent.left + extent.right, height);
                    if height > 0 {
                        floor.solid = floor.solid.max(Some(y + height));
                        floor.clear = floor.clear.max(y + height);
                    }
                    self.start_nets(cell as u32, y + height);
                    (self.grid.attached_label(cell as u32), y + height + ABOVE_LABEL)
                }
            };
            if let Some((net, size)) = label.and_then(|net| Some((net, self.level.nets[net as usize].label?))) {
                self.routes[net as usize].label = Some(Rect::at(Point::new(x + LABEL_INSET, label_y), size));
                floor.clear = floor.clear.max(label_y + size.height);
            }
        }
        floor
    }

    fn start_nets(&mut self, cell: u32, y: i32) {
        let mut index = self.grid.below(cell).start;
        for links in self.grid.links_below(cell).chunk_by(|a, b| a.net == b.net) {
            let net = links[0].net as usize;
            self.routes[net] = Route::new(Point::new(self.top_x(index), y), self.level.nets[net].targets.len());
            index += links.len();
        }
    }

    /// Draws the links below a rank, and returns the `y` of the next.
    fn cross_channel(&mut self, rank: u32, floor: Floor) -> i32 {
        let grid = self.grid;
        let mut next = grid.channel(rank).start;
        let nets = grid.links()[grid.channel(rank)].chunk_by(|a, b| a.net == b.net).map(|links| {
            next += links.len();
            next - links.len()..next
        });
        // A trunk that only passes by needs no work at all.
        let passes = |index: usize| {
            grid.links()[index].target == Link::ONWARD && self.arrivals[index] == Arrival::Top(self.top_x(index))
        };
        let nets: Vec<_> = nets.filter(|links| !links.clone().all(passes)).collect();
        let descents =
            |links: &std::ops::Range<usize>| self.arrivals[links.clone()].iter().filter_map(Arrival::descent);
        let buses: Vec<_> = nets.iter().map(|links| Bus::new(self.top_x(links.start), descents(links))).collect();
        let tracks = tracks::assign(&buses);

        let first_track = floor.solid.map_or(0, |solid| solid + BELOW_BOX).max(floor.clear + BELOW_LABEL);
        let depth = |track: &Track| match track {
            Track::None => None,
            Track::Level(level) => Some(level * TRACK_GAP),
            Track::Slanted => Some(SLANT.max(buses.len().min(2000) as i32)),
        };
        let depth = tracks.iter().filter_map(depth).max();
        let y = self.next_rank(rank + 1, floor, depth.map(|depth| first_track + depth));
        for (links, track) in nets.into_iter().zip(tracks) {
            let turns = match track {
                Track::Level(level) => (first_track + level * TRACK_GAP, first_track + level * TRACK_GAP),
                _ => (first_track, first_track + depth.unwrap_or(0)),
            };
            self.draw_net(links, turns, y);
        }
        y
    }

    fn next_rank(&self, rank: u32, floor: Floor, last_track: Option<i32>) -> i32 {
        let has_arrows = self.grid.rank(rank).any(|cell| self.placement.extents[cell].is_solid());
        let (after_box, after_label, after_track) =
            if has_arrows { (RANK_GAP, APPROACH / 2 + 1, APPROACH) } else { (BELOW_BOX, BELOW_LABEL, TRACK_GAP) };
        let after_label = if rank == 1 && self.level.border.is_some() { 0 } else { after_label };
        let limits = [floor.solid.map(|solid| solid + after_box), last_track.map(|track| track + after_track)];
        limits.into_iter().flatten().fold(floor.clear + after_label, i32::max)
    }

    /// Draws one net's links in one channel. They leave the trunk at `turns.0` and head down again at `turns.1`.
    fn draw_net(&mut self, links: std::ops::Range<usize>, turns: (i32, i32), y: i32) {
        let (net, x) = (self.grid.links()[links.start].net as usize, self.top_x(links.start));
        let (route, trunk) = (&mut self.routes[net], self.trunk_ends[net]);
        let mut fork = None;
        // The trunk's own link comes first, so a branch from it finds it drawn.
        for index in links {
            let (link, arrival) = (&self.grid.links()[index], self.arrivals[index]);
            let corner = match arrival.descent() {
                None => self.trunk_ends[net],
                Some(descent) if descent == x => trunk,
                Some(descent) => {
                    let fork = *fork.get_or_insert_with(|| route.extend(trunk, Point::new(x, turns.0)));
                    route.extend(fork, Point::new(descent, turns.1))
                }
            };
            let Cell::Node(node) = self.grid.cell(link.bottom) else {
                self.trunk_ends[net] = corner;
                continue;
            };
            route.ends[link.target as usize] = match arrival {
                Arrival::Top(x) => route.extend(corner, Point::new(x, y)),
                Arrival::Side { side, .. } => {
                    let middle = y + self.level.nodes[node as usize].size.height / 2;
                    let turn = route.extend(corner, Point::new(route.point(corner).x, middle));
                    route.extend(turn, Point::new(side, middle))
                }
            };
        }
    }

    /// Carries the exits down to the border, where a long title has made the frame larger than its contents.
    fn reach_border(&mut self, height: i32) {
        if self.level.border.is_none() {
            return;
        }
        for (net, route) in self.level.nets.iter().zip(&mut self.routes) {
            for (target, end) in net.targets.iter().enumerate() {
                if self.level.nodes[end.node as usize].kind == Kind::Exit {
                    let x = self.nodes[end.node as usize].x;
                    route.ends[target] = route.extend(route.ends[target], Point::new(x, height));
                }
            }
        }
    }
}
