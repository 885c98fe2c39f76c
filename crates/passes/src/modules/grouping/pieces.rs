//! The tree while it grows: nodes, and the groups that have been made of them so far.

use std::sync::Arc;

use opscope_ir::{Model, NodeId, Origin, PrimaryMap, SecondaryMap, ValueId};
use smallvec::SmallVec;

use super::{
    classes::{Class, Contents},
    siblings::Siblings,
    stages::{self, Blocks},
};
use crate::{
    hashing::hash_of,
    modules::{
        GroupKind, Roles,
        scopes::paths::{PathId, Paths},
    },
    patterns::{Part, Patterns},
    shapes::Shapes,
};

opscope_ir::ids!(PieceId "piece");

pub struct Piece {
    pub content: Content,
    /// How many visible nodes it holds.
    pub size: u32,
    /// Equal for pieces that do the same to their `inputs`.
    pub hash: u64,
    /// The data that it reads from outside, each value once, in canonical order.
    pub inputs: SmallVec<[ValueId; 4]>,
    pub contents: Contents,
    /// What all of it was recognised as.
    pub part: Option<Arc<Part>>,
    /// The group that it has become part of, and how many nodes come before it there.
    parent: Option<(PieceId, u32)>,
    /// Scratch space for [`Siblings`].
    pub slot: u32,
}

pub enum Content {
    Node(NodeId),
    Group(Box<Draft>),
}

pub struct Draft {
    pub kind: GroupKind,
    /// Groups that were found by structure have none.
    pub scope: Option<PathId>,
    /// Whether it is a module of the source program, or a repeat, a stage or a part that is made of such.
    pub is_named: bool,
    pub class: Class,
    pub is_row_of_layers: bool,
    /// Its blocks, if it holds a run of them and nothing else.
    pub blocks: Option<Blocks>,
    pub children: Vec<PieceId>,
}

pub struct Pieces<'a> {
    pub model: &'a Model,
    pub roles: &'a Roles,
    pub shapes: &'a Shapes,
    pub patterns: &'a Patterns,
    pub paths: &'a Paths,
    pub all: PrimaryMap<PieceId, Piece>,
    /// How many groups without a scope are being built, one inside the other.
    pub depth: usize,
    of_node: SecondaryMap<NodeId, Option<PieceId>>,
}

impl<'a> Pieces<'a> {
    pub fn new(
        model: &'a Model,
        roles: &'a Roles,
        shapes: &'a Shapes,
        patterns: &'a Patterns,
        paths: &'a Paths,
    ) -> Self {
        // Few models have more groups than visible nodes, and room that is never used costs nothing.
        let all = PrimaryMap::with_capacity(2 * model.nodes.keys().filter(|&node| roles.is_visible(node)).count());
        Self {
            model,
            roles,
            shapes,
            patterns,
            paths,
            all,
            depth: 0,
            of_node: SecondaryMap::with_capacity(model.nodes.len()),
        }
    }

    /// Adds a node that reads the given data, in order and with repetitions.
    pub fn add_node(&mut self, node: NodeId, fingerprint: u64, reads: impl Iterator<Item = ValueId>) -> PieceId {
        let mut inputs = Numbering::default();
        let hash = reads.fold(fingerprint, |hash, value| match (inputs.values.len(), inputs.number(value)) {
            (known, number) if number == known => hash.rotate_left(1),
            (_, number) => hash_of((hash, number)),
        });
        let contents = self.contents_of(node);
        let piece = Piece {
            content: Content::Node(node),
            size: 1,
            hash,
            inputs: inputs.values,
            contents,
            part: self.roles.effective(self.model, node).and_then(|node| self.patterns.part_of(node)).cloned(),
            parent: None,
            slot: 0,
        };
        let id = self.all.push(piece);
        self.of_node[node] = Some(id);
        id
    }

    /// Makes a group of pieces, which must be in topological order.
    pub fn add_group(&mut self, kind: GroupKind, scope: Option<PathId>, children: Vec<PieceId>) -> PieceId {
        self.add_part(kind, scope, children, None)
    }

    /// Makes a group that may be known to be a part.
    pub fn add_part(
        &mut self,
        kind: GroupKind,
        scope: Option<PathId>,
        children: Vec<PieceId>,
        part: Option<Arc<Part>>,
    ) -> PieceId {
        let part = part.or_else(|| self.inherited_part(&children));
        let siblings = Siblings::new(self, children);
        let (wiring, inputs) = siblings.signature(self, 0..siblings.len());
        let inputs: SmallVec<_> = inputs.iter().map(|link| link.value).collect();
        let (mut class, mut contents) = self.classify(kind, &siblings, part.as_deref(), inputs.len());
        let blocks = stages::of_group(self, kind, &siblings).filter(|_| part.is_none());
        if let Some(blocks) = blocks {
            (class, contents.has_stage) = (self.declared_or_recognised(blocks.sample), true);
        }
        let declared = scope.map_or("", |scope| &self.paths[scope].class);
        let hash = hash_of((wiring, kind, declared));
        let (id, mut size) = (self.all.next_key(), 0);
        for &child in &siblings.pieces {
            self.all[child].parent = Some((id, size));
            size += self.all[child].size;
        }
        let has_names = || siblings.pieces.iter().any(|&child| self.author_name(child).is_some());
        let is_named =
            scope.is_some() || blocks.is_some() || ((kind != GroupKind::Module || part.is_some()) && has_names());
        let is_row_of_layers = self.is_row_of_layers(&siblings);
        let content = Content::Group(Box::new(Draft {
            kind,
            scope,
            is_named,
            class,
            is_row_of_layers,
            blocks,
            children: siblings.pieces,
        }));
        self.all.push(Piece { content, size, hash, inputs, contents, part, parent: None, slot: 0 })
    }

    /// Makes a group of blocks whose names do not say that they are a stage.
    pub fn add_stage(&mut self, children: Vec<PieceId>, blocks: Blocks) -> PieceId {
        let (id, class) = (self.add_group(GroupKind::Module, None, children), self.class_of(blocks.sample));
        let Piece { content, contents, .. } = &mut self.all[id];
        if let Content::Group(draft) = content {
            (draft.blocks, draft.class, contents.has_stage) = (Some(blocks), class, true);
        }
        id
    }

    fn declared_or_recognised(&self, piece: PieceId) -> Class {
        let declared = self.draft(piece).and_then(|draft| draft.scope).map(|scope| &self.paths[scope].class);
        declared.filter(|class| !class.is_empty()).map_or_else(|| self.class_of(piece), |class| class.clone().into())
    }

    /// The outermost piece so far that holds a node.
    pub fn outermost(&self, node: NodeId) -> Option<PieceId> {
        std::iter::successors(self.of_node[node], |&piece| Some(self.all[piece].parent?.0)).last()
    }

    /// The outermost piece so far that makes a value, with the producer's place in it and the output's slot.
    pub fn locate(&self, value: ValueId) -> Option<(PieceId, u32, u32)> {
        let Origin::Node { node, slot } = self.model[value].origin else { return None };
        let (mut piece, mut place) = (self.of_node[node]?, 0);
        while let Some((parent, before)) = self.all[piece].parent {
            (piece, place) = (parent, place + before);
        }
        Some((piece, place, slot))
    }

    pub fn node(&self, piece: PieceId) -> Option<NodeId> {
        match self.all[piece].content {
            Content::Node(node) => Some(node),
            Content::Group(_) => None,
        }
    }

    pub fn draft(&self, piece: PieceId) -> Option<&Draft> {
        match &self.all[piece].content {
            Content::Node(_) => None,
            Content::Group(draft) => Some(draft),
        }
    }

    /// The name of a module or, for a part that is made of modules, that of the first with weights.
    pub fn author_name(&self, piece: PieceId) -> Option<&'a str> {
        self.module_name(piece).or_else(|| {
            let children = &self.draft(piece).filter(|_| self.all[piece].part.is_some())?.children;
            self.author_name(*children.iter().find(|&&child| self.all[child].contents.has_weights)?)
        })
    }

    /// The name of a piece that is a module of the source program.
    pub fn module_name(&self, piece: PieceId) -> Option<&'a str> {
        Some(&self.paths[self.draft(piece)?.scope?].name)
    }
}

/// Numbers values in order of first appearance.
#[derive(Default)]
pub struct Numbering {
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
