//! The bytes of parameters, as they are stored or as they would be.

use std::sync::Arc;

use opscope_ir::{BlockType, DType, Data, Model, SecondaryMap, Tensor, ValueId, WeightRole};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::Costs;

/// A way to store numbers.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Plain(DType),
    /// The scales are within the blocks.
    Blocks(&'static BlockType),
}

impl Storage {
    pub fn named(name: &str) -> Option<Self> {
        let spelling = name.trim().to_ascii_lowercase();
        let spelling = match spelling.as_str() {
            "fp8" | "float8" => DType::Float8E4M3Fn.name().to_owned(),
            "fp4" | "float4" => DType::Float4E2M1Fn.name().to_owned(),
            other => other.replace("fp", "f"),
        };
        let plain = DType::from_spelling(&spelling).filter(|dtype| dtype.is_float() || dtype.is_integer());
        plain.map(Self::Plain).or_else(|| BlockType::named(name.trim()).map(Self::Blocks))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain(dtype) => dtype.name(),
            Self::Blocks(block_type) => block_type.name,
        }
    }

    pub fn bytes_for(self, elements: u64) -> u64 {
        match self {
            Self::Plain(dtype) => dtype.bytes_for(elements),
            Self::Blocks(block_type) => block_type.bytes_for(elements),
        }
    }

    /// The type, if arithmetic can be done in it.
    pub fn as_real(self) -> Option<DType> {
        if let Self::Plain(dtype) = self { Some(dtype).filter(|dtype| dtype.is_float()) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub elements: u64,
    pub bytes: u64,
    /// Its type, unless it holds codes or indices.
    pub real: Option<DType>,
    /// Whether it is quantized.
    pub holds_codes: bool,
    /// Unless the source says that it is frozen or a buffer.
    pub is_learned: bool,
}

/// All that `info` counts as parameters.
pub struct StoredParameters {
    pub all: Vec<Parameter>,
    /// Tied weights have the same place in `all`.
    places: SecondaryMap<ValueId, Option<usize>>,
}

impl StoredParameters {
    /// With `storage`, the scales and zero points of the present quantization go, and indices stay as they are.
    pub fn new(model: &Model, costs: &Costs, storage: Option<Storage>) -> Self {
        let scales: FxHashSet<_> = model.quantizations().flat_map(|(_, by)| by.tensors()).map(Arc::as_ptr).collect();
        let (mut all, mut by_tensor) = (Vec::new(), FxHashMap::<*const Tensor, usize>::default());
        for array in costs.parameters().arrays(model) {
            let weight = array.value.and_then(|value| model.weight(value));
            let tensor = array.value.and_then(|value| model.stored_tensor(value)).map(Arc::as_ptr);
            let role = array.value.and_then(|value| model.weight_roles[value]);
            let is_scale = role == Some(WeightRole::Quantization) || tensor.is_some_and(|it| scales.contains(&it));
            let dtype = weight.map_or(DType::Float32, |weight| weight.tensor.dtype);
            let holds_codes = weight.is_some_and(|it| it.quantization.is_some() || is_in_blocks(it.tensor))
                || dtype.is_integer() && dtype.bits() <= 8;
            let real = Some(dtype).filter(|dtype| !holds_codes && (dtype.is_float() || dtype.is_complex()));
            let is_learned = !is_scale && matches!(role, None | Some(WeightRole::Trainable));
            let (elements, bytes) = (array.size.parameters, array.size.bytes);
            let stored = Parameter { elements, bytes, real, holds_codes: holds_codes && !is_scale, is_learned };
            by_tensor.extend(tensor.map(|tensor| (tensor, all.len())));
            all.push(match storage {
                Some(_) if is_scale => Parameter { bytes: 0, ..stored },
                Some(storage) if holds_codes || dtype.is_float() => {
                    let (bytes, real) = (storage.bytes_for(elements), storage.as_real());
                    Parameter { bytes, real, holds_codes: real.is_none(), ..stored }
                }
                _ => stored,
            });
        }
        let mut places = SecondaryMap::new();
        for value in model.values.keys().filter(|&value| costs.is_stored(value)) {
            places[value] = model.stored_tensor(value).and_then(|tensor| by_tensor.get(&Arc::as_ptr(tensor))).copied();
        }
        Self { all, places }
    }

    pub fn bytes(&self) -> u64 {
        self.all.iter().map(|parameter| parameter.bytes).fold(0, u64::saturating_add)
    }

    pub fn of(&self, value: ValueId) -> Option<&Parameter> {
        self.places[value].map(|place| &self.all[place])
    }
}

impl Parameter {
    /// Its type, if it is trained.
    pub fn trained(&self) -> Option<DType> {
        self.real.filter(|_| self.is_learned)
    }
}

fn is_in_blocks(tensor: &Tensor) -> bool {
    matches!(tensor.data, Data::Blocks(_))
}
