//! The memory that a model needs, at the sizes that are set or at others.

use opscope_ir::{Dim, Kind, Origin, Severity, ValueId, identifier};
use opscope_ops::described::UNSIZED_QUANTIZATION;
use opscope_passes::{
    costs::Cache,
    fit::{Activations, Gradients, Run, Storage, StoredParameters},
    shapes::{self, Shapes},
};
use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use super::{FitOptions, SEQUENCE};
use crate::Model;

/// In JSON it is `null` unless it is exact.
#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    pub least: u64,
    pub is_exact: bool,
}

#[derive(Debug, Serialize)]
pub struct Memory {
    pub weight_bytes: Bytes,
    pub cache_bytes: Bytes,
    pub activation_bytes: Bytes,
    pub gradient_bytes: Bytes,
    pub optimizer_bytes: Bytes,
}

/// A model, and what is asked about it.
pub struct Question<'a> {
    pub model: &'a Model,
    pub options: &'a FitOptions,
    pub parameters: StoredParameters,
    /// At the sizes that are set. Training keeps none.
    pub cache: Option<Cache>,
    pub gradients: Option<Gradients>,
    /// A configuration may state a quantization that does not tell their size.
    pub knows_weights: bool,
    /// The bytes of the weights, their gradients and the optimizer's state, which no size changes.
    constant: [u64; 3],
}

/// A dimension's name, and its length unless it is to be free.
pub type Change<'a> = (&'a str, Option<u64>);

/// The memory as formulas over the dimensions that are free.
pub struct Plan {
    pub activations: Activations,
    pub cache_elements: Dim,
}

impl<'a> Question<'a> {
    pub fn new(model: &'a Model, options: &'a FitOptions, parameters: StoredParameters) -> Self {
        let trained = parameters.all.iter().filter(|it| options.training.is_some() && it.trained().is_some());
        let gradient_bytes = trained.map(|parameter| parameter.bytes).fold(0, u64::saturating_add);
        let constant = [parameters.bytes(), gradient_bytes, options.training.map_or(0, |it| it.bytes(&parameters))];
        let is_unsized = model.ir.metadata.properties.iter().any(|(key, _)| key == UNSIZED_QUANTIZATION);
        let knows_weights = !is_unsized || options.weights_as.is_some();
        let mut question = Self { model, options, parameters, knows_weights, cache: None, gradients: None, constant };
        question.cache = question.cache_at(model.shapes());
        question.gradients =
            options.training.map(|_| Gradients::new(question.run(model.shapes()), &question.parameters));
        question
    }

    pub fn run<'b>(&'b self, shapes: &'b Shapes) -> Run<'b> {
        Run { model: &self.model.ir, shapes, costs: self.model.costs(), reals_as: self.options.activations_as }
    }

    /// Those of the inputs, with their lengths if they are set.
    pub fn dimensions(&self) -> Vec<(String, Option<u64>)> {
        let inputs = self.model.shapes().symbols().iter().filter(|symbol| symbol.is_input);
        inputs.map(|symbol| (symbol.name.clone(), symbol.value.map(i64::unsigned_abs))).collect()
    }

    pub fn length(&self, name: &str) -> Option<u64> {
        self.dimensions().into_iter().find(|dimension| dimension.0 == name)?.1
    }

    pub fn has_graph(&self) -> bool {
        !self.model.ir.nodes.is_empty()
    }

    /// Whether the graph stands for reading a prompt, after which tokens come one by one.
    pub fn generates(&self) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.outputs.is_empty())
            && self.dimensions().iter().any(|(name, _)| name == SEQUENCE)
    }

    pub fn chunk(&self) -> Option<u64> {
        self.options.chunk.filter(|_| self.generates())
    }

    pub fn cache_storage(&self) -> Option<Storage> {
        let own =
            self.cache.as_ref()?.dtype.map(|own| self.options.activations_as.filter(|_| own.is_float()).unwrap_or(own));
        self.options.cache_as.or(own.map(Storage::Plain))
    }

    /// The shapes with some dimensions at other lengths, or free. Of two changes to one, the later counts.
    pub fn shapes_with(&self, changes: &[Change]) -> Shapes {
        let (ir, mut overrides) = (&self.model.ir, self.model.analysis.overrides.clone());
        let change = |spelling: &str| changes.iter().rfind(|(name, _)| *name == identifier(spelling));
        let mentions = |dim: &Dim| dim.mentions(&mut |spelling| change(spelling).is_some());
        let inputs = ir.main().inputs.iter().map(|&input| &ir[input]);
        let changed: Vec<_> =
            inputs.filter(|input| input.ty.shape().is_some_and(|it| it.iter().any(mentions))).collect();
        overrides.input_shapes.retain(|(input, _)| changed.iter().all(|changed| changed.name != *input));
        overrides.dims.retain(|(spelling, _)| change(spelling).is_none());
        for (name, own) in self.dimensions() {
            let length = change(&name).map_or(own, |&(_, length)| length);
            overrides.dims.extend(length.map(|length| (name, length.cast_signed())));
        }
        shapes::infer(ir, &overrides)
    }

    /// Also gives a value whose size is unknown even once all dimensions are set.
    pub fn as_set(&self) -> (Memory, Option<ValueId>) {
        let plan = self.plan(self.model.shapes(), None);
        let names: FxHashSet<_> = self.dimensions().into_iter().map(|(name, _)| name).collect();
        let (least, unknown) = self.measure(&plan, |name| names.contains(name).then_some(1));
        let (set, _) = self.measure(&plan, |_| None);
        let floor = |set: Bytes, least: Bytes| Bytes { least: least.least, ..set };
        let cache_bytes = floor(set.cache_bytes, least.cache_bytes);
        (Memory { cache_bytes, activation_bytes: floor(set.activation_bytes, least.activation_bytes), ..set }, unknown)
    }

    /// `shapes` are those with `change`. A chunk shortens a sequence that is set here, and a free one when it is measured.
    pub fn plan(&self, shapes: &Shapes, change: Option<Change>) -> Plan {
        let cache_elements = self.cache_at(shapes).map_or(Dim::ZERO, |cache| cache.elements);
        let sequence = change.filter(|it| it.0 == SEQUENCE).map_or_else(|| self.length(SEQUENCE), |it| it.1);
        let chunk = self.chunk().filter(|&chunk| Some(chunk) < sequence).map(|chunk| (SEQUENCE, Some(chunk)));
        let chunked = chunk.map(|chunk| self.shapes_with(&change.into_iter().chain([chunk]).collect::<Vec<_>>()));
        Plan { activations: self.activations(chunked.as_ref().unwrap_or(shapes)), cache_elements }
    }

    /// With the free dimensions at these lengths. Also gives the first value whose size stays unknown.
    pub fn measure(&self, plan: &Plan, lengths: impl Fn(&str) -> Option<u64>) -> (Memory, Option<ValueId>) {
        let chunk = self.chunk().unwrap_or(u64::MAX);
        let at_once =
            |name: &str| lengths(name).map(|length| if name == SEQUENCE { length.min(chunk) } else { length });
        let activations = plan.activations.measure(|bytes| number(bytes, at_once));
        let cache = match self.cache {
            Some(_) => self.cache_storage().zip(number(&plan.cache_elements, &lengths)).map(|(it, n)| it.bytes_for(n)),
            None => Some(0),
        };
        let has_graph = self.has_graph();
        // Without a graph, nothing says what a missing shard held.
        let is_exact = has_graph || self.model.diagnostics.iter().all(|fault| fault.severity != Severity::Error);
        let [weight_bytes, gradient_bytes, optimizer_bytes] =
            self.constant.map(|least| match self.knows_weights || least == 0 {
                true => Bytes { least, is_exact: is_exact || least == 0 },
                false => Bytes { least: 0, is_exact: false },
            });
        let cache_is_known = cache.is_some() && has_graph || self.options.training.is_some();
        let cache_bytes = Bytes { least: cache.unwrap_or(0), is_exact: cache_is_known };
        let activation_bytes = Bytes { least: activations.bytes, is_exact: activations.unknown.is_none() && has_graph };
        let unknown_cache = self.cache.as_ref().filter(|_| cache.is_none()).and_then(|it| it.outputs.first().copied());
        let memory = Memory { weight_bytes, cache_bytes, activation_bytes, gradient_bytes, optimizer_bytes };
        (memory, activations.unknown.or(unknown_cache))
    }

    fn cache_at(&self, shapes: &Shapes) -> Option<Cache> {
        self.options.training.is_none().then(|| self.model.costs().cache(&self.model.ir, shapes))?
    }

    /// The cache that a graph is handed is the start of the one that it hands out.
    fn activations(&self, shapes: &Shapes) -> Activations {
        let ir = &self.model.ir;
        let kept = self.cache.iter().flat_map(|cache| &cache.outputs).copied();
        let makers = kept.clone().filter_map(|output| ir[output].producer());
        let extends = |&node: &_| matches!(ir.op(node).kind, Kind::Concat | Kind::Attention);
        let is_past = |&value: &ValueId| {
            matches!(ir[value].origin, Origin::Input) && shapes.ty(value).shape().is_some_and(|shape| shape.len() >= 4)
        };
        let past = makers.filter(extends).flat_map(|node| ir[node].present_inputs()).filter(is_past);
        Activations::new(self.run(shapes), &kept.chain(past).collect::<FxHashSet<_>>(), self.gradients.as_ref())
    }
}

pub fn number(formula: &Dim, lengths: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let value = formula.substitute(&|name| lengths(name).map(|length| length.cast_signed().into())).fixed()?;
    Some(value.max(0).unsigned_abs())
}

impl Memory {
    pub fn total(&self) -> Bytes {
        let parts =
            [self.weight_bytes, self.cache_bytes, self.activation_bytes, self.gradient_bytes, self.optimizer_bytes];
        let least = parts.iter().map(|part| part.least).fold(0, u64::saturating_add);
        Bytes { least, is_exact: parts.iter().all(|part| part.is_exact) && least < u64::MAX }
    }
}

impl Bytes {
    pub fn exact(self) -> Option<u64> {
        self.is_exact.then_some(self.least)
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.exact().serialize(serializer)
    }
}
