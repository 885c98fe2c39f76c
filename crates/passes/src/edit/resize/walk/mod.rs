//! Following the factors from node to node.

mod steps;

use std::collections::BTreeSet;

use opscope_ir::{DType, Dim, GraphId, Kind, Model, NodeId, SecondaryMap, Severity, Subject, Type, Uses, ValueId};
use rustc_hash::FxHashMap;

use super::{Factor, Obstacle, Step, Variable, regroup, repairs::Repair};
use crate::{
    edit::with_length,
    shapes::{Cause, Contents, Engine, Fact, Overrides, map_dims},
};

/// A value remembers so many of the latest guesses that it depends on.
const REMEMBERED: usize = 8;
/// How often each node may be visited, on average, while guesses are tried.
const VISITS: usize = 64;

/// The position of a reshape that had to guess where a factor of 1 lies.
type Guess = usize;

pub struct Walk<'m> {
    pub model: &'m Model,
    pub variables: Vec<Variable>,
    pub order: Vec<NodeId>,
    pub before: Engine<'m>,
    pub after: Engine<'m>,
    /// In the order of the elements, from the outermost.
    pub factors: SecondaryMap<ValueId, Vec<Factor>>,
    /// For each node, what it reads instead in some slots.
    pub repairs: SecondaryMap<NodeId, Vec<(usize, Repair)>>,
    pub uses: Uses,
    /// Whether a value is computed from a range over a batch, and from no data. It is then the author's own index.
    counts_samples: SecondaryMap<ValueId, bool>,
    guessed: SecondaryMap<ValueId, Vec<Guess>>,
    guesses: FxHashMap<Guess, Trial>,
    /// The guesses on which the current node depends.
    suspects: BTreeSet<Guess>,
}

#[derive(Default)]
struct Trial {
    chosen: usize,
    count: usize,
    /// The earlier guesses that had a part in the failures of this one.
    accomplices: BTreeSet<Guess>,
}

impl<'m> Walk<'m> {
    pub fn new(model: &'m Model, sizes: &'m Overrides, variables: &[Variable]) -> Self {
        let (mut before, mut after) = (Engine::new(model, sizes), Engine::new(model, sizes));
        for engine in [&mut before, &mut after] {
            let types = engine.start();
            model.main().inputs.iter().zip(types).for_each(|(&input, ty)| engine.facts[input] = Fact::data(ty));
        }
        after.stored_lengths_apply = false;
        let order = model.topological_order(GraphId::MAIN);
        order.iter().for_each(|&node| _ = before.visit_node(node));
        let mut factors = SecondaryMap::<_, Vec<Factor>>::new();
        for (variable, Variable { symbol, old, axes, .. }) in variables.iter().enumerate() {
            for &(input, axis) in axes {
                let new = Dim::named(symbol);
                after.facts[input].ty = with_length(&after.facts[input].ty, axis, &new);
                factors[input].push(Factor { variable, axis, outer: Dim::ONE, old: (*old).into(), new });
                factors[input].sort_by_key(|factor| factor.axis);
            }
        }
        let (repairs, counts_samples, guessed, guesses, suspects) = Default::default();
        Self {
            model,
            variables: variables.to_vec(),
            order,
            before,
            after,
            factors,
            repairs,
            uses: Uses::new(model),
            counts_samples,
            guessed,
            guesses,
            suspects,
        }
    }

    /// At an obstacle, it goes back to the latest guess that led there. If none helps, it returns the furthest one.
    pub fn run(&mut self) -> Result<(), (NodeId, Obstacle)> {
        let (mut position, mut visits, mut furthest) = (0, VISITS * (self.order.len() + VISITS), None);
        while let Some(&node) = self.order.get(position) {
            visits = visits.saturating_sub(1);
            let Err(obstacle) = self.visit(position, node) else {
                position += 1;
                continue;
            };
            let (at, obstacle) = furthest.take().filter(|(at, _)| *at >= position).unwrap_or((position, obstacle));
            match self.guess_again().filter(|_| visits > 0) {
                Some(guess) => (position, furthest) = (guess, Some((at, obstacle))),
                None => return Err((self.order[at], obstacle)),
            }
        }
        Ok(())
    }

    fn guess_again(&mut self) -> Option<Guess> {
        let mut suspects = std::mem::take(&mut self.suspects);
        loop {
            let guess = suspects.pop_last()?;
            let trial = self.guesses.get_mut(&guess)?;
            trial.accomplices.append(&mut suspects);
            trial.chosen += 1;
            if trial.chosen < trial.count {
                self.guesses.retain(|&other, _| other <= guess);
                return Some(guess);
            }
            suspects = std::mem::take(&mut trial.accomplices);
        }
    }

    fn visit(&mut self, position: usize, node: NodeId) -> Step {
        let model = self.model;
        let reads: Vec<_> = model.reads(node).collect();
        self.repairs[node].clear();
        self.suspects = reads.iter().flat_map(|&value| &self.guessed[value]).copied().collect();
        let is_same = |&value: &ValueId| {
            let (was, now) = (&self.before.facts[value], &self.after.facts[value]);
            was.ty == now.ty && (now.numbers().is_none() && was.numbers().is_none() || was.contents == now.contents)
        };
        let is_unaffected = reads.iter().all(is_same);
        for output in model[node].present_outputs() {
            self.after.facts[output] = self.before.facts[output].clone();
            (self.factors[output], self.guessed[output], self.counts_samples[output]) = Default::default();
        }
        if is_unaffected {
            return Ok(());
        }
        let varying = reads.iter().find_map(|&value| self.factors[value].first()).cloned();
        let placed = match &varying {
            Some(factor) if self.before.diagnostics.iter().any(|it| it.subject == Subject::Node(node)) => {
                return Err(Obstacle::new(factor, "cannot run at the old sizes"));
            }
            Some(factor) if model.has_bodies(node) => {
                return Err(Obstacle::new(factor, "has a body, in which opscope repairs no lengths"));
            }
            Some(factor) if model.op(node).kind == Kind::Unknown => {
                return Err(Obstacle::new(factor, "is an unknown operator"));
            }
            Some(_) if model.op(node).kind == Kind::Reshape => self.regroup(position, node)?,
            Some(_) if let Some(placed) = self.look_up_by_sample(node) => placed,
            Some(_) => self.carry(node)?,
            None => Vec::new(),
        };
        self.infer(node).map_err(|reason| Obstacle {
            variable: varying.as_ref().map(|it| it.variable),
            reason,
            only_mixes: false,
        })?;
        let guessed: Vec<_> = self.suspects.iter().rev().take(REMEMBERED).copied().collect();
        for (slot, output) in model[node].outputs.iter().enumerate().filter_map(|(slot, it)| Some((slot, (*it)?))) {
            // The states of all steps have the direction before the batch.
            let shift = usize::from(model.op(node).kind == Kind::Recurrent && slot == 0);
            let placed = placed.iter().map(|factor| Factor { axis: factor.axis + shift, ..factor.clone() });
            self.factors[output] = self.account(node, output, placed.collect(), varying.as_ref())?;
            if !self.factors[output].is_empty() {
                self.guessed[output] = guessed.clone();
                let counts = model.op(node).kind == Kind::Range || reads.iter().any(|&it| self.counts_samples[it]);
                self.counts_samples[output] = counts && self.after.facts[output].cause != Cause::Data;
            }
            self.vet_output(output)?;
        }
        Ok(())
    }

    /// Infers a node's results with its repairs in place.
    fn infer(&mut self, node: NodeId) -> Result<(), String> {
        let mut originals = Vec::new();
        for (slot, repair) in &self.repairs[node] {
            let Some(value) = self.model[node].input(*slot) else { continue };
            let fact = match repair {
                Repair::Lengths(lengths) | Repair::Target(lengths) => Fact {
                    contents: Contents::Numbers(lengths.iter().map(|length| length.clone().into()).collect()),
                    ..Type::tensor(DType::Int64, [lengths.len() as i64]).into()
                },
                Repair::Spread { factor, shape, .. } | Repair::Offset { factor, shape, .. } => {
                    Fact::data(with_length(&self.after.facts[value].ty, factor.axis, &shape[factor.axis]))
                }
            };
            originals.push((value, std::mem::replace(&mut self.after.facts[value], fact)));
        }
        self.after.diagnostics.clear();
        self.after.visit_node(node);
        originals.into_iter().rev().for_each(|(value, fact)| self.after.facts[value] = fact);
        match self.after.diagnostics.iter().find(|fault| fault.severity == Severity::Error) {
            Some(fault) => Err(fault.message[fault.message.find("cannot run").unwrap_or(0)..].to_owned()),
            None => Ok(()),
        }
    }

    /// The factors of a result: those that were placed, and a new one for each other length that changes.
    fn account(
        &self,
        node: NodeId,
        value: ValueId,
        mut placed: Vec<Factor>,
        cause: Option<&Factor>,
    ) -> Step<Vec<Factor>> {
        let (was, now) = (&self.before.facts[value].ty, &self.after.facts[value].ty);
        let lost =
            |reason: &str| Obstacle { variable: cause.map(|it| it.variable), reason: reason.into(), only_mixes: false };
        let is_known = |shape: &&[Dim]| shape.iter().all(Dim::is_known);
        let (old, new) = match (was.shape().filter(is_known), now.shape().filter(is_known)) {
            (Some(old), Some(new)) if old.len() == new.len() => (old, new),
            _ if was == now && cause.is_none() || self.is_unread(value) => return Ok(Vec::new()),
            _ => return Err(lost("has a result whose shape opscope cannot follow")),
        };
        placed.retain(|factor| factor.axis < old.len() && old[factor.axis] != new[factor.axis]);
        let expected = regroup::new_shape(old, &placed);
        for axis in (0..old.len()).filter(|&axis| new[axis] != expected[axis]) {
            let mentioned = |variable: &usize| new[axis].mentions(&mut |name| name == self.variables[*variable].symbol);
            let variables: Vec<_> = (0..self.variables.len()).filter(mentioned).collect();
            let &variable = variables.first().ok_or_else(|| lost("has a result whose length depends on the data"))?;
            let mut factor = Factor { variable, axis, outer: Dim::ONE, old: old[axis].clone(), new: new[axis].clone() };
            let (size, symbol) = (self.variables[variable].old, Dim::named(&self.variables[variable].symbol));
            let repeats = matches!(self.model.op(node).kind, Kind::Fill | Kind::Broadcast | Kind::Tile | Kind::Range);
            if repeats && variables.len() == 1 && old[axis].floor_div(size) * &symbol == new[axis] {
                (factor.old, factor.new) = (size.into(), symbol);
            } else {
                variables.iter().try_for_each(|&variable| self.mix(&Factor { variable, ..factor.clone() }))?;
            }
            placed.retain(|other| other.axis != axis);
            placed.push(factor);
        }
        placed.sort_by_key(|factor| factor.axis);
        Ok(placed)
    }

    fn is_unread(&self, value: ValueId) -> bool {
        self.uses.of(value).is_empty() && !self.model.main().outputs.contains(&value)
    }

    /// At a batch of 1, `[10]` may be a squeezed `[1, 10]` as well as a flattened one.
    fn vet_output(&self, value: ValueId) -> Step {
        let shape = self.before.facts[value].ty.shape().unwrap_or_default();
        let merged = self.factors[value].iter().find(|factor| factor.old == Dim::ONE && shape[factor.axis] != Dim::ONE);
        match merged.filter(|_| !self.guessed[value].is_empty() && self.model.main().outputs.contains(&value)) {
            Some(factor) => Err(Obstacle::new(factor, "makes an output that has no axis of its own for it")),
            None => Ok(()),
        }
    }

    fn mix(&self, factor: &Factor) -> Step {
        match self.variables[factor.variable].is_batch {
            true => Err(Obstacle {
                only_mixes: true,
                ..Obstacle::new(factor, "mixes its positions, and at a length of 1 the export does not show how")
            }),
            false => Ok(()),
        }
    }

    pub fn along(&self, value: ValueId, axis: usize) -> Vec<Factor> {
        self.factors[value].iter().filter(|factor| factor.axis == axis).cloned().collect()
    }

    pub fn old_shape(&self, value: ValueId, factor: &Factor) -> Step<Vec<Dim>> {
        let unknown = || Obstacle::new(factor, format!("has '{}', whose shape is unknown", self.model[value].name));
        self.before.facts[value].ty.shape().map(<[_]>::to_vec).ok_or_else(unknown)
    }

    pub fn keeps_shape(&self, output: ValueId) -> bool {
        self.variables.iter().any(|variable| variable.is_batch) && self.factors[output].is_empty()
    }

    /// A length in which the variables that stay fixed have their new numbers.
    pub fn settled(&self, length: &Dim) -> Dim {
        length.substitute(&|name| self.variables.iter().find(|variable| variable.symbol == name)?.new.map(Dim::from))
    }

    /// The type to declare. A dimension that stays keeps the file's spelling.
    pub fn input_type(&self, input: ValueId) -> Type {
        let (declared, found) = (&self.model[input].ty, &self.after.facts[input].ty);
        let Some(lengths) = found.shape() else { return declared.clone() };
        let mut lengths = lengths.iter().enumerate();
        map_dims(declared, &mut |declared| match lengths.next() {
            Some((axis, length)) if length.fixed().is_some() || !self.along(input, axis).is_empty() => {
                self.settled(length)
            }
            _ => declared.clone(),
        })
    }
}
