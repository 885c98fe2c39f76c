//! Branches, loops and calls, whatever framework they come from.

use std::ops::Range;

use opscope_ir::{Dim, GraphId, NodeId, Type, limits};

use super::{
    Halt, Inferred,
    engine::{Engine, Frame, Outcome, Reach, resolve},
    fact::{Contents, Fact, map_dims},
};

/// One pass over a loop's body that stands for all of them.
pub struct Iteration {
    pub outcome: Outcome,
    initial: Vec<Fact>,
    /// What holds for the carried values at every pass, and the same with symbols for the lengths that vary.
    invariant: Vec<Fact>,
    entering: Vec<Fact>,
    first_carried_output: usize,
    /// Symbols from this position on have another value at each pass.
    mark: usize,
}

impl Engine<'_> {
    /// Applies a function of the model to the node's inputs.
    pub fn call(&mut self, node: NodeId) -> Inferred<Outcome> {
        let model = self.model;
        let id = model.op(node).function.ok_or(Halt::unknown("the operator is unknown"))?;
        if self.frames.iter().any(|frame| frame.function == id) {
            return Err(Halt::unknown("the function calls itself"));
        } else if self.depth >= limits::NESTING || self.budget == 0 {
            return Err(Halt::unknown("the model's functions expand to too many operators"));
        }
        let given = model[node].attributes.iter().chain(&model[id].attributes);
        let attributes = given.filter_map(|a| Some((&*a.name, resolve(&a.value, self.frames.last())?))).collect();
        let arguments = self.arguments(node, 0).into_iter().chain(std::iter::repeat(Fact::ABSENT));
        self.frames.push(Frame { function: id, attributes });
        let outcome = self.visit_graph(model[id].graph, arguments);
        self.frames.pop();
        Ok(outcome)
    }

    /// Runs the first body if the condition holds, else the second. If it is unknown, the dearer one is counted.
    pub fn branch(&mut self, condition: Option<bool>, bodies: [GraphId; 2], arguments: &[Fact]) -> Outcome {
        let had_failed = self.has_failed;
        let [(then, then_fails), (otherwise, else_fails)] =
            [(bodies[0], true), (bodies[1], false)].map(|(body, when)| {
                let reach =
                    condition.map_or(Reach::Maybe, |holds| if holds == when { Reach::Always } else { Reach::Never });
                self.has_failed = false;
                (self.within(reach, |engine| engine.visit_graph(body, arguments.iter().cloned())), self.has_failed)
            });
        // A run that gets past the branch did not take a side that cannot run.
        let taken = condition.or((then_fails != else_fails).then_some(else_fails));
        self.has_failed = had_failed || if taken == Some(true) { then_fails } else { else_fails };
        if let Some(holds) = taken {
            return if holds { then } else { otherwise };
        }
        let either = then.outputs.iter().zip(&otherwise.outputs).map(|(a, b)| {
            let mut fact = a.join(b);
            if a.is_complete() && b.is_complete() {
                fact.ty = self.symbols.name_unknown(&fact.ty, "branch");
            }
            fact
        });
        Outcome { outputs: either.collect(), macs: then.macs.max(&otherwise.macs) }
    }

    /// Widens the `carried` arguments until they cover every pass. The body returns them from `first_carried_output` on.
    pub fn iterate(
        &mut self,
        body: GraphId,
        mut arguments: Vec<Fact>,
        carried: Range<usize>,
        first_carried_output: usize,
    ) -> Iteration {
        let initial = arguments[carried.clone()].to_vec();
        let mut invariant = initial.clone();
        let (mark, diagnostics) = (self.symbols.list.len(), self.diagnostics.len());
        loop {
            let (is_exhausted, had_failed) = (self.budget == 0, self.has_failed);
            if is_exhausted {
                invariant.fill(Fact::data(Type::Unknown));
            }
            for (argument, fact) in arguments[carried.clone()].iter_mut().zip(&invariant) {
                *argument = Fact { ty: self.symbols.name_unknown(&fact.ty, "carried"), ..fact.clone() };
            }
            let outcome = self.visit_graph(body, arguments.iter().cloned());
            self.has_failed = had_failed;
            let mut settled = true;
            for (fact, next) in invariant.iter_mut().zip(outcome.outputs.iter().skip(first_carried_output)) {
                let wider = fact.join(&self.outside_loop(next, mark));
                settled &= wider.ty == fact.ty && wider.contents == fact.contents;
                *fact = wider;
            }
            if settled || is_exhausted {
                let entering = arguments.drain(carried).collect();
                return Iteration { outcome, initial, invariant, entering, first_carried_output, mark };
            }
            self.symbols.truncate(mark);
            self.diagnostics.truncate(diagnostics);
        }
    }

    /// The carried values after so many passes.
    pub fn carried_after(&mut self, iteration: &Iteration, passes: &Dim) -> Vec<Fact> {
        let leaving = iteration.outcome.outputs.iter().skip(iteration.first_carried_output);
        let mut results = Vec::new();
        for (i, (invariant, leaving)) in iteration.invariant.iter().zip(leaving).enumerate() {
            let (initial, entering) = (&iteration.initial[i], &iteration.entering[i]);
            let mut fact = match passes.lower_bound() {
                _ if passes.fixed() == Some(0) => initial.clone(),
                Some(1..) => self.outside_loop(leaving, iteration.mark),
                _ => invariant.clone(),
            };
            // An axis that grows by the same amount at every pass has a formula.
            let mut axis = 0;
            fact.ty = map_dims(&fact.ty, &mut |dim| {
                let [first, before, after] =
                    [initial, entering, leaving].map(|f| f.ty.shape().and_then(|s| s.get(axis)));
                axis += 1;
                let step = after.zip(before).map(|(after, before)| after - before);
                match (first, step.filter(|step| !self.symbols.is_newer(step, iteration.mark))) {
                    (Some(first), Some(step)) if !dim.is_known() => first + step * passes,
                    _ => dim.clone(),
                }
            });
            if initial.is_complete() && leaving.is_complete() {
                fact.ty = self.symbols.name_unknown(&fact.ty, "carried");
            }
            results.push(fact);
        }
        results
    }

    /// The multiply-accumulates of so many passes.
    pub fn macs_after(&self, iteration: &Iteration, passes: &Dim) -> Dim {
        let each = &iteration.outcome.macs;
        if self.symbols.is_newer(each, iteration.mark) { Dim::UNKNOWN } else { each * passes }
    }

    /// A fact without the lengths that differ from pass to pass.
    pub fn outside_loop(&self, fact: &Fact, mark: usize) -> Fact {
        let varies = |dim: &Dim| self.symbols.is_newer(dim, mark);
        let ty = map_dims(&fact.ty, &mut |dim| if varies(dim) { Dim::UNKNOWN } else { dim.clone() });
        let contents = match &fact.contents {
            Contents::Numbers(numbers) if numbers.iter().any(|n| varies(&n.floor().truncated())) => {
                return Fact::data(ty);
            }
            Contents::Items(items) => Contents::Items(items.iter().map(|item| self.outside_loop(item, mark)).collect()),
            Contents::Count(count) if varies(count) => Contents::Unknown,
            other => other.clone(),
        };
        Fact { ty, contents, cause: fact.cause }
    }
}
