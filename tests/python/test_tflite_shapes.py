"""The shape rule of each TFLite operator, against the interpreter where it has a kernel."""

import copy
import json
import random
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from shape_checks import verdict
from tflite_files import OPERATORS, File, Graph, inferred, real_types, run, table, type_code

SAME, VALID = 0, 1
SIZES = (4, 12, 18, 6, 5)


class X:
    """An input, whose lengths of -1 get those of SIZES."""

    def __init__(self, *shape, dtype="float32"):
        self.shape, self.dtype = shape, dtype


class State(X):
    """A variable tensor."""


def W(*shape):
    return np.ones(shape, "float32")


def case(name, *inputs, gives="float32", options=None, macs=0, want=None, custom=None, **fields):
    """`want` has the shapes of an operator that the interpreter cannot run."""
    return name, inputs, gives.split(), table(options + "Options", **fields) if options else None, macs, want, custom


def lstm(inputs, cells, projected=None, coupled=False):
    """The seventeen weights of one direction."""
    width = projected or cells
    first = None if coupled else True
    gates = [first and W(cells, inputs), *[W(cells, inputs)] * 3, first and W(cells, width), *[W(cells, width)] * 3]
    return [*gates, None, None, None, first and W(cells), *[W(cells)] * 3, projected and W(projected, cells), None]


IMAGE, MATRIX, ROWS = X(-1, -1, -1, 4), X(-1, -1), X(-1, 6)
WHOLE, TRUTHS = X(-1, -1, dtype="int32"), X(-1, -1, dtype="bool")
STEP = {"stride_h": 2, "stride_w": 3}
RNN = [W(5, 6), W(5, 5), W(5)]

UNARY = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1
    ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE MATRIX_DIAG"""
BINARY = "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW SQUARED_DIFFERENCE"
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD"


def strided(begin, end, strides, **masks):
    return case("STRIDED_SLICE", IMAGE, begin, end, strides, options="StridedSlice", **masks)


CASES = [
    *[case(name, MATRIX) for name in UNARY.split()],
    *[case(name, X(-1, -1, 1), W(3)) for name in BINARY.split()],
    *[case(name, X(-1, -1, 1), W(3), options=name.title()) for name in ("ADD", "SUB", "MUL", "DIV")],
    *[case(name, X(-1, 1), W(3), gives="bool") for name in COMPARISONS.split()],
    *[
        case(name, IMAGE, [1, -1, 1], options="Reducer", keep_dims=keep)
        for name in REDUCTIONS.split()
        for keep in (False, True)
    ],
    *[case(name, TRUTHS, 0, gives="bool", options="Reducer") for name in ("REDUCE_ANY", "REDUCE_ALL")],
    *[case(name, TRUTHS, TRUTHS, gives="bool") for name in ("LOGICAL_AND", "LOGICAL_OR")],
    *[case(name, WHOLE, [1], gives="int32") for name in ("BITWISE_XOR", "RIGHT_SHIFT")],
    *[case(name, X(-1, 3, dtype="complex64")) for name in ("REAL", "IMAG", "COMPLEX_ABS")],
    case("LOGICAL_NOT", TRUTHS, gives="bool"),
    case("PRELU", IMAGE, W(1, 1, 4)),
    case("ATAN2", MATRIX, MATRIX),
    case("ADD_N", MATRIX, MATRIX, MATRIX),
    case("SOFTMAX", MATRIX, options="Softmax", beta=1),
    case("LEAKY_RELU", MATRIX, options="LeakyRelu", alpha=0.1),
    case("L2_NORMALIZATION", IMAGE, options="L2Norm"),
    case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, options="LocalResponseNormalization", radius=1),
    case("CAST", MATRIX, gives="int64"),
    case("DEQUANTIZE", X(-1, 2, dtype="float16")),
    case("FAKE_QUANT", MATRIX, options="FakeQuant", min=-1, max=1, num_bits=8),
    case("BITCAST", MATRIX, gives="uint8"),
    case("BITCAST", X(-1, 2, dtype="int16"), gives="int32"),
    case("BUCKETIZE", MATRIX, gives="int32", options="Bucketize", boundaries=[0, 2]),
    case("CUMSUM", MATRIX, 1, options="Cumsum"),
    case("SELECT", X(-1, dtype="bool"), MATRIX, MATRIX),
    case("SELECT", TRUTHS, MATRIX, MATRIX),
    case("SELECT_V2", X(-1, 1, dtype="bool"), W(3), W(2, 1, 1)),
    case("CONV_2D", IMAGE, W(6, 3, 2, 4), W(6), options="Conv2D", **STEP, macs=4 * 6 * 6 * 6 * 24),
    case(
        "CONV_2D",
        IMAGE,
        W(6, 3, 2, 2),
        W(6),
        options="Conv2D",
        padding=VALID,
        dilation_h_factor=2,
        **STEP,
        macs=4 * 4 * 6 * 6 * 12,
    ),
    case(
        "DEPTHWISE_CONV_2D",
        IMAGE,
        W(1, 3, 2, 8),
        W(8),
        options="DepthwiseConv2D",
        padding=VALID,
        **STEP,
        macs=4 * 5 * 6 * 8 * 6,
    ),
    case(
        "TRANSPOSE_CONV",
        [2, 6, 12, 5],
        W(5, 3, 2, 4),
        X(2, 3, 4, 4),
        W(5),
        options="TransposeConv",
        **STEP,
        macs=96 * 30,
    ),
    case(
        "CONV_3D",
        X(-1, -1, -1, -1, 2),
        W(3, 2, 1, 2, 5),
        options="Conv3D",
        padding=VALID,
        stride_d=4,
        **STEP,
        macs=4 * 3 * 9 * 2 * 5 * 12,
    ),
    case(
        "CONV_3D_TRANSPOSE",
        [1, 2, 4, 6, 5],
        W(1, 2, 3, 5, 4),
        X(1, 2, 2, 2, 4),
        options="Conv3D",
        stride_d=1,
        **STEP,
        macs=32 * 30,
    ),
    *[
        case(name + "_POOL_2D", IMAGE, options="Pool2D", padding=padding, filter_height=5, filter_width=2, **STEP)
        for name in ("MAX", "AVERAGE", "L2")
        for padding in (SAME, VALID)
    ],
    case("RESIZE_BILINEAR", IMAGE, [3, 7], options="ResizeBilinear"),
    case("RESIZE_NEAREST_NEIGHBOR", IMAGE, [3, 7], options="ResizeNearestNeighbor"),
    case("FULLY_CONNECTED", IMAGE, W(3, 4), W(3), options="FullyConnected", keep_num_dims=True, macs=864 * 12),
    case("FULLY_CONNECTED", IMAGE, W(3, 2), None, options="FullyConnected", macs=864 * 12),
    case("FULLY_CONNECTED", ROWS, W(5, 3), options="FullyConnected", macs=8 * 15),
    case("BATCH_MATMUL", X(-1, 1, 3, 2), W(5, 7, 3), options="BatchMatMul", adj_x=True, adj_y=True, macs=20 * 42),
    case("RNN", X(2, 6), *RNN, State(2, 5), options="RNN", macs=2 * 55),
    case("UNIDIRECTIONAL_SEQUENCE_RNN", X(2, -1, 6), *RNN, State(2, 5), options="SequenceRNN", macs=24 * 55),
    *[
        case(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            X(-1, 2, 6),
            *RNN,
            State(2, 5),
            *RNN,
            State(2, 5),
            None,
            None,
            None,
            gives=gives,
            options="BidirectionalSequenceRNN",
            time_major=True,
            merge_outputs=merges,
            macs=8 * 110,
        )
        for merges, gives in [(True, "float32"), (False, "float32 float32")]
    ],
    case("SVDF", X(2, 6), W(8, 6), W(8, 3), W(4), State(2, 24), options="SVDF", rank=2, macs=2 * 72),
    case("LSTM", X(2, 6), *lstm(6, 5, 3), State(2, 3), State(2, 5), options="LSTM", macs=2 * (120 + 60 + 15)),
    case(
        "LSTM",
        X(2, 6),
        State(2, 5),
        W(20, 11),
        W(20),
        State(2, 5),
        gives="float32 " * 4,
        options="LSTM",
        kernel_type=1,
        fused_activation_function=4,
        macs=2 * 220,
    ),
    case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        X(2, -1, 6),
        *lstm(6, 5, coupled=True),
        State(2, 5),
        State(2, 5),
        options="UnidirectionalSequenceLSTM",
        macs=24 * 165,
    ),
    case(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        X(-1, 2, 6),
        *lstm(6, 5, 3),
        *lstm(6, 5, 3),
        State(2, 3),
        State(2, 5),
        State(2, 3),
        State(2, 5),
        *[None] * 9,
        gives="float32 float32",
        options="BidirectionalSequenceLSTM",
        macs=8 * 2 * 195,
    ),
    case("RESHAPE", IMAGE, [2, -1, 2]),
    case("RESHAPE", ROWS, options="Reshape", new_shape=[-1, 3]),
    case("RESHAPE", X(1, 1), options="Reshape", new_shape=[0]),
    case("SQUEEZE", X(-1, 1, 1), options="Squeeze", squeeze_dims=[-1]),
    case("SQUEEZE", X(2, 1, 1), options="Squeeze"),
    case("EXPAND_DIMS", MATRIX, -2),
    case("TRANSPOSE", IMAGE, [3, 0, 2, 1]),
    case("BROADCAST_TO", X(3, 1), [2, 3, 5]),
    case("BROADCAST_ARGS", [3, 1], [2, 1, 5], gives="int32"),
    case("TILE", MATRIX, [2, 3]),
    case("CONCATENATION", MATRIX, ROWS, options="Concatenation", axis=-1),
    case("PACK", MATRIX, MATRIX, options="Pack", values_count=2, axis=-1),
    case("UNPACK", X(-1, 2, -1), gives="float32 float32", options="Unpack", num=2, axis=1),
    case("SPLIT", -2, IMAGE, gives="float32 " * 3, options="Split", num_splits=3),
    case("SPLIT_V", IMAGE, [2, -1, 3], 1, gives="float32 " * 3, options="SplitV", num_splits=3),
    case("PAD", MATRIX, [[1, 2], [0, 3]]),
    case("PADV2", MATRIX, [[1, 2], [0, 3]], 1.0),
    case("MIRROR_PAD", MATRIX, [[1, 2], [0, 3]], options="MirrorPad"),
    case("DILATE", MATRIX, [2, 3], 0.0),
    case("SPACE_TO_DEPTH", IMAGE, options="SpaceToDepth", block_size=3),
    case("DEPTH_TO_SPACE", IMAGE, options="DepthToSpace", block_size=2),
    case("SPACE_TO_BATCH_ND", IMAGE, [2, 5], [[0, 2], [1, 1]]),
    case("BATCH_TO_SPACE_ND", IMAGE, [2, 2], [[0, 2], [1, 0]]),
    case("BATCH_TO_SPACE_ND", X(-1, -1, 3), [2], [[0, 1]]),
    case("REVERSE_V2", MATRIX, [1]),
    case("REVERSE_SEQUENCE", X(2, -1), [1, 2], options="ReverseSequence", seq_dim=1),
    case("MATRIX_SET_DIAG", X(-1, 3, 3), X(-1, 3)),
    case("DYNAMIC_UPDATE_SLICE", MATRIX, W(1, 1), [0, 0]),
    case("SLICE", IMAGE, [1, 2, 0, 1], [-1, 3, -1, 2]),
    case("SLICE", X(5, 5), X(2, dtype="int32"), [2, 3]),
    strided([1, -5], [3, 100], [1, 2]),
    strided([0, 0, 7], [0, 0, 1], [1, -5, -2], begin_mask=3, end_mask=3),
    strided([0, -1, 1], [0, 0, 2], [1, 1, 1], ellipsis_mask=1, shrink_axis_mask=2),
    strided([0, 1, 0, 0], [0, 2, 0, 0], [1] * 4, new_axis_mask=9, shrink_axis_mask=2, ellipsis_mask=4),
    strided([1, 2, 3, 0], [2, 5, 4, 4], [1, 2, 1, 1], offset=True),
    case("GATHER", IMAGE, [[0, 1, 0]], options="Gather", axis=-2),
    case("GATHER", IMAGE, X(-1, 7, dtype="int32"), options="Gather", axis=2, batch_dims=-1),
    case("GATHER_ND", IMAGE, [[[0, 1]]]),
    case("EMBEDDING_LOOKUP", X(-1, dtype="int32"), W(9, 3)),
    case(
        "EMBEDDING_LOOKUP_SPARSE", [1, 2], [[0, 0], [2, 0]], [3, 2], W(2), W(4, 5, 2), options="EmbeddingLookupSparse"
    ),
    case("HASHTABLE_LOOKUP", X(-1, dtype="int32"), [1, 2], W(2, 3), gives="float32 uint8"),
    case("LSH_PROJECTION", W(3, 2), WHOLE, gives="int32", options="LSHProjection", type=1),
    case("LSH_PROJECTION", W(3, 2), WHOLE, gives="int32", options="LSHProjection", type=2),
    case("SCATTER_ND", [[0], [2]], W(2, 3), [5, 3]),
    case("SPARSE_TO_DENSE", [[0, 1]], [2, 3], W(1), 0.0, options="SparseToDense"),
    case("ONE_HOT", WHOLE, 5, 1.0, 0.0, options="OneHot", axis=-1),
    case("ONE_HOT", WHOLE, 5, 1.0, 0.0, options="OneHot", axis=1),
    case("WHERE", TRUTHS, gives="int64"),
    case("UNIQUE", X(-1), gives="float32 int32", options="Unique"),
    case("ARG_MAX", IMAGE, -1, gives="int64", options="ArgMax", output_type=type_code("int64")),
    case("ARG_MIN", IMAGE, [1], gives="int32", options="ArgMin", output_type=type_code("int32")),
    case("TOPK_V2", MATRIX, 3, gives="float32 int32"),
    case("SEGMENT_SUM", X(3, -1), [0, 0, 1]),
    *[case(f"UNSORTED_SEGMENT_{name}", X(2, -1), [0, 1], 5) for name in ("SUM", "PROD", "MAX", "MIN")],
    case("NON_MAX_SUPPRESSION_V4", X(-1, 4), X(-1), 3, 0.5, 0.0, gives="int32 int32"),
    case("NON_MAX_SUPPRESSION_V5", X(-1, 4), X(-1), 3, 0.5, 0.0, 0.0, gives="int32 float32 int32"),
    case("RFFT2D", X(-1, 4, 8), [4, 16], gives="complex64"),
    case(
        "REDUCE_WINDOW", X(9, 11), 0.0, *np.int64([[2, 3], [2, 1], [1, 2]]), options="ReduceWindow", reduce_function=1
    ),
    case("SHAPE", IMAGE, gives="int32", options="Shape", out_type=type_code("int32")),
    case("RANK", IMAGE, gives="int32"),
    case("FILL", [2, 3], 1.0),
    case("RANGE", 2, 11, 4, gives="int32"),
    case("RANDOM_UNIFORM", [2, 3], options="Random"),
    case("RANDOM_STANDARD_NORMAL", [2, 3], options="Random"),
    case("MULTINOMIAL", MATRIX, 3, gives="int64", options="Random"),
    *[case("STABLEHLO_" + name, MATRIX, MATRIX) for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")],
    *[case("STABLEHLO_" + name, WHOLE, WHOLE, gives="int32") for name in ("AND", "SHIFT_LEFT")],
    case(
        "STABLEHLO_PAD",
        MATRIX,
        0.0,
        options="StablehloPad",
        edge_padding_low=[1, -1],
        edge_padding_high=[0, 2],
        interior_padding=[2, 0],
    ),
    case(
        "STABLEHLO_GATHER",
        X(3, 4, 2),
        X(-1, 3, 2, dtype="int64"),
        options="StablehloGather",
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[1, 0],
        index_vector_dim=2,
        slice_sizes=[1, 2, 2],
    ),
    case(
        "TFLite_Detection_PostProcess",
        X(1, 6, 4),
        X(1, 6, 3),
        W(6, 4),
        gives="float32 " * 4,
        custom=flexbuffers.Dumps(
            {
                "max_detections": 3,
                "max_classes_per_detection": 1,
                "num_classes": 2,
                "nms_score_threshold": 0.0,
                "nms_iou_threshold": 0.5,
                "y_scale": 1.0,
                "x_scale": 1.0,
                "h_scale": 1.0,
                "w_scale": 1.0,
            }
        ),
    ),
    case(
        "AudioSpectrogram",
        X(40, 2),
        custom=flexbuffers.Dumps({"window_size": 10, "stride": 4, "magnitude_squared": True}),
    ),
    # The interpreter has no kernels for these, so their shapes are worked out from the specification.
    *[
        case("STABLEHLO_" + name, MATRIX, want=[(4, 12)])
        for name in [
            "ABS",
            "CBRT",
            "CONVERT",
            "COSINE",
            "EXPONENTIAL",
            "FLOOR",
            "LOG",
            "LOGISTIC",
            "NEGATE",
            "RSQRT",
            "TANH",
        ]
    ],
    *[
        case("STABLEHLO_" + name, MATRIX, MATRIX, want=[(4, 12)])
        for name in ("DIVIDE", "POWER", "REMAINDER", "SUBTRACT")
    ],
    case("STABLEHLO_OR", WHOLE, WHOLE, gives="int32", want=[(4, 12)]),
    case("STABLEHLO_COMPARE", MATRIX, MATRIX, gives="bool", want=[(4, 12)]),
    case("STABLEHLO_CLAMP", 0.0, MATRIX, 1.0, want=[(4, 12)]),
    case("STABLEHLO_SELECT", TRUTHS, MATRIX, MATRIX, want=[(4, 12)]),
    case("STABLEHLO_TRANSPOSE", IMAGE, options="StablehloTranspose", permutation=[2, 0, 3, 1], want=[(18, 4, 4, 12)]),
    case("STABLEHLO_CONCATENATE", MATRIX, ROWS, options="StablehloConcatenate", dimension=1, want=[(4, 18)]),
    case(
        "STABLEHLO_SLICE",
        X(9, 9),
        options="StablehloSlice",
        start_indices=[1, 0],
        limit_indices=[8, 2],
        strides=[3, 1],
        want=[(3, 2)],
    ),
    case("STABLEHLO_DYNAMIC_SLICE", MATRIX, 0, 0, options="StablehloDynamicSlice", slice_sizes=[2, 3], want=[(2, 3)]),
    case("STABLEHLO_DYNAMIC_UPDATE_SLICE", MATRIX, W(1, 1), 0, 0, want=[(4, 12)]),
    case(
        "STABLEHLO_DOT_GENERAL",
        X(-1, 3, 5),
        X(-1, 7, 3),
        options="StablehloDotGeneral",
        lhs_batching_dimensions=[0],
        rhs_batching_dimensions=[0],
        lhs_contracting_dimensions=[1],
        rhs_contracting_dimensions=[2],
        want=[(4, 5, 7)],
        macs=420,
    ),
    case(
        "STABLEHLO_CONVOLUTION",
        IMAGE,
        W(3, 2, 2, 6),
        options="StablehloConvolution",
        window_strides=[2, 3],
        padding=[1, 1, 0, 0],
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
        feature_group_count=2,
        want=[(4, 6, 6, 6)],
        macs=864 * 12,
    ),
    case(
        "Convolution2DTransposeBias",
        IMAGE,
        W(5, 2, 2, 4),
        W(5),
        custom=struct.pack("<3i", 1, 2, 2),
        want=[(4, 24, 36, 5)],
        macs=3456 * 20,
    ),
]

# These need bodies, resources or strings, or have their shapes stored, so they do not fit the table.
OTHERS = """IF WHILE CALL CALL_ONCE STABLEHLO_WHILE STABLEHLO_CASE STABLEHLO_COMPOSITE STABLEHLO_REDUCE STABLEHLO_SORT
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SCATTER STABLEHLO_RESHAPE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_IOTA
    STABLEHLO_RNG_BIT_GENERATOR VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT
    HASHTABLE_SIZE SKIP_GRAM QUANTIZE DENSIFY CONCAT_EMBEDDINGS"""
UNKNOWABLE = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES", "STABLEHLO_CUSTOM_CALL"}


def operand(graph, given):
    if isinstance(given, State):
        return graph.tensor(given.dtype, given.shape, is_variable=True)
    if isinstance(given, X):
        return graph.input(given.shape, given.dtype)
    return -1 if given is None else graph.constant(given)


def dimensions(file):
    """The sizes of the dynamic lengths, by the names that opscope gives them."""
    inputs = [file.main.stored.tensors[index] for index in file.main.stored.inputs]
    dynamic = [(it.name, axis) for it in inputs for axis, length in enumerate(it.shapeSignature or []) if length < 0]
    return {f"{name}_dim{axis}": SIZES[axis] for name, axis in dynamic}


def info(opscope, file, *flags):
    return json.loads(opscope("info", "-", "--json", *flags, stdin=bytes(file)).stdout)


def agrees(opscope, file, reals=None):
    """Holds the formulas against a run at SIZES, and returns the totals at those sizes."""
    sizes, values = dimensions(file), inferred(opscope, bytes(file))
    reals = reals or real_types(run(bytes(file), SIZES))
    for value, (dtype, shape) in zip(values, reals, strict=True):
        assert dtype is None or verdict(value, dtype, shape, sizes) in ("exact", "named"), (value, shape)
    totals = info(opscope, file, *[f"--dim={name}={size}" for name, size in sizes.items()])
    assert not totals["stopped"] and not totals["warnings"]
    return totals


@pytest.mark.parametrize("given", CASES, ids=lambda given: given[0])
def test_an_operator_has_its_real_shapes(opscope, given):
    name, inputs, gives, options, macs, want, custom = given
    file = File()
    # This kernel wants the rank of its result.
    outputs = [file.main.tensor(shape=[-1] * 4)] if name == "STABLEHLO_GATHER" else gives
    file.main.apply(name, [operand(file.main, it) for it in inputs], outputs, options, custom)
    file.main.returns(*file.main.stored.operators[0].outputs)
    totals = agrees(opscope, file, want and list(zip(gives, want, strict=True)))
    assert totals["macs"] == macs
    assert any(it["depends_on_data"] for it in totals["dimensions"]) == (name in ("WHERE", "UNIQUE"))
    opscope("check", "-", stdin=bytes(file))


@pytest.mark.parametrize("seed", range(8))
def test_no_rule_crashes_on_wrong_shapes_and_extreme_numbers(opscope, seed):
    dice, file = random.Random(seed), File()

    def number():
        return dice.choice([0, 1, 2, 3, -1, -2, 64, 2**31 - 1, -(2**31)])

    def numbers():
        return [number() for _ in range(dice.randrange(6))]

    def changed(given):
        if dice.random() < 0.7:
            return given
        if isinstance(given, X | np.ndarray):
            return dice.choice([None, X(*numbers())])
        return np.int32(dice.choice([numbers(), [number() for _ in range(np.size(given))]]))

    for name, inputs, gives, options, _, _, custom in CASES * 3:
        options = copy.copy(options)
        for field, value in vars(options).items() if options else ():
            is_enum = any(
                word in field.lower() for word in ("type", "function", "padding", "format", "mode", "combiner")
            )
            if dice.random() < 0.3 and (isinstance(value, list) or (type(value) is int and not is_enum)):
                setattr(options, field, numbers() if isinstance(value, list) else number())
        outputs = gives * dice.choice([1, 1, 1, 1, 0, 2])
        file.main.apply(name, [operand(file.main, changed(it)) for it in inputs], outputs, options, custom)
    assert "cannot run" in opscope("check", "-", "--json", stdin=bytes(file), status=1).stdout


def test_every_builtin_operator_is_known(opscope):
    assert {given[0] for given in CASES} | set(OTHERS.split()) | UNKNOWABLE >= set(OPERATORS)
    file = File()
    for name in OPERATORS:
        file.main.apply(name, [])
    stopped = info(opscope, file)["stopped"]
    assert {stop["op"] for stop in stopped if stop["reason"] == "the operator is unknown"} == UNKNOWABLE
    operators = json.loads(opscope("export", "-", "--format=json", "-o", "-", stdin=bytes(file)).stdout)["operators"]
    assert [it["op"] for it in operators] == list(OPERATORS)
    assert {it["op"] for it in operators if not it.get("inputs") and not it.get("outputs")} <= UNKNOWABLE | {
        "CALL_ONCE"
    }
    assert {it["op"] for it in operators if it.get("category", "other") == "other"} <= UNKNOWABLE


def test_lengths_are_followed_through_arithmetic_on_shapes(opscope):
    file = File()
    graph, whole = file.main, ["int32"]
    x = graph.input([-1, -1, 6])
    shape = graph.apply("SHAPE", [x], whole, table("ShapeOptions", out_type=type_code("int32")))
    bounds = [graph.constant([number]) for number in (0, 1, 1)]
    batch = graph.apply("STRIDED_SLICE", [shape, *bounds], whole, table("StridedSliceOptions", shrink_axis_mask=1))
    rest = graph.apply("SLICE", [shape, graph.constant([1]), graph.constant([-1])], whole)
    width = graph.apply("REDUCE_PROD", [rest, graph.constant([0])], whole, table("ReducerOptions"))
    half = graph.apply("FLOOR_DIV", [width, graph.constant(2)], whole)
    target = graph.apply("PACK", [half, batch, graph.constant(2)], whole, table("PackOptions", values_count=3))
    graph.returns(graph.apply("RESHAPE", [x, target]))
    assert agrees(opscope, file)["outputs"][0]["shape"] == [36, 4, 2]


def test_lengths_are_followed_through_the_product_that_einsum_becomes(opscope):
    file = File()
    graph, whole = file.main, ["int32"]
    x = graph.input([-1, -1, 2, 3])
    shape = graph.apply("SHAPE", [x], whole, table("ShapeOptions", out_type=type_code("int32")))
    target = graph.apply("UNSORTED_SEGMENT_PROD", [shape, graph.constant([0, 1, 1, 2]), graph.constant(3)], whole)
    graph.returns(graph.apply("RESHAPE", [x, target]))
    assert agrees(opscope, file)["outputs"][0]["shape"] == [4, 24, 3]


def dense(graph, x, outputs=6):
    return graph.apply("FULLY_CONNECTED", [x, graph.constant(W(outputs, 6))], options=table("FullyConnectedOptions"))


def layer(file, name, count=1):
    graph = Graph(file, name)
    x = graph.input([-1, 6])
    for _ in range(count):
        x = dense(graph, x)
    return graph.returns(x).index


@pytest.mark.parametrize("name", ["WHILE", "STABLEHLO_WHILE"])
def test_a_loop_that_counts_has_an_exact_cost(opscope, name):
    file = File()
    test, body = Graph(file, "test"), Graph(file, "body")
    (counter, _), (before, x) = ([graph.input([], "int32"), graph.input([-1, 6])] for graph in (test, body))
    test.returns(test.apply("LESS", [counter, test.constant(7)], ["bool"]))
    body.returns(body.apply("ADD", [before, body.constant(2)], ["int32"], table("AddOptions")), dense(body, x))
    options = table("WhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    inputs = [file.main.constant(0), file.main.input([-1, 6])]
    file.main.returns(*file.main.apply("WHILE", inputs, ["int32", "float32"], options))
    assert run(bytes(file)).get_tensor(file.main.stored.outputs[0]) == 4 * 2
    reals = real_types(run(bytes(file), SIZES))
    if name != "WHILE":
        file.main.stored.operators.clear()
        options = table("StablehloWhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
        file.main.apply(name, inputs, file.main.stored.outputs, options)
    assert agrees(opscope, file, reals)["macs"] == 4 * 4 * 36
    file.main.stored.operators[0].inputs[0] = file.main.input([], "int32")
    assert "iterations" in info(opscope, file)["formulas"]["macs"]["known"]


@pytest.mark.parametrize("name", ["IF", "STABLEHLO_CASE"])
def test_the_dearer_branch_counts(opscope, name):
    file = File()
    cheap, dear = layer(file, "cheap"), layer(file, "dear", 3)
    options, dtype = {
        "IF": (table("IfOptions", then_subgraph_index=cheap, else_subgraph_index=dear), "bool"),
        "STABLEHLO_CASE": (table("StablehloCaseOptions", branch_subgraph_indices=[cheap, dear, cheap]), "int32"),
    }[name]
    file.main.returns(file.main.apply(name, [file.main.input([], dtype), file.main.input([-1, 6])], options=options))
    assert agrees(opscope, file, [("float32", (4, 6))])["macs"] == 3 * 4 * 36


def test_a_subgraph_that_is_used_twice_has_its_shapes_twice_and_its_weights_once(opscope):
    file = File()
    options = table("StableHLOCompositeOptions", name="my.dense", decomposition_subgraph_index=layer(file, "shared"))
    options.compositeAttributes = list(flexbuffers.Dumps({"epsilon": 0.5}))
    inputs = [file.main.input([-1, 6]), file.main.input([1, 6])]
    file.main.returns(*[file.main.apply("STABLEHLO_COMPOSITE", [x], options=options) for x in inputs])
    totals = agrees(opscope, file)
    assert (totals["macs"], totals["parameters"], totals["entries"]) == (5 * 36, 36, [])
    node = json.loads(opscope("export", "-", "--format=json", "-o", "-", stdin=bytes(file)).stdout)["nodes"][0]
    assert (node["attributes"]["name"], node["attributes"]["epsilon"]) == ("my.dense", 0.5)


def test_operators_that_apply_a_subgraph_to_elements(opscope):
    file = File()
    graph, body = file.main, Graph(file, "sum")
    body.returns(body.apply("STABLEHLO_ADD", [body.input([], has_rank=True), body.input([], has_rank=True)]))
    x, zero = graph.input([9, 11]), graph.constant(0.0)
    window = {"window_dimensions": [2, 3], "window_strides": [2, 1], "base_dilations": [2, 1]}
    window |= {"window_dilations": [1, 2], "padding": [1, 0, 2, 2], "body_subgraph_index": body.index}
    y = graph.apply("STABLEHLO_REDUCE_WINDOW", [x, zero], options=table("StablehloReduceWindowOptions", **window))
    graph.returns(y)
    assert agrees(opscope, file)["outputs"][0]["shape"] == [9, 11]
    options = table("StablehloReduceOptions", dimensions=[0], body_subgraph_index=body.index)
    graph.returns(graph.apply("STABLEHLO_REDUCE", [y, zero], options=options))
    assert agrees(opscope, file, [("float32", (9, 11)), ("float32", (11,))])["macs"] == 0
    rows = json.loads(opscope("info", "-", "--nodes", "--json", stdin=bytes(file)).stdout)["nodes"]
    assert [row["outputs"][0]["shape"] for row in rows if row["graph"]] == [[], []]


def test_stablehlo_operators_whose_shapes_are_stored_or_kept(opscope):
    file = File()
    graph, body = file.main, Graph(file, "first")
    first, _ = body.input([], has_rank=True), body.input([], has_rank=True)
    body.returns(first)
    x, state = graph.input([-1, 6], name="x"), graph.input([2], "uint64")
    graph.apply("STABLEHLO_IOTA", [], [graph.tensor(shape=[2, 3])])
    graph.apply("STABLEHLO_RESHAPE", [graph.constant(W(6))], [graph.tensor(shape=[3, 2])])
    graph.apply("STABLEHLO_BROADCAST_IN_DIM", [graph.constant(W(6))], [graph.tensor(shape=[5, 6])])
    graph.apply("STABLEHLO_RNG_BIT_GENERATOR", [state], ["uint64", graph.tensor("uint32", [7])])
    graph.apply("STABLEHLO_SORT", [x], options=table("StablehloSortOptions", comparator_subgraph_index=body.index))
    options = table("StablehloScatterOptions", update_computation_subgraph_index=body.index)
    graph.apply("STABLEHLO_SCATTER", [x, graph.constant([[0]]), graph.constant(W(1, 6))], options=options)
    graph.apply("CALL", [x], options=table("CallOptions", subgraph=layer(file, "called")))
    shapes = [value["shape"] for value in inferred(opscope, bytes(file), "--input-shape", "x=4,6")]
    assert shapes == [[2, 3], [3, 2], [5, 6], [2], [7], [4, 6], [4, 6], [4, 6]]


def test_resource_variables_and_tables(opscope):
    file = File()
    graph, first = file.main, Graph(file, "initialize")
    variable = table("VarHandleOptions", container="", shared_name="total")
    keys = table("HashtableOptions", table_id=1, key_dtype=type_code("int64"), value_dtype=type_code("string"))
    first.apply("ASSIGN_VARIABLE", [first.apply("VAR_HANDLE", [], ["resource"], variable), first.constant(W(1, 6))], [])
    words = first.constant(np.frombuffer(struct.pack("<3i", 1, 12, 14) + b"hi", "u1"), "string", [1])
    first.apply(
        "HASHTABLE_IMPORT", [first.apply("HASHTABLE", [], ["resource"], keys), first.constant(np.int64([1])), words], []
    )
    graph.apply("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=first.index))
    handle = graph.apply("VAR_HANDLE", [], ["resource"], variable)
    total = dense(graph, graph.apply("READ_VARIABLE", [handle], [graph.tensor(shape=[1, 6])]))
    graph.apply("ASSIGN_VARIABLE", [handle, total], [])
    lookup = graph.apply("HASHTABLE", [], ["resource"], keys)
    found = graph.apply(
        "HASHTABLE_FIND",
        [
            lookup,
            graph.input([-1], "int64"),
            graph.constant(np.frombuffer(struct.pack("<3i", 1, 12, 12), "u1"), "string", [1]),
        ],
        ["string"],
    )
    graph.returns(found, graph.apply("HASHTABLE_SIZE", [lookup], ["int64"]))
    assert agrees(opscope, file)["macs"] == 36
    assert not json.loads(opscope("check", "-", "--json", stdin=bytes(file)).stdout)["findings"]
    picture = opscope("export", "-", "--depth=1", "--format=svg", "-o", "-", stdin=bytes(file)).stdout
    assert "READ_VARIABLE" in picture and "CALL_ONCE" not in picture and "VAR_HANDLE" not in picture


def test_an_unknown_operator_stops_only_what_depends_on_it(opscope):
    file = File()
    x = file.main.input([2, 6], name="x")
    shaped = file.main.apply("Mystery", [x], [file.main.tensor(shape=[2, 6])])
    file.main.returns(dense(file.main, shaped), dense(file.main, x))
    totals = info(opscope, file)
    assert (totals["macs"], totals["formulas"]["macs"]) == (None, {"known": 144, "left_out": 1})
    resized = info(opscope, file, "--input-shape", "x=5,6")
    assert [output["shape"] for output in resized["outputs"]] == [[None, 6], [5, 6]]
    assert (resized["macs"], [stop["op"] for stop in resized["stopped"]]) == (None, ["Mystery"])


def test_the_one_that_is_stored_for_a_dynamic_length_is_never_shown(opscope):
    file = File()
    file.main.returns(file.main.apply("Mystery", [file.main.input([-1, 6])], [file.main.tensor(shape=[-1, 6])]))
    totals = info(opscope, file)
    assert totals["inputs"][0]["shape"] == totals["outputs"][0]["shape"] == [None, 6]


TIED = """TRANSPOSE_CONV CONV_3D_TRANSPOSE SELECT GATHER REVERSE_SEQUENCE SEGMENT_SUM UNSORTED_SEGMENT_SUM SVDF RNN
    UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM"""


@pytest.mark.parametrize("given", [it for it in CASES if it[0] in TIED.split()], ids=lambda given: given[0])
def test_a_longer_input_is_refused_where_the_interpreter_refuses_it(opscope, given):
    name, inputs, gives, options, *_ = given
    free = [(place, axis) for place, it in enumerate(inputs) if type(it) is X for axis in range(len(it.shape))]
    for place, axis in free:
        file = File()
        operands = [operand(file.main, it) for it in inputs]
        for index in file.main.stored.inputs:
            tensor = file.main.stored.tensors[index]
            lengths = enumerate(tensor.shapeSignature or tensor.shape)
            tensor.shape, tensor.shapeSignature = [SIZES[at] if it < 0 else it for at, it in lengths], None
        file.main.stored.tensors[operands[place]].shape[axis] += 1
        file.main.apply(name, operands, gives, options)
        file.main.returns(*file.main.stored.operators[0].outputs)
        try:
            run(bytes(file))
        except (ValueError, RuntimeError):
            assert "cannot run" in opscope("check", "-", stdin=bytes(file), status=1).stdout
            assert "TRANSPOSE" not in name or info(opscope, file)["macs"] is None
        else:
            opscope("check", "-", stdin=bytes(file))
