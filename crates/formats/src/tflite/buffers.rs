//! Where tensors' data is: in the FlatBuffer, after it in the same file, or in another file.

use std::{collections::BTreeMap, sync::Arc};

use opscope_ir::{Diagnostic, Source, Subject, Tensor};
use rustc_hash::FxHashMap;

use super::{at, schema};
use crate::{Input, flatbuffer::Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BufferId {
    Own(u32),
    External(u32),
}

pub struct Buffers<'a> {
    input: &'a Input,
    own: Vec<schema::Buffer<'a>>,
    external: FxHashMap<u32, schema::ExternalBuffer<'a>>,
    groups: Vec<schema::ExternalBufferGroup<'a>>,
    files: FxHashMap<u32, Source>,
    /// The first tensor that was made of each buffer. Converters store equal constants once.
    pub tensors: FxHashMap<BufferId, Arc<Tensor>>,
    /// For each reason why data is missing, the first tensor that lacks it, and how many do.
    lost: BTreeMap<Arc<str>, (Subject, usize)>,
    /// Whether TFLite Micro's tools have replaced weights by indices into tables.
    pub are_compressed: bool,
}

impl<'a> Buffers<'a> {
    pub fn new(input: &'a Input, root: schema::Model<'a>) -> Result<Self> {
        let external =
            root.external_buffers()?.into_iter().map(|buffer| Ok((buffer.id()?, buffer))).collect::<Result<_>>()?;
        let entries = root.metadata()?.into_iter().map(schema::Metadata::name).collect::<Result<Vec<_>>>()?;
        let are_compressed = entries.iter().any(|name| name == "COMPRESSION_METADATA");
        let (own, groups, (files, tensors, lost)) =
            (root.buffers()?, root.external_buffer_groups()?, Default::default());
        Ok(Self { input, own, external, groups, files, tensors, lost, are_compressed })
    }

    /// `None` for a buffer without data, as all computed tensors have.
    pub fn source(&mut self, id: BufferId) -> Result<Option<Source>> {
        let index = match id {
            BufferId::External(id) => return self.external(id).map(Some),
            BufferId::Own(0) => return Ok(None),
            BufferId::Own(index) => index,
        };
        let Some(buffer) = at(&self.own, index) else { return Ok(Some(missing("a buffer's number is out of range"))) };
        // Offsets of 0 and 1 only hold the place.
        Ok(match (buffer.offset()?, buffer.data()?.0) {
            (offset @ 2.., []) => Some(part(&self.input.content(), offset, buffer.size()?, "the file")),
            (_, []) => None,
            (_, data) => Some(self.input.source_of(data)),
        })
    }

    fn external(&mut self, id: u32) -> Result<Source> {
        let buffer = self.external.get(&id).copied();
        let Some((buffer, group)) = buffer.map(|it| it.group().map(|group| (it, group))).transpose()? else {
            return Ok(missing("an external buffer is not listed"));
        };
        let Some(name) = at(&self.groups, group).map(schema::ExternalBufferGroup::name).transpose()? else {
            return Ok(missing("an external buffer's file is not listed"));
        };
        let (subject, packing) = (format!("the weight file '{name}'"), buffer.packing()?);
        if !matches!(packing.as_str(), "" | "unpacked") {
            return Ok(missing(&format!("{subject} is packed as '{packing}', which opscope does not read")));
        }
        let open =
            || self.input.companion(&name).unwrap_or_else(|predicate| missing(&format!("{subject} {predicate}")));
        Ok(part(self.files.entry(group).or_insert_with(open), buffer.offset()?, buffer.length()?, &subject))
    }

    pub fn report_lost(&mut self, subject: Subject, reason: &Arc<str>) {
        self.lost.entry(reason.clone()).or_insert((subject, 0)).1 += 1;
    }

    /// One diagnostic for each reason, however many tensors it fails.
    pub fn faults(&self) -> Vec<Diagnostic> {
        let fault = |(reason, &(subject, count)): (&Arc<str>, _)| {
            let tensors = if count == 1 { "1 tensor has".to_owned() } else { format!("{count} tensors have") };
            let report = if &**reason == COMPRESSED { Diagnostic::warning } else { Diagnostic::error };
            report(subject, format!("{reason}; {tensors} no values"))
        };
        self.lost.iter().map(fault).collect()
    }
}

pub const COMPRESSED: &str = "opscope does not read the compressed weights of TFLite Micro";

pub fn missing(reason: &str) -> Source {
    Source::Missing(reason.into())
}

fn part(whole: &Source, offset: u64, length: u64, subject: &str) -> Source {
    let end = offset.saturating_add(length);
    match whole.size() {
        Ok(size) if end > size => missing(&format!("{subject} is truncated")),
        _ => whole.part(offset..end),
    }
}
