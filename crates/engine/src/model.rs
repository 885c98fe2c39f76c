//! A model, with all that has been worked out about it.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use opscope_formats::{Loaded, ReadOptions};
use opscope_ir::{Data, Diagnostic, Files, Source, Subject};
use opscope_passes::shapes::Overrides;

use crate::{Error, Result, analysis::Analysis, architecture::Architecture};

/// Its weights stay in their files until something needs them.
#[derive(Debug)]
pub struct Model {
    pub(crate) ir: opscope_ir::Model,
    /// Empty for a model that came from no file.
    pub file_name: String,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Whether the caller named the entry, and so knows of the others.
    is_entry_chosen: bool,
    pub(crate) analysis: Analysis,
    pub(crate) architecture: Architecture,
}

impl Model {
    pub fn new(Loaded { model, diagnostics }: Loaded) -> Self {
        let (file_name, analysis, architecture) = Default::default();
        Self { ir: model, file_name, diagnostics, is_entry_chosen: false, analysis, architecture }
    }

    /// The name to [`open`](Self::open) for the only model among `files`.
    pub fn find(files: &Arc<dyn Files>) -> Result<String> {
        opscope_formats::find_model(files).map_err(Error::from_read)
    }

    pub fn open(files: &Arc<dyn Files>, name: &str, options: &ReadOptions) -> Result<Self> {
        let loaded = opscope_formats::open(files, name, options).map_err(Error::from_read)?;
        Ok(Self { file_name: name.to_owned(), is_entry_chosen: options.entry.is_some(), ..Self::new(loaded) })
    }

    pub fn read(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Self> {
        let loaded = opscope_formats::read(bytes, options).map_err(Error::from_read)?;
        Ok(Self { is_entry_chosen: options.entry.is_some(), ..Self::new(loaded) })
    }

    /// A copy at other sizes, whose weights come from the lenders in `options`, if they have any.
    pub fn resized(&self, overrides: &Overrides, options: &ReadOptions) -> Result<Self> {
        let mut copy = Self::new(Loaded { model: self.ir.clone(), diagnostics: self.diagnostics.clone() });
        opscope_formats::replace_stand_ins(&mut copy.ir, &options.lenders);
        Self { file_name: self.file_name.clone(), is_entry_chosen: self.is_entry_chosen, ..copy }
            .with_overrides(overrides)
    }

    /// What is wrong with the model. A broken model still opens.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let faults = self.diagnostics.iter().chain(self.shapes().diagnostics());
        faults.map(|diagnostic| diagnostic.message.as_str()).chain(self.overrun())
    }

    /// The warning for a report that could be taken to cover the whole file.
    pub fn unexamined_entries(&self) -> Option<String> {
        let metadata = &self.ir.metadata;
        let entry = metadata.entry.as_ref().filter(|_| !self.is_entry_chosen)?;
        let others: Vec<_> =
            metadata.entries.iter().filter(|&other| other != entry).map(|it| format!("'{it}'")).collect();
        let (others, how) = (others.join(", "), "choose one with --entry NAME, or entry= in Python");
        (!others.is_empty()).then(|| format!("only the entry '{entry}' was examined, and not {others}; {how}"))
    }

    /// Adds a warning on how the model was opened.
    pub fn warn(&mut self, message: String) {
        self.diagnostics.push(Diagnostic::warning(Subject::Model, message));
    }

    /// A range of the row-major bytes of one of the main graph's weights.
    pub fn stored_bytes(&self, weight: usize, range: Range<u64>) -> Result<Vec<u8>> {
        let tensor = self.ir.main().weights.get(weight).and_then(|&weight| self.ir[weight].weight());
        let tensor = tensor.ok_or_else(|| Error::new("there is no such weight"))?;
        let bytes = match &tensor.data {
            Data::Raw(source) => source.read_part(range),
            _ => tensor.dense_bytes().and_then(|bytes| Source::Memory(bytes).read_part(range)),
        };
        bytes.map(Vec::from).map_err(|error| Error::new(error.to_string()))
    }

    /// Those of bodies and functions too.
    pub fn node_count(&self) -> usize {
        self.ir.nodes.len()
    }
}
