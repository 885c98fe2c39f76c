//! Saying where and why inference stopped.

use super::{Engine, Reach};
use crate::shapes::{Halt, Stop, fact::Cause, site::Report};
use opscope_ir::{Diagnostic, NodeId, Subject};

impl Engine<'_> {
    pub(super) fn stop(&mut self, subject: Subject, reason: impl Into<String>) -> Cause {
        self.stops.push((Stop { subject, reason: reason.into() }, self.reach));
        Cause::Stop(self.stops.len() as u32 - 1)
    }

    /// The stop upstream that explains an incomplete output, or else a new one at this node.
    pub(super) fn find_stop(&mut self, id: NodeId, report: &Report) -> Cause {
        let model = self.model;
        let incomplete = model[id].present_inputs().filter(|&input| !self.facts[input].is_complete());
        let mut upstream = incomplete.chain(report.wanted).map(|input| self.facts[input].cause);
        let own_fault = self.definitions[model[id].op].1.is_none() || matches!(report.halt, Some(Halt::Conflict(_)));
        if let Some(cause) = upstream.find(|cause| matches!(cause, Cause::Stop(_))).filter(|_| !own_fault) {
            return cause;
        }
        let reason = match (&report.halt, report.wanted) {
            (Some(Halt::Conflict(clause)), _) => clause.clone(),
            (_, Some(input)) => match self.facts[input].cause {
                Cause::Data => format!("it depends on the data in '{}'", model[input].name),
                Cause::Unreadable(weight) => format!("the stored values of '{}' are not available", model[weight].name),
                _ => format!("the values of '{}' could not be computed", model[input].name),
            },
            (Some(Halt::Unknown(reason)), None) => reason.to_string(),
            (None, None) if model[id].bodies().next().is_some() => {
                "the rank depends on which path a run takes".to_owned()
            }
            (None, None) => "its inputs do not determine a formula for the shape".to_owned(),
        };
        self.stop(Subject::Node(id), reason)
    }

    pub(super) fn report_conflict(&mut self, id: NodeId, clause: &str) {
        let node = &self.model[id];
        let message = match (node.name.as_str(), node.present_outputs().next()) {
            ("", Some(output)) => format!("the {} that makes '{}'", self.model.op(id).key, self.model[output].name),
            (name, _) => format!("{} '{name}'", self.model.op(id).key),
        } + " cannot run: "
            + clause;
        match self.reach {
            Reach::Always => self.diagnostics.push(Diagnostic::error(Subject::Node(id), message)),
            Reach::Maybe => self.diagnostics.push(Diagnostic::warning(Subject::Node(id), message)),
            Reach::Never => {}
        }
    }
}
