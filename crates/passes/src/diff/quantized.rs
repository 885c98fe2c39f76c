//! Changes of precision.

use opscope_ir::{DType, Model, NodeId, ValueId};

/// Whether a node gives its first input again, at another precision.
pub fn converts(model: &Model, id: NodeId, dtype: impl Fn(ValueId) -> Option<DType>) -> bool {
    let is_float = |value: Option<ValueId>| value.and_then(&dtype).is_some_and(DType::is_float);
    match &*model.op(id).name {
        "Cast" => is_float(model[id].input(0)) && is_float(model[id].output(0)),
        "QuantizeLinear" | "DequantizeLinear" | "DynamicQuantizeLinear" => true,
        "quantize_per_tensor" | "quantize_per_channel" | "dequantize" => true,
        name => name.starts_with("fake_quantize_per_"),
    }
}
