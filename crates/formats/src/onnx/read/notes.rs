//! Descriptions and properties, and the modules and source lines that PyTorch's exporters record in them.

use buffa::LazyRepeatedView;
use opscope_ir::{Model, Notes, ScopeId};
use opscope_onnx_proto::{NodeProtoLazyView, StringStringEntryProtoLazyView};
use rustc_hash::FxHashMap;

use super::{Result, text};
use crate::provenance::{Scopes, source_line, traceback_line};

pub type Entries<'a> = LazyRepeatedView<'a, StringStringEntryProtoLazyView<'a>>;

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
    scopes: Scopes,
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
                b"pkg.torch.onnx.stack_trace" => notes.source = traceback_line(value()),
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
            self.scopes.enter(model, stack.split('/').map(|level| level.split_once(": ").unwrap_or((level, ""))))
        })
    }
}

/// `net.py(7): forward`
fn torchscript_frame(line: &str) -> Option<(&str, &str)> {
    let (path, number) = line.split_once("): ")?.0.rsplit_once('(')?;
    number.parse::<u32>().is_ok().then_some((path, number))
}
