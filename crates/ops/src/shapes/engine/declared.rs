//! Holding what is inferred against the types that the file declares.

use super::{Engine, Reach};
use crate::shapes::{
    fact::{Fact, map_dims},
    stored,
};
use opscope_ir::{Diagnostic, Dim, NodeId, Subject, Type, ValueId};

impl Engine<'_> {
    pub(super) fn compare_with_stored(&mut self, node: NodeId, value: ValueId, fact: &mut Fact) {
        let stored = &self.model[value];
        let follows_contradiction = !self.contradicted.is_empty()
            && self.model[node].present_inputs().any(|input| self.contradicted.contains(&input));
        let comparable = self.frames.is_empty() && self.stored_lengths_apply && self.reach != Reach::Never;
        if comparable && stored::contradicts(&stored.ty, &fact.ty, &mut self.symbols) {
            self.contradicted.insert(value);
            if !follows_contradiction {
                let message = format!("'{}' is stored as {}, but inferred as {}", stored.name, stored.ty, fact.ty);
                self.diagnostics.push(Diagnostic::warning(Subject::Value(value), message));
            }
            return;
        } else if follows_contradiction && stored.ty == Type::Unknown {
            self.contradicted.insert(value);
        }
        self.fill_from_stored(value, fact);
    }

    /// Stored lengths inside a function fit only one of its calls.
    pub(super) fn fill_from_stored(&mut self, value: ValueId, fact: &mut Fact) {
        let stored = &self.model[value].ty;
        if matches!(stored, Type::Unknown) || fact.is_complete() {
            return;
        }
        if self.stored_lengths_apply && self.frames.is_empty() {
            fact.ty = stored::fill(stored, &fact.ty, &mut self.symbols);
        } else {
            self.fill_without_lengths(value, fact);
        }
    }

    pub(super) fn fill_without_lengths(&mut self, value: ValueId, fact: &mut Fact) {
        fact.ty = stored::fill(&map_dims(&self.model[value].ty, &mut |_| Dim::UNKNOWN), &fact.ty, &mut self.symbols);
    }
}
