//! The summary of a model. `report` gathers the facts, which are also its JSON; `text` words them for people.

mod active;
mod costs;
pub(crate) mod csv;
mod modules;
mod nodes;
mod parameters;
mod report;
mod text;

use std::fmt;

pub(crate) use costs::{Stopped, node_name};
pub use nodes::NodeTable;
pub(crate) use nodes::title as graph_title;
pub use report::Length;
use report::Report;
pub(crate) use report::ValueRow;
pub(crate) use text::{ends as value_section, shortened};

use crate::{Model, json::document, progress};
pub(crate) use parameters::ParameterReport;

/// What a model takes, gives and is made of. It displays as the text of `opscope info`.
#[derive(Debug)]
pub struct Info {
    report: Report,
}

impl Model {
    /// Summarises the model as it is stored.
    pub fn info(&self) -> Info {
        self.costs();
        progress::phase("summarising");
        Info { report: Report::new(self) }
    }
}

impl Info {
    /// The number of operators in the main graph and the bodies nested in it.
    pub fn operators(&self) -> usize {
        self.report.nodes_total
    }

    /// The number of elements in the main graph's weights. A tied weight counts once.
    pub fn parameters(&self) -> u64 {
        self.report.stored.parameters
    }

    /// The multiply-accumulates of one run; `None` while a dimension is unset or a shape unknown.
    pub fn macs(&self) -> Option<u64> {
        self.report.costs.macs?.try_into().ok()
    }

    /// The document that `opscope info --json` prints.
    pub fn to_json(&self) -> String {
        document(&self.report)
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        text::render(&self.report)
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}
