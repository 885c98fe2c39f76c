//! Descriptions and properties, and the modules and source lines that PyTorch's exporters record in them.

use buffa::LazyRepeatedView;
use opscope_ir::{Model, Notes, Scope, ScopeId, limits};
use opscope_onnx_proto::{NodeProtoLazyView, StringStringEntryProtoLazyView};
use rustc_hash::FxHashMap;

use super::{Result, text};

pub type Entries<'a> = LazyRepeatedView<'a, StringStringEntryProtoLazyView<'a>>;

/// What PyTorch writes for a node that belongs to no module.
const NO_MODULE: &str = "_empty_nn_module_stack_from_metadata_hook";

pub fn properties(entries: &Entries) -> Result<Vec<(String, String)>> {
    entries.iter().map(|entry| Ok(entry.map(|entry| (text(entry.key), text(entry.value)))?)).collect()
}

pub fn plain(doc: Option<&[u8]>, entries: &Entries) -> Result<Option<Box<Notes>>> {
    Ok(unless_empty(Notes { doc: text(doc), properties: properties(entries)?, ..Notes::default() }))
}

fn unless_empty(notes: Notes) -> Option<Box<Notes>> {
    (notes != Notes::default()).then(|| Box::new(notes))
}

/// The scopes met so far.
#[derive(Default)]
pub struct Modules<'a> {
    by_stack: FxHashMap<&'a str, Option<ScopeId>>,
    ids: FxHashMap<Scope, ScopeId>,
}

impl<'a> Modules<'a> {
    /// A node's scope and notes.
    pub fn place(
        &mut self,
        node: &NodeProtoLazyView<'a>,
        model: &mut Model,
    ) -> Result<(Option<ScopeId>, Option<Box<Notes>>)> {
        if node.doc_string.is_none() && node.metadata_props.is_empty() {
            return Ok((None, None));
        }
        let (mut scope, mut notes) = (None, Notes { doc: text(node.doc_string), ..Notes::default() });
        notes.source = source_line(notes.doc.lines().filter_map(torchscript_frame));
        for entry in &node.metadata_props {
            let entry = entry?;
            let value = || str::from_utf8(entry.value.unwrap_or_default()).unwrap_or_default();
            match entry.key.unwrap_or_default() {
                b"namespace" => scope = value().rsplit_once('/').and_then(|(stack, _)| self.scope(stack, model)),
                b"pkg.torch.onnx.stack_trace" => {
                    notes.source = source_line(value().lines().rev().filter_map(python_frame))
                }
                // These repeat the namespace.
                b"pkg.torch.onnx.class_hierarchy" | b"pkg.torch.onnx.name_scopes" => {}
                key => notes.properties.push((text(key), text(entry.value))),
            }
        }
        Ok((scope, unless_empty(notes)))
    }

    /// The innermost scope of a stack such as `: pkg.Net/fc: torch.nn.Linear`, whose paths start at the top module.
    fn scope(&mut self, stack: &'a str, model: &mut Model) -> Option<ScopeId> {
        *self.by_stack.entry(stack).or_insert_with(|| {
            let (mut parent, mut parent_path) = (None, "");
            for level in stack.split('/').take(limits::NESTING) {
                let (path, class) = level.split_once(": ").unwrap_or((level, ""));
                let class = class.rsplit('.').next().unwrap_or(class).to_owned();
                if path.is_empty() {
                    model.metadata.class = class;
                } else if path != NO_MODULE && path != parent_path {
                    let scope = Scope { parent, name: name_below(parent_path, path).to_owned(), class };
                    parent = Some(*self.ids.entry(scope).or_insert_with_key(|scope| model.scopes.push(scope.clone())));
                    parent_path = path;
                }
            }
            parent
        })
    }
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
fn source_line<'a>(frames: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut frames = frames.peekable();
    let innermost = frames.peek().copied();
    let is_torch = |path: &str| path.contains("/torch/") || path.contains("\\torch\\");
    let frame = frames.find(|(path, _)| !is_torch(path)).or(innermost);
    frame.map(|(path, line)| format!("{path}:{line}")).unwrap_or_default()
}

/// `File "net.py", line 7, in forward`
fn python_frame(line: &str) -> Option<(&str, &str)> {
    let (path, rest) = line.trim_start().strip_prefix("File \"")?.split_once("\", line ")?;
    Some((path, rest.split(',').next()?))
}

/// `net.py(7): forward`
fn torchscript_frame(line: &str) -> Option<(&str, &str)> {
    let (path, number) = line.split_once("): ")?.0.rsplit_once('(')?;
    number.parse::<u32>().is_ok().then_some((path, number))
}
