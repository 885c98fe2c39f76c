//! Paints one card.

use opscope_layout::{Point, Rect};
use opscope_view::{Card, Form, Tint};

use super::Painter;
use crate::{
    card::{self, ROW_HEIGHT, ROW_INSET},
    display::{Anchor, Layer, Line, Shape, ShapeStyle, Step, TextStyle},
    font::Font,
    theme::Shades,
};

impl<'a> Painter<'a> {
    pub(super) fn card(&mut self, card: &'a Card, rect: Rect) {
        let shades = self.theme.shades(card.tint);
        let radius = match card.form {
            Form::Operator => 5,
            Form::Module => 7,
            Form::Pill => 12,
            Form::Sum | Form::Product => return self.symbol(card, rect),
            Form::End => {
                let style = TextStyle { font: Font::PLAIN_TITLE, colour: shades.title, anchor: Anchor::Middle };
                let at = |line: i32| Point::new(rect.centre().x, rect.y + line * card::END_LINE - 2);
                return (1..).zip(card::end_lines(card)).for_each(|(line, text)| self.list.text(style, at(line), text));
            }
        };
        let line = Some(Line {
            dashed: card.tint == Tint::Fault,
            ..Line::new(shades.line, if card.marked { 25 } else { 10 })
        });
        let mut sheets = card::sheets(rect, card.repeat);
        let rect = sheets.next().unwrap_or(rect);
        for (height, rect) in (0..2).rev().zip(sheets) {
            let style = ShapeStyle { layer: Layer::Stack { height }, fill: Some(shades.wash), line };
            self.list.shape(style, Shape::Rect { rect, radius, tooltip: "" });
        }
        let details = card::details_height(card);
        let fill = if details == 0 { shades.fill } else { shades.wash };
        let style = ShapeStyle { layer: Layer::Cards, fill: Some(fill), line };
        self.list.shape(style, Shape::Rect { rect, radius, tooltip: &card.name });

        // A card that was made taller for its edges gives the extra room to its header.
        let header = Rect { height: rect.height - details, ..rect };
        if details > 0 {
            let style = ShapeStyle { layer: Layer::Headers, fill: Some(shades.fill), line };
            self.list.shape(style, Shape::Cap { rect: header, radius });
        }
        self.heading(card, header, shades);
        self.rows(card, Rect { y: header.bottom(), height: details, ..rect });
        if let Some(share) = card.share {
            self.share_bar(share, header, shades);
        }
    }

    /// ⊕ and ⊗ are drawn, as the font has neither.
    fn symbol(&mut self, card: &'a Card, rect: Rect) {
        let line = Some(Line::new(self.theme.wire(false), 13));
        let style = ShapeStyle { layer: Layer::Cards, fill: Some(self.theme.paper()), line };
        self.list.shape(style, Shape::Rect { rect, radius: rect.height.min(rect.width) / 2, tooltip: &card.title });
        let arms = if card.form == Form::Sum { [(6, 0), (0, 6)] } else { [(4, 4), (4, -4)] };
        let stroke = |(x, y): (i32, i32)| {
            [Step::Move(rect.centre() + Point::new(-x, -y)), Step::Line(rect.centre() + Point::new(x, y))]
        };
        let style = ShapeStyle { layer: Layer::Marks, fill: None, line };
        self.list.shape(style, Shape::Path(arms.into_iter().flat_map(stroke).collect()));
    }

    fn heading(&mut self, card: &'a Card, header: Rect, shades: Shades) {
        let font = card::title_font(card);
        let mut at = header.centre() + Point::new(0, if font == Font::MODULE_TITLE { 5 } else { 4 });
        at.y -= card::subtitle_lines(card).count() as i32 * (ROW_HEIGHT / 2);
        for (line, text) in (1..).zip(card::subtitle_lines(card)) {
            let style =
                TextStyle { font: Font::DETAIL, colour: shades.title.mix(shades.fill, 0.18), anchor: Anchor::Middle };
            self.list.text(style, at + Point::new(0, 1 + line * (ROW_HEIGHT - 1)), text);
        }
        if let Some(text) = card::badge_text(card.repeat, card.blocks) {
            let badge = card::badge_width(&text) + 6;
            self.badge(text, at + Point::new((font.width(&card.title) + badge) / 2, -14), shades);
            at.x -= badge / 2;
        }
        self.list.text(TextStyle { font, colour: shades.title, anchor: Anchor::Middle }, at, &card.title);
    }

    fn rows(&mut self, card: &'a Card, area: Rect) {
        let ink = if card.tint == Tint::Quiet { self.theme.muted() } else { self.theme.ink() };
        let style = |colour, anchor| TextStyle { font: Font::DETAIL, colour, anchor };
        for (line, row) in (1..).zip(card::detail_rows(card)) {
            let y = area.y + line * ROW_HEIGHT;
            if row.key.is_empty() {
                self.list.text(style(self.theme.muted(), Anchor::Middle), Point::new(area.centre().x, y), &row.value);
            } else {
                self.list.text(style(self.theme.muted(), Anchor::Start), Point::new(area.x + ROW_INSET, y), &row.key);
                self.list.text(style(ink, Anchor::End), Point::new(area.right() - ROW_INSET, y), &row.value);
            }
        }
    }

    /// Thickens the line under the header, as far along as the card's share of the cost.
    fn share_bar(&mut self, share: f32, header: Rect, shades: Shades) {
        let width = (share * header.width as f32).round() as i32;
        if width > 0 {
            let rect = Rect::new(header.x, header.bottom() - 1, width, 3);
            let style = ShapeStyle { layer: Layer::Marks, fill: Some(shades.line), line: None };
            self.list.shape(style, Shape::Rect { rect, radius: 0, tooltip: "" });
        }
    }
}
