//! The parameters in `info`, in all and by kind.

use std::{collections::BTreeMap, sync::Arc};

use opscope_ir::WeightRole;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::{
    Model,
    styled::numbers::{bits, bytes, grouped},
};

#[derive(Debug, Default, Serialize)]
pub struct ParameterReport {
    pub weights_by_dtype: BTreeMap<&'static str, WeightTotal>,
    pub parameters: u64,
    pub weight_bytes: u64,
    /// With the bytes of scales, but not their number; `null` if that cannot be told.
    bits_per_weight: Option<f64>,
    #[serde(skip)]
    is_quantized: bool,
    /// `null` unless the source tells them apart.
    parameters_by_role: Option<ByRole>,
    /// How many of the parameters are scales, zero points and the like; `null` if that cannot be told.
    quantization_parameters: Option<u64>,
}

#[derive(Debug, Default, Serialize)]
pub struct WeightTotal {
    pub tensors: u64,
    pub parameters: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
struct ByRole {
    trainable: u64,
    frozen: u64,
    buffers: u64,
    other: u64,
}

impl ParameterReport {
    pub fn new(model: &Model) -> Self {
        // Only an expanded function shows what the weights that it is handed are.
        let model = model.expanded();
        let (ir, costs) = (&model.ir, model.costs());
        let scales: FxHashSet<_> = ir.quantizations().flat_map(|(_, by)| by.tensors()).map(Arc::as_ptr).collect();
        let is_scale = |value| {
            ir.weight_roles[value] == Some(WeightRole::Quantization)
                || ir.stored_tensor(value).is_some_and(|tensor| scales.contains(&Arc::as_ptr(tensor)))
        };
        let (mut report, mut roles, mut in_scales) = (Self::default(), ByRole::default(), 0);
        (report.parameters, report.weight_bytes) = (costs.weights().parameters, costs.weights().bytes);
        for array in costs.parameters().arrays(ir) {
            let add = |total: &mut u64| *total = total.saturating_add(array.size.parameters);
            let of_type = report.weights_by_dtype.entry(array.type_name).or_default();
            (of_type.tensors, of_type.bytes) = (of_type.tensors + 1, of_type.bytes.saturating_add(array.size.bytes));
            add(&mut of_type.parameters);
            add(match array.value.and_then(|value| ir.weight_roles[value]) {
                Some(WeightRole::Trainable) => &mut roles.trainable,
                Some(WeightRole::Frozen) => &mut roles.frozen,
                Some(WeightRole::Buffer) => &mut roles.buffers,
                Some(WeightRole::Unregistered | WeightRole::Quantization) | None => &mut roles.other,
            });
            let weight = array.value.and_then(|value| ir.weight(value));
            report.is_quantized |= weight.is_some_and(|it| it.quantization.is_some() || it.tensor.blocks().is_some());
            if array.value.is_some_and(is_scale) {
                add(&mut in_scales);
            }
        }
        let is_told = ir.nodes.is_empty()
            || opscope_ops::described::is_described(ir)
            || ir.quantizations().all(|(_, by)| by.as_affine().is_some());
        let scaled = report.parameters.saturating_sub(in_scales);
        report.bits_per_weight = (is_told && scaled > 0).then(|| 8.0 * report.weight_bytes as f64 / scaled as f64);
        let parameters_by_role = (roles.other < report.parameters).then_some(roles);
        Self { parameters_by_role, quantization_parameters: is_told.then_some(in_scales), ..report }
    }

    /// For a quantized model.
    pub fn bits(&self) -> Option<String> {
        self.bits_per_weight.filter(|_| self.is_quantized).map(bits)
    }

    /// The kinds among the total, each with its count.
    pub fn parts(&self) -> Vec<(&'static str, u64)> {
        let roles = self.parameters_by_role.iter().flat_map(|&ByRole { trainable, frozen, buffers, other }| {
            [("trainable", trainable), ("frozen", frozen), ("in buffers", buffers), ("other", other)]
        });
        roles
            .chain([("scales and zero points", self.quantization_parameters.unwrap_or(0))])
            .filter(|part| part.1 > 0)
            .collect()
    }

    /// `25,610,205 (102 MB), of which 25,557,032 trainable, 53,173 in buffers`
    pub fn summary(&self) -> String {
        let total = format!("{} ({})", grouped(self.parameters), bytes(self.weight_bytes));
        let parts: Vec<_> = self.parts().iter().map(|&(kind, count)| format!("{} {kind}", grouped(count))).collect();
        if parts.is_empty() { total } else { format!("{total}, of which {}", parts.join(", ")) }
    }
}
