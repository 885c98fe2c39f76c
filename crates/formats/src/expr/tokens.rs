//! Splitting text into tokens, as Python does.

use super::{Result, fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    /// Its text includes the quotes.
    String,
    Mark(&'static str),
    /// The end of a statement: `;`, the end of the text or a line break outside brackets.
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

impl Token<'_> {
    pub fn describe(&self) -> String {
        match self.kind {
            Kind::End if self.text != ";" => "the end of the line".to_owned(),
            _ => format!("`{}`", self.text),
        }
    }
}

const MARKS: &[&str] = &["**", "*", "+", "-", "/", "@", "(", ")", "[", "]", ",", "=", ":", ".", "?"];

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest =
                self.text[self.at..].trim_start_matches(|c: char| c.is_whitespace() && (c != '\n' || self.depth > 0));
            let continued =
                rest.strip_prefix('\\').and_then(|rest| rest.trim_start_matches([' ', '\r']).strip_prefix('\n'));
            let after_comment = rest.starts_with('#').then(|| &rest[rest.find('\n').unwrap_or(rest.len())..]);
            let skipped = continued.or(after_comment);
            self.at = self.text.len() - skipped.unwrap_or(rest).len();
            if skipped.is_none() {
                return;
            }
        }
    }

    fn measure(&self, first: char, rest: &str) -> Result<(Kind, usize)> {
        let run = |test: fn(char) -> bool| rest.find(|c| !test(c)).unwrap_or(rest.len());
        Ok(match first {
            '\n' | ';' => (Kind::End, 1),
            '\'' | '"' => match rest[1..].find([first, '\n']).filter(|&end| rest[1 + end..].starts_with(first)) {
                Some(end) => (Kind::String, end + 2),
                None => return fault(self.at, "this string is not closed"),
            },
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => {
                (Kind::Number, number_length(rest))
            }
            _ if first.is_alphabetic() || first == '_' => (Kind::Name, run(|c| c.is_alphanumeric() || c == '_')),
            _ => match MARKS.iter().find(|mark| rest.starts_with(**mark)) {
                Some(mark) => (Kind::Mark(mark), mark.len()),
                None if first == '^' => return fault(self.at, "write a power as A ** 2 or T.power(A, 2)"),
                None => return fault(self.at, format!("{first:?} has no meaning in an expression")),
            },
        })
    }
}

/// Takes in letters too, so that `2x` is one bad number.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |i: usize| match bytes[i] {
        b'+' | b'-' => matches!(bytes[i - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (1..bytes.len()).find(|&i| !belongs(i)).unwrap_or(bytes.len())
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_blanks();
        let (at, rest) = (self.at, &self.text[self.at..]);
        Some(self.measure(rest.chars().next()?, rest).map(|(kind, length)| {
            match kind {
                Kind::Mark("(" | "[") => self.depth += 1,
                Kind::Mark(")" | "]") => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.at += length;
            Token { kind, text: &rest[..length], at }
        }))
    }
}

/// All tokens of a text. Past the last, there is only [`Kind::End`].
pub struct Tokens<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    end: Token<'a>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let end = Token { kind: Kind::End, text: "", at: text.trim_end().len() };
        Ok(Self { tokens: Lexer::new(text).collect::<Result<_>>()?, next: 0, end })
    }

    pub fn is_done(&self) -> bool {
        self.next >= self.tokens.len()
    }

    pub fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.next + ahead).copied().unwrap_or(self.end)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    pub fn is_at(&self, ahead: usize, mark: &str) -> bool {
        matches!(self.peek(ahead).kind, Kind::Mark(found) if found == mark)
    }

    /// Takes the mark if it comes next.
    pub fn skip(&mut self, mark: &str) -> bool {
        let found = self.is_at(0, mark);
        self.next += usize::from(found);
        found
    }
}
