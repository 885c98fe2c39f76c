//! TensorFlow Lite, also called LiteRT.

mod buffers;
mod custom;
mod entries;
mod flexbuffer;
mod graph;
mod metadata;
mod names;
mod operators;
mod options;
mod quantization;
mod schema;
mod state;
mod tensors;

use opscope_ir::{Diagnostic, GraphId, Model, Subject};

use crate::{
    Input, Loaded, ReadOptions,
    flatbuffer::{FlatBuffer, Result, has_identifier},
};

pub fn recognises(input: &Input) -> bool {
    has_identifier(input.head(), b"TFL3")
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded> {
    let file = FlatBuffer::new(input.bytes(), "this TFLite model");
    let root: schema::Model = file.root()?;
    let subgraphs = root.subgraphs()?;
    if subgraphs.is_empty() {
        return Err(file.damaged("it holds no graph"));
    }
    let entries = entries::list(&file, root, &subgraphs)?;
    let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    let chosen = options.choose_entry(&names)?.or(entries.iter().position(|entry| entry.subgraph == 0));
    let entry = chosen.map(|position| &entries[position]);
    let main = entry.map_or(0, |entry| entry.subgraph);
    let mut reader = Reader {
        input,
        file: &file,
        subgraphs,
        codes: operators::Codes::new(root)?,
        buffers: buffers::Buffers::new(input, root)?,
        callers: Vec::new(),
        model: Model::new("tflite"),
        diagnostics: Vec::new(),
    };
    reader.subgraph(GraphId::MAIN, main)?;
    state::mark_initial_states(&mut reader.model);
    names::name_nodes(&mut reader.model);
    if let Some(entry) = entry {
        entry.rename_ends(&mut reader.model, reader.subgraphs[main])?;
    }
    reader.metadata(root, main)?;
    reader.diagnostics.extend(reader.buffers.faults());
    let Reader { mut model, diagnostics, .. } = reader;
    (model.metadata.entry, model.metadata.entries) = (entry.map(|entry| entry.name.clone()), names);
    Ok(Loaded { model, diagnostics })
}

struct Reader<'a> {
    input: &'a Input,
    file: &'a FlatBuffer<'a>,
    subgraphs: Vec<schema::SubGraph<'a>>,
    codes: operators::Codes<'a>,
    buffers: buffers::Buffers<'a>,
    /// The subgraphs that are being read, from the main one in.
    callers: Vec<usize>,
    model: Model,
    diagnostics: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn warn(&mut self, subject: Subject, message: String) {
        self.diagnostics.push(Diagnostic::warning(subject, message));
    }

    fn fault(&mut self, subject: Subject, message: String) {
        self.diagnostics.push(Diagnostic::error(subject, message));
    }
}

/// The member of a list that a stored index points at.
fn at<T: Copy>(list: &[T], index: impl TryInto<usize>) -> Option<T> {
    list.get(index.try_into().ok()?).copied()
}

fn add_note(notes: &mut Option<Box<opscope_ir::Notes>>, key: &str, text: String) {
    notes.get_or_insert_default().properties.push((key.to_owned(), text));
}
