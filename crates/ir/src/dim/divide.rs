//! Integer division.

use std::sync::Arc;

use super::{
    Dim,
    polynomial::{Atom, Factors, Operand, Term, Terms},
};
use crate::limits::FORMULA_SIZE;

impl Dim {
    /// Python's `//`.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        match divisor.fixed() {
            _ if !self.is_known() || !divisor.is_known() => None,
            Some(0) => None,
            Some(1) => Some(self.clone()),
            Some(number @ ..0) => number.checked_neg().map(|positive| (-self).floor_div(positive)),
            Some(number) => self.over_number(number),
            None => self.exact_div(&divisor).or_else(|| self.over_formula(&divisor)),
        }
        .unwrap_or_default()
    }

    /// Division that rounds up.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        if divisor.lower_bound() >= Some(0) {
            (self + &divisor - 1).floor_div(divisor)
        } else {
            -&(-self).floor_div(divisor)
        }
    }

    /// Division that rounds towards zero, as in C.
    pub fn trunc_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        if let Some(quotient) = self.exact_div(&divisor) {
            quotient
        } else if Self::ZERO.at_most(&divisor) {
            self.max(0).floor_div(&divisor) - (-self).max(0).floor_div(&divisor)
        } else if divisor.at_most(&Self::ZERO) && Self::ZERO.at_most(&-&divisor) {
            -&self.trunc_div(-&divisor)
        } else {
            Self::UNKNOWN
        }
    }

    /// Python's `%`.
    pub fn modulo(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    /// The quotient, if the division leaves no remainder at any size.
    pub fn exact_div(&self, divisor: &Dim) -> Option<Dim> {
        if let (Some(a), Some(b)) = (self.fixed(), divisor.fixed()) {
            return (a.checked_rem(b)? == 0).then(|| (a / b).into());
        }
        let lead = divisor.leading_term()?;
        let (mut rest, mut quotient) = (self.clone(), Self::ZERO);
        for _ in 0..FORMULA_SIZE {
            if rest == Self::ZERO {
                return Some(quotient);
            }
            let step = Self::from(rest.leading_term()?.over(&lead)?);
            rest = rest - &step * divisor;
            quotient = quotient + step;
        }
        None
    }

    fn leading_term(&self) -> Option<Term> {
        self.all_terms().next()
    }

    /// The terms, and the constant as one more.
    fn all_terms(&self) -> impl Iterator<Item = Term> {
        let constant = self.constant().filter(|&constant| constant != 0);
        self.terms().iter().cloned().chain(constant.map(|coefficient| Term { factors: Factors::new(), coefficient }))
    }

    /// Takes whole multiples of a positive divisor out of the quotient, and reduces what stays.
    fn over_number(&self, divisor: i64) -> Option<Dim> {
        let constant = self.constant()?;
        let (mut whole, mut rest): (Terms, Terms) =
            self.terms().iter().cloned().partition(|term| term.coefficient % divisor == 0);
        whole.iter_mut().for_each(|term| term.coefficient /= divisor);
        let whole = Self::from_sorted(whole, constant.div_euclid(divisor));
        if rest.is_empty() {
            return Some(whole);
        }
        let common = rest.iter().fold(divisor, |common, term| gcd(common, term.coefficient));
        rest.iter_mut().for_each(|term| term.coefficient /= common);
        let (rest, divisor) = (Self::from_sorted(rest, constant.rem_euclid(divisor) / common), divisor / common);
        Some(whole + rest.merge_quotients(divisor).unwrap_or_else(|| quotient(rest, divisor.into())))
    }

    /// `(x // a + y) // b` is `(x + a*y) // (a*b)`, which keeps a chain of strided layers short.
    fn merge_quotients(&self, divisor: i64) -> Option<Dim> {
        self.terms().iter().find_map(|term| match (&term.factors[..], term.coefficient) {
            ([Atom::Quotient(pair)], 1) => {
                let inner = pair[1].fixed()?;
                ((self - term.clone()) * inner + &*pair[0]).over_number(inner.checked_mul(divisor)?)
            }
            _ => None,
        })
    }

    /// Cancels what all terms above and below have in common.
    fn over_formula(&self, divisor: &Dim) -> Option<Dim> {
        let common = self.all_terms().chain(divisor.all_terms()).reduce(|a, b| a.common(&b))?.into();
        let (above, below) = (self.exact_div(&common)?, divisor.exact_div(&common)?);
        Some(if below.fixed().is_some() { above.floor_div(below) } else { quotient(above, below) })
    }
}

fn quotient(above: Dim, below: Dim) -> Dim {
    if !above.is_known() || !below.is_known() {
        return Dim::UNKNOWN;
    }
    let quotient = Dim::from(Atom::Quotient(Arc::new([Operand(above), Operand(below)])));
    match quotient.lower_bound() {
        Some(only) if quotient.upper_bound() == Some(only) => only.into(),
        _ => quotient,
    }
}

impl Term {
    fn over(mut self, divisor: &Term) -> Option<Term> {
        for atom in &divisor.factors {
            self.factors.remove(self.factors.iter().position(|own| own == atom)?);
        }
        let exact = self.coefficient.checked_rem(divisor.coefficient)? == 0;
        exact.then(|| Term { factors: self.factors, coefficient: self.coefficient / divisor.coefficient })
    }

    fn common(mut self, other: &Term) -> Term {
        let mut unmatched = other.factors.clone();
        self.factors.retain(|atom| unmatched.iter().position(|a| a == atom).map(|at| unmatched.remove(at)).is_some());
        Term { factors: self.factors, coefficient: gcd(self.coefficient, other.coefficient) }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    i64::try_from(a).unwrap_or(1)
}
