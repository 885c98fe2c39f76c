//! Symbolic shape inference.
//!
//! The [`Engine`] visits each operator once per call site and applies the rule of its [`Definition`], which sees the
//! node as a [`Site`]. The [`rules`] here know no framework. They also count multiply-accumulates, since only they see
//! the shapes at each call site.
//!
//! [`Definition`]: crate::Definition

pub mod algebra;
mod arguments;
mod bodies;
mod contents;
pub mod element;
mod engine;
mod fact;
mod halt;
mod inputs;
mod number;
mod overrides;
mod routing;
pub mod rules;
mod site;
mod stored;
pub mod subgraphs;
mod symbols;

use opscope_ir::{Diagnostic, Dim, Model, NodeId, SecondaryMap, Subject, Type, ValueId};

use rustc_hash::{FxHashMap, FxHashSet};

pub use arguments::{Arguments, Given, Key};
pub use contents::{Index, position};
pub use element::Element;
pub use engine::{Engine, Outcome, Reach};
pub use fact::{Cause, Contents, Fact, NONE, NUMBER, join_types, map_dims};
pub(crate) use halt::require;
pub use halt::{Halt, Inferred, UNKNOWN_ARGUMENT};
pub use number::Number;
pub use overrides::{OverrideError, Overrides};
pub use site::Site;
pub use symbols::{Symbol, is_placeholder};

use crate::{
    Rule, set_of,
    settings::{Fused, Settings},
};

/// Infers the type of every value. Overrides that fail [`Overrides::check`] are ignored.
pub fn infer(model: &Model, overrides: &Overrides) -> Shapes {
    engine::Engine::new(model, overrides).run()
}

/// What inference found.
///
/// A function's values have what all its calls agree on. Formulas hold while each input dimension is at least 1.
#[derive(Debug)]
pub struct Shapes {
    facts: SecondaryMap<ValueId, Fact>,
    macs: SecondaryMap<NodeId, Option<Dim>>,
    passes: FxHashMap<NodeId, Dim>,
    stops: Vec<Stop>,
    reported_stops: Vec<usize>,
    symbols: Vec<Symbol>,
    void: FxHashSet<ValueId>,
    diagnostics: Vec<Diagnostic>,
}

/// A place past which shapes are unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// An operator, or an input that lacks a shape.
    pub subject: Subject,
    /// A clause such as `the operator is unknown`.
    pub reason: String,
}

impl Shapes {
    #[inline]
    pub fn ty(&self, value: ValueId) -> &Type {
        &self.facts[value].ty
    }

    /// Whether the element type and every length are known, as numbers or formulas.
    pub fn is_complete(&self, value: ValueId) -> bool {
        self.facts[value].is_complete()
    }

    /// The elements of a small integer or boolean tensor, row by row. Single ones may be unknown.
    pub fn integers(&self, value: ValueId) -> Option<Vec<Dim>> {
        self.facts[value].numbers()?.iter().map(|number| number.as_int().cloned()).collect()
    }

    /// Why a value's type is incomplete: the place, here or upstream, at which inference stopped.
    pub fn reason(&self, value: ValueId) -> Option<&Stop> {
        match self.facts[value].cause {
            Cause::Stop(stop) if !self.is_complete(value) => Some(&self.stops[stop as usize]),
            _ => None,
        }
    }

    /// The places at which inference stopped, in the order of execution. Code that never runs is left out.
    pub fn stops(&self) -> impl ExactSizeIterator<Item = &Stop> {
        self.reported_stops.iter().map(|&stop| &self.stops[stop])
    }

    /// The dimensions of the inputs, then the lengths that only a run decides.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Errors for operators whose inputs conflict, and warnings for stored types that contradict inferred ones.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// A node's settings, if its kind has any and they are known.
    pub fn settings(&self, model: &Model, node: NodeId) -> Option<Settings> {
        let definition = set_of(model.op(node)).define(model.op(node))?;
        let read = if let Rule::Settings(read) = definition.rule { read } else { definition.described? };
        site::revisit(model, &self.facts, node, read)?.ok()
    }

    /// What a node that is a whole layer says about it.
    pub fn fused(&self, model: &Model, node: NodeId) -> Option<Fused> {
        site::revisit(model, &self.facts, node, |site| site.set.fused(site))?
    }

    /// Whether a node reads what follows from an operator that cannot run.
    pub fn follows_conflict(&self, model: &Model, node: NodeId) -> bool {
        model[node].present_inputs().any(|input| self.void.contains(&input))
    }

    /// Why a node cannot run, though inference found its results' shapes.
    pub fn unmet_requirement(&self, model: &Model, node: NodeId) -> Option<String> {
        let result = site::revisit(model, &self.facts, node, |site| site.set.check_requirements(site))?;
        if let Err(Halt::Conflict(clause)) = result { Some(clause) } else { None }
    }

    /// How often a loop runs its body, if its test does nothing but count.
    pub fn passes(&self, node: NodeId) -> Option<&Dim> {
        self.passes.get(&node)
    }

    /// Whether a node may run. One in a branch that is never taken does not.
    pub fn is_visited(&self, node: NodeId) -> bool {
        self.macs[node].is_some()
    }

    /// The multiply-accumulates of one run of a node, with all that it calls.
    #[inline]
    pub fn macs(&self, node: NodeId) -> &Dim {
        self.macs[node].as_ref().unwrap_or(&Dim::UNKNOWN)
    }
}
