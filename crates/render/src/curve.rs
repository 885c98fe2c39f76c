//! Rounds the corners of a route and ends it in an arrowhead.

use opscope_layout::Point;

use crate::display::Step;

const RADIUS: f64 = 9.0;
const ARROW_LENGTH: i32 = 7;
const ARROW_HALF_WIDTH: i32 = 3;

/// Appends the line through `corners`, which stops inside its arrowhead. A `branch` starts just before its first turn.
pub fn round(corners: &[Point], branch: bool, steps: &mut Vec<Step>) {
    let [first, second, ..] = *corners else { return };
    let reach = |a, b| RADIUS.min((distance(a, b) / 2.0).floor());
    steps.push(Step::Move(if branch { towards(second, first, reach(first, second)) } else { first }));
    for (index, &[before, corner, after]) in corners.array_windows().enumerate() {
        let is_last = index + 3 == corners.len();
        let onward = if is_last { distance(corner, after) - f64::from(ARROW_LENGTH) } else { reach(corner, after) };
        let radius = reach(before, corner).min(onward).max(0.0);
        // A small sidestep keeps its full length along the flow, and so becomes a gentle S.
        let along = |other: Point, most: f64| {
            if other.x == corner.x || other.y == corner.y { most.min(radius * 3.0) } else { radius }
        };
        steps.push(Step::Line(towards(corner, before, along(before, reach(before, corner)))));
        steps.push(Step::Curve(corner, towards(corner, after, along(after, onward.clamp(0.0, RADIUS)))));
    }
    let (before, tip) = (corners[corners.len() - 2], corners[corners.len() - 1]);
    steps.push(Step::Line(towards(tip, before, f64::from(ARROW_LENGTH - 2).min(distance(tip, before)))));
}

/// Appends the arrowhead at the end of `corners`, whose last stretch is upright or level.
pub fn arrowhead(corners: &[Point], steps: &mut Vec<Step>) {
    let [.., before, tip] = *corners else { return };
    let (dx, dy) = ((tip.x - before.x).signum(), (tip.y - before.y).signum());
    let barb = |side: i32| Point::new(tip.x - dx * ARROW_LENGTH + dy * side, tip.y - dy * ARROW_LENGTH + dx * side);
    steps.extend([
        Step::Move(tip),
        Step::Line(barb(ARROW_HALF_WIDTH)),
        Step::Line(barb(-ARROW_HALF_WIDTH)),
        Step::Close,
    ]);
}

/// Points along the curve that [`round`] draws, up to the arrow's tip.
pub fn follow(corners: &[Point]) -> Vec<[f64; 2]> {
    let mut steps = Vec::new();
    round(corners, false, &mut steps);
    steps.pop();
    steps.extend(corners.last().copied().map(Step::Line));
    let float = |point: Point| [f64::from(point.x), f64::from(point.y)];
    let mut points: Vec<[f64; 2]> = Vec::new();
    for step in steps {
        match step {
            Step::Move(to) | Step::Line(to) => points.push(float(to)),
            Step::Curve(control, to) => {
                let (from, control, to) = (points[points.len() - 1], float(control), float(to));
                let at = |t: f64, i: usize| {
                    (1.0 - t) * (1.0 - t) * from[i] + 2.0 * t * (1.0 - t) * control[i] + t * t * to[i]
                };
                points.extend([0.25, 0.5, 0.75, 1.0].map(|t| [at(t, 0), at(t, 1)]));
            }
            Step::Close => {}
        }
    }
    points.dedup();
    points
}

fn distance(a: Point, b: Point) -> f64 {
    let (dx, dy) = (f64::from(a.x - b.x), f64::from(a.y - b.y));
    (dx * dx + dy * dy).sqrt()
}

fn towards(from: Point, to: Point, length: f64) -> Point {
    let part = length / distance(from, to).max(1.0);
    let moved = |from: i32, to: i32| from + (f64::from(to - from) * part).round() as i32;
    Point::new(moved(from.x, to.x), moved(from.y, to.y))
}
