//! Finding nodes and values by the names that other programs have for them.

use opscope_ir::{Model, NodeId, ValueId};
use rustc_hash::FxHashMap;

use crate::{Control, Error, styled::numbers::grouped};

const NAMES_SHOWN: usize = 5;

pub struct Names<'a> {
    pub model: &'a Model,
    nodes: FxHashMap<&'a str, NodeId>,
    values: FxHashMap<&'a str, ValueId>,
}

impl<'a> Names<'a> {
    /// A repeated name means its first bearer.
    pub fn new(model: &'a Model) -> Self {
        let nodes = model.nodes.iter().rev().map(|(id, node)| (&*node.name, id));
        let values = model.values.iter().rev().map(|(id, value)| (&*value.name, id));
        let (mut nodes, mut values): (FxHashMap<_, _>, FxHashMap<_, _>) = (nodes.collect(), values.collect());
        nodes.remove("");
        values.remove("");
        Self { model, nodes, values }
    }

    /// A node by its own name, or else by that of a result.
    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.nodes.get(name).copied().or_else(|| self.model[self.value(name)?].producer())
    }

    pub fn is_node(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<ValueId> {
        self.values.get(name).copied()
    }

    /// Adds advice for a file in which no name matches.
    pub fn advise(&self, error: Error) -> Error {
        let example = self.model.nodes.values().map(|node| &node.name).find(|name| !name.is_empty());
        let example = example.map(|name| format!(", such as {name:?}")).unwrap_or_default();
        error.pointing_to("", Control::ListNodes, format!(" lists the model's names{example}"))
    }
}

/// `a, b, c, d, e and 7 more`
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {} more", shown.join(", "), grouped(rest as u64)),
    }
}
