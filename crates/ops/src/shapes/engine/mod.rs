//! Visits operators in order and applies their rules.

mod declared;
mod stops;

use std::rc::Rc;

use opscope_ir::{
    AttributeValue, Diagnostic, Dim, FunctionId, GraphId, Kind, Model, NodeId, OpId, Operator, Origin, PrimaryMap,
    SecondaryMap, Subject, Type, ValueId, limits,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    Halt, Inferred, Overrides, Shapes, Stop,
    fact::{Cause, Fact, is_complete, join_types},
    inputs,
    site::{Report, ShapePool, Site},
    symbols::Symbols,
};
use crate::{Definition, OperatorSet, Rule, set_of, settings::Settings};

/// Whether the code being visited runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Never,
    Maybe,
    Always,
}

/// The results of a node or graph.
#[derive(Default)]
pub struct Outcome {
    pub outputs: SmallVec<[Fact; 1]>,
    pub macs: Dim,
}

/// A function being called, with its attributes.
pub struct Frame<'m> {
    pub function: FunctionId,
    pub attributes: Vec<(&'m str, &'m AttributeValue)>,
}

pub struct Engine<'m> {
    pub model: &'m Model,
    pub facts: SecondaryMap<ValueId, Fact>,
    pub symbols: Symbols<'m>,
    pub shapes: ShapePool,
    pub frames: Vec<Frame<'m>>,
    pub reach: Reach,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether an operator that surely runs in the current body has a conflict.
    pub has_failed: bool,
    /// How many more operators may be visited.
    pub budget: usize,
    /// How many graphs are being visited, one inside the other.
    pub depth: usize,
    pub(super) passes: FxHashMap<NodeId, Dim>,
    overrides: &'m Overrides,
    definitions: PrimaryMap<OpId, (&'static dyn OperatorSet, Option<Definition>)>,
    orders: Rc<SecondaryMap<GraphId, Vec<NodeId>>>,
    macs: SecondaryMap<NodeId, Option<Dim>>,
    stops: Vec<(Stop, Reach)>,
    /// For the values of functions, what all calls so far agree on.
    across_calls: SecondaryMap<ValueId, Option<Fact>>,
    contradicted: FxHashSet<ValueId>,
    /// The results of operators that cannot run, and all that follows from them.
    void: FxHashSet<ValueId>,
    /// Whether the inputs have the sizes for which the file's other shapes were stored.
    pub stored_lengths_apply: bool,
    /// What values were before an operator reshaped them in place.
    displaced: Vec<(ValueId, Fact)>,
}

impl<'m> Engine<'m> {
    pub fn new(model: &'m Model, overrides: &'m Overrides) -> Self {
        let (mut facts, mut macs) = (SecondaryMap::new(), SecondaryMap::new());
        facts.resize(model.values.len());
        macs.resize(model.nodes.len());
        Self {
            model,
            facts,
            symbols: Symbols::new(overrides),
            shapes: ShapePool::default(),
            frames: Vec::new(),
            reach: Reach::Always,
            diagnostics: Vec::new(),
            has_failed: false,
            budget: model.nodes.len() + limits::REVISITS,
            depth: 0,
            passes: FxHashMap::default(),
            overrides,
            definitions: model.operators().values().map(define).collect(),
            orders: Rc::new(model.graphs.keys().map(|graph| (graph, model.topological_order(graph))).collect()),
            macs,
            stops: Vec::new(),
            across_calls: SecondaryMap::new(),
            contradicted: FxHashSet::default(),
            void: FxHashSet::default(),
            stored_lengths_apply: true,
            displaced: Vec::new(),
        }
    }

    /// Records the weights, and returns the types of the main graph's inputs.
    pub fn start(&mut self) -> Vec<Type> {
        let model = self.model;
        for (id, value) in &model.values {
            match &value.origin {
                Origin::Weight(tensor) => self.facts[id] = Fact::stored(id, tensor, self.shapes.of_tensor(tensor)),
                Origin::Undefined => self.facts[id].cause = self.stop(Subject::Value(id), "nothing produces it"),
                Origin::Input | Origin::Node { .. } => {}
            }
        }
        let inputs = inputs::types(model, self.overrides, &mut self.symbols);
        self.stored_lengths_apply = !inputs::depart_from_stored(model, self.overrides, &mut self.symbols);
        inputs
    }

    pub fn run(mut self) -> Shapes {
        let (model, inputs) = (self.model, self.start());
        self.visit_graph(GraphId::MAIN, inputs.into_iter().map(Fact::data));
        self.reach = Reach::Never;
        for function in model.functions.values() {
            if model[function.graph].nodes.first().is_some_and(|&node| self.macs[node].is_none()) {
                self.visit_graph(function.graph, []);
            }
        }
        self.finish()
    }

    /// Infers a graph for these arguments. Inputs beyond them have their stored types.
    pub fn visit_graph(&mut self, graph: GraphId, arguments: impl IntoIterator<Item = Fact>) -> Outcome {
        let (model, orders) = (self.model, self.orders.clone());
        let mut arguments = arguments.into_iter();
        for &input in &model[graph].inputs {
            let mut fact = arguments.next().unwrap_or_else(|| Fact::data(Type::Unknown));
            if graph != GraphId::MAIN {
                self.fill_from_stored(input, &mut fact);
            }
            if !fact.is_complete() && !matches!(fact.cause, Cause::Stop(_)) {
                let reason = match graph {
                    GraphId::MAIN if fact.ty.shape().is_some() => "it has no declared element type",
                    GraphId::MAIN => "it has no declared shape",
                    _ => "its shape may vary",
                };
                fact.cause = self.stop(Subject::Value(input), reason);
            }
            self.record(input, fact);
        }
        let owner = self.symbols.node;
        self.depth += 1;
        let mut macs = Dim::ZERO;
        for &node in &orders[graph] {
            let own = self.visit_node(node);
            // The main graph's total is left to `Costs`, which can tell a partial one.
            if graph != GraphId::MAIN {
                macs = macs + &own;
            }
            let earlier = self.macs[node].take().filter(|_| !self.frames.is_empty());
            self.macs[node] = Some(if earlier.is_none_or(|earlier| earlier == own) { own } else { Dim::UNKNOWN });
        }
        self.depth -= 1;
        self.symbols.node = owner;
        Outcome { outputs: model[graph].outputs.iter().map(|&output| self.facts[output].clone()).collect(), macs }
    }

    /// Returns the node's multiply-accumulates.
    pub fn visit_node(&mut self, id: NodeId) -> Dim {
        let node = &self.model[id];
        self.budget = self.budget.saturating_sub(1);
        self.symbols.node = Some(id);
        let mut report = match self.definitions[node.op].1 {
            Some(definition) => self.apply(id, &definition),
            None => {
                self.visit_bodies(id);
                Err(Halt::unknown("the operator is unknown")).into()
            }
        };
        let has_conflict = matches!(report.halt, Some(Halt::Conflict(_)));
        if let Some(Halt::Conflict(clause)) = &report.halt {
            self.has_failed = true;
            self.report_conflict(id, clause);
        }
        // Stored types and constant targets let shapes resume after a conflict, perhaps for another batch size.
        let follows_conflict = !self.void.is_empty() && self.model.reads(id).any(|value| self.void.contains(&value));
        if follows_conflict || has_conflict && self.reach == Reach::Always {
            self.void.extend(node.present_outputs());
            if report.outcome.macs != Dim::ZERO {
                report.outcome.macs = Dim::UNKNOWN;
            }
        }
        let inputs_cause = node.present_inputs().map(|input| self.facts[input].cause).max().unwrap_or_default();
        let mut stop = None;
        let mut outputs = std::mem::take(&mut report.outcome.outputs).into_iter();
        for output in &node.outputs {
            let shallow = outputs.next().filter(|fact| super::fact::nests_within(&fact.ty, limits::INFERRED_NESTING));
            let mut fact = shallow.unwrap_or_default();
            let Some(output) = *output else { continue };
            if has_conflict {
                self.fill_without_lengths(output, &mut fact);
            } else {
                self.compare_with_stored(id, output, &mut fact);
            }
            fact.cause = match fact.cause {
                _ if fact.has_all_numbers() && fact.is_complete() => Cause::None,
                own if fact.is_complete() => own.max(inputs_cause),
                own @ Cause::Stop(_) => own,
                _ => *stop.get_or_insert_with(|| self.find_stop(id, &report)),
            };
            self.record(output, fact);
        }
        report.outcome.macs
    }

    /// Infers a node's results by a definition, without recording them.
    pub fn apply(&mut self, node: NodeId, definition: &Definition) -> Report {
        match definition.rule {
            Rule::Control(rule) => rule(self, node).into(),
            _ => {
                // A body of such an operator is a function of single elements, as that of a reduction or a sort is.
                if self.model.has_bodies(node) {
                    self.visit_bodies(node);
                }
                self.at(node, |site| site.apply(definition))
            }
        }
    }

    /// Looks at a node as its rule would.
    pub fn at<T>(&mut self, node: NodeId, look: impl FnOnce(Site<'_, 'm>) -> T) -> T {
        let Self { model, facts, symbols, shapes, frames, definitions, .. } = self;
        let set = definitions[model[node].op].0;
        let arguments = set.arguments(model, &model[node]);
        look(Site::new((model, node), set, arguments.as_ref(), facts, frames.last(), symbols, shapes))
    }

    /// A node's settings by the facts so far, if its kind has any and they are known.
    pub fn settings(&mut self, node: NodeId) -> Option<Settings> {
        let Rule::Settings(read) = self.definitions[self.model[node].op].1?.rule else { return None };
        self.at(node, |site| read(&site).ok())
    }

    /// The body that an attribute of a node holds.
    pub fn body(&self, node: NodeId, attribute: &str) -> Inferred<GraphId> {
        let graph = self.attribute(node, attribute).and_then(|attribute| attribute.graphs().next());
        graph.ok_or_else(|| Halt::Conflict(format!("attribute {attribute} is missing")))
    }

    /// Infers a node's bodies from the types that are stored for their inputs.
    fn visit_bodies(&mut self, node: NodeId) {
        for (_, body) in self.model[node].bodies() {
            self.within(Reach::Maybe, |engine| engine.visit_graph(body, []));
        }
    }

    /// Runs `visit` for code that is reached at most this surely.
    pub fn within<T>(&mut self, reach: Reach, visit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.reach;
        self.reach = outer.min(reach);
        let result = visit(self);
        self.reach = outer;
        result
    }

    /// An attribute of a node, with a reference to the caller's attribute resolved.
    pub fn attribute(&self, node: NodeId, name: &str) -> Option<&'m AttributeValue> {
        resolve(self.model[node].attribute(name)?, self.frames.last())
    }

    pub fn input(&self, node: NodeId, slot: usize) -> Option<&Fact> {
        Some(&self.facts[self.model[node].input(slot)?]).filter(|fact| !fact.is_absent())
    }

    /// The inputs from a slot on.
    pub fn arguments(&self, node: NodeId, first: usize) -> Vec<Fact> {
        (first..self.model[node].inputs.len())
            .map(|slot| self.input(node, slot).cloned().unwrap_or(Fact::ABSENT))
            .collect()
    }

    /// Later readers see the new type. In the result, a value of the main graph has the one that it was made with.
    pub fn reshape_in_place(&mut self, value: ValueId, ty: Type) {
        let before = self.facts[value].clone();
        self.facts[value].ty = if self.depth == 1 { ty } else { join_types(&before.ty, &ty) };
        if self.depth == 1 {
            self.displaced.push((value, before));
        }
    }

    fn record(&mut self, value: ValueId, fact: Fact) {
        if !self.frames.is_empty() {
            let agreed = self.across_calls[value].as_ref().map_or_else(|| fact.clone(), |earlier| earlier.join(&fact));
            self.across_calls[value] = Some(agreed);
        }
        self.facts[value] = fact;
    }

    fn finish(mut self) -> Shapes {
        self.displaced.drain(..).rev().for_each(|(value, fact)| self.facts[value] = fact);
        for (value, agreed) in std::mem::take(&mut self.across_calls).iter_mut() {
            let Some(mut fact) = agreed.take() else { continue };
            if !is_complete(&fact.ty) && !matches!(fact.cause, Cause::Stop(_)) {
                fact.cause = self.stop(Subject::Value(value), "it differs from call to call");
            }
            self.facts[value] = fact;
        }
        let mut reported_stops: Vec<_> = (self.facts.values())
            .filter_map(|fact| match fact.cause {
                Cause::Stop(stop) if !fact.is_complete() => Some(stop as usize),
                _ => None,
            })
            .collect();
        reported_stops.sort_unstable();
        let mut seen = FxHashSet::default();
        reported_stops.retain(|&stop| self.stops[stop].1 != Reach::Never && seen.insert(self.stops[stop].0.subject));
        let mut seen = FxHashSet::default();
        self.diagnostics.retain(|diagnostic| seen.insert(diagnostic.subject));
        let stops = self.stops.into_iter().map(|(stop, _)| stop).collect();
        let (symbols, diagnostics) = (self.symbols.list, self.diagnostics);
        let mut shapes = Shapes {
            facts: self.facts,
            macs: self.macs,
            passes: self.passes,
            stops,
            reported_stops,
            symbols,
            void: self.void,
            diagnostics,
        };
        super::routing::spread_evenly(self.model, &mut shapes);
        shapes
    }
}

fn define(operator: &Operator) -> (&'static dyn OperatorSet, Option<Definition>) {
    let set = set_of(operator);
    let call = operator.function.map(|_| Definition::control(Kind::Call, |engine, node| engine.call(node)));
    (set, call.or_else(|| set.define(operator)))
}

/// The value that an attribute has in this call; `None` if it refers to one that the caller left out.
pub fn resolve<'m>(value: &'m AttributeValue, frame: Option<&Frame<'m>>) -> Option<&'m AttributeValue> {
    match value {
        AttributeValue::Reference(name) => {
            frame?.attributes.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
        }
        AttributeValue::None => None,
        _ => Some(value),
    }
}
