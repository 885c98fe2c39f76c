//! The numbers and names that onnxruntime gives a graph's nodes as it loads them.
//!
//! It makes weights of the constants, and numbers the rest in file order. Then it inlines the calls of functions, one
//! level at a time, and what they held takes the next numbers.

use std::{borrow::Cow, collections::VecDeque, iter::Peekable, slice};

use opscope_ir::{GraphId, Model, NodeId, Owner, ValueId};
use opscope_passes::inline::Inlined;
use rustc_hash::{FxHashMap, FxHashSet};

use super::vocabulary::{INLINED, UNIQUE};

/// Its nodes are those of the model with its functions expanded.
#[derive(Default)]
pub struct Numbering<'a> {
    /// By number, with the name that the file gives each. A call leaves a gap.
    pub nodes: Vec<Option<(NodeId, &'a str)>>,
    /// How many of them were in the graph before anything was inlined.
    pub own: usize,
    /// A value's name stands for its producer, unless a node has the same.
    pub names: FxHashMap<Cow<'a, str>, NodeId>,
}

/// What is directly in a graph, or in one call of a function.
#[derive(Default)]
struct Level<'a> {
    items: Vec<Item<'a>>,
    producers: FxHashMap<ValueId, NodeId>,
    value_names: Vec<(&'a str, NodeId)>,
}

enum Item<'a> {
    Node(NodeId, &'a str),
    Call(&'a str, Level<'a>),
}

/// A model as it is stored, and with its functions expanded, unless they cannot be.
pub struct Models<'a> {
    pub stored: &'a Model,
    pub inlined: Option<&'a Inlined<'a>>,
}

impl<'a> Models<'a> {
    fn expanded(&self) -> &'a Model {
        self.inlined.map_or(self.stored, |inlined| &inlined.model)
    }

    fn original(&self, node: NodeId) -> NodeId {
        self.inlined.map_or(node, |inlined| inlined.original(node))
    }

    /// `graph` is one of the expanded model.
    pub fn numbering(&self, graph: GraphId) -> Numbering<'a> {
        let mut numbering = Numbering::default();
        let Some(stored) = self.stored_graph(graph) else { return numbering };
        let top = self.level(stored, &mut self.expanded()[graph].nodes.iter().peekable());
        numbering.own = top.items.len();
        let (mut waiting, mut called, mut tokens) = (VecDeque::from([(None, top)]), FxHashSet::default(), 0..);
        while let Some((function, level)) = waiting.pop_front() {
            let prefix = function.map(|name| match called.insert(name) {
                true => format!("{INLINED}{name}_"),
                false => format!("{INLINED}{name}{UNIQUE}{}_", tokens.next().unwrap_or_default()),
            });
            let full =
                |name: &'a str| prefix.as_ref().map_or(name.into(), |prefix| Cow::from(format!("{prefix}{name}")));
            let mut names = Vec::new();
            for item in level.items {
                numbering.nodes.push(match item {
                    Item::Node(node, name) => {
                        names.push((name, node));
                        Some((node, name))
                    }
                    Item::Call(name, inner) => {
                        waiting.push_back((Some(name), inner));
                        None
                    }
                });
            }
            for (name, node) in names.into_iter().chain(level.value_names).filter(|(name, _)| !name.is_empty()) {
                numbering.names.entry(full(name)).or_insert(node);
            }
        }
        numbering
    }

    /// A body that a call passes to its function has none.
    fn stored_graph(&self, graph: GraphId) -> Option<GraphId> {
        let Owner::Node(owner) = self.expanded()[graph].owner else { return Some(GraphId::MAIN) };
        let position = self.expanded()[owner].bodies().position(|(_, body)| body == graph)?;
        let stored = &self.stored[self.original(owner)];
        let is_alike = stored.bodies().count() == self.expanded()[owner].bodies().count();
        stored.bodies().nth(position).filter(|_| is_alike).map(|(_, body)| body)
    }

    /// Expanding keeps the order, so the `copies` are taken one by one. Recurses as deep as calls nest, which is limited.
    fn level(&self, graph: GraphId, copies: &mut Peekable<slice::Iter<NodeId>>) -> Level<'a> {
        let (model, mut level) = (self.stored, Level::default());
        for &id in &model[graph].nodes {
            let (node, op) = (&model[id], model.op(id));
            let producers: Vec<_> = match op.function.filter(|_| self.inlined.is_some()) {
                Some(function) => {
                    let definition = model[function].graph;
                    let inner = self.level(definition, copies);
                    // The identities through which a call passes its inputs on.
                    while copies.next_if(|&&copy| self.original(copy) == id).is_some() {}
                    let results = model[definition].outputs.iter().map(|value| inner.producers.get(value).copied());
                    let results = results.collect();
                    level.items.push(Item::Call(&op.name, inner));
                    results
                }
                None => {
                    let copy = copies.next().copied();
                    level.items.extend(copy.filter(|_| !op.is_constant()).map(|copy| Item::Node(copy, &node.name)));
                    vec![copy; node.outputs.len()]
                }
            };
            for (value, producer) in node.outputs.iter().zip(producers).filter_map(|(value, by)| value.zip(by)) {
                level.producers.insert(value, producer);
                level.value_names.push((&model[value].name, producer));
            }
        }
        level
    }
}
