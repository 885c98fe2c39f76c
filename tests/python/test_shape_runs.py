"""Formulas against onnxruntime, for what ONNX's own cases leave out: old opsets, other domains, odd arguments."""

import itertools
import random

import pytest
from shape_checks import inexact, inferred_values, ones, parse, run

SIZES = [
    {"b": 2, "s": 7, "p": 3, "h": 20, "w": 33},
    {"b": 1, "s": 1, "p": 8, "h": 17, "w": 16},
]
IMAGE = "float[b,4,h,w] x"
TOKENS = "float[b,s,16] x"
QUANTIZED = "uint8[b,4,h,w] x, float c, uint8 z"
TREE = (
    "nodes_treeids=[0], nodes_nodeids=[0], nodes_featureids=[0], nodes_values=[0.0], nodes_truenodeids=[0], "
    'nodes_falsenodeids=[0], nodes_modes=["LEAF"]'
)


def ints(name, values):
    return f"{name} = Constant<value=int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


# The opset, the inputs and the operators.
GRAPHS = [
    (7, IMAGE, 'y = Upsample<scales=[1.0, 1.0, 2.0, 1.5], mode="nearest">(x)'),
    (
        9,
        IMAGE,
        "y = Slice<starts=[1, -3], ends=[-2, 1000], axes=[2, 3]>(x) q = Pad<pads=[0,0,1,2,0,0,3,4]>(y)",
    ),
    (
        9,
        IMAGE,
        "y, i = TopK<k=2, axis=1>(x) l, r = Split<axis=1, split=[1, 3]>(x) q = Squeeze<axes=[1]>(l)",
    ),
    (
        9,
        IMAGE,
        "y = ReduceMean<axes=[2], keepdims=0>(x) u = Unsqueeze<axes=[0, 4]>(y) f = Flatten<axis=2>(x)",
    ),
    (
        10,
        IMAGE,
        "k = Constant<value=float[4] {1, 1, 0.5, 0.3333333433}>() y = Resize(x, k)",
    ),
    (
        13,
        IMAGE,
        (
            "d = Shape(x) f = Cast<to=1>(d) k = Constant<value=float[4] {1, 1, 2.5, 0.75}>() m = Mul(f, k) "
            "g = Floor(m) n = Cast<to=7>(g) y = Resize(x, , , n)"
        ),
    ),
    (
        13,
        IMAGE,
        ints("k", [4]) + ints("o", [2]) + ints("e", [4]) + ints("z", [0] * 6) + "d = Shape(x) t = Slice(d, o, e) "
        "n = Neg(t) m = Mod(n, k) a = Concat<axis=0>(z, m) y = Pad(x, a)",
    ),
    (
        21,
        TOKENS,
        (
            "d = Shape<start=1, end=2>(x) one = Constant<value_ints=[1]>() zero = Constant<value_ints=[0]>() "
            "k = Constant<value_ints=[3]>() e = Sub(d, k) y = Slice(x, zero, e, one) q = Slice(x, e, d, one)"
        ),
    ),
    (
        21,
        TOKENS,
        "q = SplitToSequence<axis=1, keepdims=0>(x) y = ConcatFromSequence<axis=0, new_axis=1>(q)",
    ),
    (
        21,
        "float[b,s,16] x, float[16,5] k",
        'y = Einsum<equation="...ij,jk->...ki">(x, k)',
    ),
    (
        21,
        IMAGE + ", float[4,3,3,2] k",
        "y = ConvTranspose<strides=[2,3], output_padding=[1,0], group=2>(x, k)",
    ),
    (
        21,
        IMAGE + ", float[6,4,3,3] k",
        'y = com.microsoft.FusedConv<activation="Relu", strides=[2,2]>(x, k)',
    ),
    (
        21,
        "float[b,3,s,16] x",
        "y = com.microsoft.FusedMatMul<transB=1, transBatchA=1, transBatchB=1>(x, x)",
    ),
    (
        21,
        TOKENS + ", float[16] g",
        "y, , , t = com.microsoft.SkipLayerNormalization(x, x, g, g)",
    ),
    (
        21,
        TOKENS + ", float[16] g",
        "y = SimplifiedLayerNormalization(x, g) q = com.microsoft.BiasGelu(y, g)",
    ),
    (
        21,
        TOKENS + ", float[16,48] k, float[48] c, float[2,b,2,p,8] past",
        "y, present = com.microsoft.Attention<num_heads=2>(x, k, c, , past)",
    ),
    (
        21,
        TOKENS + ", float[b,2,p,8] past",
        "y, k, v = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, , , , past, past)",
    ),
    (
        21,
        "float[1,s,32] x, float[1,s,16] k, float[1,2,p,8] past, int64[1,p] earlier",
        (
            "a = Shape<start=1, end=2>(x) e = Shape<start=1>(earlier) t = Add(a, e) n = Cast<to=6>(t) "
            "one = Constant<value=int32 {1}>() m = Sub(n, one) total = Squeeze(n) y, pk, pv = "
            "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(x, k, k, past, past, m, total)"
        ),
    ),
    (
        21,
        TOKENS + ", uint8[6,1,8] k, float[6] c",
        "y = com.microsoft.MatMulNBits<K=16, N=6, bits=4, block_size=16>(x, k, c)",
    ),
    (
        21,
        "int64[b,s] i, uint8[9,16] k, float[9,2] c",
        "y = com.microsoft.GatherBlockQuantized<block_size=16, bits=4>(k, i, c)",
    ),
    (
        21,
        "int32[b,s] i, float[9,16] k, float[16] g",
        "y, m = com.microsoft.EmbedLayerNormalization(i, , k, k, , g, g, i)",
    ),
    (
        21,
        TOKENS + ", uint8[16,5] k, float c",
        "y = com.microsoft.DynamicQuantizeMatMul(x, k, c)",
    ),
    (
        21,
        TOKENS + ", uint8[1,16,12] k, uint8[1,3,12] r, float[1] c, uint8[1] z",
        "y, last, cell = com.microsoft.DynamicQuantizeLSTM<hidden_size=3>(x, k, r, , , , , , c, z, c, z)",
    ),
    (
        21,
        QUANTIZED,
        (
            "y = com.microsoft.QLinearAdd(x, c, z, x, c, z, c, z) "
            "j = com.microsoft.QLinearConcat<axis=2>(c, z, x, c, z, y, c, z) "
            "a = com.microsoft.QLinearAveragePool<kernel_shape=[2,2], strides=[2,2], channels_last=1>(j, c, z, c, z) "
            "g = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(a, c, z, c, z)"
        ),
    ),
    (
        21,
        "uint8[b,4] x, uint8[5,4] k, float c, uint8 z",
        (
            "y = com.microsoft.QGemm<transB=1>(x, c, z, k, c, z) "
            "q = com.microsoft.QGemm<transB=1>(x, c, z, k, c, z, , c, z)"
        ),
    ),
    (
        21,
        "float[b,2] x, int64[s] i",
        (
            "l, y = ai.onnx.ml.LinearClassifier<coefficients=[1.0,1.0], intercepts=[0.0], classlabels_ints=[0,1]>(x) "
            "r = ai.onnx.ml.LinearRegressor<coefficients=[1.0,1.0,2.0,2.0], targets=2>(x) "
            "f = ai.onnx.ml.FeatureVectorizer<inputdimensions=[2,2]>(x, r) n = ai.onnx.ml.Normalizer(f) "
            "e = ai.onnx.ml.ArrayFeatureExtractor(n, i) o = ai.onnx.ml.OneHotEncoder<cats_int64s=[1,2,3]>(i) "
            'c = ai.onnx.ml.CategoryMapper<cats_int64s=[1], cats_strings=["a"]>(i)'
        ),
    ),
    (
        21,
        "float[b,2] x",
        (
            f'l, y = ai.onnx.ml.TreeEnsembleClassifier<{TREE}, classlabels_strings=["a","b","c"], class_treeids=[0], '
            f"class_nodeids=[0], class_ids=[0], class_weights=[1.0]>(x) r = ai.onnx.ml.TreeEnsembleRegressor<{TREE}, "
            "n_targets=2, target_treeids=[0], target_nodeids=[0], target_ids=[0], target_weights=[1.0]>(x)"
        ),
    ),
    (
        21,
        "float[b,1] x",
        (
            "l, y = ai.onnx.ml.SVMClassifier<classlabels_ints=[0,1,2,3], vectors_per_class=[1,1,1,1], "
            f"support_vectors={[1.0] * 4}, coefficients={[1.0] * 12}, rho={[0.0] * 6}, kernel_params=[1.0,0.0,1.0], "
            'kernel_type="RBF">(x)'
        ),
    ),
    (
        21,
        TOKENS,
        (
            "d = Shape<start=1, end=2>(x) n = Squeeze(d) yes = Constant<value=bool {1}>() "
            "grown, all = Loop(n, yes, x) <body = each (int64 i, bool c, float[?,?,?] a) => "
            "(bool more, float[?,?,?] e, float[?,?,?] f) { more = Identity(c) e = Concat<axis=1>(a, x) f = Relu(x) }>"
        ),
    ),
]


def confirm(opscope, model, sizes=SIZES):
    values = inferred_values(opscope, model)
    for size in sizes:
        assert inexact(values, run(model, ones(model, size)), size) == {}


@pytest.mark.parametrize(("opset", "inputs", "operators"), GRAPHS, ids=range(len(GRAPHS)))
def test_formulas_match_a_run(opscope, opset, inputs, operators):
    confirm(opscope, parse(f"g ({inputs}) => () {{ {operators} }}", opset))


def test_every_kind_of_slice(opscope):
    bounds = [-(2**63), -9, -3, -1, 0, 1, 2, 9, 2**63 - 1]
    # On reversing up to the largest integer, onnxruntime departs from the standard.
    cases = [case for case in itertools.product(bounds, bounds, [-3, -1, 1, 2]) if case[2] > 0 or case[1] < 2**63 - 1]
    operators = ints("axis", [0]) + "".join(
        ints(f"a{i}", [start])
        + ints(f"e{i}", [end])
        + ints(f"k{i}", [step])
        + f"y{i} = Slice(x, a{i}, e{i}, axis, k{i})\n"
        for i, (start, end, step) in enumerate(cases)
    )
    confirm(
        opscope,
        parse(f"g (float[s] x) => () {{ {operators} }}"),
        [{"s": s} for s in (1, 2, 3, 8, 9, 10, 30)],
    )


def test_random_chains_of_windows(opscope):
    pick = random.Random(0)
    operators = ""
    for chain, depth in itertools.product(range(60), range(3)):
        kernel, stride, dilation = (
            pick.randint(1, 4),
            pick.randint(1, 3),
            pick.randint(1, 2),
        )
        pads = f"pads=[{pick.randrange(kernel)}, {pick.randrange(kernel)}], dilations=[{dilation}]"
        window = f"kernel_shape=[{kernel}], strides=[{stride}]"
        source = f"y{chain}_{depth - 1}" if depth else "x"
        call = pick.choice(
            [
                f"MaxPool<{window}, {pads}, ceil_mode={pick.randint(0, 1)}>({source})",
                f"AveragePool<{window}, {pads}, ceil_mode=1>({source})",
                f"Conv<{window}, {pads}>({source}, k{kernel})",
                f'Conv<{window}, auto_pad="SAME_UPPER">({source}, k{kernel})',
                f"ConvTranspose<{window}, {pads}>({source}, k{kernel})",
            ]
        )
        operators += f"y{chain}_{depth} = {call}\n"
    kernels = ", ".join(f"float[1,1,{n}] k{n}" for n in range(1, 5))
    model = parse(f"g (float[1,1,s] x, {kernels}) => () {{ {operators} }}")
    confirm(opscope, model, [{"s": s} for s in range(200, 212)])
