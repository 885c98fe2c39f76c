//! The modules and source lines that PyTorch's exporters record for a node.

use opscope_ir::{Model, Scope, ScopeId, limits};
use rustc_hash::FxHashMap;

/// What PyTorch writes for a node that belongs to no module.
const NO_MODULE: &str = "_empty_nn_module_stack_from_metadata_hook";

/// The scopes met so far.
#[derive(Default)]
pub struct Scopes(FxHashMap<Scope, ScopeId>);

impl Scopes {
    /// The innermost scope of a stack of modules, each with its path from the top module and its dotted class.
    pub fn enter<'a>(&mut self, model: &mut Model, stack: impl Iterator<Item = (&'a str, &'a str)>) -> Option<ScopeId> {
        let (mut parent, mut parent_path) = (None, String::new());
        for (path, class) in stack.take(limits::NESTING) {
            let (path, class) = (plain_path(path), class.rsplit('.').next().unwrap_or(class).to_owned());
            if path.is_empty() {
                model.metadata.class = class;
            } else if path != NO_MODULE && path != parent_path {
                let scope = Scope { parent, name: name_below(&parent_path, &path).to_owned(), class };
                parent = Some(*self.0.entry(scope).or_insert_with_key(|scope| model.scopes.push(scope.clone())));
                parent_path = path;
            }
        }
        parent
    }
}

/// A path without Dynamo's name for the top module, and without a slice `[:n]`, whose elements keep their numbers.
fn plain_path(path: &str) -> String {
    let parts = path.split('.').filter(|part| *part != "L['self']" && !part.starts_with("slice(None, "));
    parts.collect::<Vec<_>>().join(".")
}

/// `path` without the leading parts that it shares with `parent`. A module may call one that is not its child.
fn name_below<'a>(parent: &str, path: &'a str) -> &'a str {
    let mut name = path;
    for part in parent.split('.') {
        let Some(rest) = name.strip_prefix(part).and_then(|rest| rest.strip_prefix('.')) else { break };
        name = rest;
    }
    name
}

/// Of frames from the innermost outwards, the first in the model's own code.
pub fn source_line<'a>(frames: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut frames = frames.peekable();
    let innermost = frames.peek().copied();
    let is_torch =
        |path: &str| path.starts_with("<eval_with_key>") || path.contains("/torch/") || path.contains("\\torch\\");
    let frame = frames.find(|(path, _)| !is_torch(path)).or(innermost);
    frame.map(|(path, line)| format!("{path}:{line}")).unwrap_or_default()
}

/// `File "net.py", line 7, in forward`
fn python_frame(line: &str) -> Option<(&str, &str)> {
    let (path, rest) = line.trim_start().strip_prefix("File \"")?.split_once("\", line ")?;
    Some((path, rest.split(',').next()?))
}

/// [`source_line`] for a Python traceback.
pub fn traceback_line(traceback: &str) -> String {
    source_line(traceback.lines().rev().filter_map(python_frame))
}
