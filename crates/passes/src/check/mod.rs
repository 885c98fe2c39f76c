//! Everything that is wrong with a model, each fault once and at its cause.

mod element_types;
mod free_dimensions;
mod numbers;
mod quantization;
mod signatures;
mod unused;

use std::cmp::Reverse;

use opscope_ir::{Diagnostic, Model, NodeId, Owner, SecondaryMap, Severity, Subject, Uses};
use opscope_ops::set_of;
use rayon::prelude::*;

use crate::shapes::Shapes;

/// Errors come first. `from_reader` is what reading the file found: its structure, and data that is missing.
pub fn check(model: &Model, shapes: &Shapes, from_reader: &[Diagnostic]) -> Vec<Diagnostic> {
    check_with(model, shapes, from_reader, true)
}

/// Unless it `reads_weights`, faults in their values are not found.
pub fn check_with(model: &Model, shapes: &Shapes, from_reader: &[Diagnostic], reads_weights: bool) -> Vec<Diagnostic> {
    let uses = Uses::new(model);
    let mut findings = Findings { model, found: from_reader.to_vec(), explained: SecondaryMap::new() };
    signatures::check(&mut findings);
    element_types::check(&mut findings, shapes);
    findings.add_conflicts(shapes);
    findings.add_unmet_requirements(shapes);
    free_dimensions::check(&mut findings, shapes);
    let errors = || from_reader.iter().filter(|fault| fault.severity == Severity::Error);
    if reads_weights {
        numbers::check(&mut findings, &uses, errors().next().is_some());
        quantization::check(&mut findings, shapes);
    }
    // A misspelt name or a cycle leaves operators dangling, which is no fault of theirs.
    let is_miswired = errors().any(|fault| match fault.subject {
        Subject::Value(value) => model.stored_tensor(value).is_none(),
        Subject::Node(_) => true,
        Subject::Model => false,
    });
    if !is_miswired {
        unused::check(&mut findings, &uses);
    }
    findings.found.sort_by_key(|finding| Reverse(finding.severity));
    findings.found
}

struct Findings<'a> {
    model: &'a Model,
    found: Vec<Diagnostic>,
    /// The nodes with an error that is reported, at them or at its cause. Nothing more is said about them.
    explained: SecondaryMap<NodeId, bool>,
}

impl Findings<'_> {
    /// Adds a sentence that starts with the node.
    fn about_node(&mut self, severity: Severity, node: NodeId, predicate: &str) {
        let (model, key) = (self.model, &self.model.op(node).key);
        let message = match (model[node].name.as_str(), model[node].present_outputs().next()) {
            ("", Some(output)) => format!("the {key} that makes '{}' {predicate}", model[output].name),
            ("", None) => format!("an unnamed {key} {predicate}"),
            (name, _) => format!("{key} '{name}' {predicate}"),
        };
        self.explained[node] |= severity == Severity::Error;
        self.found.push(Diagnostic { severity, subject: Subject::Node(node), message });
    }

    fn add_conflicts(&mut self, shapes: &Shapes) {
        let model = self.model;
        for conflict in shapes.diagnostics() {
            let (node, is_mistyped) = match conflict.subject {
                Subject::Node(node) => (Some(node), false),
                Subject::Value(value) => {
                    let dtypes = model[value].ty.dtype().zip(shapes.ty(value).dtype());
                    (model[value].producer(), dtypes.is_some_and(|(stored, inferred)| stored != inferred))
                }
                Subject::Model => (None, false),
            };
            if node.is_some_and(|node| self.explained[node]) {
                continue;
            }
            // Runtimes overlook a wrong stored shape.
            let is_fatal = is_mistyped && node.is_some_and(|node| set_of(model.op(node)).enforces_stored_types());
            let severity = if is_fatal { Severity::Error } else { conflict.severity };
            self.found.push(Diagnostic { severity, ..conflict.clone() });
            if let Subject::Node(node) = conflict.subject {
                self.explained[node] = true;
            }
        }
    }

    /// A body may never run, so there it is only a warning.
    fn add_unmet_requirements(&mut self, shapes: &Shapes) {
        let model = self.model;
        let is_open = |&node: &NodeId| !self.explained[node] && !shapes.follows_conflict(model, node);
        let nodes: Vec<_> = model.nodes.keys().filter(|&node| !model.op(node).is_constant()).filter(is_open).collect();
        let unmet = |node| Some((node, shapes.unmet_requirement(model, node)?));
        for (node, clause) in nodes.into_par_iter().with_min_len(1024).filter_map(unmet).collect::<Vec<_>>() {
            let is_in_body = matches!(model[model[node].graph].owner, Owner::Node(_));
            let severity = if is_in_body { Severity::Warning } else { Severity::Error };
            self.about_node(severity, node, &format!("cannot run: {clause}"));
        }
    }
}

/// `1 input`, `2 inputs`
fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
