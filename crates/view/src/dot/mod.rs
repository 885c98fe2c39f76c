//! Graphviz's DOT. Ids are generated and all text is escaped, so Graphviz accepts whatever a model's names hold.

mod digraph;
mod figure;
mod operators;

pub use figure::write_figure;
pub use operators::{Paint, write_view};

/// What all styles share.
#[derive(Clone, Debug, Default)]
pub struct DotOptions {
    /// Goes before every id, so that several graphs can be pasted into one.
    pub prefix: String,
    /// These override the style's own.
    pub graph_attributes: Vec<(String, String)>,
}
