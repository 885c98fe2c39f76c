//! Operators that run bodies.

use opscope_ir::{DType, Dim, Kind, NodeId, TensorType, Type};

use crate::{
    Definition,
    shapes::{
        Engine, Fact, Halt, Inferred, Number, Outcome,
        algebra::{self, Dims, unify},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "If" => Definition::control(Kind::If, branch),
        "Loop" => Definition::control(Kind::Loop, repeat),
        "Scan" => Definition::control(Kind::Loop, scan),
        "SequenceMap" => Definition::control(Kind::Loop, map),
        _ => return None,
    })
}

fn truth(fact: Option<&Fact>) -> Option<bool> {
    fact?.number()?.truth()
}

fn branch(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let bodies = [engine.body(node, "then_branch")?, engine.body(node, "else_branch")?];
    Ok(engine.branch(truth(engine.input(node, 0)), bodies, &[]))
}

/// A tensor's type with an axis inserted.
fn stacked(fact: &Fact, axis: i64, length: &Dim) -> Inferred<Fact> {
    let mut shape = fact.ty.shape().map(Dims::from);
    if let Some(dims) = &mut shape {
        dims.insert(algebra::axis(axis, dims.len() + 1)?, length.clone());
    }
    let ty = Type::Tensor(TensorType { dtype: fact.ty.dtype(), shape: shape.map(|dims| dims[..].into()) });
    Ok(Fact { cause: fact.cause, ..ty.into() })
}

/// A tensor's type with an axis removed, and that axis's length.
fn unstacked(fact: &Fact, axis: i64) -> Inferred<(Fact, Dim)> {
    let mut shape = fact.ty.shape().map(Dims::from);
    let length =
        shape.as_mut().map(|dims| algebra::axis(axis, dims.len()).map(|axis| dims.remove(axis))).transpose()?;
    let ty = Type::Tensor(TensorType { dtype: fact.ty.dtype(), shape: shape.map(|dims| dims[..].into()) });
    Ok((
        if fact.is_complete() { Fact::data(ty) } else { Fact { cause: fact.cause, ..ty.into() } },
        length.unwrap_or_default(),
    ))
}

fn repeat(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let body = engine.body(node, "body")?;
    let mut arguments = vec![Fact::data(Type::tensor(DType::Int64, [0; 0])), Fact::scalar(DType::Bool, 1.into())];
    arguments.extend(engine.arguments(node, 2));
    let count = arguments.len();
    require!(engine.model[body].outputs.len() + 1 >= count, "its body returns too few values");
    // Some exporters declare the counter and the condition with one axis.
    for (argument, &input) in arguments.iter_mut().zip(&engine.model[body].inputs).take(2) {
        if engine.model[input].ty.shape() == Some(&[Dim::ONE]) {
            argument.ty = engine.model[input].ty.clone();
        }
    }
    let iteration = engine.iterate(body, arguments, 2..count, 1);
    let starts = engine.input(node, 1).map_or(Some(true), |condition| truth(Some(condition)));
    let limit = engine.input(node, 0).and_then(Fact::number).map(Number::truncated).filter(Dim::is_known);
    let passes = match (starts, truth(iteration.outcome.outputs.first()), limit) {
        (Some(false), ..) => Dim::ZERO,
        (Some(true), Some(true), Some(limit)) => limit.max(0),
        _ => engine.symbols.fresh("iterations"),
    };
    let mut outputs = engine.carried_after(&iteration, &passes);
    for collected in &iteration.outcome.outputs[count - 1..] {
        outputs.push(stacked(collected, 0, &passes)?);
    }
    Ok(Outcome { outputs: outputs.into(), macs: engine.macs_after(&iteration, &passes) })
}

fn scan(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    // Opset 8 takes sequence lengths first, and has a batch axis on everything.
    let batched = engine.model.op(node).opset < Some(9);
    let mut arguments = engine.arguments(node, batched.into());
    let (mut batch, mut passes) = (Dim::ONE, Dim::UNKNOWN);
    for argument in arguments.iter_mut().filter(|_| batched) {
        (*argument, batch) = unstacked(argument, 0)?;
    }
    let scanned = engine.attribute(node, "num_scan_inputs").and_then(|count| usize::try_from(count.as_int()?).ok());
    let states = scanned.and_then(|scanned| arguments.len().checked_sub(scanned));
    let states = states.ok_or_else(|| Halt::Conflict("num_scan_inputs does not fit its inputs".to_owned()))?;
    let [input_axes, output_axes] = ["scan_input_axes", "scan_output_axes"]
        .map(|name| engine.attribute(node, name).and_then(|axes| axes.as_ints()).unwrap_or_default());
    for (i, argument) in arguments[states..].iter_mut().enumerate() {
        let (slice, length) = unstacked(argument, input_axes.get(i).copied().unwrap_or(0))?;
        passes = unify(&passes, &length)
            .ok_or_else(|| Halt::Conflict(format!("it scans both {passes} and {length} steps")))?;
        *argument = slice;
    }
    let iteration = engine.iterate(engine.body(node, "body")?, arguments, 0..states, 0);
    let mut outputs = engine.carried_after(&iteration, &passes);
    for (i, collected) in iteration.outcome.outputs.iter().skip(states).enumerate() {
        outputs.push(stacked(collected, output_axes.get(i).copied().unwrap_or(0), &passes)?);
    }
    for output in outputs.iter_mut().filter(|_| batched) {
        *output = stacked(output, 0, &batch)?;
    }
    Ok(Outcome { outputs: outputs.into(), macs: engine.macs_after(&iteration, &passes) * batch })
}

fn map(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (body, mark) = (engine.body(node, "body")?, engine.symbols.list.len());
    let mut arguments = engine.arguments(node, 0);
    let passes = arguments.first().map_or(Dim::UNKNOWN, Fact::count);
    for argument in &mut arguments {
        if let Type::Sequence(member) = &argument.ty {
            *argument = Fact::data(engine.symbols.name_unknown(member, "member"));
        }
    }
    let each = engine.visit_graph(body, arguments);
    let sequence = |fact| Fact::counted(engine.outside_loop(fact, mark).ty, passes.clone());
    let macs = if engine.symbols.is_newer(&each.macs, mark) { Dim::UNKNOWN } else { &each.macs * &passes };
    Ok(Outcome { outputs: each.outputs.iter().map(sequence).collect(), macs })
}
