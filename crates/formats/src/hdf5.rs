//! HDF5 files, as their groups' text attributes and their arrays. Links to other files are not followed.

use std::sync::{Arc, OnceLock};

use hdf5_reader::{
    BlockCacheStorage, ByteOrder, Dataset, Datatype, Hdf5File, OpenOptions, RangeRequestStorage,
    error::Error,
    group::Group,
    messages::{HdfMessage, layout::DataLayout},
};
use indexmap::IndexMap;
use opscope_ir::{DType, Data, Lender, Source, Tensor, limits};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::{Input, ReadError};

pub const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Headers lie scattered between the arrays, so larger blocks would mostly fetch weights.
const BLOCK_BYTES: usize = 8 << 10;
const KEPT_BLOCKS: usize = 512;

/// Paths have no slash at either end, and the root's is empty.
#[derive(Default)]
pub struct Hdf5 {
    /// A parent comes before its members.
    pub groups: IndexMap<String, Attributes, FxBuildHasher>,
    pub arrays: IndexMap<String, Arc<Tensor>, FxBuildHasher>,
}

/// Those that hold text: one string or a list of them.
pub type Attributes = Vec<(String, Vec<String>)>;

impl Hdf5 {
    pub fn read(input: &Input) -> Result<Self, ReadError> {
        let file = open(input.content(), input.size()).map_err(damaged)?;
        if file.superblock().eof_address > input.size() {
            return Err(ReadError::truncated("the HDF5 file"));
        }
        let (mut all, mut seen, mut objects) = (Self::default(), FxHashSet::default(), 0);
        let mut waiting = vec![(String::new(), 0, file.root_group().map_err(damaged)?)];
        while let Some((path, depth, group)) = waiting.pop() {
            if depth > limits::NESTING {
                return Err(ReadError::too_deep("the HDF5 file's groups"));
            }
            let (groups, datasets) = group.members().map_err(damaged)?;
            objects += groups.len() + datasets.len();
            if objects > limits::HDF5_OBJECTS {
                let most = limits::HDF5_OBJECTS;
                return Err(ReadError::new(format!("the file has more than {most} objects, which is opscope's limit")));
            }
            for dataset in datasets {
                let path = joined(&path, dataset.name());
                all.arrays.extend(tensor(input, &file, dataset).map(|tensor| (path, Arc::new(tensor))));
            }
            // Links may lead to a group twice, or in a circle.
            let new = groups.into_iter().rev().filter(|member| seen.insert(member.address()));
            waiting.extend(new.map(|member| (joined(&path, member.name()), depth + 1, member)));
            all.groups.insert(path, texts(&group).map_err(damaged)?);
        }
        Ok(all)
    }

    /// An attribute's strings. One too long for a header is stored in pieces: `name0`, `name1`…
    pub fn list(&self, group: &str, name: &str) -> Option<Vec<&str>> {
        let attributes = self.groups.get(group)?;
        let find = |name: &str| attributes.iter().find(|(own, _)| own == name).map(|(_, strings)| strings);
        let pieces: Vec<_> =
            find(name).into_iter().chain((0..).map_while(|nth| find(&format!("{name}{nth}")))).collect();
        (!pieces.is_empty()).then(|| pieces.into_iter().flatten().map(String::as_str).collect())
    }

    pub fn text(&self, group: &str, name: &str) -> Option<&str> {
        self.list(group, name)?.first().copied()
    }
}

pub fn joined(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}/{name}") }
}

fn open(source: Source, size: u64) -> Result<Hdf5File, Error> {
    let ranges = RangeRequestStorage::new(size, move |start, length| {
        let bytes = source.read_part(start..start + length as u64).map_err(std::io::Error::other)?;
        Ok(bytes.into())
    });
    let most = usize::try_from(limits::dense_bytes(size.try_into().unwrap_or(usize::MAX))).unwrap_or(usize::MAX);
    let options = OpenOptions::default().with_chunk_cache_bytes(0).with_max_read_bytes(most).with_max_chunk_bytes(most);
    Hdf5File::from_storage_with_options(
        Arc::new(BlockCacheStorage::new(Arc::new(ranges), BLOCK_BYTES, KEPT_BLOCKS)),
        options,
    )
}

fn damaged(error: Error) -> ReadError {
    ReadError::new(format!("the HDF5 file is damaged: {error}"))
        .with_hint("the download or copy may have been interrupted; fetch or save the file again")
}

fn texts(group: &Group) -> Result<Attributes, Error> {
    let all = group.attributes()?.into_iter();
    Ok(all.filter_map(|attribute| attribute.read_strings().ok().map(|strings| (attribute.name, strings))).collect())
}

/// `None` unless it holds numbers.
fn tensor(input: &Input, file: &Hdf5File, dataset: Dataset) -> Option<Tensor> {
    let (dtype, order) = element_type(&dataset)?;
    let (dims, header) = (dataset.shape().to_vec(), file.get_or_parse_header(dataset.address()).ok()?);
    let layout = header.messages.iter().find_map(|message| match message {
        HdfMessage::DataLayout(stored) => Some(&stored.layout),
        _ => None,
    });
    let size = dims.iter().fold(dtype.bytes_for(1), |size, &length| size.saturating_mul(length));
    let source = match layout? {
        // The largest address says that nothing was ever written.
        &DataLayout::Contiguous { address, size } if order == ByteOrder::LittleEndian && address != u64::MAX => {
            input.content().part(address..address.saturating_add(size))
        }
        _ => Source::Lent(decoded(dataset), 0..size),
    };
    Some(Tensor { dtype, dims, data: Data::Raw(source) })
}

/// An array in chunks, which may be compressed, is put together when it is first needed.
fn decoded(dataset: Dataset) -> Lender {
    let whole = OnceLock::new();
    Lender::new(move |range| {
        let whole = whole.get_or_init(|| dataset.read_native_bytes().map_err(|error| error.to_string()));
        let part = whole.as_ref().map_err(Clone::clone)?.get(range.start as usize..range.end as usize);
        part.map(<[u8]>::to_vec).ok_or_else(|| "the stored data is truncated".to_owned())
    })
}

fn element_type(dataset: &Dataset) -> Option<(DType, ByteOrder)> {
    let sized = |stem: &str, size: u8| DType::from_name(&format!("{stem}{}", 8 * u32::from(size)));
    match *dataset.dtype() {
        Datatype::FloatingPoint { size, byte_order } => Some((sized("float", size)?, byte_order)),
        Datatype::FixedPoint { size, signed, byte_order } => {
            Some((sized(if signed { "int" } else { "uint" }, size)?, byte_order))
        }
        // h5py's booleans, and its two bytes for a type that NumPy lacks.
        Datatype::Enum { ref members, .. } if members.len() == 2 => Some((DType::Bool, ByteOrder::LittleEndian)),
        Datatype::Opaque { size: 2, .. } => Some((DType::Bfloat16, ByteOrder::LittleEndian)),
        _ => None,
    }
}
