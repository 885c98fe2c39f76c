//! Words, numbers, strings and brackets.

use opscope_ir::limits;

use super::{Parsed, Use};
use crate::ReadError;

/// Always at something that is neither space nor a comment. Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// Where what was taken last ends.
    end: usize,
    depth: usize,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, at: 0, end: 0, depth: 0 };
        cursor.take(0);
        cursor
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.text[self.at..self.at + length];
        self.at += length;
        self.end = self.at;
        loop {
            self.at = self.text.len() - self.rest().trim_ascii_start().len();
            if !self.sees("//") {
                return taken;
            }
            self.at += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
        }
    }

    /// The text that was taken since `earlier`.
    pub fn since(&self, earlier: Self) -> &'a str {
        &self.text[earlier.at..self.end.max(earlier.at)]
    }

    /// Whether the comments before it have the line that tests put between programs.
    pub fn follows_divider(&self) -> bool {
        self.text[self.end..self.at].split(['\n', '\r']).any(|line| line.trim() == "// -----")
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub fn sees(&self, mark: &str) -> bool {
        self.rest().starts_with(mark.as_bytes())
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.sees(mark) && !self.take(mark.len()).is_empty()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.rest().get(word.len()).is_none_or(|&next| !continues_word(next)) && self.eat(word)
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.error(&format!("expected '{mark}'"))) }
    }

    pub fn skip_character(&mut self) {
        self.take(self.text[self.at..].chars().next().map_or(0, char::len_utf8));
    }

    pub fn error(&self, message: &str) -> ReadError {
        if self.is_at_end() {
            ReadError::truncated("the MLIR text")
        } else {
            ReadError::at(self.text, self.at, message)
        }
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.peek().filter(|&first| first.is_ascii_alphabetic() || first == b'_')?;
        Some(self.take(self.rest().iter().take_while(|&&byte| continues_word(byte)).count()))
    }

    /// A word or a string.
    pub fn key(&mut self) -> Option<&'a str> {
        if self.sees("\"") { self.string().ok() } else { self.word() }
    }

    /// The name after `%`, `@`, `#`, `!` or `^`.
    pub fn prefixed(&mut self, sigil: u8) -> Option<&'a str> {
        let name = self.rest().strip_prefix(&[sigil])?;
        if name.starts_with(b"\"") {
            self.take(1);
            return self.string().ok();
        }
        let is_part =
            |&(at, &byte): &(usize, &u8)| continues_word(byte) || byte == b'-' && name.get(at + 1) != Some(&b'>');
        let length = name.iter().enumerate().take_while(is_part).count();
        (length > 0).then(|| &self.take(1 + length)[1..])
    }

    pub fn operand(&mut self) -> Option<Use<'a>> {
        let name = self.prefixed(b'%')?;
        let is_numbered = self.end == self.at && self.sees("#");
        let number = if is_numbered { self.prefixed(b'#').and_then(|digits| digits.parse().ok()) } else { None };
        Some(Use { name, number: number.unwrap_or(0) })
    }

    pub fn number(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let sign = usize::from(rest.starts_with(b"-"));
        rest.get(sign).filter(|first| first.is_ascii_digit())?;
        let is_hexadecimal = rest[sign..].starts_with(b"0x");
        let is_part = |&at: &usize| match rest[at] {
            b'+' | b'-' => !is_hexadecimal && matches!(rest[at - 1], b'e' | b'E'),
            byte => byte.is_ascii_alphanumeric() || byte == b'.',
        };
        Some(self.take(sign + (sign..rest.len()).take_while(is_part).count()))
    }

    pub fn integer(&mut self) -> Parsed<i64> {
        let before = *self;
        self.number().and_then(|digits| digits.parse().ok()).ok_or_else(|| before.error("expected a whole number"))
    }

    /// Without its quotes.
    pub fn string(&mut self) -> Parsed<&'a str> {
        let length = string_length(self.rest()).ok_or_else(|| self.error("this string does not end"))?;
        Ok(&self.take(length)[1..length - 1])
    }

    /// What is between a pair of `<` and `>` that starts here.
    pub fn angled(&mut self) -> Parsed<&'a str> {
        let (rest, mut depth, mut at) = (self.rest(), 0usize, 0);
        while let Some(step) = rest.get(at..).and_then(|rest| memchr::memchr3(b'<', b'>', b'"', rest)) {
            at += step;
            match rest[at] {
                b'"' => at += string_length(&rest[at..]).unwrap_or(rest.len()) - 1,
                // Arrows and the comparisons of affine sets are no brackets.
                _ if rest.get(at + 1) == Some(&b'=') && rest[at - usize::from(at > 0)] == b' ' => {}
                b'<' => depth += 1,
                _ if at > 0 && rest[at - 1] == b'-' => {}
                _ if depth == 1 => return Ok(&self.take(at + 1)[1..at]),
                _ => depth = depth.saturating_sub(1),
            }
            at += 1;
        }
        Err(ReadError::truncated("the MLIR text"))
    }

    /// Items between commas, up to `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.nested(|cursor| {
            let mut items = Vec::new();
            while !cursor.eat(close) {
                items.push(item(cursor)?);
                if !cursor.eat(",") && !cursor.sees(close) {
                    return Err(cursor.error(&format!("expected ',' or '{close}'")));
                }
            }
            Ok(items)
        })
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= limits::NESTING {
            return Err(ReadError::too_deep("regions, attributes or locations"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// A cursor over a part of the text, as deep as this one.
    pub fn inside(&self, part: &'a str) -> Self {
        Self { depth: self.depth, ..Self::new(part) }
    }
}

/// With both quotes.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    text.starts_with(b"\"").then_some(())?;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
