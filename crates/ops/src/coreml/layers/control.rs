//! Branches and loops. The reader has turned the variables that they assign into their outputs.

use opscope_ir::{Dim, Kind, NodeId};

use crate::{
    Definition,
    coreml::rules::as_declared,
    shapes::{Engine, Inferred, Outcome, require, subgraphs},
};

pub fn define(name: &str) -> Option<Definition> {
    match name {
        "branch" => Some(Definition::control(Kind::If, |engine, node| {
            subgraphs::branch(engine, node, ["ifBranch", "elseBranch"])
        })),
        "loop" => Some(Definition::control(Kind::Loop, repeat)),
        "loopBreak" | "loopContinue" => Some(Definition::other(as_declared)),
        _ => None,
    }
}

/// The inputs are the number of passes and the carried values. The body gives those, and then what it defines.
fn repeat(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (model, initial, mark) = (engine.model, engine.arguments(node, 1), engine.symbols.list.len());
    let (body, count) = (engine.body(node, "bodyNetwork")?, initial.len());
    let fits = model[body].inputs.len() == count && model[body].outputs.len() >= count;
    require!(fits, "its body does not fit its {count} variables");
    let iteration = engine.iterate(body, initial, 0..count, 0);
    let mut inner = model.graphs_within(body).into_iter().flat_map(|graph| &model[graph].nodes);
    let may_leave = inner.any(|&node| matches!(model.op(node).name.as_str(), "loopBreak" | "loopContinue"));
    let most = match engine.input(node, 0) {
        _ if may_leave || engine.attribute(node, "conditionVar").is_some() => Dim::UNKNOWN,
        Some(given) => given.number_or_unknown().truncated().max(0),
        None => engine.attribute(node, "maxLoopIterations").and_then(|most| most.as_int()).unwrap_or(0).max(0).into(),
    };
    let passes = if most.is_known() { most } else { engine.symbols.fresh("iterations") };
    let mut outputs = engine.carried_after(&iteration, &passes);
    outputs.extend(iteration.outcome.outputs[count..].iter().map(|fact| engine.outside_loop(fact, mark)));
    Ok(Outcome { outputs: outputs.into(), macs: engine.macs_after(&iteration, &passes) })
}
