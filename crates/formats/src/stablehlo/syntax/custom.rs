//! Custom syntax, piece by piece. What StableHLO abbreviates gets the name that it has in the generic syntax.

use super::{Argument, Attribute, Cursor, Operation, Parsed};

/// An operation's name, or none for all, then a short key and what it stands for.
#[rustfmt::skip]
const KEYS: &[(&str, &str, &str)] = &[
    ("broadcast_in_dim", "dims", "broadcast_dimensions"),
    ("dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"),
    ("transpose", "dims", "permutation"),
    ("iota", "dim", "iota_dimension"),
    ("dynamic_iota", "dim", "iota_dimension"),
    ("broadcast", "sizes", "broadcast_sizes"),
    ("fft", "type", "fft_type"),
    ("fft", "length", "fft_length"),
    ("rng_bit_generator", "algorithm", "rng_algorithm"),
    ("", "dims", "dimensions"),
    ("", "dim", "dimension"),
    ("", "sizes", "slice_sizes"),
    ("", "low", "edge_padding_low"),
    ("", "high", "edge_padding_high"),
    ("", "interior", "interior_padding"),
    ("", "config", "einsum_config"),
    ("", "distribution", "rng_distribution"),
    ("", "precision", "precision_config"),
    ("", "stride", "window_strides"),
    ("", "pad", "padding"),
    ("", "lhs_dilate", "lhs_dilation"),
    ("", "rhs_dilate", "rhs_dilation"),
    ("", "reverse", "window_reversal"),
];

struct Pieces<'o, 'a> {
    operation: &'o mut Operation<'a>,
    /// The name without the dialect, if that is one of StableHLO's; else empty.
    own: &'a str,
    /// For the regions that follow.
    arguments: Vec<Argument<'a>>,
    /// How many round and square brackets are open.
    open: usize,
    /// Those after the last colon, unless an arrow follows them.
    listed_types: Vec<&'a str>,
}

impl<'a> Cursor<'a> {
    pub fn custom(&mut self, operation: &mut Operation<'a>) -> Parsed<()> {
        // torch-mlir's wrapper for an operator that it has not registered, as all of ONNX's are.
        let is_wrapped = operation.name == "torch.operator";
        if is_wrapped {
            operation.name = self.string()?;
        }
        let own = operation.name.split_once('.').filter(|(dialect, _)| dialect.ends_with("hlo")).map_or("", |it| it.1);
        let mut pieces = Pieces { operation, own, arguments: Vec::new(), open: 0, listed_types: Vec::new() };
        // Looking ahead from each of many operands would take quadratic time.
        let mut follows_comma = false;
        while pieces.open > 0 || !(self.sees("loc(") || !follows_comma && self.is_between_operations()) {
            follows_comma = self.sees(",");
            pieces.next(self)?;
        }
        pieces.finish();
        for (name, _) in operation.attributes.iter_mut().filter(|_| is_wrapped) {
            *name = name.trim_start_matches("torch.onnx.");
        }
        Ok(())
    }

    /// A region starts with an operation or a block, which no dictionary's key looks like.
    fn sees_dictionary(&self) -> bool {
        let mut ahead = *self;
        ahead.eat("{")
            && (ahead.sees("}")
                || ahead.key().is_some_and(|key| {
                    let is_terminator = key.ends_with("return") || key.ends_with("yield");
                    ahead.sees("=") || ahead.sees(",") || ahead.sees("}") && !is_terminator
                }))
    }

    fn type_list(&mut self) -> Parsed<Vec<&'a str>> {
        let mut types = self.types()?;
        while self.eat(",") && !self.sees("%") {
            types.extend(self.types()?);
        }
        Ok(types)
    }
}

impl<'a> Pieces<'_, 'a> {
    fn add(&mut self, name: &'a str, value: Attribute<'a>) {
        self.operation.attributes.push((name, value));
    }

    fn holds_elements(&self) -> bool {
        [".global", "tensor.literal", "onnx.Constant"].iter().any(|end| self.operation.name.ends_with(end))
    }

    fn next(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        match cursor.peek().ok_or_else(|| cursor.error(""))? {
            b'%' => self.operand(cursor)?,
            b'{' if cursor.sees_dictionary() => self.operation.attributes.extend(cursor.dictionary()?),
            b'{' => self.operation.regions.push(cursor.region(self.arguments.clone())?),
            b'}' => return Err(cursor.error("a bracket is still open")),
            b'[' if self.own == "slice" => self.ranges(cursor)?,
            b'[' if self.own == "get_tuple_element" => {
                let index = cursor.attribute(false)?.items().first().cloned();
                self.operation.attributes.extend(index.map(|index| ("index", index)));
            }
            mark @ (b'(' | b'[' | b')' | b']') => {
                self.open = if matches!(mark, b'(' | b'[') { self.open + 1 } else { self.open.saturating_sub(1) };
                cursor.skip_character();
            }
            b'@' => self.add(if self.own.is_empty() { "callee" } else { "call_target_name" }, cursor.attribute(false)?),
            b'"' => self.add("name", cursor.attribute(false)?),
            b':' if cursor.eat(":") => {
                let mut ahead = *cursor;
                if let Ok(types) = ahead.type_list() {
                    *cursor = ahead;
                    self.listed_types = if self.open == 0 { types } else { Vec::new() };
                }
            }
            b'-' if cursor.eat("->") => {
                let mut ahead = *cursor;
                match ahead.type_list() {
                    Ok(types) => (self.operation.result_types, *cursor) = (types, ahead),
                    Err(error) if !self.own.is_empty() => return Err(error),
                    // IREE names the operand whose place a result takes.
                    Err(_) => {}
                }
            }
            b'<' => _ = cursor.angled()?,
            _ if self.holds_elements() && cursor.sees("dense") => {
                let mut ahead = *cursor;
                match ahead.attribute(false) {
                    Ok(value) => {
                        if let Attribute::Elements { ty, .. } = value {
                            self.listed_types = vec![ty];
                        }
                        self.add("value", value);
                        *cursor = ahead;
                    }
                    Err(_) => _ = cursor.word(),
                }
            }
            _ if self.operation.name.ends_with("constant")
                && self.listed_types.is_empty()
                && self.operation.attributes.iter().all(|it| it.0 != "value") =>
            {
                let value = cursor.attribute(false)?;
                if let Attribute::Elements { ty, .. } = value {
                    self.listed_types = vec![ty];
                }
                self.add("value", value);
            }
            _ => match cursor.word() {
                Some(word) => self.word(cursor, word)?,
                None if cursor.number().or_else(|| cursor.prefixed(b'#').or(cursor.prefixed(b'^'))).is_some() => {}
                None => cursor.skip_character(),
            },
        }
        Ok(())
    }

    /// `%inner = %outer` gives the regions an argument, and the operation an operand.
    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let operand = cursor.operand().ok_or_else(|| cursor.error("expected the name of a value"))?;
        if cursor.eat("=") {
            self.arguments.push(Argument { name: operand.name, ..Argument::default() });
        } else {
            self.operation.operands.push(operand);
        }
        Ok(())
    }

    fn word(&mut self, cursor: &mut Cursor<'a>, word: &'a str) -> Parsed<()> {
        match (self.own, word) {
            _ if cursor.eat("=") => return self.keyed(cursor, word),
            ("reduce", "init") => cursor.expect(":")?,
            ("reduce", "applies") => self.add(word, cursor.attribute(false)?),
            // It lists each pair of an accumulator and an element, where the region takes all accumulators first.
            ("reduce", "reducer") => {
                while cursor.sees("(") {
                    self.arguments.extend(cursor.arguments()?);
                }
                self.arguments = unzipped(&self.arguments);
            }
            ("compare" | "broadcast_compare", _) => {
                let is_first = self.operation.operands.is_empty();
                self.add(if is_first { "comparison_direction" } else { "compare_type" }, Attribute::Word(word));
            }
            ("", "mutable") => self.add(word, Attribute::Bool(true)),
            ("", "to" | "into") if !self.listed_types.is_empty() && !cursor.sees("%") => {
                self.operation.result_types = vec![cursor.ty()?];
            }
            _ => {}
        }
        Ok(())
    }

    fn keyed(&mut self, cursor: &mut Cursor<'a>, key: &'a str) -> Parsed<()> {
        let own = self.own;
        let long = |key| {
            KEYS.iter()
                .find(|it| !own.is_empty() && it.1 == key && (it.0.is_empty() || it.0 == own))
                .map_or(key, |it| it.2)
        };
        let mut ahead = *cursor;
        match key {
            "dim_numbers" if !own.is_empty() => self.operation.attributes.extend(ahead.convolution_axes()?),
            "window" if !own.is_empty() => {
                self.operation
                    .attributes
                    .extend(ahead.dictionary()?.into_iter().map(|(key, value)| (long(key), value)));
            }
            "batching_dims" | "contracting_dims" if !own.is_empty() => {
                let names = match key {
                    "batching_dims" => ["lhs_batching_dimensions", "rhs_batching_dimensions"],
                    _ => ["lhs_contracting_dimensions", "rhs_contracting_dimensions"],
                };
                self.add(names[0], ahead.attribute(false)?);
                ahead.expect("x")?;
                self.add(names[1], ahead.attribute(false)?);
            }
            // What follows may be values, as in `sizes = [%a, %b]`, which are then taken piece by piece.
            _ => match ahead.attribute(false) {
                Ok(value) => self.add(long(key), value),
                Err(error) if !own.is_empty() => return Err(error),
                Err(_) => return Ok(()),
            },
        }
        *cursor = ahead;
        Ok(())
    }

    /// `[start:limit:stride, …]`.
    fn ranges(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        cursor.expect("[")?;
        let ranges = cursor.list("]", |it| {
            let start = it.integer()?;
            it.expect(":")?;
            Ok([start, it.integer()?, if it.eat(":") { it.integer()? } else { 1 }])
        })?;
        for (part, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            self.add(name, Attribute::List(ranges.iter().map(|range| Attribute::Int(range[part])).collect()));
        }
        Ok(())
    }

    fn finish(self) {
        let holds_elements = self.holds_elements();
        let Self { operation, own, listed_types, .. } = self;
        if holds_elements {
            return operation.result_types.extend(listed_types.last());
        }
        if own == "reduce" {
            operation.operands = unzipped(&operation.operands);
        }
        // In any other dialect, a lone type may be an operand's.
        let lists_results =
            !own.is_empty() || operation.name.ends_with("constant") || operation.name.starts_with("sdy.");
        if operation.result_types.is_empty() && lists_results {
            let count = operation.results.iter().fold(0usize, |count, result| count.saturating_add(result.1));
            operation.result_types = listed_types[listed_types.len().saturating_sub(count)..].to_vec();
        }
    }
}

/// The first of each pair, and then the second of each.
fn unzipped<T: Clone>(pairs: &[T]) -> Vec<T> {
    pairs.iter().step_by(2).chain(pairs.iter().skip(1).step_by(2)).cloned().collect()
}
