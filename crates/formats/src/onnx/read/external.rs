//! Tensors whose data is in another file.

use std::ops::Range;

use buffa::DecodeError;
use opscope_ir::{Data, Diagnostic, Model, Source, Subject};
use rustc_hash::FxHashMap;

use super::{Result, notes::Entries, text};
use crate::Input;

/// A Git LFS pointer is never longer than this.
const POINTER_BYTES: u64 = 1024;

pub struct ExternalFiles<'a> {
    input: &'a Input,
    /// In order of first use.
    files: Vec<ExternalFile>,
    indices: FxHashMap<&'a [u8], usize>,
}

struct ExternalFile {
    location: String,
    content: Source,
    /// How many tensors cannot be had, and why the first of them cannot.
    lost: Option<(usize, String)>,
}

impl<'a> ExternalFiles<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self { input, files: Vec::new(), indices: FxHashMap::default() }
    }

    /// The data that a tensor's `external_data` points at.
    pub fn source(&mut self, entries: &Entries<'a>, size: u64) -> Result<Source> {
        let reference = Reference::new(entries, size)?;
        let file = self.file(reference.location);
        let source = reference.within(&file.content);
        if let Source::Missing(reason) = &source {
            file.lost.get_or_insert_with(|| (0, reason.to_string())).0 += 1;
        }
        Ok(source)
    }

    /// One diagnostic for each file, however many tensors it fails.
    pub fn faults(&self, model: &Model) -> Vec<Diagnostic> {
        let mut first_lost = FxHashMap::default();
        for &weight in model.graphs.values().flat_map(|graph| &graph.weights).rev() {
            if let Some(Data::Raw(Source::Missing(reason))) = model[weight].weight().map(|tensor| &tensor.data) {
                first_lost.insert(&**reason, Subject::Value(weight));
            }
        }
        let faults = self.files.iter().filter_map(|file| file.lost.as_ref()).map(|(count, reason)| {
            let subject = first_lost.get(reason.as_str()).copied().unwrap_or(Subject::Model);
            let tensors = if *count == 1 { "1 tensor has".to_owned() } else { format!("{count} tensors have") };
            Diagnostic::error(subject, format!("{reason}; {tensors} no values"))
        });
        faults.collect()
    }

    /// Each file's location and content.
    pub fn into_files(self) -> Vec<(String, Source)> {
        self.files.into_iter().map(|file| (file.location, file.content)).collect()
    }

    fn file(&mut self, location: &'a [u8]) -> &mut ExternalFile {
        let index = *self.indices.entry(location).or_insert_with(|| {
            let location = text(location);
            let content = self.input.companion(&location).and_then(refuse_pointer);
            let content = content.unwrap_or_else(|predicate| missing(&location, &predicate));
            self.files.push(ExternalFile { location, content, lost: None });
            self.files.len() - 1
        });
        &mut self.files[index]
    }
}

/// A tensor's `external_data`.
pub struct Reference<'a> {
    pub location: &'a [u8],
    range: Option<Range<u64>>,
}

impl<'a> Reference<'a> {
    /// `size` stands in for a missing length.
    pub fn new(entries: &Entries<'a>, size: u64) -> std::result::Result<Self, DecodeError> {
        let (mut location, mut offset, mut length) = (&[][..], Some(0), Some(size));
        for entry in entries {
            let entry = entry?;
            let number = || str::from_utf8(entry.value?).ok()?.trim().parse::<u64>().ok();
            match entry.key.unwrap_or_default() {
                b"location" => location = entry.value.unwrap_or_default(),
                b"offset" => offset = number(),
                b"length" => length = number(),
                _ => {}
            }
        }
        Ok(Self { location, range: offset.zip(length).map(|(offset, length)| offset..offset.saturating_add(length)) })
    }

    /// The tensor's part of its whole file.
    pub fn within(&self, file: &Source) -> Source {
        let Ok(size) = file.size() else { return file.clone() };
        let predicate = match self.range.clone() {
            Some(range) if range.end <= size => return file.part(range),
            Some(range) => format!("is truncated: it has {size} bytes of at least {}", range.end),
            None => "is referred to with an offset or length that is no number".to_owned(),
        };
        missing(&text(self.location), &predicate)
    }
}

fn refuse_pointer(content: Source) -> std::result::Result<Source, String> {
    let is_pointer = content.size().is_ok_and(|size| size <= POINTER_BYTES)
        && content.read().is_ok_and(|bytes| bytes.starts_with(b"version https://git-lfs"));
    if is_pointer { Err("is only a Git LFS pointer (run `git lfs pull`)".into()) } else { Ok(content) }
}

fn missing(location: &str, predicate: &str) -> Source {
    Source::Missing(format!("the weight file '{location}' {predicate}").into())
}
