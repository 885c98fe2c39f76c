//! The element types of operators' inputs against those that their sets allow.

use opscope_ir::{DType, GraphId, Kind, Model, NodeId, OpId, SecondaryMap, Severity, ValueId};
use opscope_ops::{Constraint, set_of};
use smallvec::SmallVec;

use super::Findings;
use crate::shapes::Shapes;

/// A list of more types than this is no help.
const TYPES_NAMED: usize = 5;

pub(super) fn check(findings: &mut Findings, shapes: &Shapes) {
    let model = findings.model;
    let mut constraints = SecondaryMap::<OpId, Vec<Option<Constraint>>>::new();
    for (op, operator) in model.operators().iter() {
        constraints[op] = set_of(operator).input_constraints(operator);
    }
    // A wrong type is handed on until something casts it.
    let mut suspect = SecondaryMap::<ValueId, bool>::new();
    let roots = [GraphId::MAIN].into_iter().chain(model.functions.values().map(|function| function.graph));
    for node in roots.flat_map(|root| model.graphs_within(root)).flat_map(|graph| model.topological_order(graph)) {
        let follows = model[node].present_inputs().any(|input| suspect[input]);
        let fault = fault(model, shapes, node, &constraints[model[node].op]);
        if (follows || fault.is_some()) && model.op(node).kind != Kind::Cast {
            model[node].present_outputs().for_each(|output| suspect[output] = true);
        }
        let contradicts_stored = || {
            let mut dtypes =
                model[node].present_outputs().map(|value| (model[value].ty.dtype(), shapes.ty(value).dtype()));
            dtypes.any(|(stored, inferred)| stored.is_some() && stored != inferred)
        };
        match fault {
            Some(fault) if !follows && !findings.explained[node] => findings.about_node(Severity::Error, node, &fault),
            _ => findings.explained[node] |= follows && (fault.is_some() || contradicts_stored()),
        }
    }
}

fn fault(model: &Model, shapes: &Shapes, node: NodeId, ports: &[Option<Constraint>]) -> Option<String> {
    let mut bound = SmallVec::<[(&str, DType, ValueId); 4]>::new();
    for (slot, input) in model[node].inputs.iter().enumerate() {
        let port = model.op(node).input_port(slot)?;
        let constraint = ports.get(slot).or(ports.last())?;
        let dtype = input.and_then(|input| shapes.ty(input).dtype());
        let (Some(constraint), Some(input), Some(dtype)) = (constraint, *input, dtype) else { continue };
        let name = &model[input].name;
        if !constraint.allowed.contains(&dtype) {
            let allowed: Vec<_> = constraint.allowed.iter().map(|dtype| dtype.name()).collect();
            let rule = match model.op(node).opset {
                Some(opset) if allowed.len() > TYPES_NAMED => format!("cannot be that in opset {opset}"),
                _ => format!("must be {}", allowed.join(" or ")),
            };
            return Some(format!("cannot run: '{name}' is {dtype}, but input {} {rule}", port.name));
        }
        match bound.iter().find(|(variable, ..)| *variable == constraint.variable) {
            Some(&(_, first, other)) if first != dtype => {
                return Some(format!("cannot run: '{}' is {first}, but '{name}' is {dtype}", model[other].name));
            }
            Some(_) => {}
            None => bound.push((constraint.variable, dtype, input)),
        }
    }
    None
}
