//! Text for people. Styles are ANSI codes, which the host strips unless a terminal shows them.

pub mod numbers;
mod table;

use std::{borrow::Cow, fmt::Display};

use anstyle::{AnsiColor, Style};
pub use table::{Cell, Table};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

/// Whether a character could move the cursor, change colours or reorder the line.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A model's text with each such character escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::new();
    text.chars().for_each(|c| if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) });
    safe.into()
}

/// A heading with a faint remark beside it, then the content, after a blank line.
pub fn section(title: &str, remark: &str, content: impl Display) -> String {
    let remark = if remark.is_empty() { String::new() } else { format!("  {FAINT}{}{FAINT:#}", printable(remark)) };
    format!("\n{HEADING}{title}{HEADING:#}{remark}\n{content}")
}

/// The text without its styles. Any other escape has been made [`printable`].
pub fn plain(styled: &str) -> String {
    let mut pieces = styled.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    [first].into_iter().chain(pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, text)| text))).collect()
}
