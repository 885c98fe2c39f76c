"""Models that cannot run, or only just: no total looks whole that is not, and `check` names the cause."""

import json
import re

import numpy as np
import onnx
import pytest
from shape_checks import inexact, inferred_values, ones, parse, run

TWO_LAYERS = """g (float[1, 8] x, float[8, 8] w) => (float[1, 2, 4] y)
    <int64[2] same = {1, 8}, int64[3] to = {1, 2, 4}, float[1, 8] b> {
    a = MatMul(x, w)
    b = Reshape(a, same)
    c = Reshape(b, same)
    d = MatMul(c, w)
    y = Reshape(d, to)
}"""


def info(opscope, model, *flags):
    return json.loads(opscope("info", "-", "--json", *flags, stdin=model.SerializeToString()).stdout)


def findings(opscope, model, status=0):
    done = opscope("check", "-", "--json", stdin=model.SerializeToString(), status=status)
    return [finding["message"] for finding in json.loads(done.stdout)["findings"]]


def test_a_total_past_a_conflict_is_partial(opscope):
    assert info(opscope, parse(TWO_LAYERS))["macs"] == 128
    resized = info(opscope, parse(TWO_LAYERS), "--input-shape", "x=4,8")
    assert resized["macs"] is None and resized["activation_bytes"] is None
    assert resized["formulas"]["macs"] == {"known": 256, "left_out": 1}


def test_a_stored_shape_does_not_bridge_a_conflict(opscope):
    summary = info(opscope, parse(TWO_LAYERS.replace("float[1, 8] x", "float[4, 8] x")))
    assert (summary["macs"], summary["activation_bytes"], summary["peak_bytes"]) == (None, None, None)


def test_shares_of_a_partial_total_are_bounds(opscope):
    model = parse(
        """g (float[1, 8] x, float[8, 8] w, float[8, 24] v) => (float[1, 24] y) <float[1, 8] b> {
        ["/first/MatMul"] a = MatMul(x, w)
        ["/experts/Grouped"] b = local.Grouped(a)
        ["/last/MatMul"] y = MatMul(b, v)
    }"""
    )
    assert {row["macs_share"] for row in info(opscope, model)["modules"]} == {None}
    picture = opscope("export", "-", "-o", "-", stdin=model.SerializeToString()).stdout
    assert re.findall(r">([^<>]*\d%)<", picture) == ["≤25%", "≤75%"]


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        ("float[batch, 6] x", "to = Constant<value_ints = [1, 2, 3]>()  y = Reshape(x, to)", ("batch", 1)),
        ("float[batch, n] x, float[12, 2] w", "y = MatMul(x, w)", ("n", 12)),
        ("float[batch, 6] x, float[1, 2] token", "y = Concat<axis = 1>(token, x)", ("batch", 1)),
        ("float[1, 1, h, h] x, float[49, 2] w", "a = Flatten(x)  y = Gemm(a, w)", ("h", 7)),
        ("float[batch, 6] x", "to = Constant<value_ints = [-1, 2, 3]>()  y = Reshape(x, to)", None),
        ("float[h, w] x", "to = Constant<value_ints = [12]>()  y = Reshape(x, to)", None),
        (
            "float[1, 1, h] x, float[3, 2] w",
            "a = MaxPool<kernel_shape = [2], strides = [2]>(x)  y = MatMul(a, w)",
            None,
        ),
    ],
)
def test_a_free_dimension_that_only_one_length_satisfies(opscope, inputs, body, expected):
    found = findings(opscope, parse(f"g ({inputs}) => (float[] y) {{ {body} }}"))
    named = [(name, int(length)) for name, length in re.findall(r"runs only if '(\w+)' is (\d+)", "\n".join(found))]
    assert named == ([expected] if expected else [])


@pytest.mark.parametrize(
    "node",
    [
        "AveragePool<kernel_shape = [7], strides = [7]>(x)",
        "MaxPool<kernel_shape = [6], strides = [2]>(x)",
        "MaxPool<kernel_shape = [8], strides = [2]>(x)",
        'ConvTranspose<auto_pad = "SAME_UPPER", strides = [2]>(x, short)',
        'ConvTranspose<auto_pad = "SAME_LOWER", strides = [3]>(x, long)',
        'ConvTranspose<auto_pad = "SAME_UPPER", strides = [5], output_padding = [1]>(x, long)',
        "ConvTranspose<strides = [2], output_shape = [12]>(x, long)",
        "PRelu(short, x)",
    ],
)
def test_windows_at_their_limits(opscope, node):
    inputs = "float[1, 1, 5] x, float[1, 1, 1] short, float[1, 1, 3] long"
    model = parse(f"g ({inputs}) => (float[] y) {{ y = {node} }}")
    assert inexact(inferred_values(opscope, model), run(model, ones(model, {})), {}) == {}
    assert [found for found in findings(opscope, model) if "never used" not in found] == []


@pytest.mark.parametrize(
    ("inputs", "node", "cause"),
    [
        ("float[1, 4, 3, 8] q, float[1, 2, 9, 6] k, float[1, 2, 9, 8] v", "Attention(q, k, v)", "head size is 8"),
        ("float[1, 1, 5, 5] x, float[1, 1, 3, 3] w", "Conv<kernel_shape = [2, 2]>(x, w)", r"kernel_shape is \[2, 2\]"),
        ("float[2, 3] x", "Softmax<axis = 2>(x)", "no axis 2"),
        ("uint8[4, 3] x, float[5] s", "DequantizeLinear<axis = 0>(x, s)", r"\[5\], but needs \[4\]"),
        ("float[1, 3, 2] x, float[3] s, float[4] b", "InstanceNormalization(x, s, b)", r"B has shape \[4\].*\[3\]"),
        ("float[2, 3] x", 'Gelu<approximate = "fast">(x)', "one of none, tanh"),
        ("float[2, 3] x, float[2] least", "Clip(x, least)", r"min has shape \[2\]"),
        ("float[1, 1, 5] x, float[1, 1, 3] w", 'Conv<auto_pad = "VALID", pads = [1, 1]>(x, w)', "both auto_pad"),
        ("float[1, 1, 5] x, float[1, 1, 3] w", "ConvTranspose<strides = [2], output_shape = [13]>(x, w)", "at most 12"),
        ("float[1, 1, 5] x", "MaxPool<kernel_shape = [2], pads = [0, 2]>(x)", "smaller than the window"),
        ("float[2, 3, 4] x, float[1, 2, 4] w, float[1, 2, 2] r", "RNN(x, w, r)", "no hidden_size"),
        ("float[1, 3, 8] x, float[4] b", "com.microsoft.BiasGelu(x, b)", r"\[4\], but needs \[8\]"),
        ("float[1, 3, 8] x, float[4] g", "com.microsoft.SkipLayerNormalization(x, x, g)", r"gamma has shape \[4\]"),
        ("float[1, 1, 5] x, float[1, 1, 3] w", 'com.microsoft.FusedConv<activation = "Foo">(x, w)', "one of Clip"),
        (
            "float[1, 3, 8] x, float[8, 24] w, float[24] b",
            "com.microsoft.Attention<num_heads = 3>(x, w, b)",
            "divide 8",
        ),
        (
            "float[1, 5, 8] k, float[1, 4, 8] v",
            "com.microsoft.MultiHeadAttention<num_heads = 2>(k, k, v)",
            "length is 5 for the keys, but 4",
        ),
    ],
)
def test_check_names_the_requirement(opscope, inputs, node, cause):
    model = parse(f"g ({inputs}) => (float[] y) {{ y = {node} }}", opset=23)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run(model, ones(model, {}))
    (found,) = findings(opscope, model, status=1)
    assert re.search(cause, found)


def test_a_file_newer_than_the_tables_says_so(opscope):
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=99)
    model.ir_version = 77
    complaints = opscope("info", "-", stdin=model.SerializeToString()).stderr
    assert "IR version 77" in complaints and "opset 99 of ai.onnx" in complaints
    newest = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=21)
    newest.opset_import.append(onnx.helper.make_opsetid("com.microsoft.nchwc", 1000))
    assert opscope("info", "-", stdin=newest.SerializeToString()).stderr == ""


def test_an_edge_out_of_a_nested_repeat_is_that_of_the_instance_drawn(opscope):
    nodes, weights, value = [], [], "x"
    for block in range(7):
        for layer in range(3):
            path = f"blocks.{block}.conv{layer}"
            weights.append(onnx.numpy_helper.from_array(np.ones((8, 8, 3, 3), np.float32), f"{path}.weight"))
            name = f"/blocks.{block}/conv{layer}/Conv"
            nodes.append(onnx.helper.make_node("Conv", [value, f"{path}.weight"], [path], name, pads=[1] * 4))
            value = path
        window = {"kernel_shape": [2, 2], "strides": [2, 2]}
        nodes.append(onnx.helper.make_node("MaxPool", [value], [f"p{block}"], f"/blocks.{block}/MaxPool", **window))
        value = f"p{block}"
    image = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 8, 1024, 1024])
    graph = onnx.helper.make_graph(nodes, "g", [image], [onnx.ValueInfoProto(name=value)], weights)
    content = onnx.helper.make_model(graph).SerializeToString()
    # The composed figure writes a shape only where it changes.
    for flags, labels in ([], 1), (["--depth", 2], 2):
        picture = opscope("export", "-", "-o", "-", *flags, stdin=content).stdout
        assert "from 7" not in picture and "1×8×16×16" not in picture
        assert picture.count("1×8×1024×1024") == labels
