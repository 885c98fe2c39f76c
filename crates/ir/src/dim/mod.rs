//! The length of one axis, and exact integer algebra over lengths.
//!
//! Formulas are polynomials in a canonical form, so equal ones usually compare equal. Arithmetic never fails: a
//! result that overflows or outgrows [`FORMULA_SIZE`](crate::limits::FORMULA_SIZE) is unknown.

mod bounds;
mod divide;
mod extremes;
mod parse;
mod polynomial;
mod print;

use std::{
    iter::{Product, Sum},
    ops::{Add, Mul, Neg, Sub},
    sync::Arc,
};

use polynomial::{Atom, Extreme, Polynomial, Term};
pub use print::identifier;

/// An integer: a number, a formula over named dimensions, or unknown.
///
/// `==` compares spelling, so two unknowns are `==`; [`equals`](Self::equals) compares values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dim(Length);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Length {
    #[default]
    Unknown,
    Formula(Arc<Polynomial>),
    Fixed(i64),
}

impl Dim {
    pub const UNKNOWN: Self = Self(Length::Unknown);
    pub const ZERO: Self = Self(Length::Fixed(0));
    pub const ONE: Self = Self(Length::Fixed(1));

    /// A dimension of at least 1, which keeps the file's spelling. [`parse`](Self::parse) reads a formula in a name.
    pub fn named(text: &str) -> Self {
        Atom::Symbol { name: text.into(), may_be_zero: false }.into()
    }

    /// A named count that, unlike a [`named`](Self::named) dimension, may be 0.
    pub fn count(name: &str) -> Self {
        Atom::Symbol { name: name.into(), may_be_zero: true }.into()
    }

    #[inline]
    pub fn fixed(&self) -> Option<i64> {
        match self.0 {
            Length::Fixed(length) => Some(length),
            _ => None,
        }
    }

    #[inline]
    pub fn is_known(&self) -> bool {
        !matches!(self.0, Length::Unknown)
    }

    /// The name, if this is a bare symbol.
    pub fn name(&self) -> Option<&str> {
        match self.as_atom()? {
            Atom::Symbol { name, .. } => Some(name),
            _ => None,
        }
    }

    /// How many symbols and operations the formula has; 0 for a number.
    pub fn size(&self) -> usize {
        self.polynomial().map_or(0, |polynomial| polynomial.size)
    }

    /// Whether any symbol passes the test. All are visited, with repeats, until one does.
    pub fn mentions<'a>(&'a self, test: &mut impl FnMut(&'a str) -> bool) -> bool {
        self.terms().iter().flat_map(|term| &term.factors).any(|atom| match atom {
            Atom::Symbol { name, .. } => test(name),
            Atom::Quotient(operands) => operands.iter().any(|operand| operand.mentions(test)),
            Atom::Extreme(_, operands) => operands.iter().any(|operand| operand.mentions(test)),
        })
    }

    /// The names of the symbols, each once.
    pub fn symbols(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.mentions(&mut |name| {
            if !names.contains(&name) {
                names.push(name);
            }
            false
        });
        names
    }

    /// Replaces the symbols for which `replacement` has a value.
    pub fn substitute(&self, replacement: &impl Fn(&str) -> Option<Dim>) -> Dim {
        let Some(polynomial) = self.polynomial() else { return self.clone() };
        let replace = |atom: &Atom| match atom {
            Atom::Symbol { name, .. } => replacement(name).unwrap_or_else(|| atom.clone().into()),
            Atom::Quotient(pair) => pair[0].substitute(replacement).floor_div(pair[1].substitute(replacement)),
            Atom::Extreme(kind, operands) => {
                let operands = operands.iter().map(|operand| operand.substitute(replacement));
                operands.reduce(|a, b| a.extreme(*kind, &b)).unwrap_or_default()
            }
        };
        let term = |term: &Term| term.factors.iter().map(replace).product::<Dim>() * term.coefficient;
        polynomial.terms.iter().map(term).sum::<Dim>() + polynomial.constant
    }

    /// The value with each symbol at the given size; `None` if unknown.
    pub fn estimate(&self, size: &impl Fn(&str) -> f64) -> Option<f64> {
        let atom = |atom: &Atom| match atom {
            Atom::Symbol { name, .. } => Some(size(name)),
            Atom::Quotient(pair) => Some((pair[0].estimate(size)? / pair[1].estimate(size)?).floor()),
            Atom::Extreme(kind, operands) => {
                let pick = if *kind == Extreme::Min { f64::min } else { f64::max };
                operands.iter().filter_map(|operand| operand.estimate(size)).reduce(pick)
            }
        };
        let term =
            |term: &Term| Some(term.coefficient as f64 * term.factors.iter().map(atom).product::<Option<f64>>()?);
        Some(self.constant()? as f64 + self.terms().iter().map(term).sum::<Option<f64>>()?).filter(|x| x.is_finite())
    }
}

impl From<i64> for Dim {
    #[inline]
    fn from(length: i64) -> Self {
        Self(Length::Fixed(length))
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                let ($a, $b) = (self, &other.into());
                $body.unwrap_or_default()
            }
        }

        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                (&self).$method(other)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.plus_multiple(b, 1);
    Sub sub |a, b| a.plus_multiple(b, -1);
    Mul mul |a, b| a.times(b);
}

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        self * -1
    }
}

impl<T: Into<Dim>> Sum<T> for Dim {
    fn sum<I: Iterator<Item = T>>(dims: I) -> Self {
        dims.fold(Self::ZERO, Add::add)
    }
}

impl<T: Into<Dim>> Product<T> for Dim {
    fn product<I: Iterator<Item = T>>(dims: I) -> Self {
        // Numbers are gathered apart, because that allocates nothing.
        let (numbers, formulas) = dims.map(Into::into).fold((Self::ONE, Self::ONE), |(numbers, formulas), dim: Dim| {
            if dim.fixed().is_some() { (numbers * dim, formulas) } else { (numbers, formulas * dim) }
        });
        formulas * numbers
    }
}
