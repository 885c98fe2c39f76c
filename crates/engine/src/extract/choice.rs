//! From the names in the options to a cut.

use opscope_ir::{self as ir, GraphId, ValueId};
use opscope_passes::extract::{Cut, CutError, dependents, distinct};
use opscope_view::NoMatch;
use wildmatch::WildMatch;

use super::ExtractOptions;
use crate::{
    Control, Error, Model, Result,
    export::selection::{nodes_in, scope_named},
    info::graph_title,
};

const NAMES_SHOWN: usize = 12;

pub fn choose(model: &Model, options: &ExtractOptions, warnings: &mut Vec<String>) -> Result<Cut> {
    let ir = &model.ir;
    let all_named = |names: &[String]| -> Result<Vec<ValueId>> {
        Ok(distinct(names.iter().map(|name| results(model, name)).collect::<Result<Vec<_>>>()?.concat()))
    };
    let (inputs, outputs) = (all_named(&options.inputs)?, all_named(&options.outputs)?);
    let is_whole = inputs.is_empty() && outputs.is_empty();
    let mut cut = match &options.scope {
        Some(_) if !is_whole => return Err(Error::new("a scope has its own inputs and outputs")),
        Some(name) => {
            warnings.extend(model.ambiguous_scope(name, "taken"));
            module(model, name)?
        }
        None if is_whole => Cut::whole(ir),
        None if inputs.is_empty() => Cut::up_to(ir, &outputs).map_err(|error| explain(ir, error))?,
        None => between(ir, &inputs, outputs)?,
    };
    let taps = options.taps.iter().map(|name| tapped(model, &cut, name)).collect::<Result<Vec<_>>>()?;
    cut.outputs = distinct(cut.outputs.iter().copied().chain(taps.concat()));
    if !taps.is_empty() && (!is_whole || options.scope.is_some()) {
        // A tap may lie on a branch that the outputs do not need.
        cut = Cut::between(ir, &cut.inputs, &cut.outputs).map_err(|error| explain(ir, error))?;
    }
    let idle = if inputs.is_empty() { Vec::new() } else { cut.idle_inputs(ir) };
    if !idle.is_empty() {
        warnings.push(format!("no output of the part depends on {}", listed(ir, &idle)));
    }
    Ok(cut)
}

fn between(model: &ir::Model, inputs: &[ValueId], mut outputs: Vec<ValueId>) -> Result<Cut> {
    if outputs.is_empty() {
        let depends = dependents(model, inputs);
        outputs.extend(model.main().outputs.iter().filter(|&&output| depends[output]));
    }
    if outputs.is_empty() {
        return Err(Error::new(format!("no output of the model depends on {}", listed(model, inputs))).pointing_to(
            "say where the part ends with ",
            Control::CutOutputs,
            "",
        ));
    }
    Cut::between(model, inputs, &outputs).map_err(|error| explain(model, error))
}

fn module(model: &Model, name: &str) -> Result<Cut> {
    let (ir, outline) = (&model.ir, model.outline());
    let group = scope_named(outline, name).map_err(|error| match scope_named(model.expanded().outline(), name) {
        Ok(_) => out_of_reach(name, "a call of a function"),
        Err(_) => error,
    })?;
    let nodes = nodes_in(outline, group);
    if let Some(&node) = nodes.iter().find(|&&node| ir[node].graph != GraphId::MAIN) {
        return Err(out_of_reach(name, &format!("the {}", graph_title(ir, ir[node].graph))));
    }
    let cut =
        Cut::around(ir, &nodes, |value| model.roles().source(value).is_some()).map_err(|error| explain(ir, error))?;
    if cut.outputs.is_empty() {
        return Err(Error::new(format!("nothing uses the results of '{name}'")).pointing_to(
            "name them with ",
            Control::CutOutputs,
            "",
        ));
    }
    Ok(cut)
}

/// A value, or the results of a node or else of a module.
fn results(model: &Model, name: &str) -> Result<Vec<ValueId>> {
    named(&model.ir, name).or_else(|error| match scope_named(model.outline(), name) {
        Ok(_) if !name.contains(['*', '?']) => module(model, name).map(|cut| cut.outputs),
        _ => Err(error),
    })
}

/// A value of the main graph, or the results of a node there.
fn named(model: &ir::Model, name: &str) -> Result<Vec<ValueId>> {
    let values = || model.values.iter().filter(|(_, value)| value.name == name);
    let nodes = || model.nodes.values().filter(|node| node.name == name && !name.is_empty());
    if let Some((value, _)) = values().rfind(|(_, value)| value.graph == GraphId::MAIN) {
        return Ok(vec![value]);
    }
    if let Some(node) = nodes().find(|node| node.graph == GraphId::MAIN) {
        return Ok(node.present_outputs().collect());
    }
    if let Some(graph) = values().map(|(_, value)| value.graph).chain(nodes().map(|node| node.graph)).next() {
        return Err(out_of_reach(name, &format!("the {}", graph_title(model, graph))));
    }
    let known = model.values.values().filter(|value| value.graph == GraphId::MAIN).map(|value| value.name.as_str());
    Err(Error::no_match(NoMatch::new("value", name, known)))
}

/// A pattern passes over what no input affects, and what is no tensor.
fn tapped(model: &Model, cut: &Cut, name: &str) -> Result<Vec<ValueId>> {
    let ir = &model.ir;
    results(model, name).or_else(|error| {
        let (pattern, varies) = (WildMatch::new(name), dependents(ir, &cut.inputs));
        let is_tensor = |value| matches!(model.shapes().ty(value), ir::Type::Tensor(_) | ir::Type::Unknown);
        let results = cut.nodes.iter().flat_map(|&node| ir[node].present_outputs().map(move |value| (node, value)));
        let matching = results.filter(|&(node, value)| {
            varies[value] && is_tensor(value) && (pattern.matches(&ir[value].name) || pattern.matches(&ir[node].name))
        });
        Some(matching.map(|(_, value)| value).collect::<Vec<_>>()).filter(|values| !values.is_empty()).ok_or(error)
    })
}

fn out_of_reach(name: &str, place: &str) -> Error {
    Error::new(format!("'{name}' lies inside {place}"))
        .with_hint("only the main graph can be cut; take the whole operator that holds it")
}

fn explain(model: &ir::Model, error: CutError) -> Error {
    match error {
        CutError::NeedsInputs { inputs, nearer } => {
            let instead =
                match nearer.is_empty() || distinct(inputs.iter().chain(&nearer).copied()).len() == inputs.len() {
                    true => String::new(),
                    false => format!(", or start nearer, at {}", listed(model, &nearer)),
                };
            Error::new(format!("the part also needs {}", listed(model, &inputs))).pointing_to(
                "add that to ",
                Control::CutInputs,
                instead,
            )
        }
        CutError::SplitsOperator { given, needed } => {
            let (given, needed) = (&model[given].name, &model[needed].name);
            Error::new(format!("the part also needs '{needed}', which comes from the same operator as '{given}'"))
                .pointing_to("add that to ", Control::CutInputs, "")
        }
        CutError::Undefined(value) => Error::new(format!(
            "the part needs '{}', which nothing defines",
            model[value].name
        ))
        .pointing_to("", Control::Check, " lists the model's faults"),
    }
}

pub fn listed(model: &ir::Model, values: &[ValueId]) -> String {
    let names: Vec<_> = values.iter().take(NAMES_SHOWN).map(|&value| format!("'{}'", model[value].name)).collect();
    match values.len() - names.len() {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}
