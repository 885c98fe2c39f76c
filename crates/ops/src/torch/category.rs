//! The family of each PyTorch operator.

use std::{collections::HashMap, sync::LazyLock};

use opscope_ir::Category::{self, *};

/// Operators by their [`family_name`].
const NAMES: &[(Category, &str)] = &[
    (
        Layer,
        "addbmm addmm addmm_activation addmv addr baddbmm bilinear bmm chain_matmul dot einsum embedding embedding_bag \
         embedding_bag_forward_only ger grouped_mm gru gru_cell inner int_mm kron linalg_matmul linalg_multi_dot \
         linalg_vecdot linear lstm lstm_cell matmul mkldnn_linear mkldnn_rnn_layer mm mv outer rnn_relu rnn_relu_cell \
         rnn_tanh rnn_tanh_cell scaled_grouped_mm scaled_mm tensordot transformer_encoder_layer_fwd trilinear vdot weight_int4pack_mm \
         weight_int8pack_mm",
    ),
    (
        Activation,
        "celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid log_sigmoid_forward \
         log_softmax mish prelu prelu_kernel relu relu6 rrelu rrelu_with_noise safe_softmax selu sigmoid silu softmax \
         masked_softmax softplus softshrink tanh threshold",
    ),
    (Normalization, "renorm weight_norm weight_norm_interface embedding_renorm"),
    (Pool, "roi_align ps_roi_align"),
    (
        Reduction,
        "all amax amin aminmax any argmax argmin argsort bincount binary_cross_entropy \
         binary_cross_entropy_with_logits bucketize cdist cdist_forward cosine_similarity count_nonzero cummax cummin \
         cumprod cumsum dist frobenius_norm histc kl_div kthvalue linalg_matrix_norm linalg_norm linalg_vector_norm \
         logcumsumexp logsumexp max mean median min mode nanmean nanmedian nansum nms norm pairwise_distance pdist prod \
         quantile searchsorted sort std std_mean sum topk trace unique unique2 unique_consecutive unique_dim var var_mean",
    ),
    (
        Math,
        "abs absolute acos acosh add addcdiv addcmul allclose and angle arccos arcsin arctan arctan2 asin asinh atan \
         atan2 atanh ceil clamp clamp_max clamp_min clip complex conj conj_physical copysign cos cosh cross deg2rad diff \
         digamma div divide eq equal erf erfc erfinv exp exp2 expm1 float_power floor floor_divide floordiv fmax fmin fmod \
         frac ge greater greater_equal gt heaviside hypot iand imag invert inverse ior is isclose isfinite isin isinf isnan \
         isneginf isnot isposinf istft ixor le lerp less less_equal lgamma log log10 log1p log2 logaddexp logit lshift lt \
         maximum minimum mod mul multiply nan_to_num ne neg negative not not_equal or polar pos positive pow rad2deg real \
         reciprocal remainder round rshift rsqrt rsub sgn sign signbit sin sinc sinh sqrt square stft sub subtract \
         sym_ite sym_max sym_min sym_not sym_sqrt sym_sum tan true_divide truediv trunc where xlogy xor",
    ),
    (
        Shape,
        "as_strided atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to dim expand expand_as flatten numel \
         ravel reshape reshape_alias reshape_as shape shape_as_tensor size squeeze stride sym_numel sym_size \
         sym_storage_offset sym_stride unflatten unsafe_view unsqueeze view view_as",
    ),
    (
        Transform,
        "Bool Float FloatImplicit Int IntImplicit NumToTensor ScalarImplicit T adjoint affine_grid_generator alias \
         channel_shuffle clone col2im contiguous convert_element_type copy cpu cuda data detach diag diag_embed diagonal \
         fill flip fliplr flipud gather im2col index index_add index_copy index_fill index_put index_put_impl index_select \
         interpolate item lift_fresh local_scalar_dense mH mT masked_fill masked_scatter masked_select meshgrid moveaxis \
         movedim nonzero nonzero_numpy numpy_T one_hot permute pixel_shuffle pixel_unshuffle resolve_conj resolve_neg roll \
         rot90 scatter scatter_add scatter_reduce swapaxes swapdims sym_float sym_int t take take_along_dim to transpose \
         tril triu type_as unfold unsafe_index view_as_complex view_as_real zero",
    ),
    (
        Tensor,
        "cat chunk column_stack concat concatenate constant_pad_nd dsplit dstack hsplit hstack narrow pack_padded_sequence \
         pad pad_packed_sequence pad_sequence repeat repeat_interleave select select_scatter slice slice_scatter split \
         split_with_sizes stack tensor_split tile unbind unsafe_chunk unsafe_split vsplit vstack",
    ),
    (
        Data,
        "CreateObject DictConstruct GetAttr ListConstruct ListUnpack SetAttr TupleConstruct TupleIndex TupleSlice \
         TupleUnpack append clear contains Delete derive_index device dict dtype extend format get getitem insert \
         is_floating_point items keys layout len list pop range_length reverse set_item str tolist unchecked_cast \
         unwrap_optional update values",
    ),
    (Quantization, "int_repr q_scale q_zero_point choose_qparams choose_qparams_per_tensor"),
    (
        Constant,
        "Constant Uninitialized arange as_tensor bernoulli blackman_window empty empty_like empty_permuted empty_strided \
         eye full full_like hamming_window hann_window linspace logspace multinomial new_empty new_full new_ones new_zeros \
         normal ones ones_like rand rand_like randint randint_like randn randn_like randperm scalar_tensor tensor uniform \
         zeros zeros_like",
    ),
    (
        Control,
        "Enter Exit If Loop Print RaiseException assert_async assert_scalar assert_tensor_metadata fork isinstance \
         sym_constrain_range sym_constrain_range_for_size wait warn",
    ),
    (Custom, "CallFunction CallMethod PythonOp"),
];

/// Parts of names, for families with many spellings. The first that occurs decides.
const PARTS: &[(&str, Category)] = &[
    ("prepack", Quantization),
    ("unpack", Quantization),
    ("quantize_", Quantization),
    ("dequantize", Quantization),
    ("attention", Attention),
    ("conj", Math),
    ("convert_", Transform),
    ("conv", Layer),
    ("linear_", Layer),
    ("embedding_", Layer),
    ("pool", Pool),
    ("dropout", Dropout),
    ("_norm", Normalization),
    ("_loss", Reduction),
    ("_pad", Tensor),
    ("grid_sampler", Transform),
    ("add_", Math),
    ("mul_", Math),
    ("bitwise_", Math),
    ("logical_", Math),
    ("linalg_", Math),
    ("special_", Math),
    ("foreach_", Math),
    ("fft_", Math),
    ("is_", Data),
];

static BY_NAME: LazyLock<HashMap<&str, Category>> = LazyLock::new(|| {
    NAMES.iter().flat_map(|&(category, names)| names.split(' ').map(move |name| (name, category))).collect()
});

/// A name without what marks a private, in-place or copying variant: `relu` for `relu_`, `to` for `_to_copy`.
pub fn family_name(name: &str) -> &str {
    let name = name.trim_matches('_');
    name.strip_suffix("_copy").filter(|&rest| rest != "index").unwrap_or(name)
}

pub fn category(domain: &str, name: &str) -> Category {
    let name = family_name(name);
    let name = name.strip_prefix("quantized_").unwrap_or(name);
    let by_part = || PARTS.iter().find(|(part, _)| name.contains(part)).map(|&(_, category)| category);
    match domain {
        "higher_order" if name.contains("attention") => Attention,
        "higher_order" => Control,
        "transformers" if name == "grouped_mm_fallback" => Layer,
        _ if name.starts_with("upsample_") => Transform,
        "aten"
        | "prim"
        | "prims"
        | "quantized"
        | "_quantized"
        | "quantized_decomposed"
        | "torchvision"
        | "prepacked"
        | "_operator"
        | "math"
        | "torch" => BY_NAME.get(name).copied().or_else(by_part).unwrap_or(Other),
        _ => Custom,
    }
}
