//! Sets a figure out on a page: its main part in columns or on a grid, with panels around it.
//!
//! Each column and panel is a `sheet` with a layered layout of its own. Every way to cut the main part into `columns`
//! is tried with several ways to `pack` the panels. The edges that no sheet holds then find their way through a `maze`.

mod cells;
mod columns;
mod labels;
mod maze;
mod pack;
mod sheet;
mod symbols;
mod wings;

use self::{columns::Chain, sheet::Sheet};
use crate::{Diagram, Drawing, Point, Rect, Route, Size};

/// Marks the end of an edge that has no route yet.
const UNROUTED: u32 = u32::MAX;
/// How far an edge goes round the outside.
const DETOUR: i32 = 16;

/// The room that a figure should fill.
#[derive(Clone, Copy, Debug)]
pub struct Paper {
    /// Width by height: the least, the best and the most.
    pub proportions: [f64; 3],
    pub largest: Size,
    pub most_columns: usize,
    /// What margins and captions add to the drawing.
    pub trim: Size,
}

/// An outermost frame that enlarges a box. No edge enters or leaves it.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    pub frame: u32,
    pub enlarges: u32,
}

/// A place on a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub column: u32,
    pub row: u32,
}

pub struct Composition {
    pub paper: Paper,
    /// The boxes in each come after the box that it enlarges.
    pub panels: Vec<Panel>,
    /// A place for each box outside the panels, or for none. Frames on a grid do not nest.
    pub cells: Vec<Option<Cell>>,
    /// The boxes, in no frame, that only steer the main part or keep its state.
    pub asides: Vec<u32>,
}

/// The main part, set out one way.
struct Setting {
    drawing: Drawing,
    /// What panels must keep clear of.
    areas: Vec<Rect>,
    /// How much harder it is to follow than one column, in pixels of page height.
    cost: f64,
}

/// Places every box and frame, and routes every net. It is meant for a few dozen boxes.
pub fn compose(diagram: &Diagram, composition: &Composition) -> Drawing {
    let (mut drawing, panels) = place(diagram, composition);
    let is_on_grid = composition.cells.iter().any(Option::is_some);
    maze::route_the_rest(diagram, &mut drawing, &panels, &composition.asides, is_on_grid);
    labels::place_the_rest(diagram, &mut drawing);
    crop(&mut drawing);
    drawing
}

/// About the size that [`compose`] gives, for a fraction of the work.
pub fn estimate(diagram: &Diagram, composition: &Composition) -> Size {
    let bounds = bounds(&place(diagram, composition).0).grown(DETOUR, DETOUR);
    Size::new(bounds.width, bounds.height)
}

/// The drawing without the edges between sheets, and the places of its panels.
fn place(diagram: &Diagram, composition: &Composition) -> (Drawing, Vec<Rect>) {
    let Composition { paper, cells, asides, .. } = composition;
    let mut panels = composition.panels.clone();
    panels.sort_by_key(|panel| panel.enlarges);
    let blocks_of = |panel: Option<u32>| {
        let home = |block| outermost(diagram, block).filter(|&frame| panels.iter().any(|panel| panel.frame == frame));
        (0..diagram.blocks.len() as u32).filter(|&block| home(block) == panel).collect::<Vec<_>>()
    };
    let sheets: Vec<_> = panels.iter().map(|panel| Sheet::new(diagram, blocks_of(Some(panel.frame)))).collect();
    let sizes: Vec<_> = sheets.iter().map(Sheet::size).collect();
    let is_on_grid = cells.iter().any(Option::is_some);
    let settings = match is_on_grid {
        true => vec![cells::set(diagram, cells)],
        false => Chain::new(diagram, blocks_of(None), asides).settings(paper.most_columns),
    };
    let packed = settings.into_iter().map(|setting| {
        let (cost, places) = pack::best(&setting.areas, &sizes, paper);
        (cost + setting.cost, setting, places)
    });
    let Some((_, Setting { mut drawing, areas, .. }, mut places)) = packed.min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return (blank(diagram), Vec::new());
    };
    for (index, (panel, sheet)) in panels.iter().zip(&sheets).enumerate() {
        pack::slide(&areas, &mut places, index, drawing.blocks[panel.enlarges as usize].centre().y);
        sheet.paste(&mut drawing, places[index].corner());
    }
    (drawing, places)
}

/// The outermost frame around a box.
fn outermost(diagram: &Diagram, block: u32) -> Option<u32> {
    frames_around(diagram, block).last()
}

fn frames_around(diagram: &Diagram, block: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(diagram.blocks[block as usize].frame, |&frame| diagram.frames[frame as usize].parent)
}

fn blank(diagram: &Diagram) -> Drawing {
    let unrouted = |targets: usize| {
        let mut route = Route::default();
        route.ends = smallvec::smallvec![UNROUTED; targets];
        route
    };
    Drawing {
        size: Size::default(),
        blocks: vec![Rect::default(); diagram.blocks.len()],
        frames: vec![Rect::default(); diagram.frames.len()],
        titles: vec![Point::default(); diagram.frames.len()],
        routes: diagram.nets.iter().map(|net| unrouted(net.targets.len())).collect(),
    }
}

/// The boxes, labels and frame titles, which no edge may cross.
fn solids(diagram: &Diagram, drawing: &Drawing) -> Vec<Rect> {
    let frames = diagram.frames.iter().zip(&drawing.frames).zip(&drawing.titles);
    let headings = frames.flat_map(|((frame, rect), &title)| {
        [Rect::at(title, frame.title), Rect::at(Point::new(rect.right() - frame.badge.width, rect.y), frame.badge)]
    });
    let labels = drawing.routes.iter().filter_map(|route| route.label);
    drawing.blocks.iter().copied().chain(labels).chain(headings.filter(|rect| rect.width > 0)).collect()
}

fn bounds(drawing: &Drawing) -> Rect {
    let stretches = drawing.routes.iter().flat_map(Route::stretches).map(|(from, to)| Rect::between(from, to));
    let labels = drawing.routes.iter().filter_map(|route| route.label);
    let rects = drawing.blocks.iter().chain(&drawing.frames).copied().chain(stretches).chain(labels);
    rects.reduce(Rect::union).unwrap_or_default()
}

fn crop(drawing: &mut Drawing) {
    let bounds = bounds(drawing);
    drawing.shift(Point::new(-bounds.x, -bounds.y));
    drawing.size = Size::new(bounds.width, bounds.height);
}
