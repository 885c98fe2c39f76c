//! Paints the key to a picture's colours.

use opscope_layout::{Point, Rect, Size};
use opscope_view::Legend;

use super::Painter;
use crate::{
    display::{Anchor, Layer, Line, Shape, ShapeStyle, TextStyle},
    font::Font,
};

const HEIGHT: i32 = 64;
const SWATCH_HEIGHT: i32 = 11;
const GAP: i32 = 3;

/// With the space above it.
pub fn size(legend: &Legend) -> Size {
    Size::new(Font::DETAIL.width(&legend.title).max(pitch(legend) * legend.entries.len() as i32), HEIGHT)
}

fn pitch(legend: &Legend) -> i32 {
    legend.entries.iter().map(|(_, label)| Font::DETAIL.width(label)).fold(30, i32::max) + 8 + GAP
}

impl<'a> Painter<'a> {
    /// `top` is the middle of the upper edge of its room.
    pub(super) fn legend(&mut self, legend: &'a Legend, top: Point) {
        let style = |colour| TextStyle { font: Font::DETAIL, colour, anchor: Anchor::Middle };
        self.list.text(style(self.theme.ink()), top + Point::new(0, 30), &legend.title);
        let pitch = pitch(legend);
        let left = top.x - (pitch * legend.entries.len() as i32 - GAP) / 2;
        for (index, (tint, label)) in (0..).zip(&legend.entries) {
            let shades = self.theme.shades(*tint);
            let rect = Rect::new(left + index * pitch, top.y + 37, pitch - GAP, SWATCH_HEIGHT);
            let line = Some(Line::new(shades.line, 10));
            let swatch = ShapeStyle { layer: Layer::Marks, fill: Some(shades.fill), line };
            self.list.shape(swatch, Shape::Rect { rect, radius: 3, tooltip: "" });
            self.list.text(style(self.theme.muted()), Point::new(rect.centre().x, rect.bottom() + 13), label);
        }
    }
}
