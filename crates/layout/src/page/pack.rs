//! Finds room for the panels around the main part.

use super::Paper;
use crate::{Point, Rect, Size};

const GAP: Size = Size::new(56, 28);
/// The heights that are tried lie this far apart.
const HEIGHT_STEP: usize = 30;
/// What a page costs for being twice as wide or as tall as it may be.
const MISFIT: f64 = 6000.0;
/// A panel under the main part is further from its box than one beside it.
const BELOW: f64 = 40.0;

/// The places of the panels that suit the paper best, and the cost of that page.
pub fn best(areas: &[Rect], panels: &[Size], paper: &Paper) -> (f64, Vec<Rect>) {
    let main = bounds(areas, &[]);
    let tallest = main.bottom() + panels.iter().map(|panel| panel.height + GAP.height).sum::<i32>();
    let heights = (main.bottom()..tallest).step_by(HEIGHT_STEP).chain([tallest]);
    let lefts = if paper.most_columns > 1 { vec![main.right() + GAP.width, 0] } else { vec![0] };
    let ways = heights.flat_map(|height| lefts.iter().map(move |&left| within(areas, panels, left, height)));
    let rated = ways.map(|places| {
        let below = places.iter().filter(|place| place.x < main.right()).count();
        (cost(bounds(areas, &places), paper) + BELOW * below as f64, places)
    });
    rated.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}

/// Puts each panel as far left and then as high as it goes.
fn within(areas: &[Rect], panels: &[Size], left: i32, height: i32) -> Vec<Rect> {
    let mut taken = areas.to_vec();
    for &size in panels {
        let xs = taken.iter().flat_map(|rect| [rect.x, rect.right() + GAP.width]).filter(|&x| x > left).chain([left]);
        let ys = || taken.iter().map(|rect| rect.bottom() + GAP.height).filter(|y| y + size.height <= height);
        let places = xs.flat_map(|x| ys().chain([0]).map(move |y| Rect::at(Point::new(x, y), size)));
        let free = places.filter(|place| !taken.iter().any(|rect| rect.grown(GAP.width, GAP.height).overlaps(*place)));
        let place = free.min_by_key(|place| (place.x, place.y));
        taken.push(place.unwrap_or(Rect::at(Point::new(bounds(&taken, &[]).right() + GAP.width, 0), size)));
    }
    taken.split_off(areas.len())
}

/// Mostly the height of the smallest page of the best proportions that holds it: the less, the larger its text.
fn cost(bounds: Rect, paper: &Paper) -> f64 {
    let (width, height) = (f64::from(bounds.width + paper.trim.width), f64::from(bounds.height + paper.trim.height));
    let [least, best, most] = paper.proportions;
    let excesses = [
        least * height / width,
        width / (most * height),
        width / f64::from(paper.largest.width),
        height / f64::from(paper.largest.height),
    ];
    let misfit: f64 = excesses.iter().filter(|&&excess| excess > 1.0).map(|excess| excess - 0.95).sum();
    0.6 * (width / best).max(height) + 0.6 * (width * height / best).sqrt() + MISFIT * misfit
}

/// Lowers a panel, and those under it, towards the height of its box as far as the page has room.
pub fn slide(areas: &[Rect], places: &mut [Rect], panel: usize, towards: i32) {
    let (own, bottom) = (places[panel], bounds(areas, places).bottom());
    let mut moved = vec![panel];
    let mut lower: Vec<_> = (0..places.len()).filter(|&other| places[other].y > own.y).collect();
    lower.sort_by_key(|&other| places[other].y);
    for other in lower {
        let rect = places[other].grown(GAP.width, 0);
        if moved.iter().any(|&above| places[above].x < rect.right() && rect.x < places[above].right()) {
            moved.push(other);
        }
    }
    // An earlier panel is already drawn where it is.
    let slack = |&it: &usize| if it < panel { 0 } else { bottom - places[it].bottom() };
    let by = moved.iter().map(slack).fold(towards - own.centre().y, i32::min).max(0);
    let collides =
        |&it: &usize| areas.iter().any(|area| area.grown(0, GAP.height).overlaps(places[it].moved(Point::new(0, by))));
    let by = if moved.iter().any(collides) { 0 } else { by };
    moved.into_iter().for_each(|it| places[it].y += by);
}

fn bounds(areas: &[Rect], places: &[Rect]) -> Rect {
    areas.iter().chain(places).copied().fold(Rect::default(), Rect::union)
}
