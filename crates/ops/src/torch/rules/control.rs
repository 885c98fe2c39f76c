//! TorchScript's branches and loops, and `torch.export`'s higher-order operators.

use opscope_ir::{DType, Dim, GraphId, Kind, NodeId, Operator, Shape, TensorType, Type, ValueId};

use super::containers::UNINITIALIZED;
use crate::{
    Definition,
    shapes::{Engine, Fact, Halt, Inferred, Outcome, Reach, algebra::joined, element::OWN},
};

/// A loop that builds a list is followed pass by pass if it has at most so many, as one over a tensor's axes does.
const UNROLLED_PASSES: i64 = 16;

pub fn define(operator: &Operator) -> Option<Definition> {
    Some(match (operator.domain.as_str(), operator.name.as_str()) {
        ("prim", "If") | ("higher_order", "cond") => Definition::control(Kind::If, branch),
        ("prim", "Loop") => Definition::control(Kind::Loop, counted_loop),
        ("higher_order", "while_loop") => Definition::control(Kind::Loop, while_loop),
        ("higher_order", "map_impl" | "scan") => Definition::control(Kind::Loop, scan),
        ("higher_order", "flex_attention") => Definition::control(Kind::Attention, flex_attention),
        (
            "higher_order",
            "invoke_subgraph"
            | "strict_mode"
            | "tag_activation_checkpoint"
            | "wrap"
            | "wrap_with_autocast"
            | "wrap_with_set_grad_enabled",
        ) => Definition::control(Kind::Call, |engine, node| Ok(engine.visit_graph(body(engine, node, "body")?, []))),
        _ => return None,
    })
}

fn body(engine: &Engine, node: NodeId, name: &str) -> Inferred<GraphId> {
    let found = engine.model[node].bodies().find(|(own, _)| *own == name);
    found.map(|(_, body)| body).ok_or(Halt::unknown("the operator lacks a body"))
}

fn argument(engine: &mut Engine, node: NodeId, name: &'static str) -> Option<Fact> {
    engine.at(node, |site| site.input(name).cloned())
}

fn members(engine: &mut Engine, node: NodeId, name: &'static str) -> Vec<Fact> {
    argument(engine, node, name).and_then(|list| list.items().map(<[_]>::to_vec)).unwrap_or_default()
}

fn branch(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let bodies = [body(engine, node, "then_branch")?, body(engine, node, "else_branch")?];
    let tested = argument(engine, node, "condition").or_else(|| argument(engine, node, "pred"));
    let model = engine.model;
    // Whatever follows runs only if no exception was raised.
    let raises = bodies.map(|body| model[body].nodes.iter().any(|&node| model.op(node).key == "prim::RaiseException"));
    let condition =
        tested.and_then(|fact| fact.number_or_unknown().truth()).or((raises[0] != raises[1]).then_some(raises[1]));
    let mut outcome = engine.branch(condition, bodies, &[]);
    // A branch gives an uninitialized value for what is not read after it.
    let is_unset = |value: ValueId| matches!(&engine.facts[value].ty, Type::Opaque(name) if &**name == UNINITIALIZED);
    let pairs = model[bodies[0]].outputs.iter().zip(&model[bodies[1]].outputs);
    for (output, (&first, &second)) in outcome.outputs.iter_mut().zip(pairs).filter(|_| condition.is_none()) {
        if is_unset(first) || is_unset(second) {
            *output = engine.facts[if is_unset(first) { second } else { first }].clone();
        }
    }
    Ok(outcome)
}

fn counted_loop(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (body, carried) = (body(engine, node, "body")?, engine.arguments(node, 2));
    let count = argument(engine, node, "max_trip_count")
        .map_or(Dim::UNKNOWN, |count| count.number_or_unknown().truncated().max(0));
    let starts =
        argument(engine, node, "condition").map_or(Some(true), |condition| condition.number_or_unknown().truth());
    if let (Some(count @ 1..=UNROLLED_PASSES), Some(true)) = (count.fixed(), starts)
        && carried.iter().any(|fact| matches!(fact.ty, Type::Sequence(_)))
        && let Some(outcome) = unroll(engine, body, carried.clone(), count)
    {
        return Ok(outcome);
    }
    let count = if starts == Some(false) { Dim::ZERO } else { count };
    let reach = match (count.fixed(), starts) {
        (Some(0), _) => Reach::Never,
        (_, Some(true)) if count.lower_bound() > Some(0) => Reach::Always,
        _ => Reach::Maybe,
    };
    let counter = Fact::data(Type::Scalar(DType::Int64));
    let arguments: Vec<_> = [counter].into_iter().chain(carried).collect();
    let iteration = engine.within(reach, |engine| engine.iterate(body, arguments.clone(), 1..arguments.len(), 1));
    let runs_out = starts == Some(true) && goes_on(&iteration.outcome);
    let passes = if runs_out || count == Dim::ZERO { count } else { Dim::UNKNOWN };
    Ok(Outcome {
        outputs: engine.carried_after(&iteration, &passes).into(),
        macs: engine.macs_after(&iteration, &passes),
    })
}

fn goes_on(pass: &Outcome) -> bool {
    pass.outputs.first().is_some_and(|condition| condition.number_or_unknown().truth() == Some(true))
}

/// Nothing if the loop may end early. The body's values are left with what all passes agree on.
fn unroll(engine: &mut Engine, body: GraphId, mut carried: Vec<Fact>, count: i64) -> Option<Outcome> {
    let model = engine.model;
    let results = |graph: GraphId| model[graph].nodes.iter().flat_map(|&node| model[node].present_outputs());
    let graphs = model.graphs_within(body).into_iter();
    let mut values: Vec<(ValueId, Option<Fact>)> = graphs
        .flat_map(|graph| model[graph].inputs.iter().copied().chain(results(graph)))
        .map(|value| (value, None))
        .collect();
    let mut macs = Dim::ZERO;
    for pass in 0..count {
        let outcome = (engine.budget > 0)
            .then(|| engine.visit_graph(body, [Fact::integer(pass)].into_iter().chain(carried)))
            .filter(goes_on)?;
        for (value, agreed) in &mut values {
            *agreed = Some(
                agreed
                    .as_ref()
                    .map_or_else(|| engine.facts[*value].clone(), |agreed| agreed.join(&engine.facts[*value])),
            );
        }
        (carried, macs) = (outcome.outputs[1..].to_vec(), macs + outcome.macs);
    }
    values.into_iter().for_each(|(value, agreed)| engine.facts[value] = agreed.unwrap_or_default());
    Some(Outcome { outputs: carried.into(), macs })
}

/// Export demands that the carried values keep their shapes.
fn while_loop(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (test, body) = (body(engine, node, "condition")?, body(engine, node, "body")?);
    let carried: Vec<_> = members(engine, node, "carried_inputs").into_iter().map(|fact| Fact::data(fact.ty)).collect();
    let test = engine.visit_graph(test, carried.clone());
    let pass = engine.within(Reach::Maybe, |engine| engine.visit_graph(body, carried.clone()));
    let is_free = test.macs + pass.macs == Dim::ZERO;
    Ok(Outcome { outputs: carried.into(), macs: if is_free { Dim::ZERO } else { Dim::UNKNOWN } })
}

/// The body takes the carried values, of which `map` has none, and one row of each of `xs`. Its other results are stacked.
fn scan(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (body, carried, scanned) =
        (body(engine, node, "body")?, members(engine, node, "init"), members(engine, node, "xs"));
    let rows = scanned.first().and_then(|fact| fact.ty.shape()?.first().cloned()).unwrap_or_default();
    let reshaped = |fact: &Fact, change: &dyn Fn(&[Dim]) -> Option<Shape>| {
        Fact::data(Type::Tensor(TensorType { dtype: fact.ty.dtype(), shape: fact.ty.shape().and_then(change) }))
    };
    let one_row = scanned.iter().map(|fact| reshaped(fact, &|shape| Some(shape.get(1..)?.into())));
    let mut outcome = engine.visit_graph(body, carried.iter().map(|fact| Fact::data(fact.ty.clone())).chain(one_row));
    for output in outcome.outputs.iter_mut().skip(carried.len()) {
        *output = reshaped(output, &|shape| Some(joined(&[std::slice::from_ref(&rows), shape])[..].into()));
    }
    Ok(Outcome { macs: outcome.macs * rows, ..outcome })
}

/// Its bodies work on single scores and indices.
fn flex_attention(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    for (_, body) in engine.model[node].bodies() {
        engine.visit_graph(body, []);
    }
    Ok(engine.apply(node, &Definition::own(Kind::Attention, super::products::attention).giving(OWN)).outcome)
}
