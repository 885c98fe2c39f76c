//! The display list as rows of seven numbers: a bounding box, a kind, and two numbers that the kind gives meaning.

use opscope_layout::{Point, Rect, Route};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Colours, css};
use crate::display::{Anchor, DisplayList, Layer, Line, Run, Shape, ShapeStyle, Step, TextStyle};

/// With its radius.
const RECT: i32 = 0;
const CAP: i32 = 1;
/// With where its steps start, and its wire.
const PATH: i32 = 2;
/// With its string, and the x of its anchor.
const TEXT: i32 = 3;

const NO_WIRE: i32 = -1;
/// How far a text's box reaches below its baseline.
const DESCENT: i32 = 4;

/// The first number of a step. Its coordinates follow.
enum Verb {
    End,
    Move,
    Line,
    Curve,
    Close,
}

/// The style of a run of rows.
#[derive(Serialize)]
pub struct StyledRows {
    /// Decides at what zoom it is worth drawing.
    role: &'static str,
    count: usize,
    fill: Option<Colours>,
    stroke: Option<Stroke>,
    font: Option<Font>,
}

#[derive(Serialize)]
struct Stroke {
    colours: Colours,
    width: f32,
    dashes: &'static [f32],
}

#[derive(Serialize)]
struct Font {
    size: u8,
    bold: bool,
    align: &'static str,
}

#[derive(Default)]
pub struct Items<'a> {
    pub batches: Vec<StyledRows>,
    pub rows: Vec<i32>,
    pub steps: Vec<i32>,
    pub strings: Vec<&'a str>,
    string_indices: FxHashMap<&'a str, i32>,
    /// A wire's line is known by where it starts, and its arrowheads by the first one's tip.
    wires: FxHashMap<(i32, i32), i32>,
}

impl<'a> Items<'a> {
    /// Both lists show one scene. A batch takes its dark colours from where its first item is in the dark list.
    pub fn new(light: &'a DisplayList<'_>, dark: &DisplayList<'_>, routes: &[Route]) -> Self {
        let mut items = Self::default();
        for (index, route) in (0..).zip(routes) {
            let mut is_first = true;
            route.for_each_stroke(|corners, _| {
                if let (true, [start, .., tip]) = (std::mem::take(&mut is_first), corners) {
                    items.wires.extend([start, tip].map(|point| ((point.x, point.y), index)));
                }
            });
        }
        for (style, shapes) in &light.shapes {
            let twin = dark.shapes.iter().find(|(other, all)| other.layer == style.layer && all.contains(&shapes[0]));
            items.shapes(style, twin.map_or(style, |twin| &twin.0), shapes);
        }
        for (style, runs) in &light.texts {
            let twin = dark.texts.iter().find(|(other, all)| other.font == style.font && all.contains(&runs[0]));
            items.texts(style, twin.map_or(style, |twin| &twin.0), runs);
        }
        items
    }

    fn shapes(&mut self, light: &ShapeStyle, dark: &ShapeStyle, shapes: &[Shape<'_>]) {
        let start = self.rows.len();
        for shape in shapes {
            match shape {
                Shape::Rect { rect, radius, .. } => self.row(*rect, [RECT, *radius, 0]),
                Shape::Cap { rect, radius } => self.row(*rect, [CAP, *radius, 0]),
                Shape::Path(steps) => self.path(steps),
            }
        }
        let role = match light.layer {
            Layer::Frames { .. } => "frame",
            Layer::QuietWires | Layer::Wires if light.line.is_some() => "wire",
            Layer::QuietWires | Layer::Wires => "arrow",
            Layer::Cards => "card",
            _ => "detail",
        };
        let stroke = light.line.zip(dark.line).map(|(line, dark)| Stroke {
            colours: css([line.colour, dark.colour]),
            width: line.width(),
            dashes: if line.dashed { &Line::DASHES } else { &[] },
        });
        let fill = light.fill.zip(dark.fill).map(|pair| css(pair.into()));
        self.batches.push(StyledRows { role, count: (self.rows.len() - start) / 7, fill, stroke, font: None });
    }

    /// Each branch is a row of its own, so that a long trunk does not bring all of them into every frame.
    fn path(&mut self, steps: &[Step]) {
        let Some(Step::Move(start)) = steps.first() else { return };
        let wire = self.wires.get(&(start.x, start.y)).copied().unwrap_or(NO_WIRE);
        for branch in steps.chunk_by(|_, next| !matches!(next, Step::Move(_))) {
            let offset = self.steps.len() as i32;
            let (mut least, mut most) = (Point::new(i32::MAX, i32::MAX), Point::new(i32::MIN, i32::MIN));
            for step in branch {
                let (verb, points) = match *step {
                    Step::Move(to) => (Verb::Move, [Some(to), None]),
                    Step::Line(to) => (Verb::Line, [Some(to), None]),
                    Step::Curve(control, to) => (Verb::Curve, [Some(control), Some(to)]),
                    Step::Close => (Verb::Close, [None, None]),
                };
                self.steps.push(verb as i32);
                for Point { x, y } in points.into_iter().flatten() {
                    self.steps.extend([x, y]);
                    least = Point::new(least.x.min(x), least.y.min(y));
                    most = Point::new(most.x.max(x), most.y.max(y));
                }
            }
            self.steps.push(Verb::End as i32);
            self.rows.extend([least.x, least.y, most.x, most.y, PATH, offset, wire]);
        }
    }

    fn texts(&mut self, light: &TextStyle, dark: &TextStyle, runs: &'a [Run<'_>]) {
        let (align, halves_before) = match light.anchor {
            Anchor::Start => ("start", 0),
            Anchor::Middle => ("center", 1),
            Anchor::End => ("end", 2),
        };
        let size = light.font.size;
        for Run { at, text } in runs {
            let string = *self.string_indices.entry(text).or_insert_with(|| {
                self.strings.push(text);
                self.strings.len() as i32 - 1
            });
            let (width, ascent) = (light.font.width(text), i32::from(size));
            let bounds = Rect::new(at.x - width * halves_before / 2, at.y - ascent, width, ascent + DESCENT);
            self.row(bounds, [TEXT, string, at.x]);
        }
        self.batches.push(StyledRows {
            role: "text",
            count: runs.len(),
            fill: Some(css([light.colour, dark.colour])),
            stroke: None,
            font: Some(Font { size, bold: light.font.bold, align }),
        });
    }

    fn row(&mut self, bounds: Rect, meaning: [i32; 3]) {
        self.rows.extend([bounds.x, bounds.y, bounds.right(), bounds.bottom()]);
        self.rows.extend(meaning);
    }
}
