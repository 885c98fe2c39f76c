//! What an operator means for the role of its nodes.

use opscope_ir::{Category, Operator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Constant,
    Identity,
    /// Reads its input's size or type, and none of its elements.
    Size,
    Quantize,
    Dequantize,
    FakeQuantize,
    CastLike,
    Lookup,
    /// Hidden where it reads no data.
    Foldable,
    /// Never hidden.
    Essential,
}

impl Kind {
    pub fn of(op: &Operator) -> Self {
        let torch = matches!(&*op.domain, "aten" | "prim" | "_operator" | "operator");
        let name = op.name.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match &*op.name {
            _ if op.is_constant() => Self::Constant,
            _ if op.is_identity() => Self::Identity,
            _ if op.function.is_some() || !(torch || op.opset.is_some()) => Self::Essential,
            "Shape"
            | "Size"
            | "size"
            | "sym_size"
            | "dim"
            | "numel"
            | "sym_numel"
            | "shape"
            | "dtype"
            | "device"
            | "zeros_like"
            | "ones_like"
            | "empty_like"
            | "_assert_tensor_metadata" => Self::Size,
            "QuantizeLinear" | "quantize_per_tensor" | "quantize_per_channel" => Self::Quantize,
            "DequantizeLinear" | "dequantize" => Self::Dequantize,
            "fake_quantize_per_tensor_affine" | "fake_quantize_per_channel_affine" => Self::FakeQuantize,
            "CastLike" => Self::CastLike,
            "Gather" | "embedding" => Self::Lookup,
            _ if has(&["softmax", "matmul", "einsum", "rand", "bernoulli", "multinomial"]) => Self::Essential,
            _ => match op.category {
                Category::Layer | Category::Attention | Category::Normalization | Category::Pool => Self::Essential,
                Category::Control => Self::Essential,
                Category::Custom | Category::Other if !torch => Self::Essential,
                _ => Self::Foldable,
            },
        }
    }
}
