"""onnxruntime's static and dynamic quantizers, against NumPy."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16
from quantized_models import MICROSOFT, Examples, Pair, arrays_of, graph_of, normal, run

IMAGE = {"x": normal(2, 4, 6, 6), "ids": np.array([1, 5])}
WEIGHTS = {
    "conv": normal(4, 4, 3, 3),
    "conv_bias": normal(4),
    "up": normal(4, 4, 1, 1),
    "fc": normal(24, 64),
    "fc_bias": normal(24),
    "square": normal(24, 24),
    "square_bias": normal(24, seed=1),
    "turned": normal(24, 24, seed=1),
    "table": normal(10, 24),
    "product": normal(24, 12),
    "shift": normal(12),
}
# The axis along which each is quantized by channel.
AXES = {"conv": 0, "up": 1, "fc": 0, "square": 1, "turned": 0, "product": 1}
# What each layer with a bias reads. An integer operator gives the bias the product of its two scales.
INPUTS = {"conv": "x", "fc": "c", "square": "d"}


@pytest.fixture
def pair(opscope, tmp_path):
    return Pair(opscope, tmp_path)


def network():
    nodes = [
        make_node("Conv", ["x", "conv", "conv_bias"], ["a"]),
        make_node("ConvTranspose", ["a", "up"], ["b"]),
        make_node("Flatten", ["b"], ["c"]),
        make_node("Gemm", ["c", "fc", "fc_bias"], ["d"], transB=1),
        make_node("Gemm", ["d", "square", "square_bias"], ["e"]),
        make_node("Gemm", ["e", "turned"], ["f"], transB=1),
        make_node("Gather", ["table", "ids"], ["g"]),
        make_node("Add", ["f", "g"], ["h"]),
        make_node("MatMul", ["h", "product"], ["i"]),
        make_node("Add", ["i", "shift"], ["y"]),
    ]
    return graph_of(nodes, IMAGE, WEIGHTS)


def by_names(model, floats, axes=None):
    """The real values of each weight, from the codes, scales and zero points that the quantizer names after it."""
    stored = {name.replace("_Transposed", ""): array.astype("f8") for name, array in arrays_of(model).items()}
    found = {}
    for name, original in floats.items():
        if f"{name}_quantized" not in stored:
            continue
        scale, zero = (
            stored.get(f"{name}_quantized_{part}", stored.get(f"{name}_{part}")) for part in ("scale", "zero_point")
        )
        if scale is None:
            weight = name.removesuffix("_bias")
            scale, zero = stored[f"{INPUTS[weight]}_scale"] * stored[f"{weight}_scale"], np.zeros(1)
        codes, forms = stored[f"{name}_quantized"], []
        for form in [codes, codes.T] if codes.ndim == 2 else [codes]:
            along = [-1 if axis == (axes or {}).get(name, 0) else 1 for axis in range(form.ndim)]
            if form.shape == original.shape:
                forms.append((form - zero.reshape(along)) * scale.reshape(along))
        found[name] = min(forms, key=lambda form: np.abs(form - original).sum())
    return found


STATIC = {
    "default": {},
    "per channel": {"per_channel": True},
    "reduced range": {"reduce_range": True, "per_channel": True},
    "unsigned": {"weight_type": QuantType.QUInt8, "activation_type": QuantType.QUInt8},
    "unsigned per channel": {"weight_type": QuantType.QUInt8, "activation_type": QuantType.QUInt8, "per_channel": True},
    "asymmetric": {"extra_options": {"WeightSymmetric": False, "ActivationSymmetric": True}},
    "forced": {"extra_options": {"ForceQuantizeNoInputCheck": True, "MinimumRealRange": 0.01}},
}
QDQ_ONLY = {
    "16 bits": {"weight_type": QuantType.QInt16, "activation_type": QuantType.QInt16},
    "unsigned 16 bits": {"weight_type": QuantType.QUInt16, "activation_type": QuantType.QUInt16, "per_channel": True},
    "4 bits": {"weight_type": QuantType.QInt4, "per_channel": True},
    "unsigned 4 bits": {"weight_type": QuantType.QUInt4, "activation_type": QuantType.QUInt8},
    "contrib operators": {"per_channel": True, "extra_options": {"UseQDQContribOps": True}},
    "float bias": {"extra_options": {"QuantizeBias": False}},
    "dedicated pairs": {"extra_options": {"DedicatedQDQPair": True, "QDQKeepRemovableActivations": True}},
    "overrides": {"extra_options": {"TensorQuantOverrides": {"square": [{"axis": 1, "quant_type": QuantType.QInt16}]}}},
}


@pytest.mark.parametrize(
    ("form", "options"),
    [pytest.param(QuantFormat.QOperator, options, id=f"operators, {name}") for name, options in STATIC.items()]
    + [pytest.param(QuantFormat.QDQ, options, id=f"QDQ, {name}") for name, options in (STATIC | QDQ_ONLY).items()],
)
def test_static_quantization(pair, form, options):
    pair.save(network())
    quantization.quantize_static(pair.old, pair.new, Examples(IMAGE), quant_format=form, **options)
    expected = by_names(onnx.load(pair.new), WEIGHTS, AXES)
    assert expected.keys() >= {"conv", "fc", "square", "turned", "table", "product", "shift"}
    pair.assert_decodes(expected)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("reduce_range", [False, True])
def test_dynamic_quantization(pair, per_channel, weight_type, reduce_range):
    pair.save(network())
    quantization.quantize_dynamic(pair.old, pair.new, None, per_channel, reduce_range, weight_type)
    expected = by_names(onnx.load(pair.new), WEIGHTS, AXES)
    assert expected.keys() == {"conv", "fc", "square", "turned", "table", "product"}
    pair.assert_decodes(expected)


def test_dynamic_quantization_of_a_weight_on_the_left(pair):
    weights = {"w": normal(12, 24)}
    pair.save(graph_of([make_node("MatMul", ["w", "x"], ["y"])], {"x": normal(24, 3)}, weights))
    quantization.quantize_dynamic(pair.old, pair.new, extra_options={"MatMulConstBOnly": False})
    pair.assert_decodes({"w": by_names(onnx.load(pair.new), weights)["w"]})


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_float8(pair, form):
    weights, x = {"w": normal(24, 12)}, {"x": normal(8, 24)}
    pair.save(graph_of([make_node("MatMul", ["x", "w"], ["y"])], x, weights))
    types = {"weight_type": QuantType.QFLOAT8E4M3FN, "activation_type": QuantType.QFLOAT8E4M3FN}
    method = quantization.CalibrationMethod.Distribution
    quantization.quantize_static(pair.old, pair.new, Examples(x), form, calibrate_method=method, **types)
    pair.assert_decodes({"w": by_names(onnx.load(pair.new), weights)["w"]})


def computed(model, node, inputs):
    """The result of one node, by onnxruntime."""
    part = onnx.ModelProto.FromString(model.SerializeToString())
    part.graph.output.insert(0, onnx.ValueInfoProto(name=node.output[0]))
    return run(part, inputs)[0]


@pytest.mark.parametrize("options", [{}, {"per_channel": True}, {"weight_type": QuantType.QUInt4}], ids=str)
def test_a_weight_that_is_quantized_as_the_model_runs(pair, options):
    x = {"x": normal(8, 24)}
    pair.save(graph_of([make_node("MatMul", ["x", "w"], ["y"])], x, {"w": normal(24, 12)}))
    extra = {"AddQDQPairToWeight": True}
    unsigned = {"activation_type": QuantType.QUInt8}
    quantization.quantize_static(pair.old, pair.new, Examples(x), extra_options=extra, **unsigned, **options)
    model = onnx.load(pair.new)
    [dequantize] = [node for node in model.graph.node if node.name == "w_DequantizeLinear"]
    pair.assert_decodes({"w": computed(model, dequantize, x)})


@pytest.mark.parametrize("code", [TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2])
def test_a_weight_that_is_rounded_to_float8(pair, code):
    x, w = {"x": np.eye(24, dtype="f4")}, normal(24, 12)
    nodes = [make_node("QuantizeLinear", ["w", "s", "z"], ["q"]), make_node("DequantizeLinear", ["q", "s"], ["d"])]
    stored = {"w": w, "s": np.float32(0.001), "z": np.zeros((), onnx.helper.tensor_dtype_to_np_dtype(code))}
    new = graph_of([*nodes, make_node("MatMul", ["x", "d"], ["y"])], x, stored)
    pair.save(graph_of([make_node("MatMul", ["x", "w"], ["y"])], x, {"w": w}), new)
    pair.assert_decodes({"w": run(new, x)[0]})


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("directions", [1, 2])
def test_lstm(pair, per_channel, directions):
    weights = {"W": normal(directions, 32, 6), "R": normal(directions, 32, 8)}
    direction = "forward" if directions == 1 else "bidirectional"
    node = make_node("LSTM", ["x", "W", "R"], ["y"], hidden_size=8, direction=direction)
    pair.save(graph_of([node], {"x": normal(3, 1, 6)}, weights))
    quantization.quantize_dynamic(pair.old, pair.new, per_channel=per_channel)
    stored = arrays_of(onnx.load(pair.new))
    real = {
        name: stored[f"{name}_quantized"].swapaxes(1, 2) * stored[f"{name}_scale"].reshape(directions, -1, 1)
        for name in weights
    }
    pair.assert_decodes(real)


@pytest.mark.parametrize("per_channel", [False, True])
def test_attention_and_embeddings(pair, per_channel):
    tables = {"words": normal(20, 16), "places": normal(8, 16), "segments": normal(2, 16)}
    weights = tables | {"gamma": normal(16), "beta": normal(16, seed=1), "qkv": normal(16, 48), "bias": normal(48)}
    nodes = [
        make_node("EmbedLayerNormalization", ["i", "s", *tables, "gamma", "beta"], ["e", "m"], domain=MICROSOFT),
        make_node("Attention", ["e", "qkv", "bias"], ["y"], num_heads=2, domain=MICROSOFT),
    ]
    model = graph_of(nodes, {"i": np.zeros((1, 4), "i4"), "s": np.zeros((1, 4), "i4")}, weights)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("e", TensorProto.FLOAT, [1, 4, 16]))
    pair.save(model)
    quantization.quantize_dynamic(pair.old, pair.new, per_channel=per_channel)
    expected = by_names(onnx.load(pair.new), weights, {"qkv": 1})
    assert expected.keys() == weights.keys() - {"bias"}
    pair.assert_decodes(expected)


@pytest.mark.parametrize("per_channel", [False, True])
def test_what_the_optimizer_fuses_after_dynamic_quantization(pair, per_channel):
    import onnxruntime

    weights = {"q": normal(16, 16), "k": normal(16, 16, seed=1), "o": normal(16, 8)}
    nodes = [make_node("MatMul", ["x", name], [f"{name}x"]) for name in "qk"]
    nodes += [make_node("Mul", ["qx", "kx"], ["p"]), make_node("MatMul", ["p", "o"], ["y"])]
    pair.save(graph_of(nodes, {"x": normal(2, 16)}, weights))
    plain = pair.new.with_name("plain.onnx")
    quantization.quantize_dynamic(pair.old, plain, per_channel=per_channel)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(pair.new)
    onnxruntime.InferenceSession(plain, options)
    assert pair.opscope.info(pair.new)["ops"].keys() >= {
        f"{MICROSOFT}::{name}" for name in ("MatMulIntegerToFloat", "DynamicQuantizeMatMul")
    }
    pair.assert_decodes(by_names(onnx.load(plain), weights, dict.fromkeys(weights, 1)))


@pytest.mark.parametrize("options", [{}, {"keep_io_types": True}, {"op_block_list": ["Conv"]}], ids=str)
def test_float16_conversion(pair, options):
    new = convert_float_to_float16(network(), **options)
    pair.save(network(), new)
    expected = {name: array for name, array in arrays_of(new).items() if array.dtype == "f2"}
    assert len(expected) >= len(WEIGHTS) - 2
    pair.assert_decodes(expected)


def product_through(nodes, stored):
    x = {"x": normal(2, 24)}
    old = graph_of([make_node("MatMul", ["x", "w"], ["y"])], x, {"w": normal(24, 12)})
    codes = (normal(24, 12) * 100).round().astype("i1")
    return old, graph_of([*nodes, make_node("MatMul", ["x", "d"], ["y"])], x, {"w": codes} | stored)


def test_a_computed_scale_gives_no_figure(pair):
    nodes = [make_node("Exp", ["log"], ["s"]), make_node("DequantizeLinear", ["w", "s"], ["d"])]
    pair.save(*product_through(nodes, {"log": np.float32(-4.6)}))
    pair.assert_no_figure("w", "only known when the model runs")
    [row] = json.loads(pair.opscope("weights", pair.new, "w", "--json").stdout)["weights"]
    assert row["dequantized"]["max"] is None
    assert "only known when" in pair.opscope("weights", pair.new, "--dequantize", "w", "-o", "-", status=2).stderr


def test_codes_that_an_unknown_operator_reads_give_no_figure(pair):
    pair.save(*product_through([make_node("Unpack", ["w"], ["d"], domain="vendor")], {}))
    pair.assert_no_figure("w", "nothing that opscope knows gives their scale")


def test_codes_with_two_meanings_give_no_figure(pair):
    nodes = [make_node("DequantizeLinear", ["w", scale], [out]) for scale, out in ["sd", "te"]]
    pair.save(*product_through(nodes, {"s": np.float32(0.01), "t": np.float32(0.02)}))
    pair.assert_no_figure("w", "different scales")
    pair.save(*product_through(nodes, {"s": np.float32(0.01), "t": np.float32(0.01)}))
    assert any("snr_db" in change for change in pair.diff()["changes"])


def test_scales_that_do_not_fit_are_an_error(pair):
    pair.save(*product_through([make_node("DequantizeLinear", ["w", "s"], ["d"])], {"s": normal(5)}))
    pair.assert_no_figure("w", "do not fit")
    assert "'w' cannot be decoded" in pair.opscope("check", pair.new, status=1).stdout


@pytest.mark.parametrize(("count", "status"), [(3, 0), (5, 1)])
@pytest.mark.parametrize("batch", [4, "batch"])
def test_an_activations_scales_must_fit_too(pair, count, status, batch):
    node = make_node("DequantizeLinear", ["x", "s"], ["y"], axis=1)
    model = graph_of([node], {"x": np.zeros((4, 3), "u1")}, {"s": normal(count)})
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", TensorProto.UINT8, [batch, 3]))
    pair.save(model)
    pair.opscope("check", pair.old, status=status)


def test_statistics_and_show_give_real_values_beside_the_stored_ones(pair):
    stored = {"s": np.float32(0.5), "z": np.int8(-3)}
    old, new = product_through([make_node("DequantizeLinear", ["w", "s", "z"], ["d"])], stored)
    pair.save(old, new)
    codes = numpy_helper.to_array(new.graph.initializer[0])
    real = (codes + 3.0) * 0.5
    [row] = json.loads(pair.opscope("weights", pair.new, "w", "--json").stdout)["weights"]
    assert (row["min"], row["max"], row["quantization"]) == (codes.min(), codes.max(), "scale 0.5, zero point -3")
    figures = [row["dequantized"][key] for key in ("min", "max", "mean", "std")]
    assert figures == pytest.approx([real.min(), real.max(), real.mean(), real.std()])
    assert row["dequantized"]["histogram"] == np.histogram(real, 16)[0].tolist()
    [shown] = json.loads(pair.opscope("show", pair.new, "w", "--json").stdout)["matches"]
    assert shown["quantization"] == row["quantization"]
    assert shown["dequantized"].startswith(f"[[{real[0, 0]}, {real[0, 1]}, ")
    pair.opscope("weights", pair.new, "w", "-o", saved := pair.new.with_name("w.npy"))
    np.testing.assert_array_equal(np.load(saved), codes, strict=True)
