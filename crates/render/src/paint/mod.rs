//! Turns a scene into a display list.

mod callouts;
mod cards;
mod frames;
pub mod legend;

use std::ops::Range;

use opscope_layout::{Point, Rect, Route};

use crate::{
    Scene, Theme, card, curve,
    display::{Anchor, DisplayList, Layer, Line, Shape, ShapeStyle, TextStyle},
    font::Font,
    scene::{FOOTNOTE_HEIGHT, MARGIN},
    theme::Shades,
};

/// So many wires or cards are painted at a time, where a picture is written as it is painted.
const BATCH: usize = 2048;

/// A part of a scene that can be painted on its own.
pub enum Batch {
    Frames,
    Wires(Range<usize>),
    Cards(Range<usize>),
    Captions,
}

/// All of a scene, from the back to the front.
pub fn batches(scene: &Scene) -> Vec<Batch> {
    let ranges = |count: usize| (0..count).step_by(BATCH).map(move |start| start..count.min(start + BATCH));
    let wires = ranges(scene.drawing.routes.len()).map(Batch::Wires);
    let cards = ranges(scene.drawing.blocks.len()).map(Batch::Cards);
    [Batch::Frames].into_iter().chain(wires).chain(cards).chain([Batch::Captions]).collect()
}

pub fn batch<'a>(scene: &'a Scene, theme: Theme, batch: &Batch) -> DisplayList<'a> {
    paint(scene, theme, std::slice::from_ref(batch), None).list.finish()
}

pub fn scene(scene: &Scene, theme: Theme) -> DisplayList<'_> {
    paint(scene, theme, &batches(scene), None).list.finish()
}

/// The same in pieces, each with a name, for those who edit the picture.
pub fn pieces(scene: &Scene, theme: Theme) -> Vec<(String, DisplayList<'_>)> {
    let mut painter = paint(scene, theme, &batches(scene), Some(Vec::new()));
    painter.begin("", "");
    painter.pieces.unwrap_or_default()
}

fn paint<'a>(
    scene: &'a Scene,
    theme: Theme,
    batches: &[Batch],
    pieces: Option<Vec<(String, DisplayList<'a>)>>,
) -> Painter<'a> {
    let mut painter = Painter { list: DisplayList::new(scene.size, theme.paper()), theme, name: String::new(), pieces };
    let (view, drawing) = (&scene.view, &scene.drawing);
    for batch in batches {
        match batch {
            Batch::Frames => painter.frames(&view.frames, drawing),
            Batch::Wires(range) => range.clone().for_each(|index| {
                let wire = view.wires.get(index);
                painter.begin("edge", wire.map_or("", |wire| &view.cards[wire.from as usize].title));
                painter.wire(
                    &drawing.routes[index],
                    wire.map_or("", |wire| &wire.label),
                    wire.is_some_and(|wire| wire.quiet),
                );
            }),
            Batch::Cards(range) => range.clone().for_each(|index| {
                let card = view.cards.get(index).unwrap_or_else(|| &scene.stubs.tags[index - view.cards.len()]);
                painter.begin("box", &card.title);
                painter.card(card, drawing.blocks[index]);
            }),
            Batch::Captions => painter.captions(scene),
        }
    }
    painter
}

struct Painter<'a> {
    list: DisplayList<'a>,
    theme: Theme,
    /// Of the piece that `list` holds.
    name: String,
    /// Those that are done, if the picture is painted in pieces.
    pieces: Option<Vec<(String, DisplayList<'a>)>>,
}

impl<'a> Painter<'a> {
    /// Starts the next piece.
    fn begin(&mut self, kind: &str, title: &str) {
        let Some(pieces) = &mut self.pieces else { return };
        let (name, list) = (format!("{kind} {title}"), DisplayList::new(self.list.size, self.list.paper));
        let (name, list) = (std::mem::replace(&mut self.name, name), std::mem::replace(&mut self.list, list));
        if !list.shapes.is_empty() || !list.texts.is_empty() {
            pieces.push((name, list.finish()));
        }
    }

    fn captions(&mut self, scene: &'a Scene) {
        let (view, drawing, theme) = (&scene.view, &scene.drawing, self.theme);
        self.begin("callouts", "");
        self.callouts(view, drawing);
        if let Some(legend) = &view.legend {
            self.begin("legend", "");
            self.legend(legend, Point::new(scene.size.width / 2, scene.top + drawing.size.height));
        }
        self.begin("title", "");
        let style = TextStyle { font: Font::HEADING, colour: theme.ink(), anchor: Anchor::Start };
        self.list.text(style, Point::new(MARGIN, MARGIN + i32::from(Font::HEADING.size)), &view.title);
        self.begin("footnote", "");
        let style = TextStyle { font: Font::DETAIL, colour: theme.muted(), anchor: Anchor::Middle };
        for (line, note) in (0..).zip(view.footnotes.iter().rev()) {
            self.list.text(
                style,
                Point::new(scene.size.width / 2, scene.size.height - MARGIN - line * FOOTNOTE_HEIGHT),
                note,
            );
        }
    }

    fn wire(&mut self, route: &Route, label: &'a str, quiet: bool) {
        let (mut lines, mut heads) = (Vec::with_capacity(4), Vec::with_capacity(4));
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
    fn badge(&mut self, text: String, corner: Point, shades: Shades) {
        let width = card::badge_width(&text);
        let rect = Rect::new(corner.x - width, corner.y, width, card::BADGE_HEIGHT);
        let style = ShapeStyle { layer: Layer::Marks, fill: Some(shades.title), line: None };
        self.list.shape(style, Shape::Rect { rect, radius: rect.height / 2, tooltip: "" });
        let style = TextStyle { font: Font::TITLE, colour: shades.wash, anchor: Anchor::Middle };
        self.list.text(style, rect.centre() + Point::new(0, 4), text);
    }
}
