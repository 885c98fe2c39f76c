//! Building a model from ONNX's named values and versioned operators, whichever encoding they came in.

mod names;
mod operators;
mod tensors;
mod versions;

use std::sync::Arc;

pub use operators::{domain, opset};
use opscope_ir::{Diagnostic, Dim, GraphId, Model, Slots, Subject, Tensor, Type, ValueId, limits};

use super::read::text;
use crate::{Loaded, ReadError};

pub struct ModelBuilder<'a> {
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    pub names: names::Names<'a>,
    pub operators: operators::Operators<'a>,
}

impl<'a> ModelBuilder<'a> {
    pub fn new(format: &str) -> Self {
        let (names, operators) = Default::default();
        Self { model: Model::new(format), diagnostics: Vec::new(), names, operators }
    }

    pub fn finish(mut self) -> Loaded {
        self.check_opsets();
        Loaded { model: self.model, diagnostics: self.diagnostics }
    }

    /// Makes `graph` the one in which names are defined, until [`leave`](Self::leave).
    pub fn enter(&mut self, graph: GraphId, values: usize) -> Result<(), ReadError> {
        if self.names.depth() > limits::NESTING {
            return Err(ReadError::too_deep("bodies"));
        }
        self.names.enter(graph, values);
        Ok(())
    }

    pub fn leave(&mut self) {
        self.names.leave(&mut self.model);
    }

    pub fn reserve_nodes(&mut self, graph: GraphId, count: usize) -> Result<(), ReadError> {
        if self.model.nodes.len() + count > limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        self.model.nodes.reserve(count);
        // Some nodes have several results, and growing the table would copy it.
        self.model.values.reserve(count + count / 4);
        self.model[graph].nodes.reserve(count);
        Ok(())
    }

    /// The diagnostics from `first_fault` on were found in the tensor, and become the weight's.
    pub fn weight(&mut self, graph: GraphId, name: &'a [u8], tensor: Arc<Tensor>, first_fault: usize) -> ValueId {
        let value = self.model.add_weight(graph, text(name), tensor);
        self.diagnostics[first_fault..].iter_mut().for_each(|fault| fault.subject = Subject::Value(value));
        if self.names.bind(name, value).is_some() {
            self.report_redefined(value);
        }
        value
    }

    /// `None` for a weight. Before IR version 4 every weight is also an input; since then, one that a caller may replace.
    pub fn graph_input(&mut self, graph: GraphId, name: &'a [u8]) -> Option<ValueId> {
        let is_weight = self.names.local(name).is_some_and(|value| self.model[value].weight().is_some());
        (!is_weight).then(|| self.input(graph, name))
    }

    pub fn input(&mut self, graph: GraphId, name: &'a [u8]) -> ValueId {
        let value = self.model.add_input(graph, text(name), Type::Unknown);
        if self.names.bind(name, value).is_some() && !name.is_empty() {
            self.report_redefined(value);
        }
        value
    }

    pub fn resolve(&mut self, name: &'a [u8]) -> ValueId {
        self.names.resolve(name, &mut self.model)
    }

    pub fn operands(&mut self, names: &[&'a [u8]]) -> Slots {
        names.iter().map(|&name| (!name.is_empty()).then(|| self.resolve(name))).collect()
    }

    /// The results of the node that is added next.
    pub fn results(&mut self, names: &[&'a [u8]]) -> Slots {
        let mut define = |name| {
            let (value, taken) = self.names.define(name, &mut self.model);
            if taken {
                self.report_redefined(value);
            }
            value
        };
        names.iter().map(|&name| (!name.is_empty()).then(|| define(name))).collect()
    }

    /// The current graph's value of this name, if it has no type yet. Editors leave types behind for values that are gone.
    pub fn untyped(&self, name: &[u8]) -> Option<ValueId> {
        self.names.local(name).filter(|&value| self.model[value].ty == Type::Unknown)
    }

    pub fn warn(&mut self, subject: Subject, message: String) {
        self.diagnostics.push(Diagnostic::warning(subject, message));
    }

    pub fn fault(&mut self, subject: Subject, message: String) {
        self.diagnostics.push(Diagnostic::error(subject, message));
    }

    fn report_redefined(&mut self, value: ValueId) {
        let message = format!("the value '{}' is defined more than once", self.model[value].name);
        self.fault(Subject::Value(value), message);
    }
}

/// Converters write an unknown length as -1.
pub fn fixed_length(length: i64) -> Dim {
    if length >= 0 { length.into() } else { Dim::UNKNOWN }
}

/// Converters write an unknown length as `?`, `-1` or an empty name.
pub fn named_length(name: &[u8]) -> Dim {
    if matches!(name, b"" | b"?" | b"-1") { Dim::UNKNOWN } else { Dim::named(&text(name)) }
}
