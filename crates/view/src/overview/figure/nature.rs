//! What part a group plays in a figure. Only its structure decides, never what it is called.

use opscope_ir::{Activation, Binary, Category, DType, Dim, Kind, NodeId, Type, Unary, ValueId};
use opscope_passes::modules::{Child, GroupId, is_learned};

use super::Author;
use crate::{
    Facts, Part, Subject,
    overview::{Overview, folding::Unit},
};

/// A bundle with no more real operators than this is clearer as those.
const FEW_OPERATORS: usize = 2;
/// A group with more children than this is never opened.
pub const MOST_CHILDREN: usize = 160;

/// The telling kinds of operator in a group, one bit for each. Blocks of one design have the same.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Traits(u16);

impl Traits {
    const ATTENDS: u16 = 1;
    const JOINS: u16 = 2;
    const DEPTHWISE: u16 = 1 << 2;
    const CONVOLVES: u16 = 1 << 3;

    fn of(overview: &Overview<'_>, node: NodeId) -> Self {
        let is_depthwise = |part: &Part| matches!(part, Part::Convolution(convolution) if convolution.depthwise);
        Self(match overview.facts.model.op(node).kind {
            Kind::Softmax | Kind::Attention => Self::ATTENDS,
            Kind::Concat => Self::JOINS,
            Kind::Convolution if overview.outline.part_of(node).is_some_and(|part| is_depthwise(part)) => {
                Self::DEPTHWISE
            }
            Kind::Convolution => Self::CONVOLVES,
            Kind::MatMul | Kind::Linear | Kind::Einsum => 1 << 4,
            Kind::Pool(_) => 1 << 5,
            Kind::TopK | Kind::Experts => 1 << 6,
            Kind::Recurrent => 1 << 7,
            Kind::Activation(Activation::Tanh) => 1 << 8,
            _ => 0,
        })
    }

    pub fn convolves(self) -> bool {
        self.0 & (Self::CONVOLVES | Self::DEPTHWISE) != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn attends(self) -> bool {
        self.0 & Self::ATTENDS != 0
    }

    /// Around attention, tensors are joined for caches, rotations and shifts, which make no other design.
    fn with(self, other: Self) -> Self {
        let all = self.0 | other.0;
        Self(if all & Self::ATTENDS == 0 { all } else { all & !Self::JOINS })
    }
}

impl Author<'_> {
    /// Recurses as deep as groups nest, which is limited.
    pub(super) fn traits(&self, group: GroupId) -> Traits {
        if let Some(&known) = self.traits.borrow().get(&group) {
            return known;
        }
        let of_child = |child: &Child| match *child {
            Child::Node(node) => Traits::of(self.overview, node),
            Child::Group(inner) => self.traits(self.unit(inner).inner),
        };
        let traits = self.overview.outline[group].children.iter().map(of_child).fold(Traits::default(), Traits::with);
        self.traits.borrow_mut().insert(group, traits);
        traits
    }

    pub(super) fn unit(&self, group: GroupId) -> Unit {
        self.overview.folding.unit(self.overview.outline, group)
    }

    pub(super) fn part(&self, unit: Unit) -> Option<&Part> {
        self.overview.outline[unit.inner].part.as_deref()
    }

    /// Whether it has layers, and more to them than its box says.
    pub(super) fn is_compound(&self, unit: Unit) -> bool {
        let is_elementary = matches!(
            self.part(unit),
            Some(
                Part::Convolution(_)
                    | Part::Linear(_)
                    | Part::Normalization(_)
                    | Part::Embedding { .. }
                    | Part::PositionEmbedding { .. }
                    | Part::LearnedTokens { .. }
                    | Part::SelectiveScan { .. }
                    | Part::RelativePositions { .. }
                    | Part::AttentionCore { .. }
                    | Part::RotaryEmbedding
                    | Part::SinusoidalEmbedding
            )
        );
        !is_elementary && self.overview.has_learned_weights(unit.inner) && !self.overview.is_atom(unit.inner)
    }

    pub(super) fn compounds_in(&self, group: GroupId) -> Vec<Unit> {
        let units = self.overview.outline.subgroups(group).map(|inner| self.unit(inner));
        units.filter(|&unit| self.is_compound(unit)).collect()
    }

    pub(super) fn is_collapsed(&self, unit: Unit) -> bool {
        self.wishes.collapsed.iter().any(|&group| self.unit(group).inner == unit.inner)
    }

    /// Whether its contents belong among its siblings, with no frame around them.
    pub(super) fn is_loose(&self, unit: Unit) -> bool {
        let Overview { outline, .. } = self.overview;
        let group = &outline[unit.inner];
        if unit.repeat > 1 || group.children.len() > MOST_CHILDREN || self.is_collapsed(unit) {
            return false;
        }
        let is_bundle = group.part.is_none() && unit.groups(outline).all(|id| outline[id].synthetic);
        if is_bundle && !self.overview.has_learned_weights(unit.inner) {
            let real = outline.visible(unit.inner).iter().filter(|&&node| !self.is_plumbing(node));
            let real: Vec<_> = real.take(FEW_OPERATORS + 1).collect();
            let joins = |node: &&NodeId| self.overview.twins.inputs(**node).len() > 1;
            let is_nothing_known = group.class.is_empty() || real.len() == 1;
            return is_nothing_known && real.len() <= FEW_OPERATORS && (real.len() == 1 || real.iter().any(joins));
        }
        let is_named = |inner: GroupId| !outline[inner].synthetic;
        let joins = |child: &Child| matches!(*child, Child::Node(node) if self.overview.twins.inputs(node).len() > 1);
        let is_a_chain = || {
            let is_plain = group.blocks == 0 && !group.children.iter().any(joins);
            is_plain && self.is_compound(unit) && self.compounds_in(unit.inner).is_empty()
        };
        is_bundle && (group.class.is_empty() || is_a_chain()) && outline.subgroups(unit.inner).any(is_named)
    }

    /// Whether it adds its own input to a result, or holds a group that does so with that input.
    pub(super) fn hides_a_skip(&self, group: GroupId) -> bool {
        let Overview { facts, outline, twins, .. } = self.overview;
        let is_outside = |value: &ValueId| {
            facts.model[*value].producer().is_none_or(|producer| outline.position(group, producer).is_none())
        };
        let is_skip = |&node: &NodeId| match (facts.model.op(node).kind, twins.inputs(node)) {
            (Kind::Binary(Binary::Add), [first, second, ..]) => {
                let is_alike = facts.model[node].input(0).map(|it| facts.ty(it).shape().map(<[_]>::len))
                    == facts.model[node].input(1).map(|it| facts.ty(it).shape().map(<[_]>::len));
                let is_last = outline.position(group, node).is_some_and(|at| {
                    !outline.visible(group)[at..].iter().any(|&later| facts.model.op(later).kind.multiplies())
                });
                is_alike && is_outside(first) != is_outside(second) && is_last
            }
            _ => false,
        };
        outline.visible(group).iter().rev().take(MOST_CHILDREN).any(is_skip)
    }

    /// Whether branches meet among its own operators. A skip from elsewhere that is only joined on does not count.
    pub(super) fn has_a_junction(&self, group: GroupId) -> bool {
        let Overview { facts, outline, twins, .. } = self.overview;
        let is_inside =
            |value: &&ValueId| facts.model[**value].producer().is_some_and(|it| outline.position(group, it).is_some());
        let is_junction = |&node: &NodeId| match facts.model.op(node).kind {
            Kind::Concat => twins.inputs(node).iter().filter(is_inside).count() > 1,
            _ => twins.inputs(node).len() > 1,
        };
        outline[group].children.iter().any(|child| match *child {
            Child::Node(node) => is_junction(&node),
            Child::Group(inner) => {
                let is_bundle = !self.overview.has_learned_weights(inner) && outline[inner].class.is_empty();
                let attends = !self.overview.has_learned_weights(inner) && self.traits(inner).attends();
                let attends = attends
                    || matches!(outline[inner].part.as_deref(), Some(Part::AttentionCore { .. } | Part::Modulation));
                attends || (is_bundle || self.is_loose(self.unit(inner))) && self.has_a_junction(inner)
            }
        })
    }

    /// Whether it only moves, cuts, converts or masks data.
    pub(super) fn is_plumbing(&self, node: NodeId) -> bool {
        let op = self.overview.facts.model.op(node);
        let moves = match op.kind {
            Kind::Binary(Binary::Multiply | Binary::Divide) => self.number_of(node) == Some(1.0),
            Kind::Binary(binary) => binary.is_test(),
            Kind::Resize => {
                let facts = self.overview.facts;
                let shape = |value: Option<ValueId>| facts.ty(value?).shape().filter(|it| it.iter().all(Dim::is_known));
                shape(facts.model[node].input(0)).is_some_and(|it| Some(it) == shape(facts.model[node].output(0)))
            }
            // It puts indices together.
            Kind::Concat => {
                let facts = self.overview.facts;
                let is_index = |it| facts.ty(it).dtype() == Some(DType::Int64);
                self.overview.twins.inputs(node).len() == 1 && facts.model[node].output(0).is_some_and(is_index)
            }
            Kind::Einsum => {
                let facts = self.overview.facts;
                let rank = |value: Option<ValueId>| Some(facts.ty(value?).shape()?.len());
                let node = &facts.model[node];
                let only = node.present_inputs().next().filter(|_| node.present_inputs().count() == 1);
                rank(only).is_some() && rank(only) == rank(node.output(0))
            }
            Kind::ReshapeLike | Kind::Broadcast | Kind::Tile | Kind::Split | Kind::Slice | Kind::Pad => true,
            Kind::Gather | Kind::Select | Kind::Dropout | Kind::Identity | Kind::Unary(Unary::Not) => true,
            Kind::Other => {
                let Facts { model, .. } = self.overview.facts;
                let mut values = model[node].present_inputs().chain(model[node].present_outputs());
                op.category == Category::Shape
                    || values.any(|it| matches!(self.overview.facts.ty(it), Type::Sequence(_)))
            }
            kind => kind.only_rearranges(),
        };
        moves && !self.reads_learned_weights(node)
    }

    pub(super) fn reads_learned_weights(&self, node: NodeId) -> bool {
        let Facts { model, roles, .. } = self.overview.facts;
        model[node].present_inputs().filter_map(|input| roles.stored(input)).any(|value| is_learned(model, value))
    }

    /// Whether the source program has no name for what a card shows.
    pub(super) fn is_unnamed(&self, subject: &Subject) -> bool {
        let outline = self.overview.outline;
        !matches!(*subject, Subject::Group(group) if self.unit(group).groups(outline).any(|id| !outline[id].synthetic))
    }

    /// The operators that a card shows, of one instance.
    pub(super) fn nodes<'s>(&'s self, subject: &'s Subject) -> &'s [NodeId] {
        match subject {
            Subject::Node(node) => std::slice::from_ref(node),
            Subject::Group(group) => self.overview.outline.visible(self.unit(*group).inner),
            Subject::Value(_) | Subject::None => &[],
        }
    }

    /// The length of a feature map along an axis that is spatial whether its channels come first or last.
    pub(super) fn resolution(&self, value: ValueId) -> Option<u64> {
        let Overview { facts, costs, .. } = self.overview;
        let shape = facts.ty(value).shape().filter(|shape| matches!(shape.len(), 4 | 5))?;
        shape[2].is_known().then(|| costs.at_nominal_sizes(&shape[2]).round() as u64)
    }
}
