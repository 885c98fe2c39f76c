"""One or more uses of each operator that onnxruntime adds to the standard and can run on a CPU.

An input is a shape, for a float input; an array, for a weight; or None. `outputs` is how many are asked for.
"""

import numpy as np

RANDOM = np.random.default_rng(0)


def f32(*shape):
    return np.asarray(RANDOM.uniform(0.1, 1, shape), np.float32)


def u8(*shape):
    return RANDOM.integers(0, 100, shape).astype(np.uint8)


def i8(*shape):
    return u8(*shape).astype(np.int8)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


SCALE, ZERO = np.array(0.1, np.float32), np.array(3, np.uint8)
Q = [SCALE, ZERO]
X, IMAGE = (2, 3, 16), (1, 16, 6, 6)
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 0]}
HEADS = {"num_heads": 4, "kv_num_heads": 2}
STEP = [(1, 1, 64), (1, 1, 32), (1, 1, 32), (1, 2, 8, 16), (1, 2, 8, 16)]
NGRAMS = {"max_ngram_size": 3, "n_head_per_ngram": 2, "pad_id": 0}
HASHING = [i64([3, 5, 7]), i64([11, 13, 17, 19])]


def case(name, *inputs, outputs=1, macs=0, **attributes):
    return name, list(inputs), outputs, macs, attributes


MICROSOFT = [
    case("Attention", X, f32(16, 48), f32(48), num_heads=2, macs=6 * 16 * 48 + 6 * 3 * 32),
    case("Attention", X, f32(16, 40), f32(40), num_heads=2, qkv_hidden_sizes=[16, 16, 8], macs=3840 + 6 * 3 * 24),
    case("Attention", X, f32(16, 48), f32(48), None, (2, 2, 2, 5, 8), outputs=2, num_heads=2, macs=4608 + 6 * 8 * 32),
    case("QAttention", u8(2, 3, 16), u8(16, 48), f32(48), SCALE, SCALE, num_heads=2, macs=6 * 16 * 48 + 6 * 3 * 32),
    case("MultiHeadAttention", X, (2, 5, 16), (2, 5, 8), num_heads=2, macs=6 * 5 * 24),
    case("MultiHeadAttention", X, X, X, *[None] * 3, *[(2, 2, 4, 8)] * 2, outputs=3, num_heads=2, macs=6 * 7 * 32),
    case("DecoderMaskedMultiHeadAttention", (2, 1, 16), (2, 2, 5, 8), (2, 2, 5, 8), num_heads=2, macs=2 * 5 * 32),
    case("GroupQueryAttention", *STEP, i32([8]), i32(9), outputs=3, macs=9 * 128, **HEADS),
    case("GroupQueryAttention", (1, 3, 128), *[None] * 4, i32([2]), i32(3), outputs=3, macs=9 * 128, **HEADS),
    case("GroupQueryAttention", *STEP, i32([99]), i32(100), outputs=3, macs=8 * 128, sliding_window_cache=1,
         local_window_size=8, **HEADS),
    case("LinearAttention", X, X, X, outputs=2, q_num_heads=2, kv_num_heads=2, update_rule="linear", macs=6 * 64 * 4),
    case("LinearAttention", (2, 3, 32), X, (2, 3, 8), outputs=2, q_num_heads=4, kv_num_heads=2, update_rule="linear",
         macs=6 * 32 * 6),
    case("LinearAttentionGate", X, f32(16), f32(16), X, outputs=2),
    case("GatedDeltaNet", (6, 2, 8), (6, 2, 8), (6, 4, 4), i32([0, 2, 6]), (6, 4), (6, 4), outputs=2, macs=6 * 128 * 3),
    case("GatedDeltaNet", (2, 3, 48), *[None] * 3, (2, 3, 4), (2, 3, 4), (2, 4, 4, 8), outputs=2, macs=6 * 128 * 3),
    case("CausalConvWithState", (2, 4, 5), f32(4, 1, 3), outputs=2, dilation=2, macs=40 * 3),
    case("CausalConvWithState", (2, 5, 4), f32(4, 1, 3), outputs=2, channels_last=1, macs=40 * 3),
    case("VarlenCausalConvWithState", (6, 4), f32(4, 1, 3), i32([0, 2, 6]), None, (2, 4, 2), outputs=2, macs=24 * 3),
    case("NGramHashMapping", i64([[1, 2, 3, 4, 5]]), *HASHING, outputs=2, **NGRAMS),
    case("VarlenNGramHashMapping", i64([1, 2, 3, 4, 5]), *HASHING, i32([0, 2, 5]), outputs=2, **NGRAMS),
    case("AttnLSTM", (3, 2, 4), f32(1, 20, 10), f32(1, 20, 5), *[None] * 5, f32(1, 5, 7), f32(1, 6, 7), f32(1, 7),
         (2, 3, 6), outputs=3, hidden_size=5, macs=None),
    case("DynamicQuantizeLSTM", (3, 2, 4), u8(1, 4, 20), u8(1, 5, 20), *[None] * 5, f32(1), u8(1), f32(1), u8(1),
         outputs=3, hidden_size=5, macs=6 * 180),
    case("RotaryEmbedding", X, i64([[0, 1, 2]] * 2), f32(8, 4), f32(8, 4)),
    case("MRotaryEmbedding", (1, 3, 16), i64([[[0, 1, 2]]] * 3), f32(8, 4), f32(8, 4), num_heads=2,
         mrope_section=[2, 1, 1]),
    case("MoE", (5, 16), (5, 4), f32(4, 24, 16), None, f32(4, 16, 12), k=2, activation_type="swiglu", swiglu_fusion=1,
         macs=10 * 576),
    case("QMoE", (5, 16), (5, 4), u8(4, 32, 8), f32(4, 32), None, u8(4, 16, 8), f32(4, 16), k=2,
         activation_type="swiglu", swiglu_fusion=1, macs=10 * 768),
    case("QMoE", (5, 16), (5, 4), u8(4, 32, 16), f32(4, 32), None, u8(4, 16, 16), f32(4, 16), k=2,
         activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=8, macs=10 * 768),
    case("MoEGroupRouter", X, f32(16), n_group=4, topk_group=2, top_k=2, group_topk=2),
    case("MatMulNBits", X, u8(6, 1, 8), f32(6), K=16, N=6, bits=4, block_size=16, macs=576),
    case("MatMulBnb4", X, u8(48), f32(6), K=16, N=6, block_size=16, quant_type=1, macs=576),
    case("MatMulInteger16", i8(2, 4).astype(np.int16), i8(4, 3).astype(np.int16), macs=24),
    case("MatMulIntegerToFloat", u8(2, 4), u8(4, 3), SCALE, SCALE, macs=24),
    case("DynamicQuantizeMatMul", X, u8(16, 6), SCALE, macs=576),
    case("FusedMatMul", X, (2, 5, 16), transB=1, macs=480),
    case("FusedMatMul", (3, 2, 16), (2, 16, 5), transBatchA=1, macs=480),
    case("TransposeMatMul", (16, 3), (16, 5), transA=1, macs=240),
    case("FusedGemm", (3, 16), f32(5, 16), f32(5), transB=1, activation="Relu", macs=240),
    case("QGemm", u8(3, 16), *Q, u8(16, 5), *Q, macs=240),
    case("QGemm", u8(3, 16), *Q, u8(16, 5), *Q, None, *Q, macs=240),
    case("CDist", (3, 16), (5, 16), metric="euclidean", macs=240),
    case("FusedConv", IMAGE, f32(4, 16, 3, 2), activation="Relu", macs=60 * 96, **WINDOW),
    case("QLinearConv", u8(1, 6, 6, 16), *Q, u8(4, 16, 3, 2), *Q, *Q, channels_last=1, macs=60 * 96, **WINDOW),
    case("ConvTransposeWithDynamicPads", IMAGE, f32(16, 2, 3, 3), i64([1, 0, 2, 1]), strides=[2, 2], macs=576 * 18),
    case("NhwcMaxPool", u8(1, 6, 6, 16), **WINDOW),
    case("MaxpoolWithMask", IMAGE, np.ones(IMAGE, np.int32), **WINDOW),
    case("QLinearAveragePool", u8(*IMAGE), *Q, *Q, **WINDOW),
    case("QLinearGlobalAveragePool", u8(1, 6, 6, 16), *Q, *Q, channels_last=1),
    *(case(name, u8(2, 1), *Q, u8(3), *Q, *Q) for name in ("QLinearAdd", "QLinearMul")),
    *(case(name, u8(2, 3), *Q, *Q) for name in ("QLinearLeakyRelu", "QLinearSigmoid")),
    case("QLinearSoftmax", u8(2, 3), *Q, *Q, opset=13),
    case("QLinearConcat", *Q, u8(2, 3), *Q, u8(2, 4), *Q, axis=1),
    case("QLinearWhere", np.ones((2, 1), bool), u8(3), *Q, u8(1), *Q, *Q),
    case("QuantizeLinear", X, *Q),
    case("DequantizeLinear", u8(2, 3), *Q),
    case("GatherBlockQuantized", u8(5, 16), i64([[1, 2, 3]]), f32(5, 2), block_size=16, bits=4),
    *(case(name, X) for name in ("Gelu", "FastGelu", "QuickGelu", "SampleOp", "ScaledSiLU", "BranchwiseRMSNorm")),
    case("BiasGelu", X, f32(16)),
    case("GatedRMSNorm", X, f32(8), X),
    case("GatedAdd", X, X, (2, 3, 1)),
    case("EngramGate", (2, 3, 4, 8), (2, 3, 4, 8), (2, 3, 8), f32(4, 8), f32(4, 8)),
    case("HyperConnectionPreMix", X, (2, 3)),
    case("HyperConnectionPreMix", X, (2, 3, 4), num_branches=4),
    case("HyperConnectionPostMix", X, (2, 16), (2, 3), (2, 3, 3), macs=96 * 3),
    case("SkipLayerNormalization", X, X, f32(16), f32(16)),
    case("SkipSimplifiedLayerNormalization", X, X, f32(16)),
    case("EmbedLayerNormalization", i32([[1, 2, 3]]), None, f32(5, 8), f32(4, 8), None, f32(8), f32(8), outputs=3),
    case("QEmbedLayerNormalization", i32([[1, 2, 3]]), None, u8(5, 8), u8(4, 8), None, u8(8), u8(8), None, SCALE, SCALE,
         None, SCALE, SCALE, ZERO, ZERO, None, ZERO, ZERO, outputs=2),
    case("WordConvEmbedding", i32([[1, 2, 3, 1]] * 2), f32(6, 1, 2, 3), f32(6), f32(4, 3), macs=None),
    case("NGramRepeatBlock", i64([[1, 2, 1]]), (1, 7), ngram_size=2),
    case("BifurcationDetector", i64([1, 5, 3, 4]), i64([2]), i64(0), i64([1, 5, 3, 4, 2]), outputs=2),
    case("CropAndResize", IMAGE, f32(3, 4), i32([0, 0, 0]), i32([2, 5])),
    case("DynamicTimeWarping", (4, 5)),
    case("ExpandDims", X, i32(-2)),
    case("GatherND", X, i64([[0, 1]])),
    case("GridSample", IMAGE, (1, 3, 4, 2)),
    case("Inverse", np.eye(3, dtype=np.float32)),
    case("MurmurHash3", i32([1, 2, 3]), positive=0),
    case("MurmurHash3", i32([1, 2, 3])),
    case("Pad", X, i64([0, 1, 2, 0, 3, 4])),
    case("Range", i32(1), i32(8), i32(3)),
    case("Tokenizer", np.array(["a b c", "d"]), mark=0, mincharnum=1, pad_value="#", separators=[" "]),
    case("Trilu", X),
    case("UnfoldTensor", X, size=4, step=3),
    case("Unique", (7,), outputs=3),
]  # fmt: skip

BLOCKED = [
    case("ReorderInput", IMAGE),
    case("ReorderInput", (1, 6, 6, 12), channels_last=1),
    case("ReorderInput", (1, 4, 6, 6)),
    case("ReorderOutput", IMAGE, channels=13),
    case("ReorderOutput", IMAGE, channels=13, channels_last=1),
    case("Conv", IMAGE, f32(32, 16, 3, 2), activation="Relu", macs=480 * 96, **WINDOW),
    case("MaxPool", IMAGE, **WINDOW),
    case("AveragePool", IMAGE, **WINDOW),
    case("GlobalMaxPool", IMAGE),
    case("GlobalAveragePool", IMAGE),
    case("Upsample", IMAGE, scales=[1, 1, 2, 3]),
]

CASES = [
    *(("com.microsoft", *entry) for entry in MICROSOFT),
    *(("com.microsoft.nchwc", *entry) for entry in BLOCKED),
    ("", *case("Crop", IMAGE, border=[1, 2, 0, 1])),
]
