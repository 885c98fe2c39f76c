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
    Cast,
    CastLike,
    Lookup,
    /// Hidden where it reads no data.
    Foldable,
    /// A TorchScript branch or loop: hidden where it only tests or computes sizes.
    Check,
    /// Never hidden.
    Essential,
}

impl Kind {
    pub fn of(op: &Operator) -> Self {
        let torch = matches!(&*op.domain, "aten" | "prim" | "prims" | "_operator" | "operator" | "math" | "torch");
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
            "len" | "stride" | "sym_stride" | "sym_storage_offset" | "layout" | "type" | "requires_grad" | "__is__"
            | "__isnot__" | "is_cuda" | "is_nested" | "is_floating_point" | "isinstance"
                if torch =>
            {
                Self::Size
            }
            "unchecked_cast" if torch => Self::Identity,
            "type_as" | "expand_as" | "view_as" | "reshape_as" if torch => Self::CastLike,
            "new_zeros" | "new_ones" | "new_empty" if torch => Self::Size,
            "_assert_scalar"
            | "_assert_async"
            | "sym_constrain_range"
            | "sym_constrain_range_for_size"
            | "RaiseException"
            | "warn"
                if torch =>
            {
                Self::Foldable
            }
            "If" | "Loop" if torch => Self::Check,
            "QuantizeLinear" | "quantize_per_tensor" | "quantize_per_channel" => Self::Quantize,
            "DequantizeLinear" | "dequantize" => Self::Dequantize,
            "fake_quantize_per_tensor_affine" | "fake_quantize_per_channel_affine" => Self::FakeQuantize,
            "Cast" | "to" => Self::Cast,
            "CastLike" | "type_as" => Self::CastLike,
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
