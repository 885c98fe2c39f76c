//! The canonical form of a formula, and its sums and products.

use std::{cmp::Ordering, sync::Arc};

use smallvec::{SmallVec, smallvec};

use super::{Dim, Length};
use crate::limits::FORMULA_SIZE;

/// Has at least one term. Terms are sorted, distinct and not zero.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Polynomial {
    pub terms: Terms,
    pub constant: i64,
    pub size: usize,
}

pub(super) type Terms = SmallVec<[Term; 1]>;
pub(super) type Factors = SmallVec<[Atom; 2]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term {
    /// Sorted; a power repeats its atom.
    pub factors: Factors,
    pub coefficient: i64,
}

/// What a polynomial treats as a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Atom {
    Symbol {
        name: Arc<str>,
        may_be_zero: bool,
    },
    /// The first, divided by the second and rounded down.
    Quotient(Arc<[Operand; 2]>),
    Extreme(Extreme, Arc<[Operand]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Extreme {
    Min,
    Max,
}

/// A [`Dim`] that sorts by spelling. `Dim` itself does not, lest that be mistaken for the order of values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand(pub Dim);

impl Ord for Operand {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.0.cmp(&other.0.0)
    }
}

impl PartialOrd for Operand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::ops::Deref for Operand {
    type Target = Dim;

    fn deref(&self) -> &Dim {
        &self.0
    }
}

impl Atom {
    fn size(&self) -> usize {
        let operands: &[Operand] = match self {
            Self::Symbol { .. } => &[],
            Self::Quotient(operands) => &**operands,
            Self::Extreme(_, operands) => operands,
        };
        1 + operands.iter().map(|operand| operand.size()).sum::<usize>()
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Self {
        Term { factors: smallvec![atom], coefficient: 1 }.into()
    }
}

impl From<Term> for Dim {
    fn from(term: Term) -> Self {
        if term.factors.is_empty() { term.coefficient.into() } else { Self::from_sorted(smallvec![term], 0) }
    }
}

impl Dim {
    pub(super) fn polynomial(&self) -> Option<&Polynomial> {
        match &self.0 {
            Length::Formula(polynomial) => Some(polynomial),
            _ => None,
        }
    }

    pub(super) fn terms(&self) -> &[Term] {
        self.polynomial().map_or(&[], |polynomial| &polynomial.terms)
    }

    /// The term without symbols; `None` if unknown.
    pub(super) fn constant(&self) -> Option<i64> {
        self.fixed().or_else(|| Some(self.polynomial()?.constant))
    }

    pub(super) fn as_atom(&self) -> Option<&Atom> {
        match (self.terms(), self.constant()?) {
            ([Term { factors, coefficient: 1 }], 0) if factors.len() == 1 => factors.first(),
            _ => None,
        }
    }

    pub(super) fn from_sorted(terms: Terms, constant: i64) -> Self {
        match terms.iter().flat_map(|term| &term.factors).map(Atom::size).sum() {
            0 => constant.into(),
            size if size > FORMULA_SIZE => Self::UNKNOWN,
            size => Self(Length::Formula(Arc::new(Polynomial { terms, constant, size }))),
        }
    }

    /// Sorts terms, highest degree first, and gathers like ones. Long division relies on this order.
    pub(super) fn from_terms(mut terms: Terms, mut constant: i64) -> Option<Self> {
        terms.sort_unstable_by(|a, b| b.factors.len().cmp(&a.factors.len()).then_with(|| a.factors.cmp(&b.factors)));
        let mut gathered = Terms::new();
        for term in terms {
            match gathered.last_mut() {
                _ if term.factors.is_empty() => constant = constant.checked_add(term.coefficient)?,
                Some(last) if last.factors == term.factors => {
                    last.coefficient = last.coefficient.checked_add(term.coefficient)?;
                }
                _ => gathered.push(term),
            }
        }
        gathered.retain(|term| term.coefficient != 0);
        Some(Self::from_sorted(gathered, constant))
    }

    /// `self + other * factor`.
    pub(super) fn plus_multiple(&self, other: &Self, factor: i64) -> Option<Self> {
        let constant = self.constant()?.checked_add(other.constant()?.checked_mul(factor)?)?;
        match (self.fixed(), other.fixed()) {
            (Some(_), Some(_)) => return Some(constant.into()),
            (_, Some(0)) => return Some(self.clone()),
            (Some(0), _) if factor == 1 => return Some(other.clone()),
            _ => {}
        }
        let mut terms: Terms = self.terms().iter().cloned().collect();
        other.push_scaled(factor, &mut terms)?;
        Self::from_terms(terms, constant)
    }

    pub(super) fn times(&self, other: &Self) -> Option<Self> {
        match (self.fixed(), other.fixed()) {
            (Some(a), Some(b)) => return a.checked_mul(b).map(Self::from),
            (Some(0), _) | (_, Some(0)) => return Some(Self::ZERO),
            (Some(1), _) => return Some(other.clone()),
            (_, Some(1)) => return Some(self.clone()),
            _ if self.terms().len() * other.terms().len() > FORMULA_SIZE => return None,
            _ => {}
        }
        let (own_constant, other_constant) = (self.constant()?, other.constant()?);
        let mut terms = Terms::new();
        self.push_scaled(other_constant, &mut terms)?;
        other.push_scaled(own_constant, &mut terms)?;
        for a in self.terms() {
            for b in other.terms() {
                let mut factors: Factors = a.factors.iter().chain(&b.factors).cloned().collect();
                factors.sort_unstable();
                terms.push(Term { factors, coefficient: a.coefficient.checked_mul(b.coefficient)? });
            }
        }
        Self::from_terms(terms, own_constant.checked_mul(other_constant)?)
    }

    fn push_scaled(&self, factor: i64, terms: &mut Terms) -> Option<()> {
        for term in self.terms().iter().filter(|_| factor != 0) {
            terms.push(Term { factors: term.factors.clone(), coefficient: term.coefficient.checked_mul(factor)? });
        }
        Some(())
    }
}
