//! One tree for the scopes of all sources: the file's own, node names and weight names.

use std::ops::Index;

use opscope_ir::{Model, PrimaryMap, ScopeId, SecondaryMap, limits::NESTING};
use rustc_hash::FxHashMap;

use crate::modules::names;

opscope_ir::ids!(PathId "p");

impl PathId {
    pub const TOP: Self = Self::FIRST;
}

#[derive(Default)]
pub struct Path {
    pub name: String,
    pub dotted: String,
    pub class: String,
    /// From the top down to this scope itself.
    pub chain: Vec<PathId>,
    pub has_children: bool,
}

impl Path {
    pub fn depth(&self) -> usize {
        self.chain.len() - 1
    }
}

pub struct Paths {
    paths: PrimaryMap<PathId, Path>,
    children: FxHashMap<(PathId, String), PathId>,
    by_dotted: FxHashMap<String, PathId>,
    by_scope: SecondaryMap<ScopeId, Option<PathId>>,
}

impl Paths {
    pub fn new(model: &Model) -> Self {
        let top = Path { class: model.metadata.class.clone(), chain: vec![PathId::TOP], ..Path::default() };
        let (children, by_dotted, by_scope) = Default::default();
        Self { paths: [top].into_iter().collect(), children, by_dotted, by_scope }
    }

    /// Frees what is needed only to add scopes or find them by name.
    pub fn finish(self) -> Self {
        let (children, by_dotted, by_scope) = Default::default();
        Self { paths: self.paths, children, by_dotted, by_scope }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = PathId> + use<> {
        self.paths.keys()
    }

    pub fn parent(&self, id: PathId) -> PathId {
        self[id].chain[self[id].depth().saturating_sub(1)]
    }

    /// The deepest scope that holds both.
    pub fn common(&self, a: PathId, b: PathId) -> PathId {
        let shared = self[a].chain.iter().zip(&self[b].chain).take_while(|(a, b)| a == b);
        shared.last().map_or(PathId::TOP, |(&id, _)| id)
    }

    pub fn contains(&self, outer: PathId, inner: PathId) -> bool {
        self[inner].chain.get(self[outer].depth()) == Some(&outer)
    }

    pub fn find(&self, parent: PathId, name: &str) -> Option<PathId> {
        self.children.get(&(parent, name.to_owned())).copied()
    }

    /// Finds or adds a scope. Those nested too deeply merge with their parent.
    pub fn child(&mut self, parent: PathId, name: &str) -> PathId {
        if name.is_empty() || self[parent].depth() >= NESTING {
            return parent;
        }
        if let Some(known) = self.find(parent, name) {
            return known;
        }
        let (id, outer) = (self.paths.next_key(), &self[parent]);
        // Torch calls the first member of `layer1` "layer1.0"; other sources call it "0".
        let doubled = name.strip_prefix(&outer.name).and_then(|rest| rest.strip_prefix('.'));
        let own = doubled.filter(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit())).unwrap_or(name);
        let path = Path {
            name: if names::is_index(name) { names::join(&outer.name, name) } else { name.to_owned() },
            dotted: names::join(&outer.dotted, own),
            chain: outer.chain.iter().copied().chain([id]).collect(),
            ..Path::default()
        };
        self.by_dotted.entry(path.dotted.clone()).or_insert(id);
        self.children.insert((parent, name.to_owned()), id);
        self.paths[parent].has_children = true;
        self.paths.push(path)
    }

    pub fn of_scope(&mut self, model: &Model, scope: ScopeId) -> PathId {
        let outwards = std::iter::successors(Some(scope), |&scope| model[scope].parent).take(model.scopes.len());
        let new: Vec<_> = outwards.take_while(|&scope| self.by_scope[scope].is_none()).collect();
        for &scope in new.iter().rev() {
            let parent = model[scope].parent.and_then(|parent| self.by_scope[parent]).unwrap_or(PathId::TOP);
            let id = self.child(parent, &model[scope].name);
            if self[id].class.is_empty() {
                self.paths[id].class.clone_from(&model[scope].class);
            }
            self.by_scope[scope] = Some(id);
        }
        self.by_scope[scope].unwrap_or(PathId::TOP)
    }

    /// The scope that a weight's name gives. With `known_only`, the name must start with a scope that exists.
    pub fn of_weight(&mut self, name: &str, known_only: bool) -> Option<PathId> {
        let mut modules = names::weight_modules(name);
        modules.truncate(NESTING);
        let known =
            (1..=modules.len()).rev().find_map(|end| Some((end, *self.by_dotted.get(&modules[..end].join("."))?)));
        let (end, start) = known.or((!known_only && !modules.is_empty()).then_some((0, PathId::TOP)))?;
        Some(modules[end..].iter().fold(start, |parent, module| self.child(parent, module)))
    }
}

impl Index<PathId> for Paths {
    type Output = Path;

    fn index(&self, id: PathId) -> &Path {
        &self.paths[id]
    }
}
