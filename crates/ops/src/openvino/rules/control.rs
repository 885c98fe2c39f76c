//! Branches, loops and variables.
//!
//! A body reads what never changes from the graph around it. A loop's further inputs are the first values of what it
//! carries, and then what it slices. Its body takes those in that order, and perhaps last the number of the pass.
//!
//! | Attribute | Meaning |
//! |---|---|
//! | `carried` | How many of the body's first outputs go back to its first inputs |
//! | `slices` | Five numbers for each sliced input: axis, start, end, stride and the length of a slice |
//! | `results` | For each output, which of the body's it is |
//! | `joins` | Two numbers for each output that joins the results of all passes: its position and the axis |
//! | `condition` | The body's output that says whether to go on |

use opscope_ir::{Dim, Kind, NodeId, TensorType, Type};

use crate::{
    Definition,
    shapes::{
        Cause, Engine, Fact, Halt, Inferred, Outcome,
        algebra::{self, Dims},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "If" => Definition::control(Kind::If, |engine, node| {
            let bodies = [engine.body(node, "then_body")?, engine.body(node, "else_body")?];
            Ok(engine.branch(truth(engine.input(node, 0)), bodies, &[]))
        }),
        "Loop" => Definition::control(Kind::Loop, |engine, node| repeat(engine, node, 2)),
        "TensorIterator" => Definition::control(Kind::Loop, |engine, node| repeat(engine, node, 0)),
        "ReadValue" | "Assign" => Definition::of(Kind::Identity),
        _ => return None,
    })
}

fn truth(fact: Option<&Fact>) -> Option<bool> {
    fact?.number()?.truth()
}

/// A tensor of data whose length along an axis has changed, and the length that it had.
fn resized(fact: &Fact, axis: i64, change: impl FnOnce(&Dim) -> Dim) -> Inferred<(Fact, Dim)> {
    let Some(mut shape) = fact.ty.shape().map(Dims::from) else { return Ok((fact.clone(), Dim::UNKNOWN)) };
    let axis = algebra::axis(axis, shape.len())?;
    let before = shape[axis].clone();
    shape[axis] = change(&before);
    let ty = Type::Tensor(TensorType { dtype: fact.ty.dtype(), shape: Some(shape[..].into()) });
    Ok((Fact { cause: if fact.is_complete() { Cause::Data } else { fact.cause }, ..ty.into() }, before))
}

/// Both ends are included, and a negative one counts from the end of the axis.
fn count_slices(length: &Dim, ends: [i64; 2], size: i64) -> Dim {
    let mut ends = ends;
    ends.sort_by_key(|&end| (end < 0, end));
    let [low, high] = ends.map(|end| if end < 0 { length + end } else { end.into() });
    (high - low + 1).floor_div(size)
}

/// `first` is the position of the first input that the body gets.
fn repeat(engine: &mut Engine, node: NodeId, first: usize) -> Inferred<Outcome> {
    let (body, mut arguments) = (engine.body(node, "body")?, engine.arguments(node, first));
    let index = |name| usize::try_from(engine.attribute(node, name)?.as_int()?).ok();
    let (carried, condition) = (index("carried").unwrap_or(0), index("condition"));
    let [slices, results, joins] = ["slices", "results", "joins"]
        .map(|name| engine.attribute(node, name).and_then(|list| list.as_ints()).unwrap_or_default());
    require!(carried <= arguments.len(), "it carries {carried} values, but is given {}", arguments.len());
    let mut sliced: Option<Dim> = None;
    for (argument, &[axis, start, end, _, size]) in arguments[carried..].iter_mut().zip(slices.as_chunks().0) {
        require!(size > 0, "its slices have the length {size}");
        let length;
        (*argument, length) = resized(argument, axis, |_| size.into())?;
        sliced = sliced.filter(Dim::is_known).or(Some(count_slices(&length, [start, end], size)));
    }
    let iteration = engine.iterate(body, arguments, 0..carried, 0);
    let returned = &iteration.outcome.outputs;
    let goes_on = condition.map_or(Some(true), |position| truth(returned.get(position)));
    let limit = engine.input(node, 0).map_or(Dim::UNKNOWN, |count| count.number_or_unknown().truncated());
    let passes = match (truth(engine.input(node, 1)), goes_on) {
        _ if first == 0 => sliced.or(Some(Dim::ONE)),
        (Some(false), _) => Some(Dim::ZERO),
        // These stand for no limit.
        (Some(true), Some(true)) if matches!(limit.fixed(), Some(..0 | i64::MAX)) => sliced,
        (Some(true), Some(true)) => Some(limit),
        (Some(true), Some(false)) => Some(limit.fixed().filter(|&count| count == 0).unwrap_or(1).into()),
        _ => None,
    };
    let passes = passes.filter(Dim::is_known).unwrap_or_else(|| engine.symbols.fresh("iterations"));
    let last = engine.carried_after(&iteration, &passes);
    let mut outputs = Vec::new();
    for &result in results {
        let own = returned.get(result as usize).ok_or(Halt::Conflict("its body lacks one of its results".into()))?;
        outputs.push(last.get(result as usize).unwrap_or(own).clone());
    }
    for &[slot, axis] in joins.as_chunks().0 {
        if let Some(output) = outputs.get_mut(slot as usize) {
            *output = resized(&returned[results[slot as usize] as usize], axis, |length| length * &passes)?.0;
        }
    }
    Ok(Outcome { outputs: outputs.into(), macs: engine.macs_after(&iteration, &passes) })
}
