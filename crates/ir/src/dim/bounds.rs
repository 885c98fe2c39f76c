//! What can be proved about the values of formulas.

use super::{
    Dim,
    polynomial::{Atom, Extreme, Term},
};

/// How many cases one proof may look at.
const PROOF_STEPS: u32 = 24;

impl Dim {
    pub fn lower_bound(&self) -> Option<i64> {
        Some(self.interval().low).filter(|&low| low != BELOW_ALL).and_then(|low| low.try_into().ok())
    }

    pub fn upper_bound(&self) -> Option<i64> {
        Some(self.interval().high).filter(|&high| high != ABOVE_ALL).and_then(|high| high.try_into().ok())
    }

    /// Whether `self <= other` is proved for all sizes.
    pub fn at_most(&self, other: &Dim) -> bool {
        match (self.fixed(), other.fixed()) {
            (Some(a), Some(b)) => a <= b,
            _ if self == other => self.is_known(),
            _ => self.interval().high <= other.interval().low || (other - self).is_natural(&mut { PROOF_STEPS }),
        }
    }

    /// Whether `self < other`, if that is the same at all sizes.
    pub fn less_than(&self, other: &Dim) -> Option<bool> {
        if other.at_most(self) { Some(false) } else { (self + 1).at_most(other).then_some(true) }
    }

    /// Whether the values are equal, if that is the same at all sizes.
    pub fn equals(&self, other: &Dim) -> Option<bool> {
        if self == other {
            return self.is_known().then_some(true);
        }
        let (own, others) = (self.interval(), other.interval());
        let apart = own.high < others.low || others.high < own.low;
        (apart || (self + 1).at_most(other) || (other + 1).at_most(self)).then_some(false)
    }

    /// Tries to prove `self >= 0`, by intervals and then by opening one `min`, `max` or quotient.
    fn is_natural(&self, steps: &mut u32) -> bool {
        let Interval { low, high } = self.interval();
        if low >= 0 || high < 0 || *steps == 0 {
            return low >= 0;
        }
        *steps -= 1;
        self.terms().iter().any(|term| {
            let (scale, rest) = (term.coefficient, || self - term.clone());
            match &term.factors[..] {
                [Atom::Extreme(kind, operands)] => {
                    let rest = rest();
                    let mut cases = operands.iter().map(|operand| (&**operand * scale + &rest).is_natural(steps));
                    if (*kind == Extreme::Min) == (scale > 0) {
                        cases.all(|holds| holds)
                    } else {
                        cases.any(|holds| holds)
                    }
                }
                // `k * (x // k)` lies between `x - k + 1` and `x`, and `k * self` is a multiple of `k`.
                [Atom::Quotient(pair)] => pair[1].fixed().is_some_and(|k| {
                    let least = if scale > 0 { &*pair[0] - (k - 1) } else { pair[0].0.clone() };
                    (rest() * k + least * scale + (k - 1)).is_natural(steps)
                }),
                _ => false,
            }
        })
    }

    fn interval(&self) -> Interval {
        let Some(constant) = self.constant() else { return Interval::ALL };
        self.terms().iter().map(Term::interval).fold(Interval::only(constant), Interval::plus)
    }
}

const BELOW_ALL: i128 = -ABOVE_ALL;
/// Stands for infinity. Finite ends are kept within `i64`, so that no sum or product of two overflows.
const ABOVE_ALL: i128 = i128::MAX;

#[derive(Clone, Copy)]
struct Interval {
    low: i128,
    high: i128,
}

impl Interval {
    const ALL: Self = Self { low: BELOW_ALL, high: ABOVE_ALL };

    fn only(value: i64) -> Self {
        Self { low: value.into(), high: value.into() }
    }

    fn widened(low: i128, high: i128) -> Self {
        let (least, most) = (i128::from(i64::MIN), i128::from(i64::MAX));
        Self {
            low: if low < least { BELOW_ALL } else { low.min(most) },
            high: if high > most { ABOVE_ALL } else { high.max(least) },
        }
    }

    fn plus(self, other: Self) -> Self {
        Self::widened(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    fn times(self, other: Self) -> Self {
        let corners = [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)];
        let [a, b, c, d] = corners.map(|(x, y)| x.saturating_mul(y));
        Self::widened(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}

impl Term {
    fn interval(&self) -> Interval {
        self.factors.iter().map(Atom::interval).fold(Interval::only(self.coefficient), Interval::times)
    }
}

impl Atom {
    fn interval(&self) -> Interval {
        match self {
            Self::Symbol { may_be_zero, .. } => Interval { low: (!may_be_zero).into(), high: ABOVE_ALL },
            Self::Quotient(pair) => {
                let (above, below) = (pair[0].interval(), pair[1].interval());
                let divide = |end: i128| if end.abs() == ABOVE_ALL { end } else { end.div_euclid(below.low) };
                match pair[1].fixed() {
                    Some(_) => Interval { low: divide(above.low), high: divide(above.high) },
                    None if below.low >= 0 => Interval { low: above.low.min(0), high: above.high.max(0) },
                    None => Interval::ALL,
                }
            }
            Self::Extreme(kind, operands) => {
                let pick = if *kind == Extreme::Min { i128::min } else { i128::max };
                let join = |a: Interval, b: Interval| Interval { low: pick(a.low, b.low), high: pick(a.high, b.high) };
                operands.iter().map(|operand| operand.interval()).reduce(join).unwrap_or(Interval::ALL)
            }
        }
    }
}
