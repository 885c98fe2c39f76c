"""`export --format onnx`, judged by onnx and onnxruntime."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

MODELS = sorted((Path(__file__).parents[1] / "fixtures/onnx").glob("*.onnx"))

# Field 999, holding "new".
UNKNOWN_FIELD = b"\xba\x3e\x03new"

BRANCHING = """
<ir_version: 10, opset_import: ["" : 18]>
g (float[N, 64] x, bool c) => (float[] y) {
    h = MatMul(x, w)
    y = If(c) <then_branch = a () => (float[] r) { t = Add(h, b)  r = Relu(t) },
               else_branch = z () => (float[] r) { r = Neg(h) }>
}"""


def branching(scale=1):
    model = onnx.parser.parse_model(BRANCHING)
    weights = scale * np.random.default_rng(0).normal(size=(65, 32)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights[1:], "w"))
    model.graph.node[1].attribute[0].g.initializer.append(numpy_helper.from_array(weights[0], "b"))
    return model


def save_external(model, path, **options):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **options)
    return path


def run(path):
    feeds = {"x": np.ones((2, 64), np.float32), "c": np.array(True)}
    return onnxruntime.InferenceSession(path).run(None, feeds)[0].tolist()


def types(values):
    return {value.name: shape(value) for value in values}


def shape(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_copy_is_the_same_bytes(opscope, tmp_path, path):
    opscope("export", path, "-o", tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnx").read_bytes() == path.read_bytes()


def test_inferred_shapes_are_added_and_nothing_is_lost(opscope, tmp_path):
    model = branching()
    model.graph.output[0].doc_string = "the result"
    for message in model, model.graph, model.graph.node[1], model.graph.output[0]:
        message.MergeFromString(UNKNOWN_FIELD)
    onnx.save(model, source := tmp_path / "source.onnx")
    opscope("export", source, "--infer-shapes", "-o", copy := tmp_path / "copy.onnx")
    onnx.checker.check_model(copy, full_check=True)
    graph = onnx.load(copy).graph
    assert types([*graph.value_info, *graph.output]) == {"h": ["N", 32], "y": ["N", 32]}
    assert types(graph.node[1].attribute[0].g.value_info) == {"t": ["N", 32]}
    assert (graph.output[0].doc_string, copy.read_bytes().count(UNKNOWN_FIELD)) == ("the result", 4)
    assert run(copy) == run(source)


@pytest.mark.parametrize("options", [{"location": "weights.bin"}, {"all_tensors_to_one_file": False}], ids=str)
def test_weight_files_are_carried_along(opscope, tmp_path, options):
    source = save_external(branching(), tmp_path / "in/model.onnx", **options)
    expected, original = run(source), source.read_bytes()
    (tmp_path / "out").mkdir()
    opscope("export", source, "-o", copy := tmp_path / "out/copy.onnx")
    shutil.rmtree(source.parent)
    assert (run(copy), copy.read_bytes()) == (expected, original)


def test_another_models_weight_file_is_left_alone(opscope, tmp_path):
    source = save_external(branching(), tmp_path / "in/model.onnx", location="weights.bin")
    other = save_external(branching(2), tmp_path / "out/other.onnx", location="weights.bin")
    before = run(other)
    opscope("export", source, "-o", copy := tmp_path / "out/copy.onnx")
    assert (run(copy), run(other)) == (run(source), before)
    assert {path.name for path in copy.parent.iterdir()} == {"other.onnx", "weights.bin", "copy.onnx", "copy.onnx.data"}


def test_a_model_cannot_plant_hidden_files(opscope, tmp_path):
    source = save_external(branching(), tmp_path / "in/model.onnx", location=".profile")
    opscope("export", source, "-o", copy := tmp_path / "copy.onnx")
    assert run(copy) == run(source)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "copy.onnx", "copy.onnx.data"}


def test_writing_over_the_input_is_safe(opscope, tmp_path):
    model = save_external(branching(), tmp_path / "model.onnx", location="weights.bin")
    expected = run(model)
    opscope("export", model, "--infer-shapes", "-o", model)
    refusal = opscope("export", model, "--format", "onnx", "-o", tmp_path / "weights.bin", status=2)
    assert "holds the model's weights" in refusal.stderr
    assert run(model) == expected
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "weights.bin"}


def test_a_pipe_cannot_carry_weight_files(opscope, tmp_path):
    model = save_external(branching(), tmp_path / "model.onnx", location="weights.bin")
    assert "weights.bin" in opscope("export", model, "--format", "onnx", "-o", "-").stderr
