//! Formulas that files store as the names of dimensions, in Python's or SymPy's spelling.

use super::Dim;
use crate::limits::{FORMULA_SIZE, NESTING};

impl Dim {
    /// Reads `past + sequence`, `(s0 - 1)//2`, `floor(h/2 - 1/2)` or `Min(512, s)`.
    ///
    /// `None` if the text is no formula. A hyphen between two letters makes a name, as in `batch-size`.
    pub fn parse(text: &str) -> Option<Dim> {
        let hyphenated = |w: &[u8]| w[1] == b'-' && w[0].is_ascii_alphabetic() && w[2].is_ascii_alphabetic();
        if text.as_bytes().windows(3).any(hyphenated) {
            return None;
        }
        let mut parser = Parser { rest: text, depth: 0 };
        let dim = parser.sum()?.whole()?;
        (parser.rest.trim().is_empty() && dim.is_known()).then_some(dim)
    }
}

/// SymPy divides exactly and rounds afterwards.
struct Fraction {
    above: Dim,
    below: Dim,
}

impl From<Dim> for Fraction {
    fn from(above: Dim) -> Self {
        Self { above, below: Dim::ONE }
    }
}

impl Fraction {
    fn plus(self, other: &Self, sign: i64) -> Self {
        Self { above: self.above * &other.below + &other.above * &self.below * sign, below: self.below * &other.below }
    }

    fn times(self, other: &Self) -> Self {
        Self { above: self.above * &other.above, below: self.below * &other.below }
    }

    fn whole(&self) -> Option<Dim> {
        self.above.exact_div(&self.below)
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn sum(&mut self) -> Option<Fraction> {
        let mut sum = self.product()?;
        while let Some((_, sign)) = [("+", 1), ("-", -1)].into_iter().find(|(token, _)| self.eat(token)) {
            sum = sum.plus(&self.product()?, sign);
        }
        Some(sum)
    }

    fn product(&mut self) -> Option<Fraction> {
        let mut left = self.signed()?;
        while let Some(operator) = ["*", "//", "/", "%"].into_iter().find(|token| self.eat(token)) {
            let right = self.signed()?;
            left = match operator {
                "*" => left.times(&right),
                "/" => Fraction { above: left.above * right.below, below: left.below * right.above },
                "//" => left.whole()?.floor_div(right.whole()?).into(),
                _ => left.whole()?.modulo(right.whole()?).into(),
            };
        }
        Some(left)
    }

    fn signed(&mut self) -> Option<Fraction> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= NESTING)?;
        let value = if self.eat("-") {
            self.signed().map(|value| Fraction { above: -&value.above, below: value.below })
        } else {
            self.power()
        };
        self.depth -= 1;
        value
    }

    fn power(&mut self) -> Option<Fraction> {
        let base = self.primary()?;
        if !self.eat("**") {
            return Some(base);
        }
        power(&base, &self.signed()?).map(Fraction::from)
    }

    fn primary(&mut self) -> Option<Fraction> {
        if self.eat("(") {
            return self.sum().filter(|_| self.eat(")"));
        }
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        self.rest = rest;
        if word.chars().next()?.is_numeric() {
            return Some(Dim::from(word.parse::<i64>().ok()?).into());
        }
        if !self.eat("(") {
            return Some(Dim::named(word).into());
        }
        let mut arguments = vec![self.sum()?];
        while self.eat(",") {
            arguments.push(self.sum()?);
        }
        call(&word.to_ascii_lowercase(), &arguments).filter(|_| self.eat(")"))
    }
}

/// SymPy's `srepr` spells even sums and numbers as calls: `Add(s0, Integer(1))`.
fn call(function: &str, arguments: &[Fraction]) -> Option<Fraction> {
    match (function, arguments) {
        ("add", _) => Some(arguments.iter().fold(Dim::ZERO.into(), |sum: Fraction, x| sum.plus(x, 1))),
        ("mul", _) => Some(arguments.iter().fold(Dim::ONE.into(), |product: Fraction, x| product.times(x))),
        ("rational" | "inttruediv", [a, b]) => Some(Fraction { above: a.whole()?, below: b.whole()? }),
        _ => whole_call(function, arguments).map(Fraction::from),
    }
}

fn power(base: &Fraction, exponent: &Fraction) -> Option<Dim> {
    let exponent = usize::try_from(exponent.whole()?.fixed()?).ok().filter(|&n| n <= FORMULA_SIZE)?;
    Some(std::iter::repeat_n(base.whole()?, exponent).product())
}

fn whole_call(function: &str, arguments: &[Fraction]) -> Option<Dim> {
    match (function, arguments) {
        ("integer", [x]) => x.whole(),
        ("pow" | "powbynatural", [base, exponent]) => power(base, exponent),
        ("trunctoint", [x]) => Some(x.above.trunc_div(&x.below)),
        ("floor" | "floortoint", [x]) => Some(x.above.floor_div(&x.below)),
        ("ceil" | "ceiling" | "ceiltoint", [x]) => Some(x.above.ceil_div(&x.below)),
        ("floordiv" | "cleandiv", [a, b]) => Some(a.whole()?.floor_div(b.whole()?)),
        ("ceildiv", [a, b]) => Some(a.whole()?.ceil_div(b.whole()?)),
        ("mod" | "pythonmod", [a, b]) => Some(a.whole()?.modulo(b.whole()?)),
        ("min", [first, rest @ ..]) => rest.iter().try_fold(first.whole()?, |least, x| Some(least.min(x.whole()?))),
        ("max", [first, rest @ ..]) => rest.iter().try_fold(first.whole()?, |most, x| Some(most.max(x.whole()?))),
        _ => None,
    }
}
