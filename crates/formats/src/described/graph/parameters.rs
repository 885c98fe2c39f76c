//! Binding the weights that modules ask for to those of the file.

use std::sync::Arc;

use opscope_ir::{DType, Data, GraphId, Quantization, Tensor, ValueId, WeightRole};
use rustc_hash::FxHashSet;

use super::{
    Builder,
    nodes::{ints, symbol},
};
use crate::described::{Doubt, Known, quoted, weights::without_prefixes};

/// How much of a stored copy of a tied weight is compared with the original.
const SAMPLE_BYTES: u64 = 4096;

/// Heads for other tasks, and what prepares other inputs than text.
const DETACHABLE: &[&str] =
    &["pooler", "cls", "classifier", "score", "qa_outputs", "vision_tower", "multi_modal_projector"];
const WEIGHTS_NAMED: usize = 4;

/// A parameter's stored tensors. The first has its codes or values.
pub type Stored = Vec<ValueId>;

impl Builder<'_> {
    /// Whether the file has this parameter of the module that is being built.
    pub(super) fn stores(&self, name: &str) -> bool {
        self.weights.peek(&self.path_of(name)).is_some()
    }

    pub(super) fn parameter(&mut self, name: &str, shape: &[i64]) -> Known<ValueId> {
        let stored = self.stored(name, shape)?;
        Ok(self.unpacked(stored, shape))
    }

    pub(super) fn stored(&mut self, name: &str, shape: &[i64]) -> Known<Stored> {
        let (path, source) = (self.path_of(name), self.architecture.source);
        let dims: Vec<_> = shape.iter().map(|length| length.unsigned_abs()).collect();
        if !self.weights.are_stored() {
            return Ok(self.without_values(name, path, dims));
        }
        let lacking = || Doubt(format!("{source} describes the weight '{path}', which is not stored"));
        let (weight, mut tensors) = self.weights.take(&path).ok_or_else(lacking)?;
        let found = self.model.weight(weight).ok_or_else(lacking)?.dims();
        // GGUF drops a leading axis of length 1.
        let is_squeezed = self.weights.are_gguf && dims.strip_prefix(&[1]) == Some(&found);
        // Quantizers store every matrix as outputs × inputs.
        let is_swapped = !tensors.is_empty() && found.len() == 2 && found.iter().rev().eq(&dims);
        if found != dims && !is_swapped && !is_squeezed {
            let name = &self.model[weight].name;
            return Err(Doubt(format!("the weight '{name}' has the shape {found:?}, where {source} implies {dims:?}")));
        }
        tensors.iter().for_each(|&companion| self.model.weight_roles[companion] = Some(WeightRole::Quantization));
        tensors.insert(0, weight);
        Ok(tensors)
    }

    /// The tensors that a file would have for a parameter.
    fn without_values(&mut self, name: &str, path: String, mut dims: Vec<u64>) -> Stored {
        const REASON: &str = "only the architecture's description was read";
        let architecture = self.architecture;
        let module = self.path.rsplit('.').next();
        let is_router = architecture.family.mixture.as_ref().is_some_and(|mixture| Some(mixture.router) == module);
        let quantizer = architecture.quantizer.as_ref().filter(|_| !is_router && !name.ends_with("bias"));
        let mut add = |path: String, dtype, dims| {
            self.model.add_weight(GraphId::MAIN, path, Arc::new(Tensor::without_data(dtype, dims, REASON)))
        };
        let Some((packing, companions)) = quantizer.and_then(|quantizer| quantizer.convert(&path, &dims)) else {
            return vec![add(path, self.dtype, dims)];
        };
        dims.pop();
        dims.push(packing.row_bits.div_ceil(8));
        let mut stored = vec![add(path.clone(), if packing.bits == 8 { packing.code } else { DType::Uint8 }, dims)];
        for (ending, dtype, length) in companions {
            stored.push(add(format!("{path}_{ending}"), dtype, vec![length]));
        }
        stored[1..].iter().for_each(|&companion| self.model.weight_roles[companion] = Some(WeightRole::Quantization));
        self.model
            .set_quantization(stored[0], Quantization { packing: Some(packing), ..Quantization::unknown(REASON) });
        stored
    }

    /// The weight itself, if a layer can read it as it is.
    pub(super) fn unpacked(&mut self, stored: Stored, shape: &[i64]) -> ValueId {
        let is_plain = |tensor: &Arc<Tensor>| {
            tensor.dtype == self.dtype && tensor.dims.iter().copied().eq(shape.iter().map(|it| it.unsigned_abs()))
        };
        match stored[..] {
            [weight] if self.model.stored_tensor(weight).is_some_and(is_plain) => weight,
            _ => self.assembled("unpack", stored, shape),
        }
    }

    pub(super) fn assembled(&mut self, operator: &'static str, stored: Stored, shape: &[i64]) -> ValueId {
        let attributes = [ints("shape", shape), symbol("dtype", self.dtype.name())];
        self.described(operator, stored.into_iter().map(Some), &attributes)
    }

    /// A parameter that is another, unless the file has other values for it. A stored copy is not counted.
    pub(super) fn tied(&mut self, name: &str, shape: &[i64], original: &Stored) -> Known<ValueId> {
        let path = self.path_of(name);
        if let Some(copy) = self.weights.peek(&path) {
            let [first, second] = [original[0], copy].map(|weight| self.model.stored_tensor(weight).cloned());
            let Some((first, second)) = first.zip(second).filter(|(first, second)| start_alike(first, second)) else {
                let (copy, original) = (&self.model[copy].name, &self.model[original[0]].name);
                self.remarks.push(format!("'{copy}' is said to be tied to '{original}', but differs, so both count"));
                return self.parameter(name, shape);
            };
            self.weights.take(&path);
            if !Arc::ptr_eq(&first, &second) {
                self.model.weight_roles[copy] = Some(WeightRole::Unregistered);
            }
        }
        Ok(self.unpacked(original.clone(), shape))
    }

    /// A further weight casts doubt on the wiring, unless it is of a part that a model runs without.
    pub(super) fn account_for_the_rest(&mut self) -> Known<()> {
        for &buffer in &self.weights.buffers {
            self.model.weight_roles[buffer] = Some(WeightRole::Unregistered);
        }
        let (model, left) = (&self.model, self.weights.left());
        if left.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = model.scopes.keys().map(|scope| model.scope_path(scope)).collect();
        let modules: FxHashSet<_> = paths.iter().map(|path| without_prefixes(path)).collect();
        let (class, layers) = (&model.metadata.class, self.architecture.layers.len());
        let drafts = layers..layers + self.architecture.draft_layers;
        let is_detached = |path: &str| {
            let mut steps = path.split('.');
            let (first, index) = (steps.next().unwrap_or_default(), steps.next().and_then(|it| it.parse().ok()));
            let is_draft = first == "layers" && index.is_some_and(|index| drafts.contains(&index));
            let is_in_graph = path.rsplit_once('.').is_some_and(|(module, _)| modules.contains(module));
            (is_draft || first.ends_with("_head") || DETACHABLE.contains(&first)) && !is_in_graph
        };
        let (detached, strays): (Vec<_>, Vec<_>) = left.iter().partition(|(_, path)| is_detached(path));
        let names = |weights: &[&(ValueId, &str)]| {
            quoted(&weights.iter().map(|(weight, _)| model[*weight].name.as_str()).collect::<Vec<_>>(), WEIGHTS_NAMED)
        };
        if !strays.is_empty() {
            return Err(Doubt(format!("the description of {class} does not explain {}", names(&strays))));
        }
        let elements = detached.iter().filter_map(|(weight, _)| model.weight(*weight)).map(|weight| weight.elements());
        let remark = format!(
            "the description of {class} does not use {}; those {} parameters are counted, but not drawn",
            names(&detached),
            elements.fold(0, u64::saturating_add)
        );
        self.remarks.push(remark);
        Ok(())
    }
}

/// Tensors whose values cannot be read are taken at the description's word.
fn start_alike(first: &Tensor, second: &Tensor) -> bool {
    let sample = |tensor: &Tensor| match &tensor.data {
        Data::Raw(source) => source.read_part(0..SAMPLE_BYTES.min(tensor.byte_size())).ok(),
        _ => None,
    };
    let is_same = || sample(first).zip(sample(second)).is_none_or(|(first, second)| first == second);
    std::ptr::eq(first, second) || (first.dtype, &first.dims) == (second.dtype, &second.dims) && is_same()
}
