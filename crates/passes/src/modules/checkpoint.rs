//! The tree of a model that has weights and no operators, from their names and shapes.

use opscope_ir::{Category, GraphId, Model, SecondaryMap, ValueId};
use rustc_hash::FxHashMap;

use super::{
    Child, Group, GroupId, GroupKind, Outline, Repeat, names,
    scopes::paths::{PathId, Paths},
};
use crate::costs::Attribution;
use crate::hashing::hash_of;

#[derive(Clone, Default)]
struct Module {
    weights: Vec<ValueId>,
    children: Vec<PathId>,
    structure: u64,
}

struct Tree<'a> {
    model: &'a Model,
    paths: Paths,
    modules: SecondaryMap<PathId, Module>,
}

pub(super) fn outline(model: &Model, weights: &Attribution) -> Outline {
    let mut outline = Outline::default();
    outline.roots[GraphId::MAIN] = Some(Tree::new(model).add_module(&mut outline, PathId::TOP, None));
    outline.count_parameters(model, weights);
    outline
}

impl<'a> Tree<'a> {
    fn new(model: &'a Model) -> Self {
        let mut tree = Self { model, paths: Paths::new(model), modules: SecondaryMap::new() };
        for scope in model.scopes.keys() {
            tree.paths.of_scope(model, scope);
        }
        for &weight in &model.main().weights {
            let scope = tree.paths.of_weight(&model[weight].name, false).unwrap_or(PathId::TOP);
            tree.modules[scope].weights.push(weight);
        }
        // A scope is added after its parent, so its children are complete when this reaches it.
        for id in tree.paths.ids().rev() {
            tree.complete(id);
            if id != PathId::TOP {
                tree.modules[tree.paths.parent(id)].children.push(id);
            }
        }
        tree
    }

    fn complete(&mut self, id: PathId) {
        let mut children = std::mem::take(&mut self.modules[id].children);
        children.reverse();
        // Some files sort names as text, which puts `h.10` before `h.2`.
        let mut lists = FxHashMap::default();
        children.sort_by_cached_key(|&child| match names::numbered(&self.paths[child].name) {
            Some((stem, number)) if stem.ends_with('.') => (*lists.entry(stem).or_insert(child), number),
            _ => (child, 0),
        });
        let own_name = |child: PathId| self.paths[child].dotted.strip_prefix(&self.paths[id].dotted);
        let modules = children.iter().map(|&child| hash_of((own_name(child), self.modules[child].structure)));
        let weights =
            self.modules[id].weights.iter().map(|&weight| hash_of((self.role(weight), &self.model[weight].ty)));
        let structure = modules.chain(weights).fold(hash_of(&self.paths[id].class), u64::wrapping_add);
        self.modules[id].structure = structure;
        self.modules[id].children = children;
    }

    /// The last part of a weight's name: `weight`, `bias`, `running_mean`.
    fn role(&self, weight: ValueId) -> &str {
        self.model[weight].name.rsplit(['.', '/']).next().unwrap_or_default()
    }

    /// Recurses as deep as scopes nest, which is limited.
    fn add_module(&self, outline: &mut Outline, id: PathId, parent: Option<GroupId>) -> GroupId {
        let (path, module) = (&self.paths[id], &self.modules[id]);
        let (class, category) = self.recognise(module);
        let group = outline.groups.push(Group {
            parent,
            name: path.name.clone(),
            path: path.dotted.clone(),
            class: if path.class.is_empty() { class.to_owned() } else { path.class.clone() },
            category,
            weights: module.weights.clone(),
            structure: module.structure,
            ..Group::default()
        });
        let list = |child: PathId| names::stem(&self.paths[child].name).filter(|stem| stem.ends_with('.'));
        let kind = |child: PathId| Some((list(child)?, self.modules[child].structure));
        for run in module.children.chunk_by(|&a, &b| kind(a).is_some() && kind(a) == kind(b)) {
            let child = match *run {
                [single] => self.add_module(outline, single, Some(group)),
                _ => self.add_repeat(outline, run, group),
            };
            outline.groups[group].children.push(Child::Group(child));
        }
        group
    }

    fn add_repeat(&self, outline: &mut Outline, instances: &[PathId], parent: GroupId) -> GroupId {
        // Weights do not tell how modules are connected; only a name can.
        let are_experts = self.paths[instances[0]].name.contains("expert");
        let repeat = outline.groups.push(Group {
            kind: GroupKind::Repeat(if are_experts { Repeat::Parallel } else { Repeat::Sequential }),
            parent: Some(parent),
            category: self.recognise(&self.modules[instances[0]]).1,
            structure: hash_of((instances.len(), self.modules[instances[0]].structure)),
            ..Group::default()
        });
        let children = instances.iter().map(|&instance| Child::Group(self.add_module(outline, instance, Some(repeat))));
        outline.groups[repeat].children = children.collect();
        outline.name_repeat(repeat);
        repeat
    }

    /// A matrix may be a product's or an embedding's, and a vector any normalization's, so those get no class.
    fn recognise(&self, module: &Module) -> (&'static str, Category) {
        let rank = |&weight: &ValueId| self.model[weight].ty.shape().map_or(0, <[_]>::len);
        let has = |role| module.weights.iter().any(|&weight| self.role(weight) == role);
        match module.weights.iter().map(rank).max() {
            _ if !module.children.is_empty() => ("", Category::Layer),
            Some(1) if has("running_mean") => ("BatchNorm", Category::Normalization),
            Some(1) if has("weight") || has("gamma") => ("", Category::Normalization),
            Some(4 | 5) if has("weight") || has("kernel") => ("Conv", Category::Layer),
            Some(2..) => ("", Category::Layer),
            _ => ("", Category::Other),
        }
    }
}
