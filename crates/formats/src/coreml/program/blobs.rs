//! Weight files. A program names the place of a blob's header, which gives the size and place of its data.

use opscope_ir::{Diagnostic, Source, Subject};
use rustc_hash::FxHashMap;

use super::{ATTRIBUTES, OPERATIONS, values::BLOB};
use crate::{
    Input,
    coreml::{
        Reader,
        codes::Codes,
        message::{Message, Result},
    },
};

const HEADER_BYTES: u64 = 24;
const SENTINEL: u32 = 0xdead_beef;

#[derive(Default)]
pub struct Blobs {
    files: FxHashMap<String, File>,
}

struct File {
    /// Or why there is none.
    input: std::result::Result<Input, String>,
    is_reported: bool,
    /// By offset. Constants that share a blob are tied.
    read: FxHashMap<u64, Codes>,
}

impl Reader<'_> {
    fn weight_file(&mut self, stored: &str) -> &mut File {
        self.blobs.files.entry(stored.to_owned()).or_insert_with(|| {
            let location = stored.strip_prefix("@model_path/").unwrap_or(stored);
            let input =
                self.input.open_companion(location).map_err(|reason| format!("the weight file '{location}' {reason}"));
            File { input, is_reported: false, read: FxHashMap::default() }
        })
    }

    /// Lets a server be asked for all headers at once.
    pub(super) fn announce_blobs(&mut self, block: Message) -> Result<()> {
        let mut offsets = std::collections::BTreeMap::<_, Vec<_>>::new();
        for operation in block.children(OPERATIONS) {
            let operation = operation?;
            let mut values: Vec<_> = operation.map(ATTRIBUTES)?.into_iter().map(|(_, value)| value).collect();
            for (_, argument) in operation.map(2)? {
                values.extend(argument.children(1).flatten().filter_map(|binding| binding.optional(2).ok()?));
            }
            for blob in values.into_iter().filter_map(|value| value.optional(BLOB).ok()?) {
                offsets.entry(blob.text(1)).or_default().push(blob.int(2) as u64);
            }
        }
        for (name, offsets) in offsets {
            if let Ok(file) = &self.weight_file(&name).input {
                file.will_read(offsets.into_iter().map(|at| at..at.saturating_add(HEADER_BYTES)));
            }
        }
        Ok(())
    }

    pub(super) fn blob(&mut self, stored: Message, interpret: impl FnOnce(Source) -> Codes) -> Codes {
        let (name, offset) = (stored.text(1), stored.int(2) as u64);
        let file = self.weight_file(&name);
        let fault = match file.input.as_ref().map(|input| data(input, offset)) {
            Ok(Some(source)) => {
                let codes = interpret(source);
                let first = file.read.entry(offset).or_insert_with(|| codes.clone());
                let is_same = first.tensor.ty() == codes.tensor.ty() && first.packing == codes.packing;
                return if is_same { first.clone() } else { codes };
            }
            Ok(None) => {
                let name = name.trim_start_matches("@model_path/");
                Diagnostic::error(
                    Subject::Model,
                    format!("the weight file '{name}' is truncated, or is not this model's"),
                )
            }
            Err(reason) => Diagnostic::warning(Subject::Model, reason),
        };
        let codes = interpret(Source::Missing(fault.message.as_str().into()));
        if !std::mem::replace(&mut file.is_reported, true) {
            self.diagnostics.push(fault);
        }
        codes
    }
}

fn data(file: &Input, offset: u64) -> Option<Source> {
    let header = file.read(offset..offset.saturating_add(HEADER_BYTES));
    let &[start, size, place] = header.as_chunks().0 else { return None };
    let (size, place) = (u64::from_le_bytes(size), u64::from_le_bytes(place));
    let end = place.checked_add(size).filter(|&end| end <= file.size())?;
    start.starts_with(&SENTINEL.to_le_bytes()).then(|| file.content().part(place..end))
}
