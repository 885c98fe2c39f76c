//! What an operator set says about one operator.

use std::ops::Range;

use opscope_ir::{Kind, NodeId, Unary};

use crate::{
    settings::Settings,
    shapes::{
        Element, Engine, Inferred, Outcome, Site,
        element::{BOOL, SAME},
    },
};

#[derive(Clone, Copy)]
pub struct Definition {
    pub kind: Kind,
    pub rule: Rule,
    /// Reads the settings of an operator whose rule is its own, for cards and patterns.
    pub described: Option<fn(&Site) -> Inferred<Settings>>,
    /// The element types of the outputs, of which the last repeats. Empty if the rule sets whole types itself.
    pub elements: &'static [Element],
    /// The inputs from the first of these positions up to the second must have one element type.
    pub one_type: (usize, usize),
    /// Whether its multiply-accumulates are unknown unless the rule counts them.
    pub multiplies: bool,
    pub is_quantized: bool,
}

/// Where an operator's shapes and cost come from.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The kind alone: it works element by element on its first inputs, or keeps the shape of the first.
    OfKind,
    /// The function reads a node's settings, and the rule for those does the rest.
    Settings(fn(&Site) -> Inferred<Settings>),
    /// For what no settings cover.
    Own(fn(&mut Site) -> Inferred),
    /// For an operator that runs bodies, or changes other values than its outputs.
    Control(fn(&mut Engine, NodeId) -> Inferred<Outcome>),
}

impl Definition {
    /// Outputs have the first input's element type, unless the kind is a test.
    pub fn of(kind: Kind) -> Self {
        let is_test = kind == Kind::Unary(Unary::Not) || matches!(kind, Kind::Binary(binary) if binary.is_test());
        let elements = if is_test { BOOL } else { SAME };
        Self {
            kind,
            rule: Rule::OfKind,
            described: None,
            elements,
            one_type: (0, 0),
            multiplies: kind.multiplies(),
            is_quantized: false,
        }
    }

    pub fn reading(kind: Kind, settings: fn(&Site) -> Inferred<Settings>) -> Self {
        Self { rule: Rule::Settings(settings), ..Self::of(kind) }
    }

    pub fn own(kind: Kind, rule: fn(&mut Site) -> Inferred) -> Self {
        Self { rule: Rule::Own(rule), ..Self::of(kind) }
    }

    /// An operator of no kind.
    pub fn other(rule: fn(&mut Site) -> Inferred) -> Self {
        Self::own(Kind::Other, rule)
    }

    pub fn control(kind: Kind, rule: fn(&mut Engine, NodeId) -> Inferred<Outcome>) -> Self {
        Self { rule: Rule::Control(rule), ..Self::of(kind) }
    }

    /// For an operator that has settings, but whose shapes depart from the rule for them.
    pub fn described_by(self, settings: fn(&Site) -> Inferred<Settings>) -> Self {
        Self { described: Some(settings), ..self }
    }

    pub fn giving(self, elements: &'static [Element]) -> Self {
        Self { elements, ..self }
    }

    pub fn of_one_type(self, inputs: Range<usize>) -> Self {
        Self { one_type: (inputs.start, inputs.end), ..self }
    }

    /// For an operator that multiplies and accumulates though its kind does not say so.
    pub fn costly(self) -> Self {
        Self { multiplies: true, ..self }
    }

    pub fn quantized(self) -> Self {
        Self { is_quantized: true, ..self }
    }
}
