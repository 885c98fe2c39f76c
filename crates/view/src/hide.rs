//! Leaves chosen operators out of a view, and joins their wires.

use opscope_ir::{Model, OpId, SecondaryMap};
use wildmatch::WildMatch;

use crate::{NoMatch, Subject, View, numbers::counted};

/// The operators to leave out.
#[derive(Clone, Default)]
pub struct Hidden {
    ops: SecondaryMap<OpId, bool>,
    names: Vec<String>,
}

impl Hidden {
    /// Each pattern is an operator's name, with or without its domain, or several with commas between.
    pub fn new(model: &Model, patterns: &[String]) -> Result<Self, NoMatch> {
        let mut hidden = Self::default();
        for name in patterns.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty()) {
            let pattern = WildMatch::new_case_insensitive(name);
            let operators = model.operators().iter();
            let mut matching =
                operators.filter(|(_, op)| pattern.matches(&op.name) || pattern.matches(&op.key)).peekable();
            if matching.peek().is_none() {
                return Err(NoMatch::new("operator", name, model.operators().values().map(|op| op.name.as_str())));
            }
            matching.for_each(|(id, _)| hidden.ops[id] = true);
            hidden.names.push(crate::legible(name, 32));
        }
        Ok(hidden)
    }

    pub fn apply(&self, model: &Model, mut view: View) -> View {
        if self.names.is_empty() {
            return view;
        }
        let goes = |subject: &Subject| matches!(*subject, Subject::Node(node) if self.ops[model[node].op]);
        let gone: Vec<bool> = view.cards.iter().map(|card| goes(&card.subject)).collect();
        let count: usize = view.bypass(&gone).iter().map(|card| card.operators).sum();
        view.folded += count;
        view.left_out += count;
        if count > 0 {
            view.footnotes.push(format!("Left out: {} ({})", counted(count as u64, "operator"), self.names.join(", ")));
        }
        view
    }
}
