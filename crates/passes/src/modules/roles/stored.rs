//! Telling learned tensors from those that only configure an operator.

use opscope_ir::{DType, Model, ValueId, WeightRole};

/// Axes, shapes and paddings are no longer than this.
const INDEX_LIST: u64 = 64;
/// Exponents, bounds and scale factors are no longer than this.
pub const NUMBER_LIST: u64 = 8;

/// Whether a weight or constant is a setting, such as a target shape or an epsilon.
pub fn is_setting(model: &Model, value: ValueId) -> bool {
    let Some(tensor) = model.stored_tensor(value) else { return true };
    match tensor.dtype {
        DType::Bool => true,
        DType::Int64 => tensor.elements() <= INDEX_LIST,
        DType::Int32 if model.quantization(value).is_none() && tensor.elements() <= INDEX_LIST => true,
        _ if model.weight_roles[value] == Some(WeightRole::Unregistered) => tensor.elements() <= NUMBER_LIST,
        _ => tensor.elements() <= NUMBER_LIST && (model[value].weight().is_none() || is_generated(&model[value].name)),
    }
}

/// Whether a weight or constant is an array of learned numbers. A lone scale factor is neither this nor a setting.
pub fn is_learned(model: &Model, value: ValueId) -> bool {
    model.stored_tensor(value).is_some_and(|tensor| !tensor.dims.is_empty()) && !is_setting(model, value)
}

/// Exporters and optimisers turn literals into weights with names like these. OpenVINO calls its biases `Constant_7` too.
fn is_generated(name: &str) -> bool {
    let is_literal = name.contains("Constant") && (!name.starts_with("Constant_") || name.contains("output"));
    ["val_", "scalar_", "const_", "scales_"].iter().any(|prefix| name.starts_with(prefix)) || is_literal
}
