"""A use of each TFLite operator, with its inputs, options and cost."""

import struct

import numpy as np
from flatbuffers import flexbuffers
from tflite_files import table, type_code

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
