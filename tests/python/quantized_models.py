"""Small float models for onnxruntime's quantizers, and what opscope makes of the results."""

import io
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

MICROSOFT = "com.microsoft"


def normal(*shape, seed=0):
    """Each index of the first and last axis has its own spread, so that a scale in the wrong place shows."""
    numbers = np.random.default_rng([seed, *shape])
    first = numbers.uniform(0.5, 2, (shape[0], *[1] * (len(shape) - 1)))
    return (numbers.normal(0.02, 0.1, shape) * first * numbers.uniform(0.5, 2, shape[-1])).astype("f4")


def graph_of(nodes, inputs, weights, outputs=("y",), opset=21):
    """`inputs` maps names to example arrays, and `weights` to arrays."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    for index, node in enumerate(nodes):
        node.name = node.name or f"{node.op_type}_{index}"
    graph = helper.make_graph(nodes, "test", declared, results, stored)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def arrays_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def run(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


class Examples(quantization.CalibrationDataReader):
    def __init__(self, *examples):
        self.examples, self.rest = examples, iter(examples)

    def get_next(self):
        return next(self.rest, None)

    def __iter__(self):
        return iter(self.examples)


def snr(old, new):
    old = old.astype("f8")
    return 10 * np.log10(np.sum(old**2) / np.sum((new - old) ** 2))


class Pair:
    """A float model and its quantized form, as files."""

    def __init__(self, opscope, folder):
        self.opscope, self.old, self.new = opscope, folder / "float.onnx", folder / "quantized.onnx"

    def save(self, old, new=None):
        onnx.save(old, self.old)
        if new is not None:
            onnx.save(new, self.new)

    def dequantized(self, name):
        done = self.opscope("weights", self.new, name, "--dequantize", "-o", "-")
        return np.load(io.BytesIO(done.stdout_bytes))

    def diff(self):
        return json.loads(self.opscope("diff", self.old, self.new, "--json", status=1).stdout)

    def assert_decodes(self, expected):
        """`expected` maps each float weight that was quantized to its real values, in the same shape."""
        floats, report = arrays_of(onnx.load(self.old)), self.diff()
        weights = [change for change in report["changes"] if change["what"] == "weight"]
        assert report["warnings"] == []
        assert {(change["kind"], change["subject"]) for change in weights} == {("changed", name) for name in expected}
        for change in weights:
            name = change["subject"]
            assert change["snr_db"] == pytest.approx(snr(floats[name], expected[name]), abs=0.05), name
            ours = self.dequantized(change.get("new_name", name))
            # The file may hold a matrix the other way round.
            forms = [ours, ours.T] if ours.ndim == 2 else [ours]
            same_shape = [form for form in forms if form.shape == expected[name].shape[-ours.ndim :]]
            assert any(np.allclose(form, expected[name], rtol=1e-3, atol=1e-5) for form in same_shape), name
        findings = json.loads(self.opscope("check", self.new, "--json").stdout)
        assert findings["error_count"] == 0

    def assert_no_figure(self, name, reason):
        report = self.diff()
        [change] = [change for change in report["changes"] if change["subject"] == name]
        assert "snr_db" not in change
        assert "no noise figure" in change["message"]
        assert reason in change["message"]
        assert reason in report["warnings"][0]
