//! The class of a group, from the parts that it holds.

use std::{borrow::Cow, sync::Arc};

use opscope_ir::{Activation, Binary, Category, Kind, NodeId};
use opscope_ops::set_of;

use super::{
    pieces::{PieceId, Pieces},
    siblings::{Link, Siblings},
};
use crate::{
    modules::{GroupKind, Repeat},
    patterns::{Import, Part},
};

/// Empty where nothing obvious fits.
pub type Class = Cow<'static, str>;

/// The categories from the most telling to the least. A group takes its colour from the first that it holds.
const TELLING: [Category; 10] = [
    Category::Attention,
    Category::Layer,
    Category::Control,
    Category::Custom,
    Category::Normalization,
    Category::Pool,
    Category::Activation,
    Category::Reduction,
    Category::Math,
    Category::Tensor,
];

pub fn precedence(category: Category) -> usize {
    TELLING.iter().position(|&telling| telling == category).unwrap_or(TELLING.len())
}

/// What a piece holds.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub category: Category,
    pub has_weights: bool,
    /// Whether it holds a sequential repeat of layers.
    pub has_stack: bool,
    pub has_stage: bool,
    has_embedding: bool,
    /// Nodes of more than no [`Import`], and those of major import.
    pub working: u32,
    pub major: u32,
    /// Nodes that multiply by weights.
    pub layers: u32,
    /// Matches that are anchored in it, whether they have a group or not.
    pub attentions: u32,
    pub mixtures: u32,
    perceptrons: u32,
}

impl Contents {
    pub fn merge(self, other: Self) -> Self {
        Self {
            category: std::cmp::min_by_key(self.category, other.category, |&category| precedence(category)),
            has_weights: self.has_weights | other.has_weights,
            has_stack: self.has_stack | other.has_stack,
            has_stage: self.has_stage | other.has_stage,
            has_embedding: self.has_embedding | other.has_embedding,
            working: self.working + other.working,
            major: self.major + other.major,
            layers: self.layers + other.layers,
            attentions: self.attentions + other.attentions,
            mixtures: self.mixtures + other.mixtures,
            perceptrons: self.perceptrons + other.perceptrons,
        }
    }

    /// Attention, perhaps to a second sequence too, and one feed-forward part.
    fn is_transformer_layer(&self) -> bool {
        let feeds_forward =
            self.mixtures == 1 || self.perceptrons == 1 || (self.perceptrons, self.attentions) == (2, 1);
        // Four projections for each attention, three for a gated perceptron, and a bottleneck.
        let is_lean = self.mixtures == 1 || self.layers <= 4 * self.attentions + 3 * self.perceptrons + 1;
        matches!(self.attentions, 1 | 2)
            && is_lean
            && feeds_forward
            && self.mixtures < 2
            && !self.has_stack
            && !self.has_embedding
    }
}

impl Pieces<'_> {
    /// Whether a piece is the sum of two computed values, or a module that holds nothing else.
    pub fn is_sum(&self, piece: PieceId) -> bool {
        let piece = if let Some(&[only]) = self.draft(piece).map(|draft| &draft.children[..]) { only } else { piece };
        self.node(piece).is_some_and(|node| {
            let data = self.model[node].present_inputs().filter(|&value| self.roles.source(value).is_some());
            self.model.op(node).kind == Kind::Binary(Binary::Add) && data.count() > 1
        })
    }

    pub fn contents_of(&self, node: NodeId) -> Contents {
        let Some(inner) = self.roles.effective(self.model, node) else { return Contents::default() };
        let (op, import) = (self.model.op(inner), self.patterns.import(node));
        let has_weights = self.roles.learned(self.model, inner).next().is_some();
        let mut contents = Contents {
            category: if op.kind == Kind::RotaryEmbedding { Category::Math } else { op.category },
            has_weights,
            working: (import > Import::None).into(),
            major: (import == Import::Major).into(),
            layers: (has_weights && op.kind.multiplies()).into(),
            ..Contents::default()
        };
        for (_, found) in self.patterns.at(inner) {
            match *found.readings[0].part {
                Part::Attention(_) => (contents.attentions, contents.category) = (1, Category::Attention),
                Part::Mlp(_) => contents.perceptrons = 1,
                Part::Experts(_) => contents.mixtures = 1,
                Part::Embedding { .. } => (contents.has_embedding, contents.category) = (true, Category::Layer),
                Part::PositionEmbedding { .. } | Part::LearnedTokens { .. } | Part::Queries { .. } => {
                    contents.category = Category::Layer
                }
                _ => {}
            }
        }
        contents
    }

    /// A group that adds only plumbing to a part is that part.
    pub fn inherited_part(&self, members: &[PieceId]) -> Option<Arc<Part>> {
        let mut working = members.iter().map(|&member| &self.all[member]).filter(|piece| piece.contents.working > 0);
        working.next().filter(|_| working.next().is_none())?.part.clone()
    }

    pub fn classify(
        &self,
        kind: GroupKind,
        children: &Siblings,
        part: Option<&Part>,
        inputs: usize,
    ) -> (Class, Contents) {
        let members = &children.pieces;
        let mut contents =
            members.iter().map(|&piece| self.all[piece].contents).reduce(Contents::merge).unwrap_or_default();
        if let GroupKind::Repeat(repeat) = kind {
            contents.has_stack |= repeat == Repeat::Sequential && contents.has_weights;
            return (self.class_of(members[0]), contents);
        }
        if let Some(part) = part {
            contents.category = part.category();
            // Tables inside attention hold positions, and steps inside a scan are no stack of layers.
            contents.has_embedding &= !part.is_compound();
            contents.has_stack = false;
            return (part.class().into(), contents);
        }
        let is_working = |piece: &PieceId| members.len() == 1 || self.all[*piece].contents.working > 0;
        let main: Vec<_> = members.iter().copied().filter(is_working).collect();
        let class = match *main {
            [only] if self.draft(only).is_none_or(|draft| draft.kind == GroupKind::Module) => self.class_of(only),
            _ if contents.is_transformer_layer() || self.attends_then_feeds_forward(&main, contents) => {
                "TransformerLayer".into()
            }
            _ if contents.attentions == 1
                && contents.layers <= 5
                && main.iter().filter(|&&it| self.all[it].contents.layers > 1).count() <= 1
                && contents.perceptrons == 0
                && !contents.has_embedding =>
            {
                "Attention".into()
            }
            _ if contents.mixtures == 1 && contents.attentions == 0 => {
                if contents.perceptrons == 0 && contents.layers <= 1 { "Router" } else { "MixtureOfExperts" }.into()
            }
            _ if inputs == 1 && contents.has_weights && !contents.has_embedding && self.is_residual(children) => {
                "Residual".into()
            }
            [_, _] | [_, _, _] if inputs == 1 && children.is_chain() => self.chain_class(&main).into(),
            _ => Class::default(),
        };
        (class, contents)
    }

    /// An attention and other layers of any kind, each with a sum after it.
    fn attends_then_feeds_forward(&self, members: &[PieceId], contents: Contents) -> bool {
        let is_attention = |piece: &&PieceId| matches!(self.all[**piece].part.as_deref(), Some(Part::Attention(_)));
        contents.attentions == 1
            && !(contents.has_stack || contents.has_stage)
            && members.iter().find(is_attention).is_some_and(|&it| self.all[it].contents.layers < contents.layers)
            && members.iter().filter(|&&piece| self.is_sum(piece)).count() == 2
    }

    /// Whether the members are simple parts in one row, with no branch or skip.
    pub fn is_row_of_layers(&self, children: &Siblings) -> bool {
        let is_simple = |&piece: &PieceId| match &self.all[piece].part {
            Some(part) => !part.is_compound(),
            None => self.all[piece].contents.working == 0 || self.draft(piece).is_some_and(|it| it.is_row_of_layers),
        };
        children.pieces.iter().all(is_simple)
            && children.is_chain()
            && (0..children.len()).all(|sibling| children.links(sibling).len() == 1)
    }

    /// Whether the group's input, or a projection of it, is added to its result, perhaps before a last activation.
    fn is_residual(&self, children: &Siblings) -> bool {
        let is_shortcut = |link: &Link| {
            link.from.is_none_or(|from| {
                children.producers(from.sibling).next().is_none() && self.all[children.pieces[from.sibling]].size <= 2
            })
        };
        let skips = |sibling| {
            let shortcuts = children.links(sibling).iter().filter(|link| is_shortcut(link)).count();
            self.is_sum(children.pieces[sibling]) && (shortcuts == 1 || children.producers(sibling).count() == 1)
        };
        (1..children.len()).rev().take(2).any(skips)
    }

    /// `Linear + Tanh`, for a few simple layers of which one has weights.
    fn chain_class(&self, members: &[PieceId]) -> String {
        let is_simple = |&piece: &PieceId| match &self.all[piece].part {
            Some(part) => !part.is_compound(),
            None => self.all[piece].size == 1,
        };
        if !members.iter().all(is_simple) || !members.iter().any(|&piece| self.all[piece].contents.has_weights) {
            return String::new();
        }
        members.iter().map(|&piece| self.class_of(piece)).collect::<Vec<_>>().join(" + ")
    }

    /// A group's class, or the class of a module that holds just this node.
    pub fn class_of(&self, piece: PieceId) -> Class {
        let node = match (self.node(piece), &self.all[piece].part) {
            (None, _) => return self.draft(piece).map(|draft| draft.class.clone()).unwrap_or_default(),
            (_, Some(part)) => return part.class().into(),
            (Some(node), None) => node,
        };
        let op = self.model.op(node);
        let class: Class = match op.kind.title() {
            _ if matches!(op.kind, Kind::MatMul | Kind::Linear) && self.all[piece].contents.has_weights => {
                "Linear".into()
            }
            Some(title) => title.into(),
            None => op.name.clone().into(),
        };
        match set_of(op).fused_activation(op, &self.model[node]).and_then(Activation::title) {
            Some(activation) => format!("{class} + {activation}").into(),
            None => class,
        }
    }
}
