//! Writes the labels of the edges that were routed on the page, where there is room.

use super::solids;
use crate::{Diagram, Drawing, Point, Rect, Route, Size};

/// From an edge to its label.
const INSET: i32 = 6;
/// Between the places that are tried along an edge.
const STEP: usize = 6;

pub fn place_the_rest(diagram: &Diagram, drawing: &mut Drawing) {
    let mut taken: Vec<_> = solids(diagram, drawing).into_iter().map(|rect| rect.grown(2, 2)).collect();
    let borders = drawing.frames.iter().flat_map(|frame| {
        let (top, left) = (Rect { height: 0, ..*frame }, Rect { width: 0, ..*frame });
        [top, left, Rect { y: frame.bottom(), ..top }, Rect { x: frame.right(), ..left }]
    });
    let stretches = drawing.routes.iter().flat_map(Route::stretches).map(|(from, to)| Rect::between(from, to));
    taken.extend(borders.chain(stretches).map(|line| line.grown(3, 3)));
    for (net, route) in diagram.nets.iter().zip(&mut drawing.routes) {
        if let Some(size) = net.label.filter(|_| route.label.is_none()) {
            let is_free = |place: &Rect| !taken.iter().any(|rect| rect.overlaps(*place));
            let place = route.stretches().flat_map(|(from, to)| beside(from, to, size)).find(is_free);
            route.label = place;
            taken.extend(place.map(|place| place.grown(4, 2)));
        }
    }
}

/// The places along a stretch, from its start.
fn beside(from: Point, to: Point, size: Size) -> impl Iterator<Item = Rect> {
    let line = Rect::between(from, to);
    let (length, needed) = if line.width == 0 { (line.height, size.height) } else { (line.width, size.width / 2) };
    (4..length - needed).step_by(STEP).flat_map(move |gone| {
        let corners = if line.width == 0 {
            let y = if to.y > from.y { from.y + gone } else { from.y - gone - size.height };
            [Point::new(from.x + INSET, y), Point::new(from.x - INSET - size.width, y)]
        } else {
            let x = if to.x > from.x { from.x + gone } else { from.x - gone - size.width };
            [Point::new(x, from.y - 3 - size.height), Point::new(x, from.y + 3)]
        };
        corners.map(|corner| Rect::at(corner, size))
    })
}
