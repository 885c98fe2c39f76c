//! The tokens of ONNX's textual syntax.

use std::str::FromStr;

use opscope_ir::limits;

use crate::ReadError;

pub type Result<T> = std::result::Result<T, ReadError>;

/// Always rests on a token or at the end. Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, rest: text, depth: 0 };
        cursor.take(0);
        cursor
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn sees(&self, mark: &str) -> bool {
        self.rest.starts_with(mark)
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.sees(mark).then(|| self.take(mark.len())).is_some()
    }

    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("'{mark}'"))) }
    }

    /// The identifier that comes next, which is empty if there is none.
    pub fn peek_word(&self) -> &'a str {
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            ""
        } else {
            self.run(|c| c.is_alphanumeric() || c == '_')
        }
    }

    pub fn word(&mut self) -> &'a str {
        self.take(self.peek_word().len())
    }

    pub fn sees_name(&self) -> bool {
        self.sees("\"") || !self.peek_word().is_empty()
    }

    /// An identifier or a string.
    pub fn name(&mut self) -> Result<String> {
        match self.peek_word() {
            _ if self.sees("\"") => self.string(),
            "" => Err(self.expected("a name")),
            _ => Ok(self.word().to_owned()),
        }
    }

    pub fn optional_name(&mut self) -> Result<String> {
        if self.sees_name() { self.name() } else { Ok(String::new()) }
    }

    /// Names joined by dots.
    pub fn path(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    /// A backslash only ever stands for the character after it.
    pub fn string(&mut self) -> Result<String> {
        let mut chars = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string in double quotes"))?.chars();
        let mut content = String::new();
        loop {
            match chars.next() {
                Some('"') => break,
                Some('\\') => content.extend(chars.next()),
                Some(other) => content.push(other),
                None => return Err(self.error("this string is never closed")),
            }
        }
        self.take(self.rest.len() - chars.as_str().len());
        Ok(content)
    }

    /// The characters that could make a number, `inf` and `nan` included.
    pub fn peek_number(&self) -> &'a str {
        self.run(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '+' | '-'))
    }

    /// `what` says what kind of number, with its article.
    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let digits = self.peek_number();
        digits.parse().map_err(|_| self.expected(what)).inspect(|_| _ = self.take(digits.len()))
    }

    /// Items between two brackets, separated by commas. A last comma is allowed.
    pub fn list<T>(&mut self, brackets: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("',' or '{close}'")));
            }
        }
        Ok(items)
    }

    pub fn optional_list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.sees(&brackets[..1]) { self.list(brackets, item) } else { Ok(Vec::new()) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > limits::NESTING {
            return Err(ReadError::too_deep("bodies or types"));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    pub fn expected(&self, what: &str) -> ReadError {
        self.error(&format!("expected {what}{}", if self.at_end() { ", but the file ends" } else { "" }))
    }

    pub fn error(&self, message: &str) -> ReadError {
        ReadError::at(self.text, self.text.len() - self.rest.len(), message)
    }

    fn run(&self, belongs: impl Fn(char) -> bool) -> &'a str {
        &self.rest[..self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len())]
    }

    /// Moves past a token, and the spaces and comments after it.
    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once(['\n', '\r']).map_or("", |(_, rest)| rest.trim_start());
        }
        token
    }
}
