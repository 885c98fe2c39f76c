//! Modules from TensorFlow's name scopes: `net/block_3_expand/Conv2D` is in `expand`, in `block_3`.

mod blocks;

use opscope_ir::{GraphId, Model, NodeId, Scope, ScopeId, limits};
use rustc_hash::FxHashMap;

/// Scopes that a framework opens inside one layer or around the whole, and that no author wrote.
const INNER_SCOPES: &[&str] =
    &["batchnorm", "einsum", "Gelu", "moments", "PartitionedCall", "StatefulPartitionedCall", "Tensordot"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Module {
    pub name: String,
    pub class: String,
}

pub struct Path {
    pub modules: Vec<Module>,
    pub operation: String,
}

impl Path {
    /// The last step is the operation, which is `unnamed` if there are none.
    pub fn of(mut steps: Vec<&str>, unnamed: &str) -> Self {
        let operation = steps.pop().unwrap_or(unnamed).to_owned();
        let is_inner = |step: &str| {
            let stem = step.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
            INNER_SCOPES.contains(&stem) || step.ends_with(')')
        };
        let modules = steps.into_iter().filter(|step| !is_inner(step));
        Self {
            modules: modules.map(|name| Module { name: name.to_owned(), class: String::new() }).collect(),
            operation,
        }
    }
}

#[derive(Default)]
pub struct Scopes(FxHashMap<Scope, ScopeId>);

impl Scopes {
    /// `paths` are in the order in which a graph's nodes run. They are left with the modules that the nodes were put in.
    pub fn assign(&mut self, model: &mut Model, graph: GraphId, paths: &mut [(NodeId, Path)]) {
        let root = shared_root(paths.iter().map(|(_, path)| &path.modules[..]).filter(|modules| !modules.is_empty()));
        if let (GraphId::MAIN, Some(top)) = (graph, root.last()) {
            model.metadata.class = if top.class.is_empty() { top.name.clone() } else { top.class.clone() };
        }
        for (_, path) in paths.iter_mut() {
            path.modules.drain(..root.len().min(path.modules.len()));
        }
        blocks::gather(model, paths);
        for (node, Path { modules, .. }) in paths {
            model[*node].scope =
                modules.iter().fold(None, |parent, module| Some(scope(model, &mut self.0, parent, module)));
        }
    }
}

/// Puts each node in the modules that its own name gives.
pub fn assign_by_names(model: &mut Model) {
    let mut scopes = Scopes::default();
    for graph in model.graphs.keys() {
        let steps =
            |node: NodeId| model[node].name.split('/').filter(|it| !it.is_empty()).take(limits::NESTING).collect();
        let mut paths: Vec<_> = model[graph].nodes.iter().map(|&node| (node, Path::of(steps(node), ""))).collect();
        scopes.assign(model, graph, &mut paths);
    }
}

fn scope(
    model: &mut Model,
    known: &mut FxHashMap<Scope, ScopeId>,
    parent: Option<ScopeId>,
    module: &Module,
) -> ScopeId {
    let scope = Scope { parent, name: module.name.clone(), class: module.class.clone() };
    *known.entry(scope).or_insert_with_key(|scope| model.scopes.push(scope.clone()))
}

/// The modules that all paths start with, which are the model itself.
fn shared_root<'a>(paths: impl Iterator<Item = &'a [Module]>) -> Vec<Module> {
    let shared = |a: &'a [Module], b: &'a [Module]| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()];
    paths.reduce(shared).unwrap_or_default().to_vec()
}
