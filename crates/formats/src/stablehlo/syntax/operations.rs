//! Operations, their regions, and functions.

use super::{Argument, Attribute, Cursor, Operation, Parsed, Region, find};

/// Operations that may be written without their dialect.
const BARE_NAMES: [&str; 7] =
    ["return", "call", "call_indirect", "module", "func", "constant", "unrealized_conversion_cast"];

impl<'a> Cursor<'a> {
    pub fn operation(&mut self) -> Parsed<Operation<'a>> {
        let mut operation = Operation { results: self.results()?, ..Operation::default() };
        let is_generic = self.sees("\"");
        operation.name = self.key().ok_or_else(|| self.error("expected an operation"))?;
        match operation.name {
            _ if is_generic => self.generic(&mut operation)?,
            "module" | "builtin.module" => self.module(&mut operation)?,
            name if name == "func" || name.ends_with(".func") => self.function(&mut operation)?,
            _ => self.custom(&mut operation)?,
        }
        operation.location = self.location()?;
        Ok(operation)
    }

    fn results(&mut self) -> Parsed<Vec<(&'a str, usize)>> {
        let mut results = Vec::new();
        while let Some(name) = self.prefixed(b'%') {
            let count = if self.eat(":") { self.integer()? } else { 1 };
            results.push((name, usize::try_from(count).unwrap_or(0)));
            if !self.eat(",") {
                self.expect("=")?;
                break;
            }
        }
        Ok(results)
    }

    /// Whether the next operation starts here, or the region or the text ends.
    pub fn is_between_operations(&self) -> bool {
        let mut ahead = *self;
        match self.peek() {
            None | Some(b'}') => true,
            Some(b'%') => ahead.prefixed(b'%').is_some() && ahead.ends_results() && ahead.names_operation(),
            Some(b'^') => ahead.starts_block(),
            Some(sigil @ (b'#' | b'!')) => ahead.prefixed(sigil).is_some() && ahead.sees("="),
            // Without a result, it is a keyword.
            _ if { *self }.eat_word("constant") => false,
            _ => self.sees("{-#") || ahead.names_operation(),
        }
    }

    /// After the first name.
    fn ends_results(&mut self) -> bool {
        loop {
            if self.eat(":") && self.number().is_none() {
                return false;
            } else if !self.eat(",") {
                return self.eat("=");
            }
            self.prefixed(b'%');
        }
    }

    fn names_operation(&mut self) -> bool {
        let is_quoted = self.sees("\"");
        let Some(name) = self.key() else { return false };
        if is_quoted {
            self.sees("(") && name.contains('.')
        } else {
            (name.contains('.') || BARE_NAMES.contains(&name)) && !self.sees("=")
        }
    }

    /// A branch's target looks the same, but for the colon.
    fn starts_block(&mut self) -> bool {
        self.prefixed(b'^').is_some() && (!self.sees("(") || self.arguments().is_ok()) && self.sees(":")
    }

    /// `(operands)[successors] <{properties}> (regions) {attributes} : type`.
    fn generic(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        self.expect("(")?;
        operation.operands = self.list(")", |it| it.operand().ok_or_else(|| it.error("expected a value")))?;
        if self.eat("[") {
            self.list("]", |it| it.prefixed(b'^').ok_or_else(|| it.error("expected a block")))?;
        }
        if self.eat("<") {
            operation.attributes = self.dictionary()?;
            self.expect(">")?;
        }
        if self.eat("(") {
            operation.regions = self.list(")", |it| it.region(Vec::new()))?;
        }
        if self.sees("{") {
            operation.attributes.extend(self.dictionary()?);
        }
        self.expect(":")?;
        self.types()?;
        self.expect("->")?;
        operation.result_types = self.types()?;
        let of_arguments = find(&operation.attributes, "arg_attrs").map_or(&[][..], Attribute::items);
        for (argument, attributes) in operation.regions.iter_mut().flat_map(|it| &mut it.arguments).zip(of_arguments) {
            if let Attribute::Dictionary(entries) = attributes {
                argument.attributes.clone_from(entries);
            }
        }
        Ok(())
    }

    /// `arguments` are those that were written before it.
    pub fn region(&mut self, arguments: Vec<Argument<'a>>) -> Parsed<Region<'a>> {
        self.expect("{")?;
        self.nested(|cursor| {
            let mut region = Region { arguments, operations: Vec::new() };
            while !cursor.eat("}") {
                if cursor.prefixed(b'^').is_none() {
                    region.operations.push(cursor.operation()?);
                    continue;
                } else if cursor.sees("(") {
                    region.arguments.extend(cursor.arguments()?);
                }
                cursor.expect(":")?;
            }
            Ok(region)
        })
    }

    /// `(%name: type {attributes} loc(…), …)`. A declaration leaves the names out, and results have none.
    pub fn arguments(&mut self) -> Parsed<Vec<Argument<'a>>> {
        self.expect("(")?;
        self.list(")", |cursor| {
            let name = cursor.prefixed(b'%').unwrap_or_default();
            cursor.eat(":");
            let ty = cursor.ty()?;
            let attributes = if cursor.sees("{") { cursor.dictionary()? } else { Vec::new() };
            Ok(Argument { name, ty, attributes, location: cursor.location()? })
        })
    }

    fn module(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        operation.attributes.extend(self.prefixed(b'@').map(|name| ("sym_name", Attribute::Text(name))));
        self.attributes_and_body(operation, Vec::new())
    }

    fn function(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        operation.attributes.extend(self.word().map(|visibility| ("sym_visibility", Attribute::Text(visibility))));
        operation.attributes.push(("sym_name", Attribute::Text(self.symbol()?)));
        let arguments = self.arguments()?;
        if self.eat("->") {
            let results = if self.sees("(") { self.arguments()? } else { self.ty().map(|_| Vec::new())? };
            let results = results.into_iter().map(|result| Attribute::Dictionary(result.attributes));
            operation.attributes.push(("res_attrs", Attribute::List(results.collect())));
        }
        self.attributes_and_body(operation, arguments)
    }

    fn attributes_and_body(&mut self, operation: &mut Operation<'a>, arguments: Vec<Argument<'a>>) -> Parsed<()> {
        if self.eat_word("attributes") {
            operation.attributes.extend(self.dictionary()?);
        }
        if self.sees("{") && !self.sees("{-#") {
            operation.regions.push(self.region(arguments)?);
        }
        Ok(())
    }
}
