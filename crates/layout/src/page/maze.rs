//! Routes edges between boxes that are already placed, by the cheapest way along a grid of lines.
//!
//! Nothing is forbidden, only dear, so there is always a way. All costs are in pixels of length.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{UNROUTED, bounds, solids};
use crate::{Diagram, Drawing, Point, Rect};

const PITCH: usize = 12;
/// How far an edge runs straight from a box, which leaves room for an arrowhead.
const STUB: i32 = 14;
/// How near an edge comes to a box, or to a line that it runs along.
const CLEARANCE: i32 = 8;
const BEND: u32 = 36;
/// Conditioning on a grid keeps to one trunk, with a straight branch to each box.
const TRUNK_BEND: u32 = 500;
const CROSSING: u32 = 50;
const BORDER: u32 = 120;
/// For each pixel through a box, along another value's edge, and along a frame's border.
const THROUGH: u32 = 4000;
const ALONG: u32 = 60;
const ALONG_BORDER: u32 = 5;
/// A side no longer than this has one port, in its middle.
const SHORT_SIDE: i32 = 30;

/// Right, down, left and up. A heading's axis is its remainder by two.
const HEADINGS: [(i32, i32); 4] = [(1, 0), (0, 1), (-1, 0), (0, -1)];
/// What it costs to leave and to enter by each side, where data flows down.
const LEAVING: [u32; 4] = [30, 0, 50, 200];
const ENTERING: [u32; 4] = [190, 300, 190, 0];
const DOWNWARDS: [u32; 4] = [2000, 0, 2000, 2000];
/// Conditioning comes in from the side.
const SIDEWAYS: [u32; 4] = [0, 150, 0, 150];

/// The way from one crossing of grid lines to the next, to the right or down.
#[derive(Clone, Copy, Default)]
struct Step {
    toll: u32,
    user: User,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum User {
    #[default]
    Nobody,
    Net(usize),
    /// An edge runs close beside it.
    Neighbour,
}

struct Port {
    on_box: Point,
    node: usize,
    /// Away from the box.
    heading: usize,
    cost: u32,
}

struct Maze {
    /// The `x` of the upright lines, and the `y` of the level ones.
    lines: [Vec<i32>; 2],
    steps: Vec<[Step; 2]>,
    solids: Vec<Rect>,
    stretches: Vec<(usize, Rect)>,
    /// What a corner costs the edge that is being routed.
    bend: u32,
}

/// On a grid, data flows in any direction, so all sides of a box serve alike.
pub fn route_the_rest(diagram: &Diagram, drawing: &mut Drawing, panels: &[Rect], asides: &[u32], is_on_grid: bool) {
    let mut edges = Vec::new();
    for (index, (net, route)) in diagram.nets.iter().zip(&drawing.routes).enumerate() {
        let rect = |block: u32| drawing.blocks[block as usize];
        let waiting = net.targets.iter().enumerate().filter(|&(end, _)| route.ends[end] == UNROUTED);
        edges.extend(waiting.map(|(end, &target)| (index, end, rect(net.source), rect(target))));
    }
    if edges.is_empty() {
        return;
    }
    // Straight edges are the main path, and get the best ports. Conditioning follows, from its far end.
    let is_aside = |net: usize, end: usize| {
        let net = &diagram.nets[net];
        asides.contains(&net.source) || asides.contains(&net.targets[end])
    };
    edges.sort_by_key(|&(net, end, from, to)| {
        let (is_aside, length) = (is_aside(net, end), distance(from.centre(), to));
        (from.centre().x != to.centre().x, !is_aside, if is_aside && is_on_grid { u32::MAX - length } else { length })
    });
    let wings: Vec<_> = asides.iter().map(|&block| drawing.blocks[block as usize]).collect();
    let ends: Vec<_> = edges.iter().flat_map(|edge| [edge.2, edge.3]).collect();
    let mut maze = Maze::new(diagram, drawing, panels, &ends);
    for &(net, end, from, to) in &edges {
        let is_outward = !asides.contains(&diagram.nets[net].source);
        let ends = |&(net, _, from, to): &(usize, usize, Rect, Rect)| {
            if asides.contains(&diagram.nets[net].source) { (from, to) } else { (to, from) }
        };
        // The edges between a box and what stands aside meet the box in their own order.
        let (wing, served) = ends(&(net, end, from, to));
        let fellows = edges
            .iter()
            .filter(|it| is_aside(it.0, it.1))
            .map(ends)
            .filter(|it| if is_on_grid { !wings.contains(&it.1) } else { it.1 == served });
        let place = |rect: Rect| if is_on_grid { rect.x } else { rect.y };
        let mut places: Vec<_> = fellows.map(|it| place(it.0)).collect();
        places.sort_unstable();
        places.dedup();
        let rank = places.partition_point(|&other| other < place(wing)) as i32;
        let (sides, shift) = match (is_aside(net, end), is_on_grid) {
            (true, true) => ((DOWNWARDS, SIDEWAYS), if rank % 2 == 0 { -2 } else { 2 }),
            (true, false) => ((SIDEWAYS, SIDEWAYS), rank - (places.len() as i32 - 1) / 2),
            (false, true) => (([0; 4], [0; 4]), 0),
            (false, false) => ((LEAVING, ENTERING), 0),
        };
        let shifts = if is_outward { (shift, 0) } else { (0, shift) };
        maze.bend = if is_aside(net, end) && is_on_grid { TRUNK_BEND } else { BEND };
        let path =
            maze.search(net, &maze.ports(net, from, sides.0, shifts.0), &maze.ports(net, to, sides.1, shifts.1), to);
        let path = path.unwrap_or_else(|| vec![from.centre(), to.centre()]);
        // A pale trunk is no reason for a detour.
        let crossing = if maze.bend == TRUNK_BEND { 0 } else { CROSSING };
        path.array_windows().for_each(|&[from, to]| maze.add_stretch(net, from, to, crossing));
        drawing.routes[net].add_path(end, &path);
    }
}

impl Maze {
    fn new(diagram: &Diagram, drawing: &Drawing, panels: &[Rect], ends: &[Rect]) -> Self {
        let area = bounds(drawing).grown(4 * PITCH as i32, 4 * PITCH as i32);
        let lines = [area, area.transposed()].into_iter().zip([false, true]).map(|(area, is_level)| {
            let ends = ends.iter().map(|&rect| if is_level { rect.transposed() } else { rect });
            let own = ends.flat_map(|rect| {
                let ports = [-2, -1, 0, 1, 2].map(|step| rect.centre().x + step * PITCH as i32 * i32::from(is_level));
                ports.into_iter().chain([rect.x - STUB, rect.right() + STUB])
            });
            let mut lines: Vec<_> = (area.x..=area.right()).step_by(PITCH).chain(own).collect();
            lines.sort_unstable();
            lines.dedup();
            lines
        });
        let lines: [Vec<i32>; 2] = lines.collect::<Vec<_>>().try_into().unwrap_or_default();
        let steps = vec![[Step::default(); 2]; lines[0].len() * lines[1].len()];
        let mut maze = Self { lines, steps, solids: solids(diagram, drawing), stretches: Vec::new(), bend: BEND };
        let boxes = drawing.blocks.iter().chain(panels).map(|rect| rect.grown(CLEARANCE, CLEARANCE));
        let texts: Vec<_> = maze.solids[drawing.blocks.len()..].iter().map(|rect| rect.grown(4, 4)).collect();
        for rect in boxes.chain(texts) {
            (0..2).for_each(|axis| maze.mark(rect, axis, |step, length| step.toll += THROUGH * length));
        }
        for frame in &drawing.frames {
            let (top, left) = (Rect { height: 0, ..*frame }, Rect { width: 0, ..*frame });
            (0..2).for_each(|axis| maze.mark(*frame, axis, |step, length| step.toll += length / 2));
            let sides = [top, Rect { x: frame.right(), ..left }, Rect { y: frame.bottom(), ..top }, left];
            for (side, axis) in sides.into_iter().zip([0, 1, 0, 1]) {
                maze.mark(side.grown(CLEARANCE, CLEARANCE), axis, |step, length| step.toll += ALONG_BORDER * length);
                maze.mark(side.grown(1, 1), 1 - axis, |step, length| step.toll += BORDER * length / 2);
            }
        }
        for (net, route) in drawing.routes.iter().enumerate() {
            route.stretches().for_each(|(from, to)| maze.add_stretch(net, from, to, CROSSING));
        }
        maze
    }

    /// Visits the steps along an axis that pass through a rectangle, each with its length in there.
    fn mark(&mut self, rect: Rect, axis: usize, mut visit: impl FnMut(&mut Step, u32)) {
        let rect = if axis == 0 { rect } else { rect.transposed() };
        let (along, across, width) = (&self.lines[axis], &self.lines[1 - axis], self.lines[0].len());
        let first = along.partition_point(|&at| at <= rect.x).saturating_sub(1);
        let last = along.partition_point(|&at| at < rect.right()).min(along.len() - 1);
        for line in across.partition_point(|&at| at <= rect.y)..across.partition_point(|&at| at < rect.bottom()) {
            for at in first..last {
                let length = along[at + 1].min(rect.right()) - along[at].max(rect.x);
                let node = if axis == 0 { line * width + at } else { at * width + line };
                visit(&mut self.steps[node][axis], length.max(0) as u32);
            }
        }
    }

    fn add_stretch(&mut self, net: usize, from: Point, to: Point, crossing: u32) {
        let (line, axis) = (Rect::between(from, to), usize::from(from.x == to.x));
        let widened = |by: i32| if axis == 0 { line.grown(0, by) } else { line.grown(by, 0) };
        self.mark(widened(CLEARANCE), axis, |step, _| {
            step.user = if step.user == User::Nobody { User::Neighbour } else { step.user };
        });
        self.mark(widened(1), axis, |step, _| step.user = User::Net(net));
        self.mark(line.grown(1, 1), 1 - axis, |step, length| step.toll += crossing * length / 2);
        self.stretches.push((net, line));
    }

    fn point(&self, node: usize) -> Point {
        let width = self.lines[0].len();
        Point::new(self.lines[0][node % width], self.lines[1][node / width])
    }

    /// On the left and right, the best one lies `shift` lines below the middle.
    fn ports(&self, net: usize, rect: Rect, costs: [u32; 4], shift: i32) -> Vec<Port> {
        let mut ports = Vec::new();
        for (heading, (dx, dy)) in HEADINGS.into_iter().enumerate() {
            let turned = |point: Point| if dx == 0 { point.transposed() } else { point };
            let own = if dx == 0 { rect.transposed() } else { rect };
            let (side, middle) = (if dx + dy > 0 { own.right() } else { own.x }, own.centre().y);
            let reach = if own.height <= SHORT_SIDE { 0 } else { own.height / 2 - if dx == 0 { 14 } else { 8 } };
            for &at in self.lines[1 - heading % 2].iter().filter(|&&at| (at - middle).abs() <= reach) {
                let (on_box, off) = (turned(Point::new(side, at)), turned(Point::new(side + (dx + dy) * STUB, at)));
                let (Ok(x), Ok(y)) = (self.lines[0].binary_search(&off.x), self.lines[1].binary_search(&off.y)) else {
                    continue;
                };
                let stub = Rect::between(on_box, off);
                let is_blocked = self.solids.iter().any(|&solid| solid != rect && solid.grown(2, 2).overlaps(stub));
                let room = stub.grown(dy.abs() * CLEARANCE, dx.abs() * CLEARANCE);
                let is_in_the_way = |&&(user, line): &&(usize, Rect)| {
                    line.overlaps(room) && (user != net || !line.grown(1, 1).overlaps(stub))
                };
                let shared = self.stretches.iter().filter(is_in_the_way).count() as u32;
                let obstacles = u32::from(is_blocked) * THROUGH * STUB as u32 + shared * ALONG * STUB as u32;
                let best = middle + shift * dx.abs() * PITCH as i32;
                let cost = costs[heading] + at.abs_diff(best) * if shift == 0 { 2 } else { 5 } + obstacles;
                ports.push(Port { on_box, node: y * self.lines[0].len() + x, heading, cost });
            }
        }
        ports
    }

    /// The next node in a heading, and what it costs to go there. A value's edges like to share their way.
    fn advance(&self, net: usize, node: usize, heading: usize) -> Option<(usize, u32)> {
        let (width, (dx, dy)) = (self.lines[0].len(), HEADINGS[heading]);
        let x = (node % width).checked_add_signed(dx as isize).filter(|&x| x < width)?;
        let y = (node / width).checked_add_signed(dy as isize).filter(|&y| y < self.lines[1].len())?;
        let next = y * width + x;
        let (step, line) = (self.steps[node.min(next)][heading % 2], Rect::between(self.point(node), self.point(next)));
        let length = (line.width + line.height) as u32;
        let cost = match step.user {
            User::Nobody => length + step.toll,
            User::Net(user) if user == net => length.div_ceil(3),
            _ => ALONG * length + step.toll,
        };
        Some((next, cost))
    }

    /// A state is a node and the heading in which it was reached.
    fn search(&self, net: usize, starts: &[Port], goals: &[Port], target: Rect) -> Option<Vec<Point>> {
        let (mut reached, mut waiting) = (vec![(u32::MAX, u32::MAX); self.steps.len() * 4], BinaryHeap::new());
        let estimate = |state: usize| distance(self.point(state / 4), target.grown(STUB, STUB)) / 3;
        for port in starts {
            let state = port.node * 4 + port.heading;
            reached[state].0 = port.cost;
            waiting.push(Reverse((port.cost + estimate(state), port.cost, state)));
        }
        let turn = |from: usize, to: usize| (from != (to + 2) % 4).then_some(if from == to { 0 } else { self.bend });
        let mut best: Option<(u32, usize, &Port)> = None;
        while let Some(Reverse((hope, cost, state))) = waiting.pop() {
            if best.is_some_and(|best| best.0 <= hope) {
                break;
            }
            if cost > reached[state].0 {
                continue;
            }
            let (node, heading) = (state / 4, state % 4);
            for goal in goals.iter().filter(|goal| hope == cost && goal.node == node) {
                let total = turn(heading, (goal.heading + 2) % 4).map(|turn| cost + turn + goal.cost);
                if let Some(total) = total.filter(|&total| best.is_none_or(|best| total < best.0)) {
                    best = Some((total, state, goal));
                }
            }
            for onward in 0..4 {
                let Some((turn, (next, step))) = turn(heading, onward).zip(self.advance(net, node, onward)) else {
                    continue;
                };
                let (next, cost) = (next * 4 + onward, cost + turn + step);
                if cost < reached[next].0 {
                    reached[next] = (cost, state as u32);
                    waiting.push(Reverse((cost + estimate(next), cost, next)));
                }
            }
        }
        let (_, last, goal) = best?;
        let before = |&state: &usize| Some(reached[state].1).filter(|&it| it != u32::MAX).map(|it| it as usize);
        let states: Vec<_> = std::iter::successors(Some(last), before).collect();
        let start = starts.iter().find(|port| Some(&(port.node * 4 + port.heading)) == states.last())?;
        let points = states.iter().rev().map(|state| self.point(state / 4));
        Some(corners([start.on_box].into_iter().chain(points).chain([goal.on_box])))
    }
}

fn corners(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut corners: Vec<Point> = Vec::new();
    for point in points {
        if matches!(corners[..], [.., a, b] if (a.x == b.x && b.x == point.x) || (a.y == b.y && b.y == point.y)) {
            corners.pop();
        }
        corners.push(point);
    }
    corners
}

fn distance(point: Point, rect: Rect) -> u32 {
    let (dx, dy) = ((rect.x - point.x).max(point.x - rect.right()), (rect.y - point.y).max(point.y - rect.bottom()));
    (dx.max(0) + dy.max(0)) as u32
}
