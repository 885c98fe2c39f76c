//! Reading graphs, their nodes and their scopes.

use std::collections::BTreeMap;

use opscope_ir::{Diagnostic, GraphId, Model, Node, Origin, Scope, ScopeId, SecondaryMap, Subject, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{attributes, document, notes, operators::Operators, values::Values};
use crate::{
    ReadError,
    assemble::{ScopePaths, imply_inputs, imply_outputs, room_for_node},
};

/// The ids that the document gives its graphs.
pub struct GraphIds {
    ids: BTreeMap<u64, GraphId>,
    claimed: SecondaryMap<GraphId, bool>,
}

impl GraphIds {
    pub fn get(&self, id: u64) -> Result<GraphId, String> {
        self.ids.get(&id).copied().ok_or_else(|| format!("no entry of \"graphs\" has the id {id}"))
    }

    /// A graph has one owner, which also rules out a graph inside itself.
    pub fn claim(&mut self, id: u64) -> Result<GraphId, String> {
        let graph = self.get(id)?;
        if std::mem::replace(&mut self.claimed[graph], true) {
            return Err(format!("graph {id} is already in use; a graph belongs to one node or function"));
        }
        Ok(graph)
    }
}

pub struct Reader {
    pub model: Model,
    pub graphs: GraphIds,
    pub operators: Operators,
    pub values: Values,
    unread: FxHashMap<GraphId, document::Graph<'static>>,
    scopes: FxHashMap<String, ScopeId>,
    paths: ScopePaths,
    diagnostics: Vec<Diagnostic>,
}

impl Reader {
    /// The main graph comes first.
    pub fn new(mut model: Model, stored: impl Iterator<Item = document::Graph<'static>>) -> Result<Self, String> {
        let mut graphs = GraphIds { ids: BTreeMap::new(), claimed: SecondaryMap::new() };
        let mut unread = FxHashMap::default();
        for graph in stored {
            let id = if unread.is_empty() { GraphId::MAIN } else { model.add_graph("") };
            if graphs.ids.insert(graph.id, id).is_some() {
                return Err(format!("two graphs have the id {}; 0 is the main graph", graph.id));
            }
            unread.insert(id, graph);
        }
        graphs.claim(0)?;
        let (operators, values, scopes, paths, diagnostics) = Default::default();
        Ok(Self { model, graphs, operators, values, unread, scopes, paths, diagnostics })
    }

    pub fn declare_scopes(&mut self, scopes: Vec<document::Scope>) -> Result<(), String> {
        for stored in scopes {
            let scope = match stored.name {
                Some(name) => {
                    let parent = stored.parent.map(|parent| self.scope(&parent)).transpose()?.flatten();
                    let scope = Scope { parent, name: name.into(), class: String::new() };
                    Some(self.paths.add(&mut self.model, scope)?)
                }
                None => self.scope(&stored.id)?,
            };
            if let Some(scope) = scope {
                self.model[scope].class = stored.class.into();
                self.scopes.insert(stored.id.into(), scope);
            }
        }
        Ok(())
    }

    fn scope(&mut self, id: &str) -> Result<Option<ScopeId>, String> {
        match self.scopes.get(id) {
            Some(&scope) => Ok(Some(scope)),
            None => self.paths.find_or_add(&mut self.model, id),
        }
    }

    /// Reads a graph, and each body at its node, so that it sees the names in force there.
    pub fn graph(&mut self, graph: GraphId) -> Result<(), String> {
        let Some(stored) = self.unread.remove(&graph) else { return Ok(()) };
        if self.values.depth() > limits::NESTING {
            return Err(ReadError::too_deep("bodies").message);
        }
        (self.model[graph].name, self.model[graph].notes) = (stored.name, notes::decode(stored.notes));
        let made = stored.nodes.iter().flat_map(|node| node.outputs.iter().flatten());
        self.values.enter(&mut self.model, graph, stored.inputs.iter().flatten().chain(made));
        for name in stored.inputs.iter().flatten() {
            self.values.input(&mut self.model, name);
        }
        for (index, node) in stored.nodes.into_iter().enumerate() {
            let place = if stored.id == 0 { String::new() } else { format!(" of graph {}", stored.id) };
            let node = self.node(graph, node).map_err(|problem| format!("nodes[{index}]{place}: {problem}"))?;
            self.add(node)?;
        }
        match stored.outputs {
            Some(names) => {
                self.model[graph].outputs = names.iter().map(|name| self.values.find(&mut self.model, name)).collect();
            }
            None => imply_outputs(&mut self.model, graph),
        }
        if stored.inputs.is_none() {
            imply_inputs(&mut self.model, graph);
        }
        self.values.leave();
        Ok(())
    }

    fn node(&mut self, graph: GraphId, stored: document::Node<'static>) -> Result<Unfinished, String> {
        room_for_node(&self.model)?;
        let op = self.operators.of(&mut self.model, &stored)?;
        let inputs = stored.inputs.iter().map(|name| Some(self.values.find(&mut self.model, present(name)?))).collect();
        let node = Node {
            name: stored.name.into(),
            inputs,
            attributes: attributes::decode(stored.attributes, &mut |id| self.graphs.claim(id))?.into(),
            scope: stored.scope.map(|id| self.scope(&id)).transpose()?.flatten(),
            notes: notes::decode(stored.notes),
            ..Node::new(op, graph)
        };
        Ok(Unfinished { node, outputs: stored.outputs })
    }

    fn add(&mut self, Unfinished { mut node, outputs }: Unfinished) -> Result<(), String> {
        for (_, body) in node.bodies() {
            self.graph(body)?;
        }
        let mut made = FxHashSet::default();
        for name in &outputs {
            let value = present(name).map(|name| {
                let value = self.values.find(&mut self.model, name);
                if made.insert(name) && matches!(self.model[value].origin, Origin::Undefined) {
                    return value;
                }
                let value = self.values.redefine(&mut self.model, name);
                let message = format!("the value {name:?} is defined again; later nodes read the new one");
                self.diagnostics.push(Diagnostic::warning(Subject::Value(value), message));
                value
            });
            node.outputs.push(value);
        }
        self.model.add_node(node);
        Ok(())
    }

    pub fn finish(self) -> Result<(Model, Vec<Diagnostic>), String> {
        match self.graphs.ids.iter().find(|(_, graph)| self.unread.contains_key(graph)) {
            Some((id, _)) => Err(format!("nothing uses graph {id}; give a node an attribute {{\"graph\": {id}}}")),
            None => Ok((self.model, self.diagnostics)),
        }
    }
}

/// A node whose outputs are not yet in force, because its bodies come first.
struct Unfinished {
    node: Node,
    outputs: Vec<Option<document::Text<'static>>>,
}

/// An empty name leaves a slot out, as it does in ONNX.
fn present<'a>(name: &'a Option<document::Text>) -> Option<&'a str> {
    name.as_deref().filter(|name| !name.is_empty())
}
