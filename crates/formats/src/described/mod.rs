//! Graphs for files that hold only weights, built from the description of their architecture.
//!
//! A `config.json`, or GGUF's metadata in its terms, is read as the `settings` of one of the `families`. Those give the
//! `architecture`, whose `graph` is then bound to the stored `weights`. Whatever does not fit is a [`Doubt`], and leaves
//! the weights unwired.

mod architecture;
pub(crate) mod config;
mod families;
pub(crate) mod gguf;
mod graph;
pub(crate) mod order;
mod quantizer;
mod settings;
mod weights;

use opscope_ir::{Diagnostic, Subject};

use self::{architecture::Architecture, weights::Weights};
use crate::Loaded;

/// Why the wiring cannot be known, as a clause that names the family, setting or weight.
struct Doubt(String);

type Known<T> = Result<T, Doubt>;

fn wire(stored: &Loaded, architecture: &Architecture, weights: Weights) -> Known<Loaded> {
    let (model, remarks) = graph::build(stored.model.clone(), architecture, weights)?;
    let warnings = architecture.remarks.iter().chain(&remarks).map(|it| Diagnostic::warning(Subject::Model, it));
    Ok(Loaded { model, diagnostics: stored.diagnostics.iter().cloned().chain(warnings).collect() })
}

fn unwired(mut stored: Loaded, Doubt(reason): Doubt) -> Loaded {
    let message = format!("{reason}; so there is no graph, and the modules are listed, not wired");
    stored.diagnostics.insert(0, Diagnostic::warning(Subject::Model, message));
    stored
}

fn quoted(names: &[&str], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(|name| format!("'{name}'")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
