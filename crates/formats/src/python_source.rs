//! Python source as syntax trees. Nothing is run.

use opscope_ir::limits;
use ruff_python_ast::{Expr, Suite, token::TokenKind};
use ruff_python_parser::Mode;

use crate::ReadError;

pub fn parse_expression(text: &str) -> Option<Expr> {
    is_shallow(text).then(|| ruff_python_parser::parse_expression(text).ok().map(|parsed| parsed.into_expr()))?
}

/// The statements, or a clause that says what is wrong with them.
pub fn parse_module(text: &str) -> Result<Suite, String> {
    if !is_shallow(text) {
        return Err(ReadError::too_deep("its expressions").message);
    }
    let parsed = ruff_python_parser::parse_module(text);
    parsed.map(|parsed| parsed.into_suite()).map_err(|error| format!("it has a syntax error ({})", error.error))
}

/// Whether the syntax tree is sure to be shallow. The parser copes with any depth, but dropping its tree does not.
///
/// Each level takes at least one token, and only a comma or a closing bracket ends the levels since the last one.
pub fn is_shallow(text: &str) -> bool {
    /// `torch.relu(` is four.
    const TOKENS_PER_LEVEL: usize = 5;
    const TOKENS: usize = TOKENS_PER_LEVEL * limits::NESTING;
    if text.len() <= TOKENS {
        return true;
    }
    let mut lexer = ruff_python_parser::lexer::lex(text, Mode::Module);
    let (mut blocks, mut keywords, mut tokens) = (0usize, 0, 0);
    let mut brackets = Vec::new();
    while blocks + keywords + tokens <= TOKENS {
        tokens += 1;
        match lexer.next_token() {
            TokenKind::EndOfFile => return true,
            TokenKind::Indent => blocks += 1,
            TokenKind::Dedent => (blocks, tokens) = (blocks.saturating_sub(1), 0),
            TokenKind::Newline => (keywords, tokens) = (0, 0),
            TokenKind::Lpar => brackets.push((TokenKind::Rpar, tokens)),
            TokenKind::Lsqb => brackets.push((TokenKind::Rsqb, tokens)),
            TokenKind::Lbrace => brackets.push((TokenKind::Rbrace, tokens)),
            TokenKind::Comma => tokens = brackets.last().map_or(0, |&(_, before)| before),
            TokenKind::None | TokenKind::True | TokenKind::False => {}
            // `lambda` and `yield` reach past commas.
            kind if kind.is_non_soft_keyword() => keywords += 1,
            kind => tokens = brackets.pop_if(|(closer, _)| *closer == kind).map_or(tokens, |(_, before)| before),
        }
    }
    false
}

/// The text of `a.b.c`, if the expression is no more than that.
pub fn dotted_name(mut expression: &Expr) -> Option<String> {
    let mut parts = Vec::new();
    while let Expr::Attribute(attribute) = expression {
        parts.push(attribute.attr.as_str());
        expression = &attribute.value;
    }
    parts.push(expression.as_name_expr()?.id.as_str());
    parts.reverse();
    Some(parts.join("."))
}
