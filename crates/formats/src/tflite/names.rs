//! Names and modules for nodes, which have neither in the file.
//!
//! Converters name a result after all the operations that were fused to make it, each with its path:
//! `net/relu/Relu;net/norm/add;net/conv/Conv2D`. The node takes the one that it mainly is.

use opscope_ir::{Kind, Model, NodeId, Operator, ValueId, limits};

use crate::name_scopes::{Path, Scopes, name_after_paths, torch_module};

/// A longer one is not searched, since any number of nodes may read one weight.
const LONGEST_WEIGHT_NAME: usize = 4096;

pub fn name_nodes(model: &mut Model) {
    let mut scopes = Scopes::default();
    for graph in model.graphs.keys() {
        let mut paths: Vec<_> =
            model[graph].nodes.iter().filter_map(|&node| Some((node, path(model, node)?))).collect();
        scopes.assign(model, graph, &mut paths);
        name_after_paths(model, paths);
    }
}

/// `None` for a node that only converts, whose result is named after what it reads.
fn path(model: &Model, node: NodeId) -> Option<Path> {
    let operator = model.op(node);
    if matches!(operator.kind, Kind::Quantize | Kind::Dequantize | Kind::Identity) {
        return None;
    }
    let result = &model[model[node].present_outputs().next()?].name;
    let weight =
        model[node].input(1).filter(|_| operator.kind.multiplies()).and_then(|input| stored_name(model, input));
    let weight = weight.filter(|name| name.len() <= LONGEST_WEIGHT_NAME).unwrap_or_default();
    let own = |name| operations(name).filter(|operation| is_operation_of(operator, operation));
    // A constant that two layers share brings the other's name along, but the weight has only the right one.
    let weight_modules =
        own(weight).next_back().and_then(|operation| operation.rsplit_once('/')).map(|(modules, _)| modules);
    let with_weight =
        own(result).find(|operation| operation.rsplit_once('/').map(|(modules, _)| modules) == weight_modules);
    let chosen = with_weight.or_else(|| own(result).next()).or_else(|| operations(result).next());
    // A result that leaves the model has lost its path.
    let chosen =
        chosen.or_else(|| own(weight).next_back()).unwrap_or_else(|| result.split(';').next().unwrap_or(result));
    Some(parse(chosen, operator))
}

/// The name of the weight behind a value, which may be stored in another type or as a sparse tensor.
fn stored_name(model: &Model, value: ValueId) -> Option<&str> {
    let source = |&value: &ValueId| {
        let converts = |&node: &NodeId| matches!(model.op(node).kind, Kind::Dequantize | Kind::Identity);
        model[model[value].producer().filter(converts)?].input(0)
    };
    let stored = std::iter::successors(Some(value), source).take(3).find(|&value| model[value].weight().is_some())?;
    Some(&model[stored].name)
}

fn operations(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(';').filter(|operation| operation.contains('/'))
}

fn is_operation_of(operator: &Operator, operation: &str) -> bool {
    let last = operation.rsplit(['/', '.']).next().unwrap_or_default().to_ascii_lowercase();
    match operator.kind {
        Kind::Convolution => ["conv", "depthwise"].iter().any(|word| last.starts_with(word)),
        Kind::Linear | Kind::MatMul => {
            ["matmul", "tensordot", "einsum", "dot_general", "linear"].iter().any(|word| last.contains(word))
        }
        _ => last.replace('_', "").starts_with(&operator.name.replace('_', "").to_ascii_lowercase()),
    }
}

fn parse(operation: &str, operator: &Operator) -> Path {
    let steps: Vec<_> = operation.split('/').filter(|step| !step.is_empty()).take(limits::NESTING).collect();
    if steps.first().is_some_and(|first| torch_module(first).is_some()) {
        let modules = steps.into_iter().filter_map(torch_module).collect();
        return Path { modules, operation: operator.name.to_lowercase() };
    }
    Path::of(steps, &operator.name)
}
