//! The smaller and the larger of two lengths.

use super::{
    Dim,
    polynomial::{Atom, Extreme, Operand},
};

impl Dim {
    pub fn min(&self, other: impl Into<Dim>) -> Dim {
        self.extreme(Extreme::Min, &other.into())
    }

    pub fn max(&self, other: impl Into<Dim>) -> Dim {
        self.extreme(Extreme::Max, &other.into())
    }

    pub(super) fn extreme(&self, kind: Extreme, other: &Dim) -> Dim {
        let beats = |a: &Dim, b: &Dim| if kind == Extreme::Min { a.at_most(b) } else { b.at_most(a) };
        if !self.is_known() || !other.is_known() {
            return Self::UNKNOWN;
        } else if beats(self, other) {
            return self.clone();
        } else if beats(other, self) {
            return other.clone();
        }
        let mut kept = self.operands(kind);
        for operand in other.operands(kind) {
            if !kept.iter().any(|rival| beats(rival, &operand)) {
                kept.retain(|rival| !beats(&operand, rival));
                kept.push(operand);
            }
        }
        kept.sort_unstable();
        if let [only] = &kept[..] { only.0.clone() } else { Atom::Extreme(kind, kept.into()).into() }
    }

    fn operands(&self, kind: Extreme) -> Vec<Operand> {
        match self.as_atom() {
            Some(Atom::Extreme(own, operands)) if *own == kind => operands.to_vec(),
            _ => vec![Operand(self.clone())],
        }
    }
}
