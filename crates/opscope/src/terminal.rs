//! Warnings and errors, on standard error.

use std::io::Write;

use anstyle::Style;
pub use opscope_engine::styled::{ACCENT, Cell, ERROR, FAINT, HEADING, Table, WARNING, printable};

use crate::{Error, progress};

/// A thoroughly broken model has thousands of warnings.
const WARNINGS_SHOWN: usize = 10;

pub fn warn(warnings: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut warnings = warnings.into_iter();
    warnings.by_ref().take(WARNINGS_SHOWN).for_each(|warning| say(WARNING, "warning", warning.as_ref()));
    let rest = warnings.count();
    if rest > 0 {
        say(WARNING, "warning", &format!("and {rest} more; `opscope info --json` lists them all"));
    }
}

/// Says that these flags were given in vain, if there are any.
pub fn warn_of_ignored(flags: &[&str], reason: &str) {
    warn((!flags.is_empty()).then(|| format!("{reason}, so opscope ignores {}", flags.join(", "))));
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
