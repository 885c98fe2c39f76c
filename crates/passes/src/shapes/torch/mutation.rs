//! Operators that change a tensor in place. Scripted code goes on reading the old name, which must then know.

use opscope_ir::{Category, Model, NodeId, Operator, ValueId, limits};
use opscope_ops::torch::{family_name, schema_of};

use crate::shapes::{
    Halt,
    engine::{Engine, Reach},
    fact::{Cause, Contents},
    rule::{Inferred, Outcome, Rule},
    site::Site,
};

const RESHAPING: [&str; 10] =
    ["as_strided", "resize", "resize_as", "set", "squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze"];

pub fn rule(operator: &Operator) -> Option<Rule> {
    let schema = schema_of(operator)?;
    let target = &schema.arguments.first()?.ty;
    let returns_target = schema.returns.len() == 1 && target.base_name() == "Tensor" && !target.is_list();
    (target.is_written() && returns_target).then_some(Rule::Control(in_place))
}

fn in_place(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (model, operator) = (engine.model, engine.model.op(node));
    let macs = if operator.category == Category::Layer { opscope_ir::Dim::UNKNOWN } else { 0.into() };
    let report = Site::new(engine, node).apply(&[], macs, super::apply);
    if let Some(conflict @ Halt::Conflict(_)) = report.halt {
        return Err(conflict);
    }
    let mut outcome = report.outcome;
    let Some((target, result)) = model[node].input(0).zip(outcome.outputs.first_mut()) else { return Ok(outcome) };
    let before = engine.facts[target].clone();
    if !RESHAPING.contains(&family_name(&operator.name)) && before.is_complete() && result.ty != before.ty {
        *result = before.ty.clone().into();
    }
    if engine.reach != Reach::Never {
        forget_contents(engine, target);
        if RESHAPING.contains(&family_name(&operator.name)) {
            engine.reshape_in_place(target, result.ty.clone());
        }
    }
    Ok(outcome)
}

/// Writing to a view changes what it is a view of.
fn forget_contents(engine: &mut Engine, target: ValueId) {
    let model = engine.model;
    for value in std::iter::successors(Some(target), |&view| viewed(model, view)).take(limits::NESTING) {
        let fact = &mut engine.facts[value];
        if fact.numbers().is_some() {
            (fact.contents, fact.cause) = (Contents::Unknown, fact.cause.max(Cause::Data));
        }
    }
}

/// An earlier write has dealt with all that lies behind its own result.
fn viewed(model: &Model, view: ValueId) -> Option<ValueId> {
    let node = model[view].producer()?;
    schema_of(model.op(node))?.returns.first()?.ty.alias().filter(|alias| !alias.writes)?;
    model[node].input(0)
}
