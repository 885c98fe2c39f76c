//! Changes of precision.

use opscope_ir::{DType, Kind, Model, NodeId, ValueId};

/// Whether a node gives its first input again, at another precision.
pub fn converts(model: &Model, id: NodeId, dtype: impl Fn(ValueId) -> Option<DType>) -> bool {
    let is_float = |value: Option<ValueId>| value.and_then(&dtype).is_some_and(DType::is_float);
    match model.op(id).kind {
        Kind::Cast => is_float(model[id].input(0)) && is_float(model[id].output(0)),
        kind => matches!(kind, Kind::Quantize | Kind::DynamicQuantize | Kind::Dequantize | Kind::FakeQuantize),
    }
}
