//! The tree while it grows: nodes, and the groups that have been made of them so far.

use opscope_ir::{Model, NodeId, Origin, PrimaryMap, SecondaryMap, ValueId};
use smallvec::SmallVec;

use super::{
    GroupKind, Roles,
    classes::{Class, Contents},
    paths::{PathId, Paths},
    siblings::Siblings,
};
use crate::hashing::hash_of;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PartId(u32);
cranelift_entity::entity_impl!(PartId);

pub(super) struct Part {
    pub content: Content,
    /// How many visible nodes it holds.
    pub size: u32,
    /// Equal for parts that do the same to their `inputs`.
    pub hash: u64,
    /// The data that it reads from outside, each value once, in canonical order.
    pub inputs: SmallVec<[ValueId; 4]>,
    pub contents: Contents,
    /// The group that it has become part of, and how many nodes come before it there.
    parent: Option<(PartId, u32)>,
    /// Scratch space for [`Siblings`].
    pub slot: u32,
}

pub(super) enum Content {
    Node(NodeId),
    Group(Box<Draft>),
}

pub(super) struct Draft {
    pub kind: GroupKind,
    /// Groups that were found by structure have none.
    pub scope: Option<PathId>,
    /// Whether it is a module of the source program, or a repeat of such.
    pub is_named: bool,
    pub class: Class,
    pub children: Vec<PartId>,
}

pub(super) struct Parts<'a> {
    pub model: &'a Model,
    pub roles: &'a Roles,
    pub paths: &'a Paths,
    pub all: PrimaryMap<PartId, Part>,
    /// How many groups without a scope are being built, one inside the other.
    pub depth: usize,
    of_node: SecondaryMap<NodeId, Option<PartId>>,
}

impl<'a> Parts<'a> {
    pub fn new(model: &'a Model, roles: &'a Roles, paths: &'a Paths) -> Self {
        Self { model, roles, paths, all: PrimaryMap::new(), depth: 0, of_node: SecondaryMap::new() }
    }

    /// Adds a node that reads the given data, in order and with repetitions.
    pub fn add_node(&mut self, node: NodeId, fingerprint: u64, reads: impl Iterator<Item = ValueId>) -> PartId {
        let mut inputs = Numbering::default();
        let hash = reads.fold(fingerprint, |hash, value| match (inputs.values.len(), inputs.number(value)) {
            (known, number) if number == known => hash.rotate_left(1),
            (_, number) => hash_of((hash, number)),
        });
        let contents = self.contents_of(node);
        let part = Part {
            content: Content::Node(node),
            size: 1,
            hash,
            inputs: inputs.values,
            contents,
            parent: None,
            slot: 0,
        };
        let id = self.all.push(part);
        self.of_node[node] = Some(id);
        id
    }

    /// Makes a group of parts, which must be in topological order.
    pub fn add_group(&mut self, kind: GroupKind, scope: Option<PathId>, children: Vec<PartId>) -> PartId {
        let siblings = Siblings::new(self, children);
        let (wiring, inputs) = siblings.signature(self, 0..siblings.len());
        let inputs: SmallVec<_> = inputs.iter().map(|link| link.value).collect();
        let (class, contents) = self.classify(kind, &siblings, inputs.len());
        let declared = scope.map_or("", |scope| &self.paths[scope].class);
        let hash = hash_of((wiring, kind, declared));
        let (id, mut size) = (self.all.next_key(), 0);
        for &child in &siblings.parts {
            self.all[child].parent = Some((id, size));
            size += self.all[child].size;
        }
        let is_named = scope.is_some() || (kind != GroupKind::Module && self.module_name(siblings.parts[0]).is_some());
        let content = Content::Group(Box::new(Draft { kind, scope, is_named, class, children: siblings.parts }));
        self.all.push(Part { content, size, hash, inputs, contents, parent: None, slot: 0 })
    }

    /// The outermost part so far that makes a value, with the producer's place in it and the output's slot.
    pub fn locate(&self, value: ValueId) -> Option<(PartId, u32, u32)> {
        let Origin::Node { node, slot } = self.model[value].origin else { return None };
        let (mut part, mut place) = (self.of_node[node]?, 0);
        while let Some((parent, before)) = self.all[part].parent {
            (part, place) = (parent, place + before);
        }
        Some((part, place, slot))
    }

    pub fn node(&self, part: PartId) -> Option<NodeId> {
        match self.all[part].content {
            Content::Node(node) => Some(node),
            Content::Group(_) => None,
        }
    }

    pub fn draft(&self, part: PartId) -> Option<&Draft> {
        match &self.all[part].content {
            Content::Node(_) => None,
            Content::Group(draft) => Some(draft),
        }
    }

    /// The name of a part that is a module of the source program.
    pub fn module_name(&self, part: PartId) -> Option<&'a str> {
        Some(&self.paths[self.draft(part)?.scope?].name)
    }
}

/// Numbers values in order of first appearance.
#[derive(Default)]
pub(super) struct Numbering {
    pub values: SmallVec<[ValueId; 4]>,
    /// Those past the first few, which are quicker to search in place.
    later: rustc_hash::FxHashMap<ValueId, usize>,
}

impl Numbering {
    const SEARCHED: usize = 16;

    pub fn number(&mut self, value: ValueId) -> usize {
        let next = self.values.len();
        let number = match self.values.iter().take(Self::SEARCHED).position(|&known| known == value) {
            Some(number) => number,
            None if next < Self::SEARCHED => next,
            None => *self.later.entry(value).or_insert(next),
        };
        if number == next {
            self.values.push(value);
        }
        number
    }
}
