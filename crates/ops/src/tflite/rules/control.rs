//! Operators that run subgraphs, and variables.

use opscope_ir::{Binary, Dim, GraphId, Kind, NodeId, TensorType, Type, ValueId};

use super::as_stored;
use crate::{
    Definition,
    shapes::{Engine, Fact, Halt, Inferred, Number, Outcome, Reach, algebra, require},
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "IF" => Definition::control(Kind::If, branch),
        "STABLEHLO_CASE" => Definition::control(Kind::If, switch),
        "WHILE" | "STABLEHLO_WHILE" => Definition::control(Kind::Loop, repeat),
        "CALL" => Definition::control(Kind::Call, |engine, node| call(engine, node, "subgraph")),
        "STABLEHLO_COMPOSITE" => {
            Definition::control(Kind::Call, |engine, node| call(engine, node, "decomposition_subgraph"))
        }
        // It prepares the first run only, so it adds nothing to the cost of one.
        "CALL_ONCE" => Definition::control(Kind::Other, |engine, node| {
            Ok(Outcome { macs: Dim::ZERO, ..call(engine, node, "init_subgraph")? })
        }),
        "VAR_HANDLE" | "ASSIGN_VARIABLE" => Definition::other(|_| Ok(())),
        "READ_VARIABLE" => Definition::other(|site| {
            site.set_random();
            as_stored(site)
        }),
        _ => return None,
    })
}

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

fn call(engine: &mut Engine, node: NodeId, name: &str) -> Inferred<Outcome> {
    let arguments = engine.arguments(node, 0);
    let body = body(engine, node, name, arguments.len())?;
    check_results(engine, node, body)?;
    Ok(engine.visit_graph(body, arguments))
}

fn branch(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let arguments = engine.arguments(node, 1);
    let [then, otherwise] = ["then_subgraph", "else_subgraph"].map(|name| body(engine, node, name, arguments.len()));
    let bodies = [then?, otherwise?];
    bodies.iter().try_for_each(|&body| check_results(engine, node, body))?;
    let condition = engine.input(node, 0).and_then(Fact::number).and_then(Number::truth);
    Ok(engine.branch(condition, bodies, &arguments))
}

/// An index out of range takes the last branch. If the index is unknown, the dearest is counted.
fn switch(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let bodies: Vec<_> = engine.attribute(node, "branch_subgraphs").ok_or(NO_BODY)?.graphs().collect();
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

fn repeat(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let initial = engine.arguments(node, 0);
    let count = initial.len();
    let (test, body) = (body(engine, node, "cond_subgraph", count)?, body(engine, node, "body_subgraph", count)?);
    check_results(engine, node, body)?;
    let mark = engine.symbols.list.len();
    let iteration = engine.iterate(body, initial.clone(), 0..count, 0);
    let at_any_pass: Vec<_> = engine.model[body].inputs.iter().map(|&input| engine.facts[input].clone()).collect();
    let test_macs = engine.visit_graph(test, at_any_pass).macs;
    let counted =
        Loop { engine, test, body, initial: &initial }.passes().filter(|it| !engine.symbols.is_newer(it, mark));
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
        let node = model[value].producer().filter(|&node| model.op(node).kind == Kind::Binary(function))?;
        if let [Some(a), Some(b)] = model[node].inputs[..] { Some([a, b]) } else { None }
    }

    fn integer(&self, value: ValueId) -> Option<&Dim> {
        self.engine.facts[value].number()?.as_int()
    }
}
