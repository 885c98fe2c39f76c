//! Turns a scene into a display list.

mod cards;
mod frames;
pub mod legend;

use opscope_layout::{Point, Rect, Route};

use crate::{
    Scene, Theme, card, curve,
    display::{Anchor, DisplayList, Layer, Line, Shape, ShapeStyle, TextStyle},
    font::Font,
    scene::{FOOTNOTE_HEIGHT, MARGIN},
    theme::Shades,
};

pub fn scene(scene: &Scene, theme: Theme) -> DisplayList<'_> {
    let mut painter = Painter { list: DisplayList::new(scene.size, theme.paper()), theme };
    let (view, drawing) = (&scene.view, &scene.drawing);
    painter.frames(&view.frames, drawing);
    for (index, route) in drawing.routes.iter().enumerate() {
        let wire = view.wires.get(index);
        painter.wire(route, wire.map_or("", |wire| &wire.label), wire.is_some_and(|wire| wire.quiet));
    }
    for (card, rect) in view.cards.iter().chain(&scene.stubs.tags).zip(&drawing.blocks) {
        painter.card(card, *rect);
    }
    if let Some(legend) = &view.legend {
        painter.legend(legend, Point::new(scene.size.width / 2, MARGIN + drawing.size.height));
    }
    let style = TextStyle { font: Font::DETAIL, colour: theme.muted(), anchor: Anchor::Middle };
    for (line, note) in (0..).zip(view.footnotes.iter().rev()) {
        painter.list.text(
            style,
            Point::new(scene.size.width / 2, scene.size.height - MARGIN - line * FOOTNOTE_HEIGHT),
            note,
        );
    }
    painter.list.finish()
}

struct Painter<'a> {
    list: DisplayList<'a>,
    theme: Theme,
}

impl<'a> Painter<'a> {
    fn wire(&mut self, route: &Route, label: &'a str, quiet: bool) {
        let (mut lines, mut heads) = (Vec::new(), Vec::new());
        route.for_each_stroke(|corners, branch| {
            curve::round(corners, branch, &mut lines);
            curve::arrowhead(corners, &mut heads);
        });
        let colour = self.theme.wire(quiet);
        let (layer, weight) = if quiet { (Layer::QuietWires, 10) } else { (Layer::Wires, 12) };
        self.list.shape(ShapeStyle { layer, fill: None, line: Some(Line::new(colour, weight)) }, Shape::Path(lines));
        self.list.shape(ShapeStyle { layer, fill: Some(colour), line: None }, Shape::Path(heads));
        if let Some(rect) = route.label {
            let colour = self.theme.muted().mix(self.theme.paper(), if quiet { 0.25 } else { 0.0 });
            let style = TextStyle { font: Font::DETAIL, colour, anchor: Anchor::Start };
            self.list.text(style, Point::new(rect.x, rect.bottom() - 2), label);
        }
    }

    /// The mark "× 32", with its top right corner at `corner`.
    fn badge(&mut self, repeat: u32, corner: Point, shades: Shades) {
        let width = card::badge_width(repeat);
        let rect = Rect::new(corner.x - width, corner.y, width, card::BADGE_HEIGHT);
        let style = ShapeStyle { layer: Layer::Marks, fill: Some(shades.title), line: None };
        self.list.shape(style, Shape::Rect { rect, radius: rect.height / 2, tooltip: "" });
        let style = TextStyle { font: Font::TITLE, colour: shades.wash, anchor: Anchor::Middle };
        self.list.text(style, rect.centre() + Point::new(0, 4), card::badge_text(repeat));
    }
}
