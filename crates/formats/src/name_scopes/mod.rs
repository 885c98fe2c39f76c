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

#[derive(Clone)]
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
        let is_placed: Vec<_> =
            paths.iter().map(|(_, path)| !path.modules.is_empty() && graph == GraphId::MAIN).collect();
        for (_, path) in paths.iter_mut() {
            path.modules.drain(..root.len().min(path.modules.len()));
        }
        blocks::gather(model, paths);
        let has_modules = paths.iter().any(|(_, path)| !path.modules.is_empty());
        for ((node, path), is_placed) in paths.iter().zip(is_placed) {
            self.put(model, *node, &path.modules, is_placed && has_modules);
        }
    }

    /// Without modules, a node goes with its neighbours, unless it `is_placed` at the top.
    fn put(&mut self, model: &mut Model, node: NodeId, modules: &[Module], is_placed: bool) {
        let top = [Module { name: String::new(), class: String::new() }];
        let modules = if modules.is_empty() && is_placed { &top } else { modules };
        model[node].scope = modules.iter().fold(None, |parent, module| {
            let scope = Scope { parent, name: module.name.clone(), class: module.class.clone() };
            Some(*self.0.entry(scope).or_insert_with_key(|scope| model.scopes.push(scope.clone())))
        });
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

/// Adds the blocks that the names of a flat model's layers imply, where each layer is one node.
pub fn gather_layers(model: &mut Model) {
    let module = |scope: &Scope| Module { name: scope.name.clone(), class: scope.class.clone() };
    let path = |node: NodeId| {
        let layer =
            Module { name: model[node].name.rsplit('/').next().unwrap_or_default().to_owned(), class: String::new() };
        let outwards = std::iter::successors(model[node].scope, |&scope| model[scope].parent);
        let mut modules: Vec<_> = std::iter::once(layer).chain(outwards.map(|scope| module(&model[scope]))).collect();
        modules.reverse();
        Path { modules, operation: String::new() }
    };
    let mut paths: Vec<_> = model.main().nodes.iter().map(|&node| (node, path(node))).collect();
    blocks::gather(model, &mut paths);
    model.scopes.clear();
    let (mut scopes, has_modules) = (Scopes::default(), paths.iter().any(|(_, path)| path.modules.len() > 1));
    for (node, Path { modules, .. }) in paths {
        scopes.put(model, node, &modules[..modules.len() - 1], has_modules);
    }
}

/// The modules that all paths start with, which are the model itself.
fn shared_root<'a>(paths: impl Iterator<Item = &'a [Module]>) -> Vec<Module> {
    let shared = |a: &'a [Module], b: &'a [Module]| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()];
    paths.reduce(shared).unwrap_or_default().to_vec()
}

/// Names each node after its modules and its operation, with a number where that is taken.
pub fn name_after_paths(model: &mut Model, paths: Vec<(NodeId, Path)>) {
    let mut counts = FxHashMap::default();
    for (node, Path { modules, operation }) in paths {
        let steps: Vec<_> = modules.iter().map(|module| module.name.as_str()).chain([&*operation]).collect();
        model[node].name = unique(steps.join("/"), &mut counts);
    }
}

fn unique(name: String, counts: &mut FxHashMap<String, usize>) -> String {
    let mut candidate = name.clone();
    while counts.contains_key(&candidate) {
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        candidate = format!("{name}_{count}");
    }
    counts.insert(candidate.clone(), 0);
    candidate
}

/// Converters for PyTorch write each module as `torch.nn.modules.conv.Conv2d_conv1`, and no operation.
pub fn torch_module(step: &str) -> Option<Module> {
    let is_class = |word: &str| word.trim_start_matches('_').starts_with(|letter: char| letter.is_ascii_uppercase());
    let start = step.match_indices('.').map(|(dot, _)| dot + 1).find(|&start| is_class(&step[start..]))?;
    let named = step[start..].trim_start_matches('_');
    let (class, name) = named.split_once('_').unwrap_or((named, named));
    Some(Module { name: name.to_owned(), class: class.to_owned() })
}
