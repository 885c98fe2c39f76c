//! Data that lies in the pickle itself: NumPy's arrays, and the storages of tensors that `pickle.dump` saved.

use std::sync::Arc;

use opscope_ir::{DType, Source, Tensor};
use rustc_hash::FxHashMap;

use super::{Object, ObjectId, Pickle, Storage, tensors::counts};
use crate::{
    Input,
    numpy::{ElementType, Layout},
};

/// The five short pickles before a storage's elements are no longer than this.
const STORAGE_HEADER_BYTES: u64 = 1024;

pub struct Arrays<'p> {
    /// What the pickle was parsed from.
    input: &'p Input,
    /// Each run of bytes is converted once, however many arrays refer to it.
    decoded: FxHashMap<ObjectId, Source>,
}

impl<'p> Arrays<'p> {
    pub fn new(input: &'p Input) -> Self {
        Self { input, decoded: FxHashMap::default() }
    }

    /// The array of numbers that an object stands for, if it is one.
    pub fn read(&mut self, object: Object<'p>) -> Option<Arc<Tensor>> {
        let (shape, dtype, is_column_major, data) = match numpy_callee(object)? {
            "_reconstruct" => {
                let [shape, dtype, order, data] = [1, 2, 3, 4].map(|index| object.state()?.item_at(index));
                (shape?, dtype?, order?.as_bool() == Some(true) || order?.as_int() == Some(1), data?)
            }
            // From protocol 5 on.
            "_frombuffer" => {
                let [data, dtype, shape, order] = [0, 1, 2, 3].map(|index| object.arguments()?.item_at(index));
                if !matches!(order?.as_str()?, "C" | "F") {
                    let (dtype, reason) = (element_type(dtype?)?.dtype, "its axes are stored in a mixed order");
                    return Some(Arc::new(Tensor::without_data(dtype, permuted(object, counts(shape?)?)?, reason)));
                }
                (shape?, dtype?, order?.as_str() == Some("F"), data?)
            }
            _ => return None,
        };
        let (element, dims) = (element_type(dtype)?, counts(shape)?);
        let source = element.little_endian(self.bytes(data)?);
        Some(Arc::new(Layout { dtype: element.dtype, dims, is_column_major }.tensor(source)))
    }

    /// The type and bytes of a storage that is embedded as a checkpoint of the older form.
    pub(super) fn storage(&mut self, object: Object<'p>) -> Option<(DType, Source)> {
        object.callee().filter(|&callee| callee == ("torch.storage", "_load_from_bytes"))?;
        let saved = self.bytes(object.arguments()?.item_at(0)?)?;
        let size = saved.size().ok()?;
        let header = saved.read_part(0..size.min(STORAGE_HEADER_BYTES)).ok()?;
        let mut rest = &header[..];
        let [.., storage, _keys] = [(); 5].map(|()| Pickle::parse_next(&mut rest).ok());
        let start = (header.len() - rest.len() + size_of::<u64>()) as u64;
        Some((Storage::of(storage?.root())?.dtype, saved.part(start..size)))
    }

    /// Protocol 2 has no bytes, so Python 3 writes them as text with a character for each.
    fn bytes(&mut self, object: Object<'p>) -> Option<Source> {
        match object.callee() {
            None => Some(self.input.source_of(object.as_bytes()?)),
            Some(("_codecs", "encode")) => {
                let text = object.arguments()?.item_at(0)?;
                let decode = || match text.as_bytes().filter(|bytes| encoding_rs::mem::is_utf8_latin1(bytes)) {
                    Some(utf8) => {
                        let mut bytes = vec![0; utf8.len()];
                        let length = encoding_rs::mem::convert_utf8_to_latin1_lossy(utf8, &mut bytes);
                        bytes.truncate(length);
                        Source::Memory(bytes.into())
                    }
                    None => Source::Missing("its bytes are damaged".into()),
                };
                Some(self.decoded.entry(text.id()).or_insert_with(decode).clone())
            }
            Some((_, "bytes" | "bytearray")) if object.arguments()?.items().len() == 0 => {
                Some(Source::Memory(Default::default()))
            }
            Some(_) => None,
        }
    }
}

impl<'p> Object<'p> {
    /// The list of Python objects in an array of them. A dictionary that `numpy.save` wrote is the only item of one.
    pub fn array_items(self) -> Option<Self> {
        let state = self.state().filter(|_| numpy_callee(self) == Some("_reconstruct"))?;
        let items = state.item_at(4).filter(|items| items.is_list())?;
        if state.item_at(1)?.items().len() == 0 { items.item_at(0) } else { Some(items) }
    }
}

/// NumPy has moved its functions from module to module.
fn numpy_callee(object: Object<'_>) -> Option<&str> {
    object.callee().filter(|(module, _)| module.split('.').next() == Some("numpy")).map(|(_, name)| name)
}

fn element_type(dtype: Object) -> Option<ElementType> {
    let name = dtype.arguments().filter(|_| numpy_callee(dtype) == Some("dtype"))?.item_at(0)?;
    if let Some(("ml_dtypes", name)) = name.as_global() {
        return Some(ElementType { dtype: DType::from_name(name).filter(|it| it.bits() >= 8)?, is_big_endian: false });
    }
    let order = dtype.state()?.item_at(1)?.as_str()?;
    ElementType::parse(&[order, name.as_str()?].concat())
}

/// The shape of an array whose buffer has its axes in the order of the fifth argument.
fn permuted(array: Object, stored: Vec<u64>) -> Option<Vec<u64>> {
    let axes = counts(array.arguments()?.item_at(4)?)?;
    axes.into_iter().map(|axis| stored.get(axis as usize).copied()).collect()
}
