"""Inferred shapes, costs and decoded weights against runs of OpenVINO, on files whose stored shapes are removed."""

import re

import numpy as np
import openvino as ov
import openvino.opset1 as v1
import openvino.opset16 as op
import pytest
from openvino.utils.node_factory import NodeFactory

IMAGE, MATRIX, SEQUENCE = (2, 8, 12, 10), (6, 4), (2, 5, 4)
ONE, NONE = [1, 1], [0, 0]
core = ov.Core()


def ones(*shape):
    return op.constant(np.random.default_rng(0).normal(size=shape).astype(np.float32))


def ints(*numbers):
    return op.constant(np.array(numbers, np.int64))


def length(x, axis):
    return op.gather(op.shape_of(x), ints(axis), 0)


def filled(x, *lengths):
    return op.broadcast(np.float32(0), op.concat([length(x, 0), ints(*lengths)], 0))


def steps(x):
    return op.convert(op.broadcast(length(x, 1), length(x, 0)), "i32")


def recurrent(x, make, gates, states, direction):
    ways = 2 if direction == "bidirectional" else 1
    weights = ones(ways, gates * 3, 4), ones(ways, gates * 3, 3), ones(ways, gates * 3)
    return make(x, *[filled(x, ways, 3)] * states, steps(x), *weights, 3, direction)


def fourth_interpolate(*inputs):
    return NodeFactory("opset4").create("Interpolate", inputs, {"mode": "nearest", "shape_calculation_mode": "scales"})


CASES = {
    IMAGE: [
        lambda x: op.convolution(x, ones(5, 8, 3, 2), [2, 1], [1, 0], [2, 0], [2, 1]),
        lambda x: op.convolution(x, ones(5, 8, 3, 3), [2, 3], NONE, NONE, ONE, "same_lower"),
        lambda x: op.convolution(x, ones(5, 8, 3, 3), ONE, ONE, ONE, ONE, "valid"),
        lambda x: op.group_convolution(x, ones(4, 3, 2, 3, 3), [2, 2], ONE, ONE, ONE),
        lambda x: op.convolution_backprop_data(x, ones(8, 3, 3, 3), [2, 2], None, ONE, ONE, ONE, None, [1, 0]),
        lambda x: op.convolution_backprop_data(x, ones(8, 3, 3, 3), [2, 2], auto_pad="same_upper"),
        lambda x: op.convolution_backprop_data(x, ones(8, 3, 3, 3), [2, 2], ints(24, 20), auto_pad="same_upper"),
        lambda x: op.group_convolution_backprop_data(x, ones(2, 4, 3, 2, 2), [2, 2]),
        lambda x: op.deformable_convolution(x, filled(x, 18, 10, 8), ones(5, 8, 3, 3), ONE, NONE, NONE, ONE),
        lambda x: [op.max_pool(x, [3, 3], ONE, ONE, ONE, [2, 2], way) for way in ("floor", "ceil", "ceil_torch")],
        lambda x: [v1.avg_pool(x, [2, 2], NONE, NONE, [3, 3], True, way) for way in ("floor", "ceil")],
        lambda x: [op.adaptive_avg_pool(x, np.int32([3, 4])), op.adaptive_max_pool(x, np.int32([1, 1]), "i32")],
        lambda x: op.extract_image_patches(x, [3, 2], [2, 2], [1, 2], "valid"),
        lambda x: op.interpolate(x, np.float32([1.5, 0.7]), "nearest", "scales", axes=ints(2, 3)),
        lambda x: op.interpolate(x, ints(7, 9), "linear", "sizes", axes=ints(2, 3)),
        lambda x: fourth_interpolate(x, ints(1, 1), op.constant(np.float32([2, 3])), ints(2, 3)),
        lambda x: v1.interpolate(x, ints(7, 9), {"axes": [2, 3], "mode": "nearest"}),
        lambda x: op.grid_sample(x, filled(x, 3, 5, 2), {}),
        lambda x: [op.mvn(x, ints(2, 3), True, 1e-5, "inside_sqrt"), op.softplus(x)],
        lambda x: [op.lrn(x, ints(1), 1.0, 0.5, 1.0, 3), op.group_normalization(x, ones(8), ones(8), 2, 1e-5)],
        lambda x: [op.prelu(x, ones(8)), op.swish(x), op.clamp(x, 0, 6), op.normalize_l2(x, ints(1), 1e-5, "add")],
        lambda x: op.fake_quantize(x, -np.ones((1, 8, 1, 1), "f"), *np.float32([1, -1, 1]), 256),
        lambda x: [op.depth_to_space(x, "blocks_first", 2), op.space_to_depth(x, "blocks_first", 2)],
        lambda x: op.space_to_batch(x, ints(1, 1, 2, 3), ints(0, 0, 0, 1), ints(0, 0, 2, 1)),
        lambda x: op.batch_to_space(x, ints(1, 1, 2, 1), ints(0, 0, 1, 0), ints(0, 0, 2, 1)),
        lambda x: [op.reorg_yolo(x, [2]), op.region_yolo(x, 4, 3, 1, True, [], 1, 3)],
        lambda x: [op.pad(x, ints(0, 0, 1, -2), ints(0, 1, 3, 0), "constant"), op.tile(x, ints(2, 1))],
        lambda x: [op.reshape(x, ints(0, -1, 5), True), op.transpose(x, ints(0, 2, 3, 1)), op.transpose(x, ints())],
        lambda x: [op.split(x, 1, 4), op.variadic_split(x, -1, ints(3, -1, 2)), op.concat([x, x], -2)],
        lambda x: [op.reduce_mean(x, ints(2, 3), True), op.reduce_l2(x, ints(-1)), op.reduce_max(x, ints())],
        lambda x: op.slice(x, ints(1, -1), ints(2**31 - 1, -100), ints(2, -3), ints(2, 3)),
        lambda x: op.strided_slice(
            x, ints(0, 0, 1, 2), ints(0, 0, 2, 0), ints(1, 1, 1, 2), [0] * 4,
            [0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0],
        ),
        lambda x: [op.rdft(x, ints(2, 3)), op.irdft(op.rdft(x, ints(3), ints(8)), ints(3))],
        lambda x: op.roi_align(x, np.float32([[0, 0, 4, 4]] * 3), np.int32([0, 1, 0]), 2, 3, 1, 1.0, "avg"),
        lambda x: op.prior_box(
            op.gather(op.shape_of(x), ints(2, 3), 0), ints(99, 99),
            {"offset": 0.5, "min_size": [2.0], "max_size": [5.0], "aspect_ratio": [2.0, 1.0], "flip": True},
        ),
    ],
    SEQUENCE: [
        lambda x: [op.matmul(x, ones(3, 4), False, True), op.matmul(x, x, True, False)],
        lambda x: op.matmul(x, ones(4), False, False),
        lambda x: [op.einsum([x, ones(4, 2, 3)], "bsd,dhk->bshk"), op.softmax(x, -1), op.cum_sum(x, 1)],
        lambda x: op.scaled_dot_product_attention(x, filled(x, 7, 4), filled(x, 7, 3), causal=True),
        lambda x: recurrent(x, op.lstm_sequence, 4, 2, "bidirectional"),
        lambda x: recurrent(x, op.gru_sequence, 3, 1, "forward"),
        lambda x: [op.gather(x, ints(0, 2), 1), op.gather(x, op.convert(filled(x, 3), "i32"), 2, 1)],
        lambda x: op.gather_nd(x, np.int64([[0, 1], [1, 2]])),
        lambda x: op.gather_elements(x, op.convert(filled(x, 5, 2), "i32"), 2),
        lambda x: [op.topk(x, 2, 1, "max", "value"), op.one_hot(op.convert(x, "i32"), 6, 1.0, 0.0, 1)],
        lambda x: [op.squeeze(op.unsqueeze(x, ints(0, -1)), ints(0)), op.select(op.less(x, ones(4)), x, ones(5, 1))],
        lambda x: op.broadcast(x, ints(3, 1, 1, 1), None, "bidirectional"),
        lambda x: op.broadcast(ones(5), op.shape_of(x), ints(1), "explicit"),
        lambda x: op.broadcast(ones(1), op.scatter_update(op.shape_of(x), ints(1), op.mod(length(x, 1), ints(3)), 0)),
        lambda x: op.range(0, op.squeeze(op.divide(length(x, 1), ints(2)), ints(0)), 1, "f32"),
    ],
    MATRIX: [
        lambda x: op.lstm_cell(x, filled(x, 3), filled(x, 3), ones(12, 4), ones(12, 3), ones(12), 3),
        lambda x: op.gru_cell(x, filled(x, 3), ones(9, 4), ones(9, 3), ones(9), 3),
        lambda x: [op.random_uniform(op.shape_of(x), np.float32(0), np.float32(1), "f32"), op.eye(3, 4, 0, "f32")],
        lambda x: op.detection_output(
            op.tile(x, ints(1, 3)), op.sigmoid(filled(x, 6)), op.sigmoid(ones(1, 2, 12)),
            {"keep_top_k": [5], "nms_threshold": 0.5, "normalized": True},
        ),
    ],
}  # fmt: skip


def saved(build, shape, path):
    """Gives the results of a run. The first axis is open, and only parameters keep their shapes."""
    x = op.parameter([-1, *shape[1:]], name="x")
    nodes = made if isinstance(made := build(x), list) else [made]
    model = ov.Model([output for node in nodes for output in node.outputs()], [x])
    ov.save_model(model, path, compress_to_fp16=False)
    path.write_text(re.sub(r"<dim>.*?</dim>", "", path.read_text()))
    model.reshape(shape)
    return list(core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(np.ones(shape, "f")).values())


@pytest.mark.parametrize(
    ("shape", "build"),
    [(shape, case) for shape, cases in CASES.items() for case in cases],
    ids=lambda given: f"line{given.__code__.co_firstlineno}" if callable(given) else "",
)
def test_shapes_are_those_of_a_run(opscope, tmp_path, shape, build):
    results = saved(build, shape, model := tmp_path / "model.xml")
    info = opscope.info(model, "--dim", f"x_dim0={shape[0]}")
    assert [(it["dtype"], it["shape"]) for it in info["outputs"]] == [(it.dtype.name, list(it.shape)) for it in results]
    assert info["warnings"] == []


def codes(kind, *shape):
    """Any bits will do, but for the few that are no number in a float."""
    tensor = ov.Tensor(getattr(ov.Type, kind), ov.Shape(shape))
    stored = tensor.data.view(np.uint8)
    stored[:] = np.random.default_rng(1).integers(*((120, 130) if kind == "f8e8m0" else (0, 120)), stored.shape)
    return op.convert(ov.op.Constant(tensor), "f32")


def grouped(weight):
    return op.reshape(weight, ints(6, 16), False)


WEIGHTS = {
    "u8": lambda: (codes("u8", 6, 16) - codes("u8", 6, 1)) * ones(6, 1),
    "i8": lambda: codes("i8", 6, 16) * ones(16),
    "u4": lambda: grouped((codes("u4", 6, 2, 8) - codes("u4", 6, 2, 1)) * ones(6, 2, 1)),
    "u4 with one zero point": lambda: grouped((codes("u4", 6, 2, 8) - codes("u8", 1)) * ones(6, 2, 1)),
    "i4": lambda: grouped(codes("i4", 6, 2, 8) * ones(6, 2, 1)),
    "u2": lambda: grouped(codes("u2", 6, 2, 8) * ones(6, 2, 1)),
    "u1": lambda: codes("u1", 6, 16) * ones(6, 1),
    "nf4": lambda: grouped(codes("nf4", 6, 2, 8) * ones(6, 2, 1)),
    "mxfp4": lambda: grouped(codes("f4e2m1", 6, 2, 8) * codes("f8e8m0", 6, 2, 1)),
    "f8": lambda: codes("f8e4m3", 6, 16) * ones(6, 1),
    "codebook": lambda: grouped(
        op.gather(codes("f8e4m3", 16), op.convert(codes("u4", 6, 2, 8).input_value(0), "u8"), 0) * ones(6, 2, 1)
    ),
    "levels": lambda: op.fake_quantize(
        codes("u8", 6, 16), *np.float32([0, 255]), ones(6, 1), ones(1, 6, 1).data[0] + 2, 256
    ),
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_compressed_weights_decode_as_openvino_does(opscope, tmp_path, name):
    x, weight = op.parameter([1, 16]), WEIGHTS[name]()
    ov.save_model(ov.Model([op.matmul(x, weight, False, True)], [x]), path := tmp_path / "model.xml", False)
    want = core.compile_model(ov.Model([weight], []), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})({})[0]
    opscope("weights", path, "--dequantize", "-o", tmp_path / "weights.npz")
    np.testing.assert_allclose(max(np.load(tmp_path / "weights.npz").values(), key=np.size), want, rtol=1e-3, atol=1e-5)
    info = opscope.info(path)
    assert (info["parameters"], info["macs"], info["warnings"]) == (96, 96, [])
    opscope("check", path)
