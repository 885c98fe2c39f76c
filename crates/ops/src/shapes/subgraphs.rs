//! Calls, branches and loops that hand their inputs to subgraphs. Each rule is told the attributes that hold those.

use opscope_ir::{Binary, Dim, GraphId, Kind, NodeId, TensorType, Type, ValueId};

use super::{Engine, Fact, Halt, Inferred, Number, Outcome, Reach, algebra, require};

const NO_BODY: Halt = Halt::unknown("its subgraph is missing or calls itself");

/// A body that takes so many arguments.
fn body(engine: &Engine, node: NodeId, name: &str, arguments: usize) -> Inferred<GraphId> {
    let graph = engine.attribute(node, name).and_then(|attribute| attribute.graphs().next()).ok_or(NO_BODY)?;
    let inputs = engine.model[graph].inputs.len();
    require!(inputs == arguments, "its {name} takes {inputs} inputs, but is given {arguments}");
    Ok(graph)
}

fn check_results(engine: &Engine, node: NodeId, body: GraphId) -> Inferred {
    let (given, needed) = (engine.model[body].outputs.len(), engine.model[node].outputs.len());
    require!(given == needed, "it has {needed} outputs, but a subgraph of its returns {given}");
    Ok(())
}

pub fn call(engine: &mut Engine, node: NodeId, name: &str) -> Inferred<Outcome> {
    let arguments = engine.arguments(node, 0);
    let body = body(engine, node, name, arguments.len())?;
    check_results(engine, node, body)?;
    Ok(engine.visit_graph(body, arguments))
}

/// The first input is the condition.
pub fn branch(engine: &mut Engine, node: NodeId, names: [&str; 2]) -> Inferred<Outcome> {
    let arguments = engine.arguments(node, 1);
    let [then, otherwise] = names.map(|name| body(engine, node, name, arguments.len()));
    let bodies = [then?, otherwise?];
    bodies.iter().try_for_each(|&body| check_results(engine, node, body))?;
    let condition = engine.input(node, 0).and_then(Fact::number).and_then(Number::truth);
    Ok(engine.branch(condition, bodies, &arguments))
}

/// An index out of range takes the last branch. If the index is unknown, the dearest is counted.
pub fn switch(engine: &mut Engine, node: NodeId, name: &str) -> Inferred<Outcome> {
    let bodies: Vec<_> = engine.attribute(node, name).ok_or(NO_BODY)?.graphs().collect();
    let (arguments, last) = (engine.arguments(node, 1), bodies.len().checked_sub(1).ok_or(NO_BODY)?);
    let index = engine.input(node, 0).and_then(Fact::number).and_then(|index| index.truncated().fixed());
    let taken = index.map(|index| usize::try_from(index).map_or(last, |index| index.min(last)));
    let mut outcomes = Vec::new();
    for (position, body) in bodies.into_iter().enumerate() {
        check_results(engine, node, body)?;
        let reach = taken.map_or(Reach::Maybe, |taken| if taken == position { Reach::Always } else { Reach::Never });
        let outcome = engine.within(reach, |engine| engine.visit_graph(body, arguments.iter().cloned()));
        outcomes.extend((reach != Reach::Never).then_some(outcome));
    }
    let either = |a: Outcome, b: Outcome| Outcome {
        outputs: a.outputs.iter().zip(&b.outputs).map(|(a, b)| a.join(b)).collect(),
        macs: a.macs.max(&b.macs),
    };
    outcomes.into_iter().reduce(either).ok_or(NO_BODY)
}

/// The first subgraph tests the carried values, and the second updates them.
pub fn repeat(engine: &mut Engine, node: NodeId, names: [&str; 2]) -> Inferred<Outcome> {
    let initial = engine.arguments(node, 0);
    let count = initial.len();
    let (test, body) = (body(engine, node, names[0], count)?, body(engine, node, names[1], count)?);
    check_results(engine, node, body)?;
    let mark = engine.symbols.list.len();
    let iteration = engine.iterate(body, initial.clone(), 0..count, 0);
    let at_any_pass: Vec<_> = engine.model[body].inputs.iter().map(|&input| engine.facts[input].clone()).collect();
    let test_macs = engine.visit_graph(test, at_any_pass).macs;
    let counted =
        Loop { engine, test, body, initial: &initial }.passes().filter(|it| !engine.symbols.is_newer(it, mark));
    // A loop in a function or in another loop is visited again, perhaps with another count.
    let agreed = counted.clone().filter(|count| engine.passes.get(&node).is_none_or(|earlier| earlier == count));
    engine.passes.insert(node, agreed.unwrap_or(Dim::UNKNOWN));
    let passes = counted.unwrap_or_else(|| engine.symbols.fresh("iterations"));
    let tests = if engine.symbols.is_newer(&test_macs, mark) { Dim::UNKNOWN } else { test_macs * (&passes + 1) };
    let macs = engine.macs_after(&iteration, &passes) + tests;
    let mut outputs = engine.carried_after(&iteration, &passes);
    for (fact, output) in outputs.iter_mut().zip(&engine.model[node].outputs) {
        if let Some(output) = *output {
            defer_to_stored(engine, &mut fact.ty, &engine.model[output].ty, mark);
        }
    }
    Ok(Outcome { outputs: outputs.into(), macs })
}

/// A list of tensors is updated by cutting it at the counter and joining it again. That its length stays the same is
/// known only from the stored shape, which fills in a length that is left unknown here.
fn defer_to_stored(engine: &Engine, ty: &mut Type, stored: &Type, mark: usize) {
    if let (Type::Tensor(TensorType { shape: Some(shape), .. }), Some(stored)) = (ty, stored.shape()) {
        let is_stated = |axis: usize| stored.len() == shape.len() && stored[axis].is_known();
        let length = |(axis, own): (usize, &Dim)| {
            if is_stated(axis) && engine.symbols.is_newer(own, mark) { Dim::UNKNOWN } else { own.clone() }
        };
        *shape = shape.iter().enumerate().map(length).collect();
    }
}

/// A loop whose two subgraphs have been visited with what holds at every pass.
struct Loop<'a, 'm> {
    engine: &'a Engine<'m>,
    test: GraphId,
    body: GraphId,
    initial: &'a [Fact],
}

impl Loop<'_, '_> {
    /// The number of passes, if the test compares one or two counters with fixed limits, as those of Keras do.
    fn passes(&self) -> Option<Dim> {
        let &result = self.engine.model[self.test].outputs.first()?;
        match self.operands(result, Binary::And) {
            Some([a, b]) => Some(self.passes_below(a)?.min(&self.passes_below(b)?)),
            None => self.passes_below(result),
        }
    }

    fn passes_below(&self, comparison: ValueId) -> Option<Dim> {
        let model = self.engine.model;
        let [counter, limit] = self.operands(comparison, Binary::Less)?;
        let position = model[self.test].inputs.iter().position(|&input| input == counter)?;
        let step = match self.operands(*model[self.body].outputs.get(position)?, Binary::Add)? {
            [before, step] | [step, before] if before == model[self.body].inputs[position] => self.integer(step)?,
            _ => return None,
        };
        let start = self.initial[position].number()?.as_int()?;
        Some(algebra::range_length(start, self.integer(limit)?, step))
            .filter(|it| it.is_known() && step.fixed() > Some(0))
    }

    fn operands(&self, value: ValueId, function: Binary) -> Option<[ValueId; 2]> {
        let model = self.engine.model;
        let node =
            model[self.original(value)].producer().filter(|&node| model.op(node).kind == Kind::Binary(function))?;
        if let [Some(a), Some(b)] = model[node].inputs[..] { Some([a, b].map(|it| self.original(it))) } else { None }
    }

    /// What a value was before a few identities handed it on.
    fn original(&self, value: ValueId) -> ValueId {
        let model = self.engine.model;
        let before =
            |&value: &ValueId| model[model[value].producer().filter(|&it| model.op(it).is_identity())?].input(0);
        std::iter::successors(Some(value), before).take(8).last().unwrap_or(value)
    }

    fn integer(&self, value: ValueId) -> Option<&Dim> {
        self.engine.facts[value].number()?.as_int()
    }
}
