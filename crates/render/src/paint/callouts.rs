//! Shows which box a panel enlarges: by two lines where they have a clear way, and else by a letter on both.

use opscope_layout::{Drawing, Point, Rect};
use opscope_view::View;

use super::Painter;
use crate::{
    display::{Anchor, Layer, Line, Shape, ShapeStyle, Step, TextStyle},
    font::Font,
};

const TAG_RADIUS: i32 = 9;
/// From a corner to where a line starts, since corners are round.
const INSET: i32 = 5;
/// Lines steeper than this no longer look like a lens.
const STEEPEST: i32 = 6;
/// Between the points at which a line is tested for boxes.
const STEP: i32 = 3;

impl Painter<'_> {
    pub(super) fn callouts(&mut self, view: &View, drawing: &Drawing) {
        let (mut lenses, mut letters) = (Vec::<[(Point, Point); 2]>::new(), 'a'..='z');
        let mut in_order = view.panels.clone();
        in_order.sort_by_key(|panel| panel.enlarges);
        for panel in in_order {
            let (card, frame) = (drawing.blocks[panel.enlarges as usize], drawing.frames[panel.frame as usize]);
            let lens = [
                (Point::new(card.right(), card.y + INSET), Point::new(frame.x, frame.y + 2 * INSET)),
                (Point::new(card.right(), card.bottom() - INSET), Point::new(frame.x, frame.bottom() - 2 * INSET)),
            ];
            let panels = view.panels.iter().map(|other| drawing.frames[other.frame as usize]);
            let labels = drawing.routes.iter().filter_map(|route| route.label);
            let others = panels.filter(|other| !other.overlaps(card)).chain(drawing.blocks.iter().copied());
            let others: Vec<_> =
                others.chain(labels).filter(|&other| other != card && !other.overlaps(frame)).collect();
            let is_clear = lens.iter().all(|&line| is_clear(line, &others))
                && is_clear(
                    (Point::new(card.right(), card.centre().y), Point::new(frame.x, frame.centre().y)),
                    &others,
                )
                && !lenses.iter().flatten().any(|&other| lens.iter().any(|&line| cross(line, other)));
            if is_clear {
                let line = Some(Line { dashed: true, ..Line::new(self.theme.wire(true), 10) });
                let steps = lens.iter().flat_map(|&(from, to)| [Step::Move(from), Step::Line(to)]).collect();
                self.list.shape(ShapeStyle { layer: Layer::QuietWires, fill: None, line }, Shape::Path(steps));
                lenses.push(lens);
            } else if let Some(letter) = letters.next() {
                self.tag(letter, Point::new(card.right() - 2, card.y + 2));
                self.tag(letter, Point::new(frame.x + 1, frame.y + 1));
            }
        }
    }

    fn tag(&mut self, letter: char, centre: Point) {
        let rect = Rect::between(centre, centre).grown(TAG_RADIUS, TAG_RADIUS);
        let line = Some(Line::new(self.theme.ink(), 12));
        let style = ShapeStyle { layer: Layer::Marks, fill: Some(self.theme.paper()), line };
        self.list.shape(style, Shape::Rect { rect, radius: TAG_RADIUS, tooltip: "" });
        let style = TextStyle { font: Font::TITLE, colour: self.theme.ink(), anchor: Anchor::Middle };
        self.list.text(style, centre + Point::new(0, 4), letter.to_string());
    }
}

fn is_clear((from, to): (Point, Point), others: &[Rect]) -> bool {
    let (across, down) = (to.x - from.x, to.y - from.y);
    let steps = (across.max(down.abs()) / STEP).max(1);
    let mut points = (1..steps).map(|step| from + Point::new(across * step / steps, down * step / steps));
    let is_free = |point| !others.iter().any(|other| other.overlaps(Rect::between(point, point).grown(2, 2)));
    across > 0 && down.abs() <= STEEPEST * across && points.all(is_free)
}

fn cross(first: (Point, Point), second: (Point, Point)) -> bool {
    let side = |(a, b): (Point, Point), c: Point| ((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)).signum();
    let parts = |line, other: (Point, Point)| side(line, other.0) != side(line, other.1);
    parts(first, second) && parts(second, first)
}
