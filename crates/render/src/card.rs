//! The sizes of cards, frame titles and labels.

use opscope_layout::{Rect, Size};
use opscope_view::{Card, Form, Frame, Row, Tint};

use crate::font::Font;

pub const ROW_HEIGHT: i32 = 13;
pub const ROW_INSET: i32 = 8;
pub const FRAME_INSET: i32 = 11;
/// How far each of the two sheets behind a repeat shows.
const SHEET: i32 = 3;
pub const BADGE_HEIGHT: i32 = 18;
const LABEL_HEIGHT: i32 = 12;
const COLUMN_GAP: i32 = 10;
const SYMBOL: Size = Size::new(22, 22);
pub const END_LINE: i32 = 15;

pub fn title_font(card: &Card) -> Font {
    match (card.form, card.tint) {
        (_, Tint::Quiet) => Font::PLAIN_TITLE,
        (Form::Module, _) => Font::MODULE_TITLE,
        _ => Font::TITLE,
    }
}

/// The height of the tinted part, which holds the title and subtitle.
pub fn header_height(card: &Card) -> i32 {
    let title = match card.form {
        Form::Module => 25,
        Form::Operator if !card.rows.is_empty() || card.tint == Tint::Quiet => 20,
        _ => 24,
    };
    title + subtitle_lines(card).count() as i32 * (ROW_HEIGHT - 1)
}

/// A module's subtitle goes on in its first rows that have no key.
pub fn subtitle_lines(card: &Card) -> impl Iterator<Item = &str> {
    let more = card.rows[..card.rows.len() - detail_rows(card).len()].iter().map(|row| row.value.as_str());
    Some(card.subtitle.as_str()).filter(|line| !line.is_empty()).into_iter().chain(more)
}

/// The rows under the tinted part.
pub fn detail_rows(card: &Card) -> &[Row] {
    let goes_on = card.form == Form::Module && !card.subtitle.is_empty();
    &card.rows[card.rows.iter().take_while(|row| goes_on && row.key.is_empty()).count()..]
}

pub fn details_height(card: &Card) -> i32 {
    match detail_rows(card).len() as i32 {
        0 => 0,
        rows => rows * ROW_HEIGHT + 6,
    }
}

pub fn size(card: &Card) -> Size {
    let (padding, least) = match card.form {
        Form::Operator => (11, 48),
        Form::Pill => (14, 48),
        Form::Module => (14, 120),
        Form::Sum | Form::Product => {
            return Size::new(SYMBOL.width.max(4 * card.title.chars().count() as i32), SYMBOL.height);
        }
        Form::End => {
            let width = end_lines(card).map(|line| Font::PLAIN_TITLE.width(line).max(4 * line.len() as i32)).max();
            return Size::new((width.unwrap_or(0).max(24) / 2 + 5) * 2, end_lines(card).count() as i32 * END_LINE + 4);
        }
    };
    let badge = badge_text(card.repeat, card.blocks).map_or(0, |text| badge_width(&text) + 6);
    // Even the narrowest letters get room to be told apart.
    let title = title_font(card).width(&card.title).max(4 * card.title.chars().count() as i32) + badge;
    let rows = card.rows.iter().map(|row| {
        let key = if row.key.is_empty() { 0 } else { Font::DETAIL.width(&row.key) + COLUMN_GAP };
        key + Font::DETAIL.width(&row.value) + 2 * ROW_INSET
    });
    let width = rows.fold((title.max(Font::DETAIL.width(&card.subtitle)) + 2 * padding).max(least), i32::max);
    Size::new(width + width % 2, stack(card.repeat) + header_height(card) + details_height(card))
}

/// One end of a panel may name several values.
pub fn end_lines(card: &Card) -> impl Iterator<Item = &str> {
    std::iter::once(card.title.as_str()).chain(card.rows.iter().map(|row| row.value.as_str()))
}

/// The height that a repeat's sheets take above the one that is drawn.
pub fn stack(repeat: u32) -> i32 {
    if repeat > 1 { 2 * SHEET } else { 0 }
}

/// The outlines that a card or frame is drawn as, from the front one back.
pub fn sheets(rect: Rect, repeat: u32) -> impl Iterator<Item = Rect> {
    let front = Rect { y: rect.y + stack(repeat), height: rect.height - stack(repeat), ..rect };
    let behind = move |depth| Rect::new(front.x + 5 * depth, front.y - SHEET * depth, front.width - 10 * depth, 24);
    std::iter::once(front).chain((1..=stack(repeat) / SHEET).map(behind))
}

/// Only equal blocks are multiplied. Those of a stage are counted.
pub fn badge_text(repeat: u32, blocks: u32) -> Option<String> {
    match (repeat, blocks) {
        (2.., _) if blocks > repeat => Some(format!("{repeat} × {} blocks", blocks / repeat)),
        (2.., _) => Some(format!("× {repeat}")),
        (_, 2..) => Some(format!("{blocks} blocks")),
        _ => None,
    }
}

pub fn badge_width(text: &str) -> i32 {
    Font::TITLE.width(text) + 14
}

pub fn frame_title(frame: &Frame) -> Size {
    let width = frame.lines.iter().map(|line| Font::DETAIL.width(line)).fold(Font::TITLE.width(&frame.title), i32::max);
    Size::new(width + FRAME_INSET + 9, stack(frame.repeat) + 27 + frame.lines.len() as i32 * (ROW_HEIGHT - 1))
}

pub fn frame_badge(frame: &Frame) -> Size {
    let size = |text: String| Size::new(badge_width(&text) + FRAME_INSET + 9, stack(frame.repeat) + BADGE_HEIGHT + 14);
    badge_text(frame.repeat, frame.blocks).map(size).unwrap_or_default()
}

pub fn label(text: &str) -> Option<Size> {
    (!text.is_empty()).then(|| Size::new(Font::DETAIL.width(text), LABEL_HEIGHT))
}
