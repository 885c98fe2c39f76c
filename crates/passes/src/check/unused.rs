//! Operators, inputs and weights on which no output depends.

use std::sync::Arc;

use opscope_ir::{Diagnostic, Model, NodeId, SecondaryMap, Severity, Subject, Uses, ValueId};
use opscope_ops::set_of;
use rustc_hash::FxHashSet;

use super::{Findings, counted};

pub(super) fn check(findings: &mut Findings, uses: &Uses) {
    let model = findings.model;
    if model.nodes.is_empty() {
        return;
    }
    if model.main().outputs.is_empty() {
        return findings.found.push(Diagnostic::warning(Subject::Model, "the model has no outputs"));
    }
    let mut is_output = SecondaryMap::<ValueId, bool>::new();
    model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&value| is_output[value] = true);
    let is_unused = |value: ValueId| !is_output[value] && uses.of(value).is_empty();
    dead_ends(findings, is_unused);
    for &input in model.main().inputs.iter().filter(|&&input| is_unused(input)) {
        let message = format!("the input '{}' is never used", model[input].name);
        findings.found.push(Diagnostic::warning(Subject::Value(input), message));
    }
    idle_weights(findings, is_unused);
}

fn idle_weights(findings: &mut Findings, is_unused: impl Fn(ValueId) -> bool) {
    let model = findings.model;
    let weights = || model.graphs.values().flat_map(|graph| &graph.weights);
    // A tied weight is used if it is under any of its names.
    let tensor = |weight: ValueId| model[weight].weight().map(Arc::as_ptr);
    let used: FxHashSet<_> = weights().filter(|&&weight| !is_unused(weight)).map(|&weight| tensor(weight)).collect();
    // Every batch normalization in PyTorch has this counter, which only training reads.
    let is_counter = |weight: ValueId| model[weight].name.ends_with("num_batches_tracked");
    let mut idle = weights().filter(|&&weight| !used.contains(&tensor(weight)) && !is_counter(weight));
    if let Some(&first) = idle.next() {
        let message = match (&model[first].name, idle.count()) {
            (name, 0) => format!("the weight '{name}' is never used"),
            (name, others) => format!("the weight '{name}' and {} are never used", counted(others, "other")),
        };
        findings.found.push(Diagnostic::warning(Subject::Value(first), message));
    }
}

/// A dead branch is reported at its last operator.
fn dead_ends(findings: &mut Findings, is_unused: impl Fn(ValueId) -> bool) {
    let model = findings.model;
    let nodes = || model.graphs.values().flat_map(|graph| &graph.nodes).copied();
    let outputs = model.graphs.values().flat_map(|graph| &graph.outputs).filter_map(|&value| model[value].producer());
    let mut seen = SecondaryMap::new();
    mark_upstream(model, outputs.chain(nodes().filter(|&node| may_have_effects(model, node))).collect(), &mut seen);
    for node in nodes() {
        if seen[node] || findings.explained[node] || !model[node].present_outputs().all(&is_unused) {
            continue;
        }
        let predicate = match mark_upstream(model, vec![node], &mut seen) - 1 {
            0 => "reaches no output".to_owned(),
            others => format!("and {} before it reach no output", counted(others, "operator")),
        };
        findings.about_node(Severity::Warning, node, &predicate);
    }
}

/// Returns how many nodes were newly marked.
fn mark_upstream(model: &Model, mut waiting: Vec<NodeId>, seen: &mut SecondaryMap<NodeId, bool>) -> usize {
    let mut marked = 0;
    while let Some(node) = waiting.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            marked += 1;
            waiting.extend(model.reads(node).filter_map(|value| model[value].producer()));
        }
    }
    marked
}

fn may_have_effects(model: &Model, node: NodeId) -> bool {
    set_of(model.op(node)).may_have_effects(model.op(node), &model[node])
}
