//! Why a model cannot be lowered.

use std::fmt;

use opscope_ir::{DType, Model, NodeId, Origin, SecondaryMap, ValueId};

use crate::{
    inline::InlineError,
    modules::{Role, Roles},
};

#[derive(Debug, thiserror::Error)]
pub enum LowerError {
    #[error("{}", Listed(.0))]
    Unsupported(Vec<Unsupported>),
    #[error("the model has no outputs")]
    NoOutputs,
    #[error("nothing in the model makes the value '{0}'")]
    Undefined(String),
    #[error("the value '{0}' depends on itself")]
    Cycle(String),
    #[error("the weight '{0}' is of type {1}, which a weight file cannot hold")]
    WeightType(String, DType),
    #[error(transparent)]
    Inline(#[from] InlineError),
}

#[derive(Debug)]
pub struct Unsupported {
    pub name: String,
    pub operator: String,
    /// Why this use of an operator cannot be lowered where others can. Empty if none can.
    pub reason: String,
}

impl Unsupported {
    /// How a reason ends that giving the inputs their shapes would remove.
    pub const UNSET: &str = "which is not set";

    /// How many a message lists.
    pub const LISTED: usize = 10;
}

struct Listed<'a>(&'a [Unsupported]);

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = self.0.iter().take(Unsupported::LISTED);
        let names: Vec<_> = listed.map(|node| format!("'{}({})'", node.name, node.operator)).collect();
        let cut = if names.len() < self.0.len() { format!(" (first {})", names.len()) } else { String::new() };
        write!(f, "Unsupported operators{cut}: [{}]", names.join(", "))
    }
}

/// Refuses a model that cannot run in the given order, or in any other.
pub(super) fn check_wiring(model: &Model, order: &[NodeId]) -> Result<(), LowerError> {
    let mut has_run = SecondaryMap::<NodeId, bool>::new();
    let check = |value: ValueId, has_run: &SecondaryMap<NodeId, bool>| match model[value].origin {
        Origin::Undefined => Err(LowerError::Undefined(model[value].name.clone())),
        Origin::Node { node, .. } if !has_run[node] => Err(LowerError::Cycle(model[value].name.clone())),
        _ => Ok(()),
    };
    for &node in order {
        model[node].present_inputs().try_for_each(|input| check(input, &has_run))?;
        has_run[node] = true;
    }
    if model.main().outputs.is_empty() {
        return Err(LowerError::NoOutputs);
    }
    model.main().outputs.iter().try_for_each(|&output| check(output, &has_run))
}

/// The values that the main graph reads or gives.
pub(super) fn needed_values(model: &Model) -> SecondaryMap<ValueId, bool> {
    let mut needed = SecondaryMap::new();
    let reads = model.main().nodes.iter().flat_map(|&node| model.reads(node));
    reads.chain(model.main().outputs.iter().copied()).for_each(|value| needed[value] = true);
    needed
}

/// Reports all refused nodes together, but not the shape arithmetic that only serves one of them.
pub(super) fn check_supported(model: &Model, reasons: &SecondaryMap<NodeId, Option<String>>) -> Result<(), LowerError> {
    let nodes = &model.main().nodes;
    let mut reported = SecondaryMap::<ValueId, bool>::new();
    let lowered = nodes.iter().filter(|&&node| reasons[node].is_none()).flat_map(|&node| model[node].present_inputs());
    lowered.chain(model.main().outputs.iter().copied()).for_each(|value| reported[value] = true);
    let roles = Roles::new(model);
    let is_cause = |&&node: &&NodeId| {
        roles.of(node) != Role::ShapeArithmetic || model[node].present_outputs().any(|value| reported[value])
    };
    let describe = |&node: &NodeId| {
        let reason = reasons[node].clone()?;
        Some(Unsupported { name: model[node].name.clone(), operator: model.op(node).key.clone(), reason })
    };
    let unsupported: Vec<_> = nodes.iter().filter(is_cause).filter_map(describe).collect();
    if unsupported.is_empty() { Ok(()) } else { Err(LowerError::Unsupported(unsupported)) }
}
