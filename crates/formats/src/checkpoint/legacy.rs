//! What `torch.save` wrote before PyTorch 1.6: five pickles, then each storage after its count of elements.

use opscope_ir::{DType, Source};
use rustc_hash::FxHashMap;

use crate::{
    Input, ReadError,
    pickle::{Object, Pickle, Storage},
};

/// The number in the first pickle, as an instruction of protocol 2.
const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

pub(super) fn is_legacy(bytes: &[u8]) -> bool {
    // From protocol 4 on, a frame's header comes first.
    bytes.first() == Some(&0x80) && [2, 11].iter().any(|&at| bytes.get(at..at + MAGIC.len()) == Some(MAGIC))
}

/// The saved object, and the storages by key.
pub(super) fn split(input: &Input) -> Result<(Pickle<'_>, impl Fn(&str) -> Source), ReadError> {
    let mut rest = input.bytes();
    let mut next = || Pickle::parse_next(&mut rest);
    let (_magic, _version, _machine, saved, keys) = (next()?, next()?, next()?, next()?, next()?);
    let dtypes: FxHashMap<&str, DType> =
        saved.objects().filter_map(Storage::of).map(|storage| (storage.key, storage.dtype)).collect();
    let mut storages = FxHashMap::default();
    for key in keys.root().items().filter_map(Object::as_str) {
        let Some(((count, data), dtype)) = rest.split_first_chunk().zip(dtypes.get(key)) else { break };
        // Types narrower than a byte are counted in bytes.
        let size = u64::from_le_bytes(*count).saturating_mul(dtype.bytes_for(1));
        let storage;
        (storage, rest) = data.split_at(size.min(data.len() as u64) as usize);
        storages.insert(key.to_owned(), input.source_of(storage));
    }
    let cut_short = Source::Missing("the file is truncated".into());
    Ok((saved, move |key: &str| storages.get(key).unwrap_or(&cut_short).clone()))
}
