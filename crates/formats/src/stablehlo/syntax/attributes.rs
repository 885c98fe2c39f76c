//! Attributes and types.

use super::{Attribute, Cursor, Entries, Parsed};

impl<'a> Cursor<'a> {
    /// Its text.
    pub fn ty(&mut self) -> Parsed<&'a str> {
        let start = *self;
        if self.sees("(") {
            self.types()?;
            self.expect("->")?;
            self.nested(Self::types)?;
        } else if self.word().or_else(|| self.prefixed(b'!')).is_none() {
            return Err(self.error("expected a type"));
        } else if self.sees("<") {
            self.angled()?;
        }
        let (text, mut ahead) = (self.since(start), *self);
        // IREE lists the values of free lengths after a type.
        if ahead.eat("{") && ahead.sees("%") {
            while ahead.operand().is_some() && ahead.eat(",") {}
            if ahead.eat("}") {
                *self = ahead;
            }
        }
        Ok(text)
    }

    /// One, or any number in parentheses.
    pub fn types(&mut self) -> Parsed<Vec<&'a str>> {
        if self.eat("(") { self.list(")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// With `is_typed`, a colon after a number starts its type, and not the operation's.
    pub fn attribute(&mut self, is_typed: bool) -> Parsed<Attribute<'a>> {
        let start = *self;
        let simple = match self.peek() {
            Some(b'[') if self.eat("[") => return self.list("]", |it| it.attribute(true)).map(Attribute::List),
            Some(b'{') => return self.dictionary().map(Attribute::Dictionary),
            Some(b'(' | b'!') => return self.ty().map(Attribute::Word),
            Some(b'@') => return self.symbol().map(Attribute::Symbol),
            Some(b'"') => Attribute::Text(self.string()?),
            Some(b'<') => self.angled().map(|_| Attribute::Word(self.since(start)))?,
            _ if let Some(digits) = self.number() => {
                let float = || digits.parse().map_or(Attribute::Word(digits), Attribute::Float);
                digits.parse().map_or_else(|_| float(), Attribute::Int)
            }
            _ if self.sees("loc(") => self.location().map(|_| Attribute::Word(self.since(start)))?,
            _ => {
                match self.word().or_else(|| self.prefixed(b'#')).ok_or_else(|| self.error("expected an attribute"))? {
                    "true" => Attribute::Bool(true),
                    "false" => Attribute::Bool(false),
                    name if self.sees("<") => self.parametric(name, start)?,
                    _ => Attribute::Word(self.since(start)),
                }
            }
        };
        if is_typed && self.eat(":") {
            self.ty()?;
        }
        Ok(simple)
    }

    pub fn symbol(&mut self) -> Parsed<&'a str> {
        loop {
            let name = self.prefixed(b'@').ok_or_else(|| self.error("expected a symbol"))?;
            if !self.eat("::") {
                return Ok(name);
            }
        }
    }

    pub fn dictionary(&mut self) -> Parsed<Entries<'a>> {
        self.expect("{")?;
        self.list("}", Self::entry)
    }

    fn entry(&mut self) -> Parsed<(&'a str, Attribute<'a>)> {
        let key = self.key().ok_or_else(|| self.error("expected the name of an attribute"))?;
        Ok((key, if self.eat("=") { self.attribute(true)? } else { Attribute::Bool(true) }))
    }

    /// `name<content>`.
    fn parametric(&mut self, name: &'a str, start: Self) -> Parsed<Attribute<'a>> {
        let content = self.angled()?;
        let (whole, mut inner) = (Attribute::Word(self.since(start)), self.inside(content));
        let parsed = match name {
            "dense" | "dense_resource" | "sparse" | "opaque" => {
                self.expect(":")?;
                let content = if name.starts_with("dense") { content.trim() } else { "__elided__" };
                return Ok(Attribute::Elements { content, ty: self.ty()?, is_resource: name != "dense" });
            }
            "array" => inner.ty().and_then(|_| inner.rest_as_list(|it| it.attribute(false))).map(Attribute::List),
            "stablehlo.conv" | "mhlo.conv" if !inner.eat_word("raw") => inner.convolution_axes().map(Attribute::Fields),
            // An enumeration's name, and then the choice.
            "stablehlo" | "mhlo" | "chlo" => {
                Ok(content.split_ascii_whitespace().nth(1).map_or(whole.clone(), Attribute::Word))
            }
            _ if name.contains("hlo.") => inner.rest_as_list(Self::entry).map(Attribute::Fields),
            _ => Ok(whole.clone()),
        };
        Ok(parsed.unwrap_or(whole))
    }

    fn rest_as_list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.nested(|cursor| {
            let mut items = Vec::new();
            while !cursor.is_at_end() {
                _ = cursor.eat(":") || cursor.eat(",");
                items.push(item(cursor)?);
            }
            Ok(items)
        })
    }

    /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, as the fields that the specification has.
    pub fn convolution_axes(&mut self) -> Parsed<Entries<'a>> {
        const FIELDS: [[&str; 3]; 3] = [
            ["input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"],
            ["kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions"],
            ["output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"],
        ];
        let mut entries = Entries::new();
        for (before, [first, second, spatial]) in ["", "x", "->"].into_iter().zip(FIELDS) {
            self.eat(before);
            self.expect("[")?;
            let mut numbered = Vec::new();
            for (axis, label) in (0..).zip(self.list("]", |it| it.attribute(false))?) {
                match label {
                    Attribute::Word("b" | "o") => entries.push((first, Attribute::Int(axis))),
                    Attribute::Word("f" | "i") => entries.push((second, Attribute::Int(axis))),
                    Attribute::Int(number) => numbered.push((number, axis)),
                    _ => {}
                }
            }
            numbered.sort_unstable();
            entries
                .push((spatial, Attribute::List(numbered.into_iter().map(|(_, axis)| Attribute::Int(axis)).collect())));
        }
        Ok(entries)
    }
}
