//! Finding values by name. A body sees the names of the graphs around it, and a name may be used before it is defined.

use indexmap::IndexMap;
use opscope_ir::{GraphId, Model, Origin, ValueId};
use rustc_hash::FxBuildHasher;

use super::text;

#[derive(Default)]
pub struct Names<'a> {
    /// From the outermost graph to the one being read.
    levels: Vec<Level<'a>>,
}

struct Level<'a> {
    graph: GraphId,
    /// Its table is a third the size of a plain map's, and misses the cache less.
    values: IndexMap<&'a [u8], ValueId, FxBuildHasher>,
    /// The names that were used before anything defined them.
    awaited: Vec<(&'a [u8], ValueId)>,
}

impl<'a> Names<'a> {
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    pub fn enter(&mut self, graph: GraphId, capacity: usize) {
        let values = IndexMap::with_capacity_and_hasher(capacity, FxBuildHasher);
        self.levels.push(Level { graph, values, awaited: Vec::new() });
    }

    /// What a body still lacks, the graph around it may yet define.
    pub fn leave(&mut self, model: &mut Model) {
        let (Some(body), Some(outer)) = (self.levels.pop(), self.levels.last_mut()) else { return };
        for (name, value) in body.awaited {
            if matches!(model[value].origin, Origin::Undefined) {
                model[value].graph = outer.graph;
                outer.values.insert(name, value);
                outer.awaited.push((name, value));
            }
        }
    }

    pub fn local(&self, name: &[u8]) -> Option<ValueId> {
        self.levels.last()?.values.get(name).copied()
    }

    /// Gives `name` a new meaning in the current graph and returns the old one.
    pub fn bind(&mut self, name: &'a [u8], value: ValueId) -> Option<ValueId> {
        self.current().values.insert(name, value)
    }

    pub fn resolve(&mut self, name: &'a [u8], model: &mut Model) -> ValueId {
        if let Some(&value) = self.levels.iter().rev().find_map(|level| level.values.get(name)) {
            return value;
        }
        let level = self.current();
        let value = model.add_value(level.graph, text(name));
        level.values.insert(name, value);
        level.awaited.push((name, value));
        value
    }

    /// The value for a node's result, and whether the name was already defined.
    pub fn define(&mut self, name: &'a [u8], model: &mut Model) -> (ValueId, bool) {
        let level = self.current();
        let fresh = model.values.next_key();
        let value = level.values.entry(name).or_insert(fresh);
        let taken = *value != fresh && !matches!(model[*value].origin, Origin::Undefined);
        if taken || *value == fresh {
            *value = model.add_value(level.graph, text(name));
        }
        // Claimed at once, in case the same node names it again.
        model[*value].origin = Origin::Node { node: model.nodes.next_key(), slot: 0 };
        (*value, taken)
    }

    fn current(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("names are only used inside a graph")
    }
}
