//! What an operator's kind means for the role of its nodes.

use opscope_ir::{Category, Kind, Operator};

/// Whether its nodes are shown even where they read no data.
pub fn is_essential(op: &Operator) -> bool {
    match op.kind {
        Kind::Unknown | Kind::Call | Kind::If | Kind::Loop => true,
        Kind::Softmax | Kind::LogSoftmax | Kind::Random => true,
        Kind::Embedding | Kind::Assert | Kind::Measure => false,
        _ => {
            use Category::{Attention, Control, Custom, Layer, Normalization, Pool};
            matches!(op.category, Layer | Attention | Normalization | Pool | Control | Custom)
        }
    }
}

/// Whether it reads only the size or type of its inputs.
pub fn only_measures(kind: Kind) -> bool {
    matches!(kind, Kind::Measure | Kind::FillLike)
}

/// Whether it reads only the size or type of its inputs after the first.
pub fn measures_others(kind: Kind) -> bool {
    matches!(kind, Kind::CastLike | Kind::ReshapeLike)
}

/// Whether its nodes are hidden where their results are only ever measured.
pub fn is_cheap(op: &Operator) -> bool {
    use Kind::{CastLike, Dequantize, Embedding, FakeQuantize, Gather, Quantize, ReshapeLike};
    !is_essential(op)
        && !matches!(op.kind, CastLike | ReshapeLike | Gather | Embedding | Quantize | Dequantize | FakeQuantize)
}
