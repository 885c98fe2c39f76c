//! What names mean, in scopes that lie one inside the other.

use indexmap::IndexMap;
use opscope_ir::ValueId;
use rustc_hash::FxBuildHasher;

/// In the order of definition.
pub type Definitions = IndexMap<String, ValueId, FxBuildHasher>;

#[derive(Default)]
pub struct Names {
    outer: Vec<Definitions>,
    inner: Definitions,
}

impl Names {
    pub fn enter(&mut self) {
        self.outer.push(std::mem::take(&mut self.inner));
    }

    /// Gives what the scope defined.
    pub fn leave(&mut self) -> Definitions {
        std::mem::replace(&mut self.inner, self.outer.pop().unwrap_or_default())
    }

    pub fn define(&mut self, name: &str, value: ValueId) {
        self.inner.insert(name.to_owned(), value);
    }

    pub fn find(&self, name: &str) -> Option<ValueId> {
        self.outer.iter().chain([&self.inner]).rev().find_map(|scope| scope.get(name)).copied()
    }
}
