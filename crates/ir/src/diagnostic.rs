//! What is wrong with a model that still opens.

use crate::{NodeId, ValueId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub subject: Subject,
    /// A whole sentence without its full stop, which names the subject.
    pub message: String,
}

/// Opening a model shows both kinds as warnings; `check` fails on an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    /// The model cannot run as it is.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Model,
    Node(NodeId),
    Value(ValueId),
}

impl Diagnostic {
    pub fn warning(subject: Subject, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, subject, message: message.into() }
    }

    pub fn error(subject: Subject, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, subject, message: message.into() }
    }
}
