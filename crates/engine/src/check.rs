//! What is wrong with a model.

use std::fmt;

use opscope_ir::{Diagnostic, Severity, Subject};
use opscope_passes::check::check;
use serde_json::json;

use crate::{
    Model,
    info::node_name,
    json::document,
    progress,
    styled::{
        ERROR, FAINT, HEADING, WARNING,
        numbers::{counted, grouped},
        printable,
    },
};

/// Of each severity. The JSON has them all.
const FINDINGS_SHOWN: usize = 30;

/// The faults of a model, errors first. It displays as the text of `opscope check`.
#[derive(Debug)]
pub struct Check {
    errors: usize,
    warnings: usize,
    findings: Vec<Finding>,
}

/// One fault, at its cause.
#[derive(Debug)]
pub struct Finding {
    severity: &'static str,
    subject: String,
    message: String,
}

impl Model {
    /// Checks structure, signatures, types, shapes and weights. This reads every floating-point weight.
    pub fn check(&self) -> Check {
        let shapes = self.shapes();
        progress::phase("checking");
        let mut found = check(&self.ir, shapes, &self.diagnostics);
        // First among the warnings, of which the text shows only so many.
        let first_warning = found.partition_point(|fault| fault.severity == Severity::Error);
        if let Some(message) = self.unexamined_entries() {
            found.insert(first_warning, Diagnostic::warning(Subject::Model, message));
        }
        let findings: Vec<_> = found.into_iter().map(|fault| Finding::new(&self.ir, fault)).collect();
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        Check { errors, warnings: findings.len() - errors, findings }
    }
}

impl Check {
    /// Whether there is no error. There may be warnings.
    pub fn passed(&self) -> bool {
        self.errors == 0
    }

    /// The errors, then the warnings.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter()
    }

    /// The document that `opscope check --json` prints.
    pub fn to_json(&self) -> String {
        let row = |Finding { severity, subject, message }: &Finding| json!({"severity": severity, "subject": subject, "message": message});
        let findings: Vec<_> = self.findings.iter().map(row).collect();
        document(json!({"error_count": self.errors, "warning_count": self.warnings, "findings": findings}))
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        let (errors, warnings) = self.findings.split_at(self.errors);
        let mut text = String::new();
        for (findings, style) in [(errors, ERROR), (warnings, WARNING)] {
            for Finding { severity, message, .. } in findings.iter().take(FINDINGS_SHOWN) {
                text += &format!("{style}{severity:7}{style:#}  {}\n", printable(message));
            }
            if findings.len() > FINDINGS_SHOWN {
                let rest = grouped((findings.len() - FINDINGS_SHOWN) as u64);
                text += &format!("{:7}  {FAINT}… and {rest} more; see --json{FAINT:#}\n", "");
            }
        }
        let (errors, warnings) = (counted(self.errors as u64, "error"), counted(self.warnings as u64, "warning"));
        match self.findings.len() {
            0 => format!("{HEADING}No faults found{HEADING:#}\n"),
            _ => format!("{text}\n{HEADING}{errors}, {warnings}{HEADING:#}\n"),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}

impl Finding {
    /// Whether the model cannot run, or cannot give sound results. Anything else is a warning.
    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// The name of the node, value or weight; empty if the fault is the whole model's.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// A sentence for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    fn new(model: &opscope_ir::Model, Diagnostic { severity, subject, message }: Diagnostic) -> Self {
        let subject = match subject {
            Subject::Model => "",
            Subject::Node(node) => node_name(model, node),
            Subject::Value(value) => model[value].name.as_str(),
        };
        let severity = if severity == Severity::Error { "error" } else { "warning" };
        Self { severity, subject: subject.to_owned(), message }
    }
}
