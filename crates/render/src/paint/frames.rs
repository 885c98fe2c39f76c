//! Paints the outlines of opened modules and bodies.

use opscope_layout::{Drawing, Point};
use opscope_view::Frame;

use super::Painter;
use crate::{
    card::{self, FRAME_INSET, ROW_HEIGHT},
    display::{Anchor, Layer, Line, Shape, ShapeStyle, TextStyle},
    font::Font,
};

const RADIUS: i32 = 10;

impl<'a> Painter<'a> {
    pub(super) fn frames(&mut self, frames: &'a [Frame], drawing: &Drawing) {
        let mut depths: Vec<u32> = Vec::with_capacity(frames.len());
        for ((frame, &rect), title) in frames.iter().zip(&drawing.frames).zip(&drawing.titles) {
            let depth = frame.parent.map_or(0, |parent| depths[parent as usize] + 3);
            depths.push(depth);
            self.begin("frame", &frame.title);
            let shades = self.theme.shades(frame.tint);
            let colour =
                shades.line.mix(self.theme.paper(), if frame.is_body || frame.repeat > 1 { 0.1 } else { 0.45 });
            let line = Some(Line { dashed: frame.is_body, ..Line::new(colour, 10) });
            // A repeat is a stack of sheets, with the one that is drawn on top.
            for (depth, rect) in (depth..depth + 3).rev().zip(card::sheets(rect, frame.repeat)) {
                let style = ShapeStyle { layer: Layer::Frames { depth }, fill: Some(shades.wash), line };
                self.list.shape(style, Shape::Rect { rect, radius: RADIUS, tooltip: "" });
            }
            let top = rect.y + card::stack(frame.repeat);
            let at = Point::new(title.x + FRAME_INSET, top + 18);
            self.list.text(
                TextStyle { font: Font::TITLE, colour: shades.title, anchor: Anchor::Start },
                at,
                &frame.title,
            );
            let style = TextStyle { font: Font::DETAIL, colour: self.theme.muted(), anchor: Anchor::Start };
            for (row, line) in (1..).zip(&frame.lines) {
                self.list.text(style, at + Point::new(0, row * (ROW_HEIGHT - 1) + 1), line);
            }
            if let Some(text) = card::badge_text(frame.repeat, frame.blocks) {
                self.badge(text, Point::new(rect.right() - FRAME_INSET + 2, top + 8), shades);
            }
        }
    }
}
