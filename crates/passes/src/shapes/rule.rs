//! What a rule is, and which operator has which.

use std::borrow::Cow;

use opscope_ir::{DType, Dim, NodeId, Operator};
use smallvec::SmallVec;

use super::{engine::Engine, fact::Fact, onnx, site::Site, torch};

/// Why a rule could not finish. Whatever it had set by then is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The operator may well run, but too little is known.
    Unknown(Cow<'static, str>),
    /// The operator cannot run on these inputs.
    Conflict(String),
}

impl Halt {
    pub const fn unknown(reason: &'static str) -> Self {
        Self::Unknown(Cow::Borrowed(reason))
    }
}

pub type Inferred<T = ()> = Result<T, Halt>;

/// Returns a [`Halt::Conflict`] with a formatted clause, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($clause:tt)+) => {
        if !$condition {
            return Err($crate::shapes::Halt::Conflict(format!($($clause)+)));
        }
    };
}
pub(super) use require;

#[derive(Clone, Copy)]
pub enum Rule {
    /// Gives the outputs these element types, of which the last repeats, and then calls the function.
    Plain(&'static [Element], fn(&mut Site) -> Inferred),
    /// The same for an operator that multiplies and accumulates: unless the function counts them, its cost is unknown.
    Costly(&'static [Element], fn(&mut Site) -> Inferred),
    /// For an operator that runs bodies.
    Control(fn(&mut Engine, NodeId) -> Inferred<Outcome>),
}

/// Where an output's element type comes from.
pub enum Element {
    Is(DType),
    /// The input in this slot.
    Like(usize),
    /// The attribute of this name.
    Given(&'static str),
    /// The first of these that the node has.
    FirstOf(&'static [Element]),
}

/// The results of a node or graph.
#[derive(Default)]
pub struct Outcome {
    pub outputs: SmallVec<[Fact; 1]>,
    pub macs: Dim,
}

impl Rule {
    pub fn of(operator: &Operator) -> Option<Self> {
        if operator.function.is_some() {
            return Some(Self::Control(|engine, node| engine.call(node)));
        }
        onnx::rule(operator).or_else(|| super::expr::rule(operator)).or_else(|| torch::rule(operator))
    }
}
