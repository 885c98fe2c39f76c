//! Text for people at a terminal. Styles are ANSI codes, which are stripped on the way to anything else.

pub mod numbers;
mod table;

use std::{borrow::Cow, fmt::Display, io::Write};

use anstyle::{AnsiColor, Style};
pub use table::{Cell, Table};

use crate::{Error, progress};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

/// A thoroughly broken model has thousands of warnings.
const WARNINGS_SHOWN: usize = 10;

/// A model's text with everything escaped that could move the cursor, change colours or reorder the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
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

pub fn warn(warnings: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut warnings = warnings.into_iter();
    warnings.by_ref().take(WARNINGS_SHOWN).for_each(|warning| say(WARNING, "warning", warning.as_ref()));
    let rest = warnings.count();
    if rest > 0 {
        say(WARNING, "warning", &format!("and {rest} more; `opscope info --json` lists them all"));
    }
}

pub fn fail(error: &Error) {
    say(ERROR, "error", &error.to_string());
    if let Some(hint) = error.hint() {
        say(ACCENT.bold(), "hint", hint);
    }
}

/// One labelled line on standard error.
pub fn say(style: Style, label: &str, message: &str) {
    progress::clear();
    // If standard error is closed, there is nobody left to tell.
    _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(message));
}
