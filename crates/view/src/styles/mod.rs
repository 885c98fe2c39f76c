//! Pictures in the styles of other tools. A [`Figure`] is printed as DOT or turned into a [`View`](crate::View).

mod cards;
mod expression;
mod values;

pub use expression::{Cut, expression_figure, is_expression};
use opscope_ir::ValueId;
pub use values::{ValuesOptions, values_figure};

use crate::Subject;

/// Items, groups and arrows refer to one another by index.
#[derive(Debug)]
pub struct Figure {
    pub(crate) look: Look,
    pub(crate) items: Vec<Item>,
    /// Each after its parent.
    pub(crate) groups: Vec<Group>,
    pub(crate) arrows: Vec<Arrow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Look {
    /// onnx-array-api's `to_dot`.
    Values,
    /// The drawer that ONNX itself once had.
    NetDrawer,
    /// AutoHOOT's visualizer.
    Expression,
}

#[derive(Debug)]
pub(crate) struct Item {
    pub role: Role,
    /// At least one, and as yet unescaped.
    pub lines: Vec<String>,
    pub subject: Subject,
    pub group: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Output,
    Weight,
    Intermediate,
    Operator,
}

/// A body or a function.
#[derive(Debug)]
pub(crate) struct Group {
    pub lines: Vec<String>,
    pub is_body: bool,
    pub parent: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Arrow {
    pub from: u32,
    pub to: u32,
    pub kind: ArrowKind,
    pub value: Option<ValueId>,
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArrowKind {
    Data,
    /// To an operator whose undrawn body reads the value.
    Capture,
    /// From an operator to its body's group.
    Runs(u32),
}

impl Figure {
    fn new(look: Look) -> Self {
        Self { look, items: Vec::new(), groups: Vec::new(), arrows: Vec::new() }
    }

    fn add(&mut self, role: Role, lines: Vec<String>, subject: Subject, group: Option<u32>) -> u32 {
        self.items.push(Item { role, lines, subject, group });
        self.items.len() as u32 - 1
    }
}
