//! The display list: shapes and text, gathered by style so that each style is set once.

use std::borrow::Cow;

use opscope_layout::{Point, Rect, Size};
use rustc_hash::FxHashMap;
use skrifa::outline::OutlinePen;

use crate::{font::Font, theme::Colour};

/// Shapes are drawn in order, and text over all of them.
pub struct DisplayList<'a> {
    pub size: Size,
    pub paper: Colour,
    pub shapes: Vec<(ShapeStyle, Vec<Shape<'a>>)>,
    pub texts: Vec<(TextStyle, Vec<Run<'a>>)>,
    shape_groups: FxHashMap<ShapeStyle, usize>,
    text_groups: FxHashMap<TextStyle, usize>,
}

/// What is drawn over what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Frames {
        depth: u32,
    },
    QuietWires,
    Wires,
    /// The sheets behind a card that stands for many.
    Stack {
        height: u8,
    },
    Cards,
    Headers,
    Marks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeStyle {
    pub layer: Layer,
    pub fill: Option<Colour>,
    pub line: Option<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub colour: Colour,
    /// In tenths of a pixel.
    pub weight: u8,
    pub dashed: bool,
}

impl Line {
    pub const DASHES: [f32; 2] = [5.0, 3.0];

    pub fn new(colour: Colour, weight: u8) -> Self {
        Self { colour, weight, dashed: false }
    }

    pub fn width(self) -> f32 {
        f32::from(self.weight) / 10.0
    }
}

#[derive(PartialEq)]
pub enum Shape<'a> {
    Rect {
        rect: Rect,
        radius: i32,
        tooltip: &'a str,
    },
    /// A rectangle with only its upper corners rounded.
    Cap {
        rect: Rect,
        radius: i32,
    },
    Path(Vec<Step>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Move(Point),
    Line(Point),
    /// A quadratic curve: its control point and its end.
    Curve(Point, Point),
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextStyle {
    pub font: Font,
    pub colour: Colour,
    pub anchor: Anchor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(PartialEq)]
pub struct Run<'a> {
    /// On the baseline.
    pub at: Point,
    pub text: Cow<'a, str>,
}

impl<'a> DisplayList<'a> {
    pub fn new(size: Size, paper: Colour) -> Self {
        let (shape_groups, text_groups) = Default::default();
        Self { size, paper, shapes: Vec::new(), texts: Vec::new(), shape_groups, text_groups }
    }

    pub fn shape(&mut self, style: ShapeStyle, shape: Shape<'a>) {
        push_to_group(&mut self.shapes, &mut self.shape_groups, style, shape);
    }

    pub fn text(&mut self, style: TextStyle, at: Point, text: impl Into<Cow<'a, str>>) {
        let text = text.into();
        if !text.is_empty() {
            push_to_group(&mut self.texts, &mut self.text_groups, style, Run { at, text });
        }
    }

    /// Puts the shapes in drawing order.
    pub fn finish(mut self) -> Self {
        self.shapes.sort_by_key(|(style, _)| style.layer);
        self.shape_groups.clear();
        self
    }
}

fn push_to_group<S: Copy + Eq + std::hash::Hash, T>(
    groups: &mut Vec<(S, Vec<T>)>,
    index: &mut FxHashMap<S, usize>,
    style: S,
    item: T,
) {
    let group = *index.entry(style).or_insert_with(|| {
        groups.push((style, Vec::new()));
        groups.len() - 1
    });
    groups[group].1.push(item);
}

/// Makes a wrapper around a back end's path builder a pen, for shapes and glyphs to be traced with.
macro_rules! impl_pen {
    ($wrapper:ty) => {
        impl skrifa::outline::OutlinePen for $wrapper {
            fn move_to(&mut self, x: f32, y: f32) {
                self.0.move_to(x, y);
            }

            fn line_to(&mut self, x: f32, y: f32) {
                self.0.line_to(x, y);
            }

            fn quad_to(&mut self, via_x: f32, via_y: f32, x: f32, y: f32) {
                self.0.quad_to(via_x, via_y, x, y);
            }

            fn curve_to(&mut self, first_x: f32, first_y: f32, second_x: f32, second_y: f32, x: f32, y: f32) {
                self.0.cubic_to(first_x, first_y, second_x, second_y, x, y);
            }

            fn close(&mut self) {
                self.0.close();
            }
        }
    };
}
pub(crate) use impl_pen;

impl Shape<'_> {
    pub fn trace(&self, pen: &mut impl OutlinePen) {
        match self {
            Self::Rect { rect, radius, .. } => trace_rounded(*rect, *radius as f32, *radius as f32, pen),
            Self::Cap { rect, radius } => trace_rounded(*rect, *radius as f32, 0.0, pen),
            Self::Path(steps) => steps.iter().for_each(|step| match *step {
                Step::Move(to) => pen.move_to(to.x as f32, to.y as f32),
                Step::Line(to) => pen.line_to(to.x as f32, to.y as f32),
                Step::Curve(control, to) => pen.quad_to(control.x as f32, control.y as f32, to.x as f32, to.y as f32),
                Step::Close => pen.close(),
            }),
        }
    }
}

fn trace_rounded(rect: Rect, upper: f32, lower: f32, pen: &mut impl OutlinePen) {
    /// How far from the corner a quarter circle's control points lie, in radii.
    const HANDLE: f32 = 0.4477;
    let [left, top, right, bottom] = [rect.x, rect.y, rect.right(), rect.bottom()].map(|side| side as f32);
    pen.move_to(left + upper, top);
    // Each corner, with the direction in which the outline comes to it.
    for (x, y, dx, dy) in [(right, top, 1., 0.), (right, bottom, 0., 1.), (left, bottom, -1., 0.), (left, top, 0., -1.)]
    {
        let radius = if y == top { upper } else { lower };
        let before = |distance: f32| (x - dx * distance, y - dy * distance);
        let after = |distance: f32| (x - dy * distance, y + dx * distance);
        let (start, first, second, end) =
            (before(radius), before(radius * HANDLE), after(radius * HANDLE), after(radius));
        pen.line_to(start.0, start.1);
        pen.curve_to(first.0, first.1, second.0, second.1, end.0, end.1);
    }
    pen.close();
}
