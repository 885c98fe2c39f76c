//! Recognising PyTorch's tensors in a pickle, by the names of the functions that would rebuild them.

use std::sync::Arc;

use opscope_ir::{DType, Data, Diagnostic, Granularity, Quantization, Source, Subject, Tensor, WeightRole};
use opscope_ops::torch;
use rustc_hash::FxHashMap;

use super::{Object, ObjectId, arrays::Arrays};
use crate::Input;

pub const ON_META: &str = "the tensor was saved from the meta device";

/// A buffer that a pickle refers to by key.
pub struct Storage<'p> {
    pub key: &'p str,
    pub dtype: DType,
    /// Where this storage starts in the keyed one, in elements. Only very old files have such views.
    start: u64,
}

impl<'p> Storage<'p> {
    pub fn of(object: Object<'p>) -> Option<Self> {
        let id = object.persistent("storage")?;
        let dtype = match id.item_at(1)?.as_global()?.1.strip_suffix("Storage")? {
            "Bool" => DType::Bool,
            "Byte" | "QUInt8" | "Untyped" | "_Untyped" => DType::Uint8,
            "Char" | "QInt8" => DType::Int8,
            "Short" => DType::Int16,
            "Int" | "QInt32" => DType::Int32,
            "Long" => DType::Int64,
            "Half" => DType::Float16,
            "BFloat16" => DType::Bfloat16,
            "Float" => DType::Float32,
            "Double" => DType::Float64,
            "ComplexHalf" => DType::Complex32,
            "ComplexFloat" => DType::Complex64,
            "ComplexDouble" => DType::Complex128,
            "QUInt4x2" => DType::Uint4,
            "QUInt2x4" => DType::Uint2,
            _ => return None,
        };
        let start = id.item_at(5).and_then(|view| count(view.item_at(1)?)).unwrap_or(0);
        Some(Self { key: id.item_at(2)?.as_str()?, dtype, start })
    }
}

/// What makes two tensors one and the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct View<'p> {
    pub key: &'p str,
    pub dtype: DType,
    pub offset: u64,
    pub dims: Vec<u64>,
    pub strides: Vec<u64>,
}

/// The tensors of one pickle. Tied ones share an `Arc`.
pub struct Tensors<'p> {
    storage: Box<dyn FnMut(&str) -> Source + 'p>,
    by_key: FxHashMap<&'p str, Source>,
    by_view: FxHashMap<View<'p>, Arc<Tensor>>,
    by_object: FxHashMap<ObjectId, Arc<Tensor>>,
    /// Scales and zero points that are written out as numbers.
    lists: FxHashMap<ObjectId, Arc<Tensor>>,
    arrays: Option<Arrays<'p>>,
    /// Why some tensors have lost their values, one reason each.
    damage: Vec<Arc<str>>,
}

impl<'p> Tensors<'p> {
    /// `storage` gives the bytes that a storage's key stands for.
    pub fn new(storage: impl FnMut(&str) -> Source + 'p) -> Self {
        let (by_key, by_view, by_object, lists, damage) = Default::default();
        Self { storage: Box::new(storage), by_key, by_view, by_object, lists, arrays: None, damage }
    }

    /// Also finds the data that lies in the pickle itself, which was parsed from `input`.
    pub fn with_arrays_in(self, input: &'p Input) -> Self {
        Self { arrays: Some(Arrays::new(input)), ..self }
    }

    /// The tensor that an object stands for, if it is one. No tensor data is read.
    pub fn read(&mut self, object: Object<'p>) -> Option<Arc<Tensor>> {
        if let Some(known) = self.by_object.get(&object.id()) {
            return Some(known.clone());
        }
        let tensor = match rebuilder(object) {
            None => {
                let array = self.arrays.as_mut()?.read(object)?;
                self.note_damage(&array.data);
                array
            }
            Some(("_rebuild_sparse_tensor", arguments)) => Arc::new(self.sparse(arguments.item_at(1)?)?),
            Some(("_rebuild_meta_tensor_no_storage", arguments)) => described(arguments, 0, ON_META)?,
            Some(("_rebuild_wrapper_subclass", arguments)) => {
                described(arguments, 1, "the tensor is of a subclass with its own encoding")?
            }
            Some((function, arguments)) => self.dense(function, arguments)?,
        };
        self.by_object.insert(object.id(), tensor.clone());
        Some(tensor)
    }

    /// What the integers of a quantized tensor mean.
    pub fn quantization(&mut self, object: Object<'p>) -> Option<Quantization> {
        let (_, arguments) = rebuilder(object).filter(|(function, _)| *function == "_rebuild_qtensor")?;
        let affine = arguments.item_at(4).and_then(|parameters| {
            let granularity = match parameters.item_at(3) {
                Some(axis) => Granularity::Axis(count(axis)?.try_into().ok()?),
                None => Granularity::Tensor,
            };
            let [scales, zero_points] = [1, 2].map(|index| self.numbers(parameters.item_at(index)?));
            Some(Quantization::affine(scales?, Some(zero_points?), granularity))
        });
        Some(affine.unwrap_or_else(|| Quantization::unknown("its scheme is not one of PyTorch's affine ones")))
    }

    /// A tensor, a number or, in older files, a list of numbers.
    fn numbers(&mut self, object: Object<'p>) -> Option<Arc<Tensor>> {
        if let Some(tensor) = self.lists.get(&object.id()).cloned().or_else(|| self.read(object)) {
            return Some(tensor);
        }
        let items: Vec<_> = if object.is_list() { object.items().collect() } else { vec![object] };
        let dims = vec![items.len() as u64];
        let tensor = match items.iter().map(|item| item.as_int()).collect::<Option<Vec<_>>>() {
            Some(integers) => Tensor::from_i64s(dims, &integers),
            None => {
                let floats: Option<Vec<_>> = items.iter().map(|item| item.as_float().map(|it| it as f32)).collect();
                Tensor::from_f32s(dims, &floats?)
            }
        };
        Some(self.lists.entry(object.id()).insert_entry(Arc::new(tensor)).get().clone())
    }

    /// One report on all tensors so far whose data is missing or truncated.
    pub fn damage(&self) -> Option<Diagnostic> {
        let (count, reason) = (self.damage.len(), self.damage.first()?);
        Some(Diagnostic::error(
            Subject::Model,
            format!("the values of {count} of the weights cannot be read: {reason}"),
        ))
    }

    fn dense(&mut self, function: &str, arguments: Object<'p>) -> Option<Arc<Tensor>> {
        let stored = arguments.item_at(0)?;
        let embedded = self.arrays.as_mut().and_then(|arrays| arrays.storage(stored));
        let storage = embedded.as_ref().map(|&(dtype, _)| Storage { key: "", dtype, start: 0 });
        let storage = storage.or_else(|| Storage::of(stored))?;
        let (dims, strides) = (counts(arguments.item_at(2)?)?, counts(arguments.item_at(3)?)?);
        let dtype = match function {
            "_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_qtensor" => storage.dtype,
            "_rebuild_tensor_v3" => dtype(arguments.item_at(6)?)?,
            _ => return None,
        };
        let offset = storage.start.checked_add(count(arguments.item_at(1)?)?)?;
        let view = View { key: storage.key, dtype, offset, dims, strides };
        let Some((_, source)) = embedded else { return Some(self.view(view)) };
        let data = view.data(&source);
        self.note_damage(&data);
        Some(Arc::new(Tensor { dtype, dims: view.dims, data }))
    }

    fn note_damage(&mut self, data: &Data) {
        if let Data::Raw(Source::Missing(reason)) = data {
            self.damage.push(reason.clone());
        }
    }

    /// The tensor that a view of a storage is.
    pub fn view(&mut self, view: View<'p>) -> Arc<Tensor> {
        if let Some(known) = self.by_view.get(&view) {
            return known.clone();
        }
        let data = view.data(self.by_key.entry(view.key).or_insert_with(|| (self.storage)(view.key)));
        self.note_damage(&data);
        let tensor = Arc::new(Tensor { dtype: view.dtype, dims: view.dims.clone(), data });
        self.by_view.insert(view, tensor.clone());
        tensor
    }

    /// `parts` is (indices, values, size, …) for the coordinate layout, with two index tensors for compressed ones.
    fn sparse(&mut self, parts: Object<'p>) -> Option<Tensor> {
        let mut tensors = Vec::new();
        while let Some((function, arguments)) = parts.item_at(tensors.len()).and_then(rebuilder) {
            tensors.push(self.dense(function, arguments)?);
        }
        let dims = counts(parts.item_at(tensors.len())?)?;
        let values = tensors.pop()?;
        let indices = match tensors.as_slice() {
            [indices] if values.dims.len() == 1 => transposed(indices),
            _ => None,
        };
        Some(match indices {
            Some(indices) => Tensor { dtype: values.dtype, dims, data: Data::Sparse { values, indices } },
            None => {
                Tensor::without_data(values.dtype, dims, "only the plain coordinate layout of sparse tensors is read")
            }
        })
    }
}

impl View<'_> {
    fn data(&self, storage: &Source) -> Data {
        let axes = || self.dims.iter().copied().zip(self.strides.iter().copied());
        if self.dims.contains(&0) {
            return Data::Raw(Source::Memory(Default::default()));
        }
        let reach = axes().fold(1u64, |reach, (dim, stride)| reach.saturating_add((dim - 1).saturating_mul(stride)));
        let start = self.dtype.bytes_for(self.offset);
        let source = storage.part(start..start.saturating_add(self.dtype.bytes_for(reach)));
        let row_major = axes()
            .rev()
            .try_fold(1u64, |step, (dim, stride)| (dim == 1 || stride == step).then(|| step.saturating_mul(dim)));
        if row_major.is_some() || matches!(source, Source::Missing(_)) {
            Data::Raw(source)
        } else {
            Data::Strided { source, offset: 0, strides: self.strides.clone() }
        }
    }
}

impl Object<'_> {
    /// Whether this is a `torch.nn.Parameter`.
    pub fn is_parameter(self) -> bool {
        matches!(
            self.callee(),
            Some(
                ("torch.nn.parameter", "Parameter")
                    | ("torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state")
            )
        )
    }

    /// Whether a tensor that is known to be a parameter is trained.
    pub fn parameter_role(self) -> Option<WeightRole> {
        let requires_grad = match rebuilder(self)? {
            _ if self.is_parameter() => self.arguments()?.item_at(1),
            ("_rebuild_tensor_v2" | "_rebuild_tensor_v3", arguments) => arguments.item_at(4),
            ("_rebuild_meta_tensor_no_storage", arguments) => arguments.item_at(3),
            ("_rebuild_qtensor", arguments) => arguments.item_at(5),
            ("_rebuild_wrapper_subclass", arguments) => arguments.item_at(7),
            _ => None,
        };
        requires_grad?.as_bool().map(WeightRole::of_parameter)
    }
}

/// The function that makes the tensor itself and its arguments, beneath wrappers such as `Parameter`.
fn rebuilder<'p>(object: Object<'p>) -> Option<(&'p str, Object<'p>)> {
    /// More than any real file has; a wrapper can be made to wrap itself.
    const WRAPPERS: usize = 8;
    let (mut callee, mut arguments) = (object.callee()?, object.arguments()?);
    for _ in 0..WRAPPERS {
        (callee, arguments) = match callee {
            ("torch._tensor" | "torch.tensor", "_rebuild_from_type" | "_rebuild_from_type_v2") => {
                (arguments.item_at(0)?.as_global()?, arguments.item_at(2)?)
            }
            ("torch.nn.parameter", "Parameter")
            | (
                "torch._utils",
                "_rebuild_parameter" | "_rebuild_parameter_with_state" | "_rebuild_device_tensor_from_cpu_tensor",
            ) => arguments.item_at(0).and_then(|inner| inner.callee().zip(inner.arguments()))?,
            ("torch._utils", function) => return Some((function, arguments)),
            _ => return None,
        };
    }
    None
}

/// A tensor of which the arguments from `first` on give only the element type and the shape.
fn described(arguments: Object, first: usize, reason: &str) -> Option<Arc<Tensor>> {
    let dims = counts(arguments.item_at(first + 1)?)?;
    Some(Arc::new(Tensor::without_data(dtype(arguments.item_at(first)?)?, dims, reason)))
}

fn transposed(matrix: &Tensor) -> Option<Arc<Tensor>> {
    let &[rows, columns] = matrix.dims.as_slice() else { return None };
    let (source, strides) = match &matrix.data {
        Data::Raw(source) => (source, vec![1, columns]),
        Data::Strided { source, strides, .. } => (source, strides.iter().rev().copied().collect()),
        _ => return None,
    };
    let data = Data::Strided { source: source.clone(), offset: 0, strides };
    Some(Arc::new(Tensor { dtype: matrix.dtype, dims: vec![columns, rows], data }))
}

/// The types that opscope has no name for are all stored in single bytes, but for one.
fn dtype(object: Object) -> Option<DType> {
    Some(match object.as_global()?.1 {
        "bcomplex32" => DType::Uint32,
        name => torch::dtype_from_name(name).unwrap_or(DType::Uint8),
    })
}

fn count(object: Object) -> Option<u64> {
    object.as_int()?.try_into().ok()
}

/// A tuple or a `torch.Size`. One long tuple can be shared by any number of tensors, so its length is bounded.
pub(super) fn counts(object: Object) -> Option<Vec<u64>> {
    let tuple = object.arguments().and_then(|size| size.item_at(0)).unwrap_or(object);
    (tuple.items().len() <= opscope_ir::limits::NESTING).then(|| tuple.items().map(count).collect())?
}
