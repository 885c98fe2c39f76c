"""`check`: each planted fault is named, once, and sound models pass."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

INF = np.inf
CAUSAL = np.triu(np.full((4, 4), -INF), 1)
RAMP = np.arange(16.0).reshape(4, 4)


def model(body, opset=18, x="float[4, 4]", **weights):
    text = f'<ir_version: 9, opset_import: ["" : {opset}, "my" : 1]> g ({x} x) => (float[] y) {{ {body} }}'
    proto = onnx.parser.parse_model(text)
    proto.graph.initializer.extend(numpy_helper.from_array(np.float32(a), name) for name, a in weights.items())
    return proto


def findings(opscope, proto, status):
    done = opscope("check", "-", "--json", stdin=proto.SerializeToString(), status=status)
    assert done.stderr == ""
    return json.loads(done.stdout)["findings"]


def only(found, severity, subject, words):
    assert [(f["severity"], f["subject"]) for f in found] == [(severity, subject)], found
    assert words in found[0]["message"]


def spoiled(value):
    array = RAMP.copy()
    array[2, 1] = value
    return array


@pytest.mark.parametrize(
    ("proto", "subject", "words"),
    [
        (model("a = Relu(x) y = Relu(b)"), "b", "nothing defines"),
        (model("a = Add(x, y) y = Relu(a)"), "a", "cycle"),
        (model("a = Rellu(x) y = Rellu(a)"), "a", "no operator of opset 18 (likewise 1 other node)"),
        (model("y = Gelu(x)"), "y", "needs opset 20"),
        (model("y = Relu(x, x)"), "y", "2 inputs"),
        (model("a = Add(x) y = Relu(a)"), "a", "lacks its input B"),
        (model("a = Concat(x, x) y = Relu(a)"), "a", "lacks the attribute 'axis'"),
        (model("y = ReduceMean<axes = [0]>(x)"), "y", "'axes', which it does not take in opset 18"),
        (model("y = LeakyRelu<alpha = 1>(x)"), "y", "needs it as float"),
        (model("a = Sqrt(x) b = Sqrt(a) y = Exp(b)", x="int32[4]"), "a", "'x' is int32"),
        (model("y = Where(x, x, x)"), "y", "must be bool"),
        (model("a = MatMul(x, w) y = MatMul(a, w)", x="float16[4, 4]", w=RAMP), "a", "float16, but 'w' is float32"),
        (model("a = MatMul(x, w) y = MatMul(a, w)", x="float[4, 5]", w=RAMP), "a", "cannot run"),
        (model("y = Relu(x)", x="double[4]"), "y", "stored as float32"),
        (model("a = MatMul(x, w) y = Add(a, w)", w=spoiled(np.nan)), "w", "1 NaN among 16"),
        (model("y = Add(x, w)", w=spoiled(INF)), "w", "1 infinite value"),
        (model("y = Add(x, w)", w=spoiled(-INF)), "w", "1 infinite value"),
        (model("y = MatMul(x, w)", w=CAUSAL), "w", "6 infinite values"),
    ],
)
def test_an_error_is_reported_once_at_its_cause(opscope, proto, subject, words):
    only(findings(opscope, proto, 1), "error", subject, words)


@pytest.mark.parametrize(
    ("proto", "subject", "words"),
    [
        (model("a = Relu(x) b = Neg(a) c = Abs(b) y = Relu(a)"), "c", "1 operator before it"),
        (model("y = Relu(x)", u=RAMP, v=RAMP), "u", "1 other"),
        (model("y = Relu(w)", w=RAMP), "x", "never used"),
        (model("y = my.Op(x)"), "y", "not checked"),
        (model("y = Mul(x, w)", w=-INF), "w", "zero into NaN"),
        (model("y = LayerNormalization(x, w)", opset=13, w=RAMP[0]), "y", "needs opset 17"),
    ],
)
def test_a_warning_does_not_fail(opscope, proto, subject, words):
    only(findings(opscope, proto, 0), "warning", subject, words)


@pytest.mark.parametrize("mask", [-INF, -3.4e38, CAUSAL, CAUSAL + RAMP, [0, 0, -INF, -INF]])
def test_masks_are_no_fault(opscope, mask):
    assert findings(opscope, model("a = Add(x, w) y = Softmax(a)", w=mask), 0) == []


def test_infinite_bounds_are_no_fault(opscope):
    assert findings(opscope, model("y = Clip(x, low, high)", low=-INF, high=INF), 0) == []


def test_a_nan_is_found_in_a_constant_of_a_body(opscope):
    branches = "then_branch = t () => (float[] r) { k = Constant<value = float[2] {1, nan}>() r = Relu(k) }"
    branches += ", else_branch = e () => (float[] s) { s = Constant<value = float[2] {1, 2}>() }"
    only(findings(opscope, model(f"y = If<{branches}>(x)", x="bool"), 1), "error", "k", "NaN")


@pytest.mark.parametrize("literal", ["value_float = nan", "value_floats = [1.0, nan, 2.0, 3.0]"])
def test_a_nan_is_found_in_a_constant_of_plain_numbers(opscope, literal):
    only(findings(opscope, model(f"k = Constant<{literal}>() y = Add(x, k)"), 1), "error", "k", "1 NaN")


def test_short_data_is_the_fault_of_its_weight(opscope):
    proto = model("y = MatMul(x, w)")
    proto.graph.initializer.add(name="w", dims=[4, 4], data_type=TensorProto.FLOAT, raw_data=bytes(60))
    only(findings(opscope, proto, 1), "error", "w", "60 bytes")


def test_a_short_or_missing_weight_file_is_one_error(opscope, tmp_path):
    path, data = tmp_path / "m.onnx", tmp_path / "m.data"
    proto = model("a = MatMul(x, v) y = MatMul(a, w)", v=RAMP, w=RAMP)
    onnx.save(proto, path, save_as_external_data=True, size_threshold=0, location=data.name)
    assert opscope("check", path).stdout == "No faults found\n"
    data.write_bytes(data.read_bytes()[:-1])
    only(json.loads(opscope("check", path, "--json", status=1).stdout)["findings"], "error", "w", "truncated")
    data.unlink()
    only(json.loads(opscope("check", path, "--json", status=1).stdout)["findings"], "error", "v", "m.data")
    assert opscope("check", path, status=1).stdout.endswith("\n1 error, 0 warnings\n")


@pytest.mark.parametrize(
    "name",
    [
        "onnx/control-flow-legacy-opset17.onnx",
        "onnx/functions-overloads.onnx",
        "onnx/lstm-tagger-dynamo-opset20.onnx",
        "onnx/ml-forest.onnx",
        "onnx/mobilenet-ort-optimized.onnx",
        "onnx/nested-loop-if-scan.onnx",
        "onnx/sparse-initializers.onnx",
        "pt2/structured-io-torch216.pt2",
        "netron/hidet_0.6.1_cnn.json",
        "expr/einsum_chain.expr",
    ],
)
def test_sound_models_of_every_format_pass(opscope, fixtures, name):
    assert json.loads(opscope("check", fixtures / name, "--json").stdout)["error_count"] == 0


def test_a_tied_weight_is_used_under_any_of_its_names(opscope, fixtures):
    assert opscope("check", fixtures / "pt2/tied-torch28.pt2").stdout == "No faults found\n"
