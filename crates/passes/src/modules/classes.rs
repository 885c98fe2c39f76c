//! Recognising what a group is from what it holds.

use std::borrow::Cow;

use opscope_ir::{Activation, Binary, Category, Kind, NodeId, Unary};
use opscope_ops::set_of;

use super::{
    GroupKind, Repeat, idioms,
    parts::{PartId, Parts},
    siblings::{Link, Siblings},
};

/// Empty where nothing obvious fits.
pub(super) type Class = Cow<'static, str>;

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

pub(super) fn precedence(category: Category) -> usize {
    TELLING.iter().position(|&telling| telling == category).unwrap_or(TELLING.len())
}

/// A node as idioms see it.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub kind: Kind,
    /// Whether it reads data through one input alone.
    pub is_unary: bool,
}

impl Use {
    pub fn is_cast(self) -> bool {
        matches!(self.kind, Kind::Cast | Kind::CastLike)
    }

    pub fn is_layout(self) -> bool {
        self.kind.only_rearranges()
    }
}

/// What a part holds, in the terms that classes are told by.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    pub category: Category,
    pub has_weights: bool,
    fused_activations: u32,
    counts: [u32; Tally::Other as usize + 1],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tally {
    /// A product with a weight matrix.
    Linear,
    /// A product of two computed values.
    Product,
    Convolution,
    Embedding,
    /// Recurrent layers, control flow and whatever else rules out a simple class.
    OtherLayer,
    Softmax,
    Attention,
    Activation,
    Normalization,
    Routing,
    /// A sequential repeat of layers.
    Stack,
    Other,
}

impl Contents {
    pub fn has_stack(&self) -> bool {
        self.count(Tally::Stack) > 0
    }

    fn count(&self, tally: Tally) -> u32 {
        self.counts[tally as usize]
    }

    fn lacks(&self, tallies: &[Tally]) -> bool {
        tallies.iter().all(|&tally| self.count(tally) == 0)
    }

    fn only(tally: Tally, category: Category, has_weights: bool) -> Self {
        let mut contents = Self { category, has_weights, ..Self::default() };
        contents.counts[tally as usize] = 1;
        contents
    }

    fn merge(mut self, other: Self) -> Self {
        self.category = std::cmp::min_by_key(self.category, other.category, |&category| precedence(category));
        self.has_weights |= other.has_weights;
        self.fused_activations += other.fused_activations;
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self
    }

    /// The class of a group that is built around attention or a perceptron.
    fn network(&self) -> Option<(&'static str, Category)> {
        use Tally::*;
        if !self.lacks(&[OtherLayer, Stack]) {
            return None;
        }
        let attentions = self.count(Attention) + self.count(Softmax).min(self.count(Product) / 2);
        let (linears, activations) = (self.count(Linear), self.count(Activation) + self.fused_activations);
        let layers = linears + self.count(Convolution);
        match attentions {
            1 if activations == 0 && layers <= 5 => Some(("Attention", Category::Attention)),
            _ if self.count(Embedding) > 0 => None,
            0 if self.count(Routing) > 0 && self.count(Softmax) > 0 && linears > 4 => {
                Some(("MixtureOfExperts", Category::Layer))
            }
            0 if linears > 1 && activations > 0 && self.lacks(&[Convolution, Product, Softmax, Routing]) => {
                Some(("MLP", Category::Layer))
            }
            1 | 2 if activations > 0 && layers > 2 && self.count(Normalization) > 0 && self.count(Softmax) <= 2 => {
                Some(("TransformerLayer", Category::Attention))
            }
            _ => None,
        }
    }
}

impl Parts<'_> {
    pub fn usage(&self, part: PartId) -> Option<Use> {
        self.node(part).map(|node| self.usage_of(node))
    }

    fn usage_of(&self, node: NodeId) -> Use {
        let data = self.model[node].present_inputs().filter(|&value| self.roles.source(value).is_some());
        Use { kind: self.model.op(node).kind, is_unary: data.count() < 2 }
    }

    /// Whether a part is the sum of two computed values, or a module that holds nothing else.
    pub fn is_sum(&self, part: PartId) -> bool {
        let part = if let Some(&[only]) = self.draft(part).map(|draft| &draft.children[..]) { only } else { part };
        self.usage(part).is_some_and(|usage| usage.kind == Kind::Binary(Binary::Add) && !usage.is_unary)
    }

    pub fn contents_of(&self, node: NodeId) -> Contents {
        let Some(node) = self.roles.effective(self.model, node) else { return Contents::default() };
        let (usage, category) = (self.usage_of(node), self.model.op(node).category);
        let has_weights = self.roles.learned(self.model, node).next().is_some();
        let has_table = || self.model[node].input(0).is_some_and(|table| self.roles.stored(table).is_some());
        let tally = match (usage.kind, category) {
            (Kind::MatMul | Kind::Linear, _) if has_weights => Tally::Linear,
            (Kind::MatMul | Kind::Einsum, _) => Tally::Product,
            (Kind::Gather | Kind::Embedding, _) if has_weights && has_table() => Tally::Embedding,
            (Kind::Softmax, _) => Tally::Softmax,
            (Kind::TopK, _) => Tally::Routing,
            (Kind::Unary(Unary::Erf), _) | (_, Category::Activation) => Tally::Activation,
            (Kind::Attention, _) => Tally::Attention,
            (Kind::Convolution, _) => Tally::Convolution,
            (_, Category::Layer | Category::Control | Category::Custom) => Tally::OtherLayer,
            (_, Category::Normalization) => Tally::Normalization,
            _ => Tally::Other,
        };
        let category = match tally {
            Tally::Embedding => Category::Layer,
            Tally::Product if !usage.is_unary => Category::Layer,
            Tally::Other if category == Category::Attention => Category::Math,
            _ => category,
        };
        let mut contents = Contents::only(tally, category, has_weights);
        contents.fused_activations = self.fused_activation(node).is_some().into();
        contents
    }

    fn fused_activation(&self, node: NodeId) -> Option<Activation> {
        let op = self.model.op(node);
        set_of(op).fused_activation(op, &self.model[node])
    }

    pub fn classify(&self, kind: GroupKind, children: &Siblings, inputs: usize) -> (Class, Contents) {
        let members = &children.parts;
        let mut contents =
            members.iter().map(|&part| self.all[part].contents).reduce(Contents::merge).unwrap_or_default();
        if let GroupKind::Repeat(repeat) = kind {
            contents.counts[Tally::Stack as usize] += u32::from(repeat == Repeat::Sequential && contents.has_weights);
            return (self.class_of(members[0]), contents);
        }
        if let Some(idiom) = idioms::recognise(self, children) {
            let tally = match idiom.category {
                Category::Layer => Tally::Linear,
                Category::Normalization => Tally::Normalization,
                Category::Activation => Tally::Activation,
                _ => Tally::Other,
            };
            return (idiom.class.into(), Contents::only(tally, idiom.category, contents.has_weights));
        }
        let is_plumbing = |part| {
            self.usage(part).is_some_and(Use::is_layout)
                || matches!(self.all[part].contents.category, Category::Dropout | Category::Quantization)
        };
        let main: Vec<_> = members.iter().copied().filter(|&part| members.len() == 1 || !is_plumbing(part)).collect();
        let class = match *main {
            [only] if self.draft(only).is_none_or(|draft| draft.kind == GroupKind::Module) => self.class_of(only),
            _ if self.is_quantized_linear(&main, &contents) => "Linear".into(),
            _ if let Some((class, category)) = contents.network() => {
                contents.category = category;
                // Tables inside attention hold positions, and do not make a layer the start of a network.
                contents.counts[Tally::Embedding as usize] = 0;
                class.into()
            }
            _ if inputs == 1 && contents.lacks(&[Tally::Embedding]) && self.is_residual(children) => "Residual".into(),
            [_, _] | [_, _, _] if inputs == 1 && children.is_chain() => self.chain_class(&main).into(),
            _ => Class::default(),
        };
        (class, contents)
    }

    /// An integer product with the operators that scale it.
    fn is_quantized_linear(&self, members: &[PartId], contents: &Contents) -> bool {
        let is_affine = |usage: Use| {
            let is_conversion = matches!(usage.kind, Kind::Quantize | Kind::DynamicQuantize | Kind::Dequantize);
            is_conversion || matches!(usage.kind, Kind::MatMul | Kind::Binary(Binary::Add | Binary::Multiply))
        };
        let is_integer = |&part: &PartId| {
            self.node(part).map(|node| self.model.op(node)).is_some_and(|op| op.kind == Kind::MatMul && op.is_quantized)
        };
        contents.count(Tally::Linear) == 1
            && members.iter().any(is_integer)
            && members.iter().all(|&part| self.usage(part).is_some_and(is_affine))
    }

    /// Whether the group's input, or a projection of it, is added to its result, perhaps before a last activation.
    fn is_residual(&self, children: &Siblings) -> bool {
        let is_shortcut = |link: &Link| {
            link.from.is_none_or(|from| {
                children.producers(from.sibling).next().is_none() && self.all[children.parts[from.sibling]].size <= 2
            })
        };
        let skips = |sibling| {
            let shortcuts = children.links(sibling).iter().filter(|link| is_shortcut(link)).count();
            self.is_sum(children.parts[sibling]) && (shortcuts == 1 || children.producers(sibling).count() == 1)
        };
        (1..children.len()).rev().take(2).any(skips)
    }

    /// `Conv + BatchNorm + ReLU`, for a few simple layers of which one has weights.
    fn chain_class(&self, members: &[PartId]) -> String {
        let is_repeat = |part| self.draft(part).is_some_and(|draft| draft.kind != GroupKind::Module);
        let is_simple = |part: PartId| self.all[part].contents.counts.iter().sum::<u32>() == 1 && !is_repeat(part);
        if !members.iter().all(|&part| is_simple(part))
            || !members.iter().any(|&part| self.all[part].contents.has_weights)
        {
            return String::new();
        }
        members.iter().map(|&part| self.class_of(part)).collect::<Vec<_>>().join(" + ")
    }

    /// A group's class, or the class of a module that holds just this node.
    pub fn class_of(&self, part: PartId) -> Class {
        let Some(node) = self.node(part) else {
            return self.draft(part).map(|draft| draft.class.clone()).unwrap_or_default();
        };
        let contents = &self.all[part].contents;
        let op = self.model.op(node);
        let class: Class = match op.kind.title() {
            _ if contents.count(Tally::Linear) == 1 => "Linear".into(),
            _ if contents.count(Tally::Embedding) == 1 => "Embedding".into(),
            Some(title) => title.into(),
            None => op.name.clone().into(),
        };
        match self.fused_activation(node).and_then(Activation::title) {
            Some(activation) => format!("{class} + {activation}").into(),
            None => class,
        }
    }
}
