//! Leaves chosen operators out of a view, and joins their wires.

use opscope_ir::{Model, OpId, SecondaryMap};
use rustc_hash::FxHashSet;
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
        let mut onward = vec![Vec::new(); gone.len()];
        for wire in view.wires.extract_if(.., |wire| gone[wire.from as usize]) {
            onward[wire.from as usize].extend(wire.to);
        }
        let mut kept = 0;
        let places: Vec<u32> = gone.iter().map(|&gone| (kept, kept += u32::from(!gone)).0).collect();
        for wire in &mut view.wires {
            let mut seen: FxHashSet<u32> = wire.to.iter().copied().collect();
            let mut next = 0;
            while let Some(&card) = wire.to.get(next) {
                wire.to.extend(onward[card as usize].iter().filter(|&&card| seen.insert(card)));
                next += 1;
            }
            wire.to = wire.to.iter().filter(|&&card| !gone[card as usize]).map(|&card| places[card as usize]).collect();
            wire.from = places[wire.from as usize];
        }
        view.sequence.clear();
        view.wires.retain(|wire| !wire.to.is_empty());
        let count: usize = view.cards.extract_if(.., |card| goes(&card.subject)).map(|card| card.operators).sum();
        view.folded += count;
        view.left_out += count;
        if count > 0 {
            view.footnotes.push(format!("Left out: {} ({})", counted(count as u64, "operator"), self.names.join(", ")));
        }
        view
    }
}
