//! Operators against what their sets say that they take, and calls against their functions.

use opscope_ir::{Diagnostic, EntityRef, FunctionId, NodeId, OpId, Operator, SecondaryMap, Severity, Subject};
use opscope_ops::{Fault, set_of};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Findings, counted};

pub(super) fn check(findings: &mut Findings) {
    let model = findings.model;
    let mut users = SecondaryMap::<OpId, Vec<NodeId>>::new();
    model.graphs.values().flat_map(|graph| &graph.nodes).for_each(|&node| users[model[node].op].push(node));
    for (op, nodes) in users.iter().filter(|(_, nodes)| !nodes.is_empty()) {
        let operator = &model[op];
        if let Some(function) = operator.function {
            nodes.iter().for_each(|&node| check_call(findings, node, function));
        } else if !operator.name.is_empty() {
            check_operator(findings, operator, nodes);
        }
    }
    check_recursion(findings);
}

fn check_operator(findings: &mut Findings, operator: &Operator, nodes: &[NodeId]) {
    let set = set_of(operator);
    let Some(Fault { severity, predicate }) = set.operator_fault(operator) else {
        for &node in nodes {
            for fault in set.node_faults(operator, &findings.model[node]) {
                findings.about_node(fault.severity, node, &fault.predicate);
            }
        }
        return;
    };
    let others = match nodes.len() - 1 {
        0 => String::new(),
        others => format!(" (likewise {})", counted(others, "other node")),
    };
    findings.about_node(severity, nodes[0], &(predicate + &others));
    nodes.iter().for_each(|&node| findings.explained[node] |= severity == Severity::Error);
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
