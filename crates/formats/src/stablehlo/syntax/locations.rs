//! Where an operation came from.

use super::{Cursor, Location, Parsed};

impl<'a> Cursor<'a> {
    /// `loc(…)`, if one follows.
    pub fn location(&mut self) -> Parsed<Location<'a>> {
        let mut ahead = *self;
        if !(ahead.eat_word("loc") && ahead.eat("(")) {
            return Ok(Location::Unknown);
        }
        *self = ahead;
        self.closed_location()
    }

    fn closed_location(&mut self) -> Parsed<Location<'a>> {
        let location = self.nested(Self::bare_location)?;
        self.expect(")")?;
        Ok(location)
    }

    fn bare_location(&mut self) -> Parsed<Location<'a>> {
        Ok(if let Some(alias) = self.prefixed(b'#') {
            Location::Alias(alias)
        } else if self.eat_word("unknown") {
            Location::Unknown
        } else if self.eat_word("callsite") {
            self.expect("(")?;
            let callee = self.nested(Self::bare_location)?;
            self.expect("at")?;
            Location::Several(vec![callee, self.closed_location()?])
        } else if self.eat_word("fused") {
            if self.sees("<") {
                self.angled()?;
            }
            self.expect("[")?;
            Location::Several(self.list("]", Self::bare_location)?)
        } else if self.sees("\"") {
            self.quoted_location()?
        } else {
            return Err(self.error("expected a location"));
        })
    }

    /// `"name"`, `"name"(location)`, or `"file":line:column` with perhaps the end of a range.
    fn quoted_location(&mut self) -> Parsed<Location<'a>> {
        let text = self.string()?;
        if self.eat(":") {
            let line = self.number().unwrap_or_default();
            while self.eat(":") || self.eat_word("to") || self.number().is_some() {}
            return Ok(Location::Line(text, line));
        }
        Ok(Location::Named(text, Box::new(if self.eat("(") { self.closed_location()? } else { Location::Unknown })))
    }
}
