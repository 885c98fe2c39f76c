//! Tensor expressions, in AutoHOOT's notation. `docs/formats/text.md` describes them.
//!
//! Nothing here recurses: an expression may be a hundred thousand terms deep.

mod calls;
mod expression;
mod graph;
mod statements;
mod terms;
mod tokens;

pub use graph::find;
use tokens::Kind;

use crate::{Input, Loaded, ReadError, ReadOptions};

/// There is no signature, so this asks whether the first line looks like arithmetic rather than prose.
pub(crate) fn recognises(input: &Input) -> bool {
    let Some(text) = input.text() else { return false };
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let first = &first[..first.floor_char_boundary(1000)];
    let kinds: Vec<_> = tokens::Lexer::new(first).map_while(Result::ok).map(|token| token.kind).collect();
    let is_prose = kinds.windows(2).any(|pair| matches!(pair, [Kind::Name, Kind::Name]));
    let starts_well = match kinds.first() {
        Some(Kind::Name | Kind::Mark("(")) => true,
        // Without a name, this is a row of numbers.
        Some(Kind::Number | Kind::Mark("-")) => kinds.contains(&Kind::Name),
        _ => false,
    };
    let computes = kinds.iter().any(|kind| matches!(kind, Kind::Mark(mark) if !matches!(*mark, "," | ":" | "." | "?")));
    starts_well && !is_prose && computes
        || input.name().to_ascii_lowercase().ends_with(".expr") && !first.starts_with('{')
}

pub(crate) fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().unwrap_or_default();
    let program = statements::parse(&text).map_err(|fault| fault.explain(&text))?;
    Ok(Loaded { model: graph::build(program)?, diagnostics: Vec::new() })
}

/// A fault at a byte offset.
struct Fault {
    at: usize,
    message: String,
}

type Result<T, E = Fault> = std::result::Result<T, E>;

fn fault<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Fault { at, message: message.into() })
}

impl Fault {
    fn explain(self, text: &str) -> ReadError {
        ReadError::at(text, self.at, &self.message)
    }
}
