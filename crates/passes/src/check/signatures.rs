//! ONNX operators against their schemas at the model's opset, and calls against their functions.

use opscope_ir::{
    AttributeValue, Diagnostic, EntityRef, FunctionId, Node, NodeId, OpId, Operator, SecondaryMap, Severity, Slots,
    Subject,
};
use opscope_ops::onnx::{self, LATEST_OPSET, Parameter, Schema};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Findings, counted};

/// onnxruntime had these in the default domain before the standard did.
const EARLY_IN_RUNTIME: [&str; 3] = ["LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"];

pub(super) fn check(findings: &mut Findings) {
    let model = findings.model;
    let mut users = SecondaryMap::<OpId, Vec<NodeId>>::new();
    model.graphs.values().flat_map(|graph| &graph.nodes).for_each(|&node| users[model[node].op].push(node));
    for (op, nodes) in users.iter().filter(|(_, nodes)| !nodes.is_empty()) {
        let operator = &model[op];
        if let Some(function) = operator.function {
            nodes.iter().for_each(|&node| check_call(findings, node, function));
        } else if let Some(opset) = operator.opset.filter(|_| !operator.name.is_empty()) {
            check_operator(findings, operator, opset, nodes);
        }
    }
    check_recursion(findings);
}

/// Whether the tables are the last word on an operator. Vendors change theirs without a new version.
pub(super) fn is_settled(operator: &Operator) -> bool {
    matches!(operator.domain.as_str(), "" | "ai.onnx.ml") && operator.opset.is_some_and(|opset| opset <= LATEST_OPSET)
}

fn check_operator(findings: &mut Findings, operator: &Operator, opset: i64, nodes: &[NodeId]) {
    let severity = if is_settled(operator) { Severity::Error } else { Severity::Warning };
    let (severity, predicate) = match onnx::schema(operator) {
        None if severity == Severity::Error => (severity, format!("is no operator of opset {opset}")),
        None => (severity, "is an operator that opscope does not know, so it was not checked".to_owned()),
        Some(schema) if schema.since > opset => {
            let predicate = format!("needs opset {}, but the model imports opset {opset}", schema.since);
            match EARLY_IN_RUNTIME.contains(&operator.name.as_str()) {
                true => (Severity::Warning, predicate + "; onnxruntime accepts that"),
                false => (severity, predicate),
            }
        }
        Some(schema) if schema.deprecated => (severity, format!("was withdrawn in opset {}", schema.since)),
        Some(schema) => {
            for &id in nodes {
                for fault in node_faults(&findings.model[id], schema, opset) {
                    findings.about_node(severity, id, &fault);
                }
            }
            return;
        }
    };
    let others = match nodes.len() - 1 {
        0 => String::new(),
        others => format!(" (likewise {})", counted(others, "other node")),
    };
    findings.about_node(severity, nodes[0], &(predicate + &others));
    nodes.iter().for_each(|&node| findings.explained[node] |= severity == Severity::Error);
}

fn node_faults(node: &Node, schema: &Schema, opset: i64) -> Vec<String> {
    let ports = [(&node.inputs, &schema.inputs, "input"), (&node.outputs, &schema.outputs, "output")];
    let mut faults: Vec<_> =
        ports.into_iter().filter_map(|(slots, ports, noun)| port_fault(slots, ports, noun, opset)).collect();
    // Names with two underscores are reserved for tools.
    for (position, attribute) in node.attributes.iter().enumerate().filter(|(_, given)| !given.name.starts_with("__")) {
        let name = &attribute.name;
        faults.extend(match (schema.attribute(name), kind_of(&attribute.value)) {
            (None, _) => Some(format!("has the attribute '{name}', which it does not take in opset {opset}")),
            (Some(spec), Some(kind)) if kind != spec.kind => {
                Some(format!("has the attribute '{name}' as {kind}, but needs it as {}", spec.kind))
            }
            _ if node.attributes[..position].iter().rev().any(|earlier| earlier.name == *name) => {
                Some(format!("has the attribute '{name}' twice"))
            }
            _ => None,
        });
    }
    let lacking = schema.attributes.iter().filter(|spec| spec.required && node.attribute(spec.name).is_none());
    faults.extend(lacking.map(|spec| format!("lacks the attribute '{}'", spec.name)));
    faults
}

fn port_fault(slots: &Slots, ports: &[Parameter], noun: &str, opset: i64) -> Option<String> {
    let given = slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    if given > ports.len() && !ports.last().is_some_and(|port| port.variadic) {
        return Some(format!("has {}, but at most {} in opset {opset}", counted(given, noun), ports.len()));
    }
    let is_given = |slot: usize, port: &Parameter| match port.variadic {
        true => slots.len() > slot,
        false => slots.get(slot).is_some_and(Option::is_some),
    };
    let (_, lacking) = ports.iter().enumerate().find(|&(slot, port)| !port.optional && !is_given(slot, port))?;
    Some(format!("lacks its {noun} {}", lacking.name))
}

/// ONNX's name for the value's type, where the value tells it.
fn kind_of(value: &AttributeValue) -> Option<&'static str> {
    Some(match value {
        AttributeValue::Int(_) => "int",
        AttributeValue::Float(_) => "float",
        AttributeValue::Text(_) => "string",
        AttributeValue::Graph(_) => "graph",
        AttributeValue::Type(_) => "type_proto",
        AttributeValue::Tensor(tensor) if !matches!(tensor.data, opscope_ir::Data::Sparse { .. }) => "tensor",
        AttributeValue::Ints(values) if !values.is_empty() => "ints",
        AttributeValue::Floats(values) if !values.is_empty() => "floats",
        AttributeValue::List(values) if matches!(values.first(), Some(AttributeValue::Text(_))) => "strings",
        _ => return None,
    })
}

fn check_call(findings: &mut Findings, call: NodeId, function: FunctionId) {
    let model = findings.model;
    let (node, definition) = (&model[call], &model[model[function].graph]);
    let ends = [(&node.inputs, &definition.inputs, "input"), (&node.outputs, &definition.outputs, "output")];
    for (given, taken, noun) in ends.into_iter().filter(|(given, taken, _)| given.len() > taken.len()) {
        let predicate = format!("has {}, but its function has {}", counted(given.len(), noun), taken.len());
        findings.about_node(Severity::Error, call, &predicate);
    }
}

fn check_recursion(findings: &mut Findings) {
    let model = findings.model;
    let calls = model.functions.iter().flat_map(|(caller, function)| {
        let nodes = model.graphs_within(function.graph).into_iter().flat_map(|graph| &model[graph].nodes);
        nodes.filter_map(move |&node| Some((caller.index() as u32, model.op(node).function?.index() as u32)))
    });
    let graph = DiGraph::<(), ()>::from_edges(calls);
    for members in kosaraju_scc(&graph) {
        let is_cycle = |&&first: &&_| members.len() > 1 || graph.contains_edge(first, first);
        if let Some(first) = members.iter().min().filter(is_cycle) {
            let message = format!("the function '{}' calls itself", model[FunctionId::new(first.index())].name);
            findings.found.push(Diagnostic::error(Subject::Model, message));
        }
    }
}
