//! Operators that change a tensor in place. Scripted code goes on reading the old name, which must then know.

use opscope_ir::{Model, NodeId, Operator, ValueId, limits};

use crate::{
    Definition, Rule,
    shapes::{Cause, Contents, Engine, Halt, Inferred, Outcome, Reach},
    torch::{SchemaType, family_name, schema_of},
};

const RESHAPING: [&str; 10] =
    ["as_strided", "resize", "resize_as", "set", "squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze"];

/// The definition of an operator, with what it does to its first argument if it writes to that.
pub fn track_writes(operator: &Operator, definition: Definition) -> Definition {
    let writes = schema_of(operator).is_some_and(|schema| {
        let is_tensor = |ty: &SchemaType| ty.base_name() == "Tensor" && !ty.is_list();
        schema.returns.len() == 1 && schema.arguments.first().is_some_and(|it| it.ty.is_written() && is_tensor(&it.ty))
    });
    if writes { Definition { rule: Rule::Control(in_place), ..definition } } else { definition }
}

fn in_place(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    let (model, operator) = (engine.model, engine.model.op(node));
    let definition = super::without_writes(operator).ok_or(Halt::unknown("the operator is unknown"))?;
    let report = engine.apply(node, &definition);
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
