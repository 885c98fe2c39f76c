//! What the code can assign to, with a journal so that a branch's assignments can be collected and undone.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::torchscript::program::Var;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place<'a> {
    /// A variable of one call.
    Local(u32, &'a str),
    /// An attribute of a stored instance.
    Attribute(usize, &'a str),
    /// A list, dictionary or object after its latest change. Later readers take that, and so depend on the change.
    Contents(Var),
}

/// Each place with its last value, in order of first assignment.
pub type Changes<'a> = Vec<(Place<'a>, Var)>;

#[derive(Default)]
pub struct State<'a> {
    values: FxHashMap<Place<'a>, Var>,
    /// Each assignment, with the value before it.
    journal: Vec<(Place<'a>, Option<Var>)>,
}

impl<'a> State<'a> {
    pub fn get(&self, place: Place<'a>) -> Option<Var> {
        let unchanged = if let Place::Contents(var) = place { Some(var) } else { None };
        self.values.get(&place).copied().or(unchanged)
    }

    pub fn latest(&self, var: Var) -> Var {
        self.get(Place::Contents(var)).unwrap_or(var)
    }

    pub fn set(&mut self, place: Place<'a>, var: Var) {
        self.journal.push((place, self.values.insert(place, var)));
    }

    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    /// Goes back to a mark, and returns what had changed since.
    pub fn undo(&mut self, mark: usize) -> Changes<'a> {
        let mut seen = FxHashSet::default();
        let firsts = self.journal.drain(mark..).filter(|(place, _)| seen.insert(*place));
        let restore = |(place, before)| match before {
            Some(before) => Some((place, self.values.insert(place, before)?)),
            None => Some((place, self.values.remove(&place)?)),
        };
        firsts.filter_map(restore).collect()
    }
}
