//! Tensor bundles, in which checkpoints and SavedModels keep variables: an index, and shards of raw data.

use std::{borrow::Cow, collections::BTreeMap};

use buffa::encoding::decode_varint;
use opscope_ir::{DType, Data, Source, Tensor, limits};
use opscope_ops::tensorflow::DataType;

use super::{
    message::Message,
    numbers::{bundle, bundle_entry},
    tensors,
};
use crate::Input;

/// The index is a table of LevelDB, whose footer ends so.
const MAGIC: &[u8] = &0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER_BYTES: usize = 48;

const OBJECT_GRAPH: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

pub struct Bundle<'a> {
    /// The model, beside which the shards are.
    home: &'a Input,
    prefix: String,
    entries: BTreeMap<Vec<u8>, Vec<u8>>,
    shards: BTreeMap<i64, Source>,
}

pub fn is_index(input: &Input) -> bool {
    // It starts with a header, whose key is empty and whose first field counts the shards. Snappy adds a few bytes.
    let has_header = input.head().windows(4).take(8).any(|start| matches!(start, [0, 0, _, 0x08]));
    has_header && input.read(input.size().saturating_sub(8)..input.size()) == MAGIC
}

impl<'a> Bundle<'a> {
    /// An error is the end of a sentence about the index.
    pub fn new(home: &'a Input, prefix: &str, index: &Input) -> Result<Self, String> {
        let most = limits::bundle_index_bytes(index.bytes().len());
        // Keys share their beginnings, and blocks may be listed twice.
        let mut room = most;
        let entries = table(index.bytes(), &mut room).ok_or_else(|| match room {
            0 => format!("unpacks to more than {} MiB, which is opscope's limit for its size", most >> 20),
            _ => "is damaged".to_owned(),
        })?;
        let bundle = Self { home, prefix: prefix.to_owned(), entries, shards: BTreeMap::new() };
        if bundle.header().int(bundle::ENDIANNESS) == 0 { Ok(bundle) } else { Err("is for big-endian machines".into()) }
    }

    fn header(&self) -> Message<'_> {
        Message(self.entries.get(&[][..]).map_or(&[], Vec::as_slice))
    }

    /// The keys of whole tensors.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.entries.keys().filter_map(|key| str::from_utf8(key).ok());
        keys.filter(|key| !key.is_empty() && !key.starts_with('\0') && *key != OBJECT_GRAPH)
    }

    /// `slice` is empty, or as a saver writes it: the whole's lengths, then `start,length` or `-` for each axis.
    pub fn tensor(&mut self, key: &str, slice: &str) -> Option<Tensor> {
        let key = if slice.is_empty() { key.as_bytes().to_vec() } else { slice_key(key, slice)? };
        let entry = self.entries.get(&key)?.clone();
        let entry = Message(&entry);
        let ty = DataType(entry.int(bundle_entry::DTYPE));
        let mut tensor =
            tensors::declared(ty, entry.get(bundle_entry::SHAPE), "the values of its type cannot be shown");
        if entry.find(bundle_entry::SLICES).is_some() {
            tensor.data = Data::Raw(Source::Missing("it is stored in slices".into()));
        } else if ty.dtype().is_some_and(|dtype| dtype != DType::String) {
            tensor.data = Data::Raw(self.source(entry));
        }
        Some(tensor)
    }

    fn source(&mut self, entry: Message) -> Source {
        let (number, count) = (entry.int(bundle_entry::SHARD), self.header().int(bundle::SHARDS));
        let shard = self.shards.entry(number).or_insert_with(|| {
            let name = format!("{}.data-{number:05}-of-{count:05}", self.prefix);
            self.home.companion(&name).unwrap_or_else(|fault| Source::Missing(format!("'{name}' {fault}").into()))
        });
        let start = entry.int(bundle_entry::OFFSET) as u64;
        shard.part(start..start.saturating_add(entry.int(bundle_entry::SIZE) as u64))
    }

    /// The objects that own the variables, as a `TrackableObjectGraph`. Checkpoints of TensorFlow 1 have none.
    pub fn object_graph(&mut self) -> Option<Vec<u8>> {
        const CHECKSUM_BYTES: usize = 4;
        let entry = self.entries.get(OBJECT_GRAPH.as_bytes())?.clone();
        let mut string = &self.source(Message(&entry)).read().ok()?[..];
        decode_varint(&mut string).ok()?;
        Some(string.get(CHECKSUM_BYTES..)?.to_vec())
    }
}

fn table(file: &[u8], room: &mut usize) -> Option<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut footer = file.get(file.len().checked_sub(FOOTER_BYTES)?..).filter(|footer| footer.ends_with(MAGIC))?;
    // The first block is for metadata, and the second lists the others.
    block(file, &mut footer, room)?;
    let mut entries = BTreeMap::new();
    for (_, mut handle) in records(&block(file, &mut footer, room)?, room)? {
        let block = block(file, &mut handle, room)?;
        entries.extend(records(&block, room)?.into_iter().map(|(key, value)| (key, value.to_vec())));
    }
    Some(entries)
}

fn spend(room: &mut usize, bytes: usize) -> Option<()> {
    *room = room.saturating_sub(bytes);
    (*room > 0).then_some(())
}

fn size(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

/// A handle is an offset and a size. The byte after a block says how it is compressed.
fn block<'f>(file: &'f [u8], handle: &mut &[u8], room: &mut usize) -> Option<Cow<'f, [u8]>> {
    match file.get(size(handle)?..)?.split_at_checked(size(handle)?)? {
        (plain, [0, ..]) => Some(plain.into()),
        (packed, [1, ..]) => {
            spend(room, snap::raw::decompress_len(packed).ok()?)?;
            Some(snap::raw::Decoder::new().decompress_vec(packed).ok()?.into())
        }
        _ => None,
    }
}

/// A block ends in a list of the records at which a search can start, and the length of that list.
fn records<'f>(block: &'f [u8], room: &mut usize) -> Option<Vec<(Vec<u8>, &'f [u8])>> {
    let (rest, count) = block.split_last_chunk()?;
    let mut rest = &rest[..rest.len().checked_sub((u32::from_le_bytes(*count) as usize).checked_mul(4)?)?];
    let (mut records, mut key) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (shared, own, length) = (size(&mut rest)?, size(&mut rest)?, size(&mut rest)?);
        key.truncate(shared);
        key.extend(rest.split_off(..own)?);
        let value = rest.split_off(..length)?;
        spend(room, key.len() + value.len() + 3)?;
        records.push((key.clone(), value));
    }
    Some(records)
}

/// In an encoding that sorts as the numbers do: 0, the name, the rank, and each axis's start and length.
fn slice_key(name: &str, slice: &str) -> Option<Vec<u8>> {
    let extents: Vec<_> = slice.rsplit(' ').next()?.split(':').collect();
    let mut key = [&[0], name.as_bytes(), &[0, 1, 1, u8::try_from(extents.len()).ok()?]].concat();
    for extent in extents {
        let (start, length) = extent.split_once(',').unwrap_or(("0", "-1"));
        for number in [start.parse::<i64>().ok()?, length.parse().ok()?] {
            // As many leading bits are flipped as the number takes bytes.
            let bytes = (64 - (number ^ number >> 63).leading_zeros()) as usize / 7 + 1;
            let code = i128::from(number) ^ ((1 << bytes) - 1) << (7 * bytes);
            key.extend(&code.to_be_bytes()[16 - bytes..]);
        }
    }
    Some(key)
}
