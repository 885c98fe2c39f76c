//! Unique names for formats that join nodes by name.

use std::borrow::Cow;

use opscope_ir::{EntityRef, GraphId, Model, SecondaryMap, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The graphs and values that a model uses, and a name for each value that no other has.
pub(crate) struct Labels<'a> {
    /// The main graph, its bodies, then each function with its bodies.
    pub graphs: Vec<GraphId>,
    pub values: Vec<ValueId>,
    positions: SecondaryMap<GraphId, usize>,
    labels: SecondaryMap<ValueId, Cow<'a, str>>,
}

impl<'a> Labels<'a> {
    pub fn new(model: &'a Model) -> Self {
        let functions = model.functions.values().flat_map(|function| {
            let defaults = function.attributes.iter().flat_map(|attribute| attribute.value.graphs());
            [function.graph].into_iter().chain(defaults)
        });
        let graphs: Vec<_> =
            [GraphId::MAIN].into_iter().chain(functions).flat_map(|root| model.graphs_within(root)).collect();
        let mut positions = SecondaryMap::new();
        let mut used = vec![false; model.values.len()];
        for (position, &graph) in graphs.iter().enumerate() {
            positions[graph] = position;
            mentioned(model, graph).for_each(|value| used[value.index()] = true);
        }
        let mut values: Vec<_> = model.values.keys().filter(|value| used[value.index()]).collect();
        values.sort_by_key(|&value| positions[model[value].graph]);
        let mut labels = SecondaryMap::with_capacity(model.values.len());
        for (&value, label) in values.iter().zip(distinct(values.iter().map(|&value| model[value].name.as_str()))) {
            labels[value] = label;
        }
        Self { graphs, values, positions, labels }
    }

    /// A graph's index in [`graphs`](Self::graphs).
    pub fn position(&self, graph: GraphId) -> usize {
        self.positions[graph]
    }

    pub fn of(&self, value: ValueId) -> &str {
        &self.labels[value]
    }
}

/// The values that a graph names, some of them more than once.
pub(crate) fn mentioned(model: &Model, graph: GraphId) -> impl Iterator<Item = ValueId> + '_ {
    let graph = &model[graph];
    let slots = graph.nodes.iter().flat_map(|&node| model[node].present_inputs().chain(model[node].present_outputs()));
    graph.inputs.iter().chain(&graph.weights).copied().chain(slots).chain(graph.outputs.iter().copied())
}

/// The names, with `#2`, `#3`… after those that repeat an earlier one, and `#1`, `#2`… for empty ones.
pub(crate) fn distinct<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Cow<'a, str>> {
    let given: FxHashSet<_> = names.clone().collect();
    let mut counts = FxHashMap::<&str, usize>::with_capacity_and_hasher(given.len(), Default::default());
    let label = |name: &'a str| {
        let count = counts.entry(name).or_default();
        loop {
            *count += 1;
            if *count == 1 && !name.is_empty() {
                return Cow::Borrowed(name);
            }
            let numbered = format!("{name}#{count}");
            if !given.contains(numbered.as_str()) {
                return Cow::Owned(numbered);
            }
        }
    };
    names.map(label).collect()
}
