//! Sets a figure out on its page.

use opscope_layout::{Cell, Composition, Diagram, Panel, Paper, Size};
use opscope_view::{Form, PageKind, View};

/// A module, and an operator, is widened to match another box if it already has this much of that width.
const NEARLY_AS_WIDE: (f64, f64) = (0.3, 0.45);
/// A figure that is smaller than this need not fill a page.
const SMALL: i32 = 950;

/// The height that each pair of edges takes on the side of a box.
const SIDE_PORT: i32 = 24;
const MOST_PAIRS: i32 = 2;

/// The most that a page of each kind may measure.
pub fn largest(kind: PageKind) -> Size {
    match kind {
        PageKind::Figure => Size::new(1800, 1800),
        PageKind::Slide => Size::new(2400, 1400),
        PageKind::Column => Size::new(800, 1800),
    }
}

/// A page gets margins where its figure alone would be too tall or too flat.
pub fn padded(kind: PageKind, Size { width, height }: Size) -> Size {
    match kind {
        PageKind::Slide => Size::new(width.max(height * 3 / 2), height.max(width * 4 / 9)),
        PageKind::Figure if width.max(height) > SMALL => {
            Size::new(width.max(height * 2 / 3 + 1), height.max(width / 2 + 1))
        }
        PageKind::Figure | PageKind::Column => Size::new(width, height),
    }
}

/// `trim` is what margins and captions add.
pub fn composition(view: &View, kind: PageKind, diagram: &mut Diagram, trim: Size) -> Composition {
    line_up_widths(view, diagram);
    make_room_on_the_sides(view, diagram);
    // The bounds leave room for the edges that are routed around the outside.
    let (proportions, most_columns) = match kind {
        PageKind::Figure => ([0.7, 1.2, 1.92], 5),
        PageKind::Slide => ([1.38, 16.0 / 9.0, 2.2], 7),
        PageKind::Column => ([0.1, 0.4, 1.0], 1),
    };
    let cell = |index: usize| view.cells.get(index).map(|cell| Cell { column: cell.column, row: cell.row });
    Composition {
        paper: Paper { proportions, largest: largest(kind), most_columns, trim },
        panels: view.panels.iter().map(|panel| Panel { frame: panel.frame, enlarges: panel.enlarges }).collect(),
        cells: (0..view.cards.len()).map(cell).collect(),
        asides: view.asides.clone(),
    }
}

fn make_room_on_the_sides(view: &View, diagram: &mut Diagram) {
    let mut counts = vec![0; view.cards.len()];
    for (from, to) in view.wires.iter().flat_map(|wire| wire.to.iter().map(|&to| (wire.from, to))) {
        match (view.asides.contains(&from), view.asides.contains(&to)) {
            (true, false) => counts[to as usize] += 1,
            (false, true) => counts[from as usize] += 1,
            (false, false)
                if view
                    .cells
                    .get(from as usize)
                    .zip(view.cells.get(to as usize))
                    .is_some_and(|(a, b)| a.column != b.column) =>
            {
                counts[to as usize] += 1;
            }
            _ => {}
        }
    }
    for (card, block) in diagram.blocks.iter_mut().enumerate().filter(|it| view.cards[it.0].form == Form::Module) {
        let is_steered =
            view.wires.iter().any(|it| it.quiet && it.to.contains(&(card as u32))) && card < view.cells.len();
        let pairs = if is_steered { MOST_PAIRS } else { MOST_PAIRS.min(counts[card] / 2) };
        block.size.height = block.size.height.max(SIDE_PORT * pairs + 18);
    }
}

/// Within a frame, or a column of a grid, boxes of about one width get the same.
fn line_up_widths(view: &View, diagram: &mut Diagram) {
    let home = |card: usize| view.cells.get(card).map_or((view.cards[card].frame, 0), |cell| (None, cell.column));
    let is_box = |&card: &usize| matches!(view.cards[card].form, Form::Module | Form::Operator);
    let mut boxes: Vec<_> = (0..view.cards.len()).filter(is_box).collect();
    boxes.sort_by_key(|&card| (home(card), -diagram.blocks[card].size.width));
    for boxes in boxes.chunk_by(|&a, &b| home(a) == home(b)) {
        let mut widest = i32::MAX;
        for &card in boxes {
            let width = &mut diagram.blocks[card].size.width;
            let least = if view.cards[card].form == Form::Module { NEARLY_AS_WIDE.0 } else { NEARLY_AS_WIDE.1 };
            widest = if f64::from(*width) < least * f64::from(widest) { *width } else { widest };
            *width = widest;
        }
    }
}
