"""Inferred shapes and costs against runs of TensorFlow, on graphs that store no shapes."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

raw = tf.raw_ops
IMAGE, MATRIX, SEQUENCE, VOLUME = (2, 12, 10, 4), (6, 4), (2, 5, 4), (2, 6, 6, 8, 3)


def ones(*shape):
    return tf.constant(np.random.default_rng(0).normal(size=shape), tf.float32)


def ints(x):
    return tf.cast(tf.abs(x) * 3, tf.int32) % 3


def quantized(x):
    return raw.QuantizeV2(input=x, min_range=-4.0, max_range=4.0, T=tf.quint8, mode="MIN_FIRST")


def quantized_layer(x):
    (codes, low, high), (kernel, least, most) = quantized(x), quantized(ones(3, 3, 4, 5))
    wide = raw.QuantizedConv2D(
        input=codes, filter=kernel, min_input=low, max_input=high, min_filter=least, max_filter=most,
        strides=[1, 2, 2, 1], padding="SAME",
    )  # fmt: skip
    ends = raw.RequantizationRange(input=wide[0], input_min=wide[1], input_max=wide[2])
    narrow = raw.Requantize(
        input=wide[0], input_min=wide[1], input_max=wide[2], requested_output_min=ends[0],
        requested_output_max=ends[1], out_type=tf.quint8,
    )  # fmt: skip
    active = raw.QuantizedRelu(features=narrow[0], min_features=narrow[1], max_features=narrow[2])
    pooled = raw.QuantizedMaxPool(
        input=active[0], min_input=active[1], max_input=active[2], ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1],
        padding="VALID",
    )  # fmt: skip
    return raw.Dequantize(input=pooled[0], min_range=pooled[1], max_range=pooled[2]), wide[1], pooled[2]


def boxes(x):
    return tf.sigmoid(x), x[:, 0]


def steps(x):
    array = tf.TensorArray(tf.float32, tf.shape(x)[1])
    state = x[:, 0]
    for step in tf.range(tf.shape(x)[1]):
        state = tf.tanh(x[:, step] + state @ ones(4, 4))
        array = array.write(step, state)
    return array.stack(), state


CASES = {
    IMAGE: [
        lambda x: tf.nn.conv2d(x, ones(3, 2, 4, 5), 2, "SAME"),
        lambda x: tf.nn.conv2d(x, ones(3, 3, 4, 5), 1, "VALID", dilations=2),
        lambda x: tf.nn.conv2d(x, ones(3, 3, 2, 6), [1, 2, 1, 1], [[0, 0], [1, 2], [0, 3], [0, 0]]),
        lambda x: tf.nn.atrous_conv2d(x, ones(3, 3, 4, 2), 2, "SAME"),
        lambda x: tf.nn.depthwise_conv2d(x, ones(3, 3, 4, 2), [1, 2, 2, 1], "VALID"),
        lambda x: tf.nn.separable_conv2d(x, ones(3, 3, 4, 1), ones(1, 1, 4, 7), [1, 1, 1, 1], "SAME"),
        lambda x: tf.nn.conv2d_transpose(x, ones(3, 3, 6, 4), [tf.shape(x)[0], 24, 20, 6], 2),
        lambda x: (tf.nn.max_pool2d(x, 3, 2, "SAME"), tf.nn.avg_pool2d(x, [2, 3], [2, 1], "VALID")),
        lambda x: tuple(tf.nn.max_pool_with_argmax(x, 2, 2, "VALID")),
        lambda x: raw.MaxPoolV2(input=x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="VALID"),
        lambda x: tf.nn.dilation2d(x, ones(3, 3, 4), [1, 1, 1, 1], "VALID", "NHWC", [1, 2, 2, 1]),
        lambda x: tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
        lambda x: tf.compat.v1.nn.fused_batch_norm(x, ones(4), ones(4)),
        lambda x: (tf.nn.lrn(x), tf.nn.bias_add(x, ones(4)), tf.nn.bias_add(x, ones(12), "NCHW")),
        lambda x: (tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2)),
        lambda x: tuple(tf.image.resize(x, (7, 9), method) for method in ("bilinear", "nearest", "bicubic", "area")),
        lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2, "lanczos3"),
        lambda x: tf.image.crop_and_resize(x, tf.sigmoid(ones(3, 4)), [0, 1, 0], (5, 6)),
        lambda x: (tf.pad(x, [[0, 0], [1, 2], [3, 0], [0, 0]], "REFLECT"), tf.pad(x, [[1, 0]] * 4, constant_values=1)),
        lambda x: (x[:, 1:-1:2, ::-1], x[..., None, 0], x[0, :, 3:100], tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, 2])),
        lambda x: (tf.reduce_mean(x, [1, 2]), tf.reduce_max(x, -1, True), tf.reduce_sum(x), tf.argmax(x, 1)),
        lambda x: (tf.reduce_any(x > 0, 0), tf.reduce_logsumexp(x, 2), tf.norm(x, axis=-1), *tf.nn.moments(x, [0])),
        lambda x: (tf.transpose(x, [0, 3, 1, 2]), tf.reshape(x, [tf.shape(x)[0], -1]), tf.tile(x, [1, 2, 1, 3])),
        lambda x: (*tf.split(x, 2, 3), *tf.split(x, [3, -1], 1), *tf.unstack(x, num=4, axis=-1)),
        lambda x: (tf.concat([x, x, x], -2), tf.stack([x, x], 2), raw.Concat(concat_dim=1, values=[x, x])),
        lambda x: (tf.roll(x, 1, 1), tf.reverse(x, [1]), tf.cumsum(x, 1), tf.expand_dims(x, -2)),
        lambda x: (tf.fill(tf.shape(x)[:2], 1), tf.zeros_like(x), tf.ones_like(x), tf.range(tf.size(x)), tf.rank(x)),
        lambda x: (tf.zeros(tf.shape_n([x, x[0]])[1]), tf.random.normal(tf.shape(x)), tf.nn.dropout(x, 0.5)),
        lambda x: tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -tf.ones(4), tf.ones(4)),
        lambda x: tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.0),
        quantized_layer,
    ],
    VOLUME: [
        lambda x: tf.nn.conv3d(x, ones(2, 3, 3, 3, 5), [1, 2, 1, 2, 1], "VALID"),
        lambda x: tf.nn.conv3d_transpose(x, ones(2, 2, 2, 5, 3), [tf.shape(x)[0], 12, 12, 16, 5], 2),
        lambda x: (tf.nn.max_pool3d(x, 2, 2, "VALID"), tf.nn.avg_pool3d(x, 3, 2, "SAME")),
    ],
    SEQUENCE: [
        lambda x: (tf.nn.conv1d(x, ones(3, 4, 6), 2, "SAME"), tf.nn.max_pool1d(x, 2, 2, "VALID")),
        lambda x: (x @ ones(4, 3), tf.matmul(x, x, transpose_b=True), tf.tensordot(x, ones(4, 7), 1)),
        lambda x: (tf.einsum("bsd,dhk->bshk", x, ones(4, 2, 3)), tf.einsum("...d,...d->...", x, x)),
        lambda x: (tf.nn.softmax(x, 1), tf.nn.log_softmax(x), tf.nn.gelu(x), tf.nn.silu(x), tf.nn.l2_normalize(x, -1)),
        lambda x: (tf.gather(ones(3, 7), ints(x)), tf.gather(x, ints(x)[:, :2, 0], axis=1, batch_dims=1)),
        lambda x: (tf.one_hot(ints(x), 6), tf.one_hot(ints(x), 6, axis=1), tf.sequence_mask(ints(x)[:, 0, 0], 9)),
        lambda x: (*tf.math.top_k(x, 2), tf.sort(x, 1), tf.argsort(x), tf.reverse_sequence(x, ints(x)[:, 0, 0], 1)),
        lambda x: (tf.linalg.diag(x), tf.linalg.diag(x, k=1), tf.linalg.diag_part(x), tf.linalg.band_part(x, -1, 0)),
        lambda x: (tf.signal.rfft(x, [8]), tf.signal.irfft(tf.signal.rfft(x), [4]), tf.signal.rfft2d(x, [4, 4])),
        lambda x: (tf.where(x > 0, x, 0.0), tf.clip_by_value(x, 0, 1), tf.math.is_nan(x), tf.bitcast(x, tf.uint8)),
        lambda x: (tf.broadcast_to(x[:, :1], tf.shape(x)), tf.repeat(x, 2, 1), tf.add_n([x, x, x])),
        lambda x: (tf.complex(x, x), tf.abs(tf.complex(x, x)), tf.strings.as_string(x), tf.equal(x, ones(4))),
        lambda x: (tf.ensure_shape(x, [None, 5, None]), *tf.identity_n([x, x[0]]), tf.stop_gradient(x)),
        lambda x: tuple(raw.BlockLSTMV2(
            seq_len_max=tf.constant(2, tf.int64), x=x, cs_prev=ones(5, 3), h_prev=ones(5, 3), w=ones(7, 12),
            wci=ones(3), wcf=ones(3), wco=ones(3), b=ones(12),
        )),
        lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x @ ones(4, 2), lambda: x[..., :2]),
        lambda x: tf.switch_case(ints(x)[0, 0, 0], [lambda: x, lambda: x + 1, lambda: x @ ones(4, 4)]),
        lambda x: tf.map_fn(lambda row: row @ ones(4, 3), x),
        steps,
    ],
    MATRIX: [
        lambda x: (tf.matmul(x, x, transpose_a=True), tf.linalg.det(x[:4]), tf.linalg.trace(x[:4])),
        lambda x: (tf.gather_nd(x, [[0, 1], [2, 3]]), tf.scatter_nd([[1], [0]], x[:2], [9, 4])),
        lambda x: (tf.tensor_scatter_nd_update(x, [[0]], x[:1]), tf.math.unsorted_segment_sum(x, ints(x[:, 0]), 3)),
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(ints(x[:, 0]), x),
        lambda x: (tf.random.categorical(x, 3), tf.linspace(0.0, 1.0, 7), tf.searchsorted(x, x[:, :2])),
        lambda x: tuple(raw.NonMaxSuppressionV4(
            boxes=x, scores=x[:, 0], max_output_size=4, iou_threshold=0.5, score_threshold=0.0,
            pad_to_max_output_size=True,
        )),
        lambda x: tuple(tf.image.combined_non_max_suppression(x[None, :, None], x[None], 2, 5)),
        lambda x: raw.Mfcc(spectrogram=raw.AudioSpectrogram(input=tf.tile(x, [50, 1]), window_size=64, stride=9),
                           sample_rate=16000),
        lambda x: tuple(tf.audio.decode_wav(tf.audio.encode_wav(x, 16000), 1, 9)),
        lambda x: tuple(raw.GRUBlockCell(x=x, h_prev=x, w_ru=ones(8, 8), w_c=ones(8, 4), b_ru=ones(8), b_c=ones(4))),
    ],
}  # fmt: skip
DECIDED_BY_DATA = [
    lambda x: (tf.where(x > 0), tf.boolean_mask(x, x[:, 0] > 0), *tf.unique_with_counts(ints(x[:, 0]))),
    lambda x: (tf.image.non_max_suppression(*boxes(x), 3), *tf.dynamic_partition(x, ints(x[:, 0]), 3)),
]


def saved(function, shape, path, form):
    """The graph of a function whose first axis is open, and what it gives."""
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec((None, *shape[1:]), name="x"))
    graph = convert_variables_to_constants_v2(concrete).graph if form == "lowered" else concrete.graph
    definition = graph.as_graph_def()
    for node in [*definition.node, *(node for own in definition.library.function for node in own.node_def)]:
        node.attr.pop("_output_shapes", None)
    path.write_bytes(definition.SerializeToString())
    return [output.op.name for output in graph.outputs], tf.nest.flatten(concrete(ones(*shape)))


@pytest.mark.parametrize(
    ("shape", "function"),
    [(shape, case) for shape, cases in CASES.items() for case in cases],
    ids=lambda given: f"line{given.__code__.co_firstlineno}" if callable(given) else "",
)
def test_shapes_are_those_of_a_run(opscope, tmp_path, shape, function):
    names, results = saved(function, shape, model := tmp_path / "graph.pb", "plain")
    info = opscope.info(model, "--dim", f"x_dim0={shape[0]}")
    outputs = {output["name"]: (output["dtype"], output["shape"]) for output in info["outputs"]}
    assert [outputs[name] for name in names] == [(result.dtype.name, list(result.shape)) for result in results]
    assert info["warnings"] == []


@pytest.mark.parametrize("function", DECIDED_BY_DATA)
def test_a_length_that_data_decides_is_no_number(opscope, tmp_path, function):
    names, results = saved(function, MATRIX, model := tmp_path / "graph.pb", "plain")
    outputs = {output["name"]: output["shape"] for output in opscope.info(model, "--dim", "x_dim0=6")["outputs"]}
    for name, result in zip(names, results, strict=True):
        assert all(
            isinstance(ours, str) or ours == theirs for ours, theirs in zip(outputs[name], result.shape, strict=True)
        )
    assert isinstance(outputs[names[0]][0], str)


@pytest.mark.parametrize("form", ["plain", "lowered"])
@pytest.mark.parametrize(
    ("function", "macs"),
    [
        (steps, 5 * 2 * 4 * 4),
        (lambda x: tf.cond(x[0, 0, 0] > 0, lambda: x @ ones(4, 4), lambda: x @ ones(4, 4) @ ones(4, 4)), 2 * 160),
        (lambda x: tf.switch_case(ints(x)[0, 0, 0], [lambda: x, lambda: x @ ones(4, 4), lambda: -x @ ones(4, 4)]), 160),
        (lambda x: tf.map_fn(lambda row: tf.map_fn(lambda it: it[None] @ ones(4, 3), row), x), 2 * 5 * 12),
    ],
)
def test_both_generations_of_control_flow_cost_the_same(opscope, tmp_path, function, macs, form):
    names, results = saved(function, SEQUENCE, model := tmp_path / "graph.pb", form)
    info = opscope.info(model, "--dim", "x_dim0=2")
    assert (info["macs"], info["warnings"]) == (macs, [])
    assert {it["name"]: it["shape"] for it in info["outputs"]} == {
        name: list(result.shape) for name, result in zip(names, results, strict=True)
    }
    assert not {"Switch", "Merge", "Enter"} & set(info["ops_total"])


def test_channels_first_costs_what_channels_last_does(opscope, tmp_path):
    def network(x, layout):
        x = tf.nn.bias_add(tf.nn.conv2d(x, ones(3, 2, 4, 8), 2, "SAME", layout), ones(8), layout)
        x = tf.compat.v1.nn.fused_batch_norm(x, ones(8), ones(8), data_format=layout)[0]
        x = tf.nn.max_pool2d(
            tf.nn.depthwise_conv2d(x, ones(3, 3, 8, 2), [1] * 4, "SAME", layout), 2, 1, "VALID", layout
        )
        return tf.nn.depth_to_space(x, 2, data_format=layout)

    found = []
    for layout, shape in ("NHWC", IMAGE), ("NCHW", (2, 4, 12, 10)):
        concrete = tf.function(network).get_concrete_function(tf.TensorSpec(shape), layout)
        (model := tmp_path / f"{layout}.pb").write_bytes(concrete.graph.as_graph_def().SerializeToString())
        info = opscope.info(model)
        assert info["outputs"][0]["shape"] == list(concrete.outputs[0].shape)
        found.append(info["macs"])
    assert found == [2 * 6 * 5 * (3 * 2 * 4 * 8 + 3 * 3 * 16)] * 2


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint8])
def test_quantized_weights_decode_as_tensorflow_does(opscope, tmp_path, mode, dtype):
    codes, low, high = tf.quantization.quantize(ones(4, 9), -1.7, 2.3, dtype, mode)

    def layer(x):
        kernel = tf.constant(codes.numpy(), dtype, name="kernel")
        return x @ tf.quantization.dequantize(kernel, float(low), float(high), mode)

    saved(layer, MATRIX, model := tmp_path / "graph.pb", "plain")
    opscope("weights", model, "--dequantize", "-o", tmp_path / "weights.npz")
    want = tf.quantization.dequantize(codes, low, high, mode)
    np.testing.assert_allclose(np.load(tmp_path / "weights.npz")["kernel"], want, atol=1e-5)
    assert opscope.info(model)["parameters"] == 36
