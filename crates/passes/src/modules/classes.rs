//! Recognising what a group is from what it holds.

use std::borrow::Cow;

use opscope_ir::{Category, Model, NodeId, OpId, PrimaryMap};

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

pub(super) fn dullness(category: Category) -> usize {
    TELLING.iter().position(|&telling| telling == category).unwrap_or(TELLING.len())
}

/// Operators' names in one spelling for ONNX and torch.
pub(super) struct Vocabulary(PrimaryMap<OpId, String>);

impl Vocabulary {
    pub fn new(model: &Model) -> Self {
        let spell = |name: &str| match name.to_ascii_lowercase().replace('_', "").as_str() {
            "reducemean" => "mean".to_owned(),
            "cat" => "concat".to_owned(),
            "to" | "tocopy" | "typeas" | "castlike" => "cast".to_owned(),
            "view" | "unsafeview" | "flatten" | "unflatten" | "squeeze" | "unsqueeze" => "reshape".to_owned(),
            "permute" | "t" | "contiguous" | "clone" => "transpose".to_owned(),
            "mm" | "bmm" | "matmulinteger" | "qlinearmatmul" | "matmulnbits" | "fusedmatmul" => "matmul".to_owned(),
            "gemm" | "addmm" | "qgemm" | "fusedgemm" => "linear".to_owned(),
            other => other.to_owned(),
        };
        Self(model.operators().values().map(|op| spell(&op.name)).collect())
    }
}

/// An operator as idioms see it.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    name: &'a str,
    /// Whether it reads data through one input alone.
    is_unary: bool,
}

impl Word<'_> {
    pub fn is(self, spelling: &str) -> bool {
        match spelling.strip_suffix('\'') {
            Some(name) => self.is_unary && self.name == name,
            None => self.name == spelling && !(self.is_unary && matches!(spelling, "add" | "sub" | "mul" | "div")),
        }
    }

    pub fn is_cast(self) -> bool {
        self.name == "cast"
    }

    pub fn is_layout(self) -> bool {
        matches!(self.name, "cast" | "reshape" | "transpose")
    }
}

/// What a part holds, in the terms that classes are told by.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub category: Category,
    pub has_weights: bool,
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

impl Census {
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
        let mut census = Self { category, has_weights, ..Self::default() };
        census.counts[tally as usize] = 1;
        census
    }

    fn merge(mut self, other: Self) -> Self {
        self.category = std::cmp::min_by_key(self.category, other.category, |&category| dullness(category));
        self.has_weights |= other.has_weights;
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
        let (linears, activations) = (self.count(Linear), self.count(Activation));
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
    pub fn word(&self, part: PartId) -> Option<Word<'_>> {
        self.node(part).map(|node| self.word_of(node))
    }

    fn word_of(&self, node: NodeId) -> Word<'_> {
        let data = self.model[node].present_inputs().filter(|&value| self.roles.source(value).is_some());
        Word { name: &self.vocabulary.0[self.model[node].op], is_unary: data.count() < 2 }
    }

    /// Whether a part is the sum of two computed values.
    pub fn is_sum(&self, part: PartId) -> bool {
        self.word(part).is_some_and(|word| word.is("add"))
    }

    pub fn census_of(&self, node: NodeId) -> Census {
        let Some(node) = self.roles.effective(self.model, node) else { return Census::default() };
        let (word, category) = (self.word_of(node), self.model.op(node).category);
        let has_weights = self.roles.learned(self.model, node).next().is_some();
        let has_table = || self.model[node].input(0).is_some_and(|table| self.roles.stored(table).is_some());
        let tally = match (word.name, category) {
            ("matmul" | "linear", _) if has_weights => Tally::Linear,
            ("matmul" | "einsum" | "baddbmm", _) => Tally::Product,
            ("gather" | "embedding", _) if has_weights && has_table() => Tally::Embedding,
            ("softmax" | "safesoftmax", _) => Tally::Softmax,
            ("topk", _) => Tally::Routing,
            ("erf", _) | (_, Category::Activation) => Tally::Activation,
            (name, Category::Attention) if name.contains("attention") => Tally::Attention,
            (name, Category::Layer) if name.contains("conv") => Tally::Convolution,
            (_, Category::Layer | Category::Control | Category::Custom) => Tally::OtherLayer,
            (_, Category::Normalization) => Tally::Normalization,
            _ => Tally::Other,
        };
        let category = match tally {
            Tally::Embedding => Category::Layer,
            Tally::Product if !word.is_unary => Category::Layer,
            Tally::Other if category == Category::Attention => Category::Math,
            _ => category,
        };
        Census::only(tally, category, has_weights)
    }

    pub fn classify(&self, kind: GroupKind, children: &Siblings, inputs: usize) -> (Class, Census) {
        let members = &children.parts;
        let mut census = members.iter().map(|&part| self.all[part].census).reduce(Census::merge).unwrap_or_default();
        if let GroupKind::Repeat(repeat) = kind {
            census.counts[Tally::Stack as usize] += u32::from(repeat == Repeat::Sequential && census.has_weights);
            return (self.class_of(members[0]), census);
        }
        if let Some(idiom) = idioms::recognise(self, children) {
            let tally = match idiom.category {
                Category::Layer => Tally::Linear,
                Category::Normalization => Tally::Normalization,
                Category::Activation => Tally::Activation,
                _ => Tally::Other,
            };
            return (idiom.class.into(), Census::only(tally, idiom.category, census.has_weights));
        }
        let is_plumbing = |part| {
            self.word(part).is_some_and(Word::is_layout)
                || matches!(self.all[part].census.category, Category::Dropout | Category::Quantization)
        };
        let main: Vec<_> = members.iter().copied().filter(|&part| members.len() == 1 || !is_plumbing(part)).collect();
        let class = match *main {
            [only] if self.draft(only).is_none_or(|draft| draft.kind == GroupKind::Module) => self.class_of(only),
            _ if self.is_quantized_linear(&main, &census) => "Linear".into(),
            _ if let Some((class, category)) = census.network() => {
                census.category = category;
                // Tables inside attention hold positions, and do not make a layer the start of a network.
                census.counts[Tally::Embedding as usize] = 0;
                class.into()
            }
            _ if inputs == 1 && census.lacks(&[Tally::Embedding]) && self.is_residual(children) => "Residual".into(),
            [_, _] | [_, _, _] if inputs == 1 && children.is_chain() => self.chain_class(&main).into(),
            _ => Class::default(),
        };
        (class, census)
    }

    /// An integer product with the operators that scale it.
    fn is_quantized_linear(&self, members: &[PartId], census: &Census) -> bool {
        let is_affine =
            |word: Word| matches!(word.name, "matmul" | "mul" | "add") || word.name.ends_with("quantizelinear");
        let is_integer =
            |&part: &PartId| self.node(part).is_some_and(|node| self.model.op(node).name == "MatMulInteger");
        census.count(Tally::Linear) == 1
            && members.iter().any(is_integer)
            && members.iter().all(|&part| self.word(part).is_some_and(is_affine))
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
        let is_simple = |part: PartId| self.all[part].census.counts.iter().sum::<u32>() == 1 && !is_repeat(part);
        if !members.iter().all(|&part| is_simple(part))
            || !members.iter().any(|&part| self.all[part].census.has_weights)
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
        let census = &self.all[part].census;
        match self.word_of(node).name {
            _ if census.count(Tally::Linear) == 1 => "Linear".into(),
            _ if census.count(Tally::Embedding) == 1 => "Embedding".into(),
            "layernormalization" | "layernorm" => "LayerNorm".into(),
            "rmsnormalization" | "simplifiedlayernormalization" | "rmsnorm" => "RMSNorm".into(),
            "batchnormalization" | "batchnorm" => "BatchNorm".into(),
            "instancenormalization" | "instancenorm" => "InstanceNorm".into(),
            "relu" => "ReLU".into(),
            "leakyrelu" => "LeakyReLU".into(),
            "gelu" => "GELU".into(),
            _ => self.model.op(node).name.clone().into(),
        }
    }
}
