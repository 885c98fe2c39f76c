"""Weights count wherever they are stored, once, and the same in every place that gives a count."""

import io
import json
import pickletools
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from quantized_models import MICROSOFT, graph_of, normal
from torch_files import pickled, write_archive


def constant(name, array):
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


@pytest.fixture
def count(opscope, tmp_path):
    """The total of a model, once all that give one agree."""

    def count(model):
        onnx.save(model, path := tmp_path / "model.onnx")
        opscope("export", path, "-o", saved := tmp_path / "saved.json")
        info = opscope.info(path)
        nodes = json.loads(opscope("info", path, "--nodes", "--json").stdout)["nodes"]
        totals = {
            "by type": sum(row["parameters"] for row in info["weights_by_dtype"].values()),
            "modules": info["modules"][0]["parameters"],
            "nodes": sum(row["parameters"] for row in nodes),
            "graph JSON": opscope.info(saved)["parameters"],
        }
        assert totals == dict.fromkeys(totals, info["parameters"])
        return info["parameters"]

    return count


def test_constants_count_if_they_are_learned(opscope, tmp_path, count):
    ones = np.ones(4, "f4")
    nodes = [constant("kernel", normal(4, 3, 3, 3)), constant("bias", normal(4)), constant("shape", [1, 4, 1, 1])]
    nodes += [constant(name, ones) for name in ("gamma", "beta", "mean", "var", "factors")]
    nodes += [
        constant("half", np.float32([0.5])),
        constant("mask", np.ones((6, 6), bool)),
        constant("zero", np.float32(0)),
    ]
    nodes += [
        make_node("Conv", ["x", "kernel"], ["a"], "/stem/Conv"),
        make_node("Reshape", ["bias", "shape"], ["b"], "/stem/Reshape"),
        make_node("Add", ["a", "b"], ["c"], "/stem/Add"),
        make_node("BatchNormalization", ["c", "gamma", "beta", "mean", "var"], ["d"], "/norm/BatchNormalization"),
        make_node("Resize", ["d", "", "factors"], ["e"], "/norm/Resize"),
        make_node("Mul", ["e", "half"], ["f"]),
        make_node("Where", ["mask", "f", "zero"], ["y"]),
    ]
    assert count(graph_of(nodes, {"x": normal(1, 3, 8, 8)}, {})) == 108 + 4 + 4 * 4
    modules = {row["path"]: row["parameters"] for row in opscope.info(tmp_path / "model.onnx")["modules"]}
    assert (modules["stem"], modules["norm"]) == (112, 16)
    assert "128 parameters" in opscope("export", tmp_path / "model.onnx", "-o", "-").stdout


@pytest.mark.parametrize("in_constants", [False, True])
def test_other_constants_count_only_where_weights_are_kept_in_constants(count, in_constants):
    weights = {"query": normal(8, 8), "key": normal(8, 8, seed=1), "value": normal(8, 8, seed=2)}
    nodes = [constant(name, array) for name, array in weights.items() if in_constants]
    nodes += [constant("table", normal(10, 8)), constant("offsets", normal(4, 4))]
    nodes += [make_node("Gather", ["table", "ids"], ["x"])]
    nodes += [make_node("MatMul", ["x", name], [name[0]]) for name in weights]
    nodes += [make_node("Gemm", ["q", "k"], ["scores"], transB=1), make_node("Add", ["scores", "offsets"], ["masked"])]
    nodes += [make_node("MatMul", ["masked", "v"], ["y"])]
    model = graph_of(nodes, {"ids": np.arange(4)}, {} if in_constants else weights)
    assert count(model) == 3 * 64 + 80 + (16 if in_constants else 0)


def test_the_weights_of_bodies_count(count):
    def branch(name):
        result = helper.make_tensor_value_info(f"{name}_y", TensorProto.FLOAT, None)
        nodes = [constant(f"{name}_c", normal(16, 16)), make_node("MatMul", ["x", name], [f"{name}_h"])]
        nodes += [make_node("Gemm", [f"{name}_h", f"{name}_c", "shared"], [result.name])]
        return helper.make_graph(nodes, name, [], [result], [numpy_helper.from_array(normal(8, 16), name)])

    node = make_node("If", ["flag"], ["y"], then_branch=branch("a"), else_branch=branch("b"))
    model = graph_of([node], {"x": normal(1, 8), "flag": np.array(True)}, {"shared": normal(16)})
    assert count(model) == 2 * (8 * 16 + 16 * 16) + 16


def test_a_function_counts_once_however_often_it_is_called(count):
    calls = [make_node("Layer", [source], [result], domain="own") for source, result in ["xh", "hy"]]
    model = graph_of(calls, {"x": normal(1, 8)}, {})
    body = [constant("w", normal(8, 8)), make_node("MatMul", ["i", "w"], ["o"])]
    model.functions.extend(
        helper.make_function("own", name, ["i"], ["o"], body, model.opset_import) for name in ("Layer", "Unused")
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    assert count(model) == 64


def test_a_calls_copies_of_its_weights_do_not_count(opscope, fixtures):
    path = fixtures / "onnx/resnet-functions-legacy-opset17.onnx"
    total = sum(np.prod(tensor.dims) for tensor in onnx.load(path).graph.initializer)
    assert (
        sum(row["parameters"] for row in json.loads(opscope("info", path, "--nodes", "--json").stdout)["nodes"])
        == total
    )


def test_classical_models_count_their_attributes(count):
    ml = {"domain": "ai.onnx.ml"}
    nodes = [
        make_node("Scaler", ["x"], ["s"], offset=[0.5] * 4, scale=[2.0] * 4, **ml),
        make_node("LinearRegressor", ["s"], ["y"], coefficients=[1.0] * 8, intercepts=[0.0, 1.0], targets=2, **ml),
    ]
    model = graph_of(nodes, {"x": normal(1, 4)}, {})
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    assert count(model) == 8 + 10


def test_a_packed_weight_counts_and_is_drawn_as_its_logical_elements(opscope, tmp_path, count):
    stored = {"q": np.zeros((48, 2, 16), "u1"), "s": normal(48, 2)}
    node = make_node("MatMulNBits", ["x", *stored], ["y"], K=64, N=48, bits=4, block_size=32, domain=MICROSOFT)
    assert count(graph_of([node], {"x": normal(1, 64)}, stored)) == 64 * 48 + 96
    info = opscope.info(tmp_path / "model.onnx")
    assert info["weights_by_dtype"]["uint4"] == {"tensors": 1, "parameters": 64 * 48, "bytes": 64 * 24}
    assert info["quantization_parameters"] == 96
    assert "uint4 64×48" in opscope("export", tmp_path / "model.onnx", "--flat", "--format", "dot", "-o", "-").stdout


def test_what_is_made_from_weights_alone_is_no_activation(opscope, tmp_path):
    nodes = [make_node("Transpose", ["w"], ["t"]), make_node("MatMul", ["x", "t"], ["y"])]
    onnx.save(graph_of(nodes, {"x": normal(1, 64)}, {"w": normal(32, 64)}), path := tmp_path / "model.onnx")
    info = opscope.info(path)
    assert (info["activation_bytes"], info["peak_bytes"]) == (4 * 32, 4 * (64 + 32))


@pytest.mark.parametrize("name", ["pt2/roles.pt2", "checkpoint/graph-module.pth"])
def test_trainable_frozen_and_buffers_are_told_apart(opscope, fixtures, tmp_path, name):
    opscope("export", fixtures / name, "-o", saved := tmp_path / "saved.json")
    for model in fixtures / name, saved:
        assert opscope.info(model)["parameters_by_role"] == {"trainable": 138, "frozen": 4, "buffers": 13, "other": 0}
    assert "155 (624 B), of which 138 trainable, 4 frozen, 13 in buffers" in opscope("info", saved).stdout


@pytest.mark.parametrize(
    "name", ["torchscript/resnet-traced-torch28.pt", "checkpoint/resnet-pickled-module-torch28.pth"]
)
def test_running_statistics_are_buffers(opscope, fixtures, name):
    info = opscope.info(fixtures / name)
    buffers = [row for row in info["weights"] if "running_" in row["name"] or "num_batches" in row["name"]]
    size = sum(int(np.prod(row["shape"])) for row in buffers)
    assert info["parameters_by_role"] == {
        "trainable": info["parameters"] - size,
        "frozen": 0,
        "buffers": size,
        "other": 0,
    }


def test_a_state_dict_does_not_tell_roles(opscope, fixtures):
    assert opscope.info(fixtures / "checkpoint/resnet-state-dict-torch28.pth")["parameters_by_role"] is None


def test_derived_weights_are_listed_and_not_counted(opscope, fixtures):
    info = opscope.info(fixtures / "checkpoint/derived-weights.pth")
    assert {"0.weight", "2.weight"} < {row["name"] for row in info["weights"]}
    trainable, buffers = (6 + 6 + 24) + (3 + 18) + (2 + 6), (3 + 6) + 6
    assert info["parameters_by_role"] == {"trainable": trainable, "frozen": 0, "buffers": buffers, "other": 0}
    assert info["parameters"] == info["modules"][0]["parameters"] == trainable + buffers


def test_weights_from_the_meta_device_are_tied_only_if_they_were(opscope, fixtures):
    model = fixtures / "pt2/meta-tied.pt2"
    info = opscope.info(model)
    assert (info["parameters"], info["warnings"]) == (2 * 64 + 2 * 8, [])
    assert "meta device" in opscope("check", model).stdout


def test_tensors_that_pickle_saved_have_their_values(opscope, fixtures):
    saved = np.load(io.BytesIO(opscope("weights", fixtures / "checkpoint/tensors.pkl", "-o", "-").stdout_bytes))
    matrix = [[0, 3], [1, 4], [2, 5]]
    assert {name: array.tolist() for name, array in saved.items()} == {
        "matrix": matrix,
        "steps": [1, 2],
        "array": matrix,
    }


def test_a_pickled_graph_module_has_its_graph(opscope, fixtures):
    graph = json.loads(
        opscope("export", fixtures / "checkpoint/graph-module.pth", "--format", "json", "-o", "-").stdout
    )
    nodes = {node["name"]: node for node in graph["nodes"]}
    assert (graph["inputs"], graph["outputs"]) == (["x"], ["view"])
    assert (nodes["features_0"]["op"], nodes["features_0"]["scope"]) == ("Conv2d", "features.0")
    assert nodes["features_0"]["inputs"] == ["x", "features.0.weight", "features.0.bias"]
    assert nodes["features_0"]["attributes"]["kernel_size"] == [3, 3]
    assert nodes["mul"]["inputs"] == ["mean", "gain"]
    assert (nodes["cat"]["inputs"][:2], nodes["cat"]["attributes"]) == (["mul", "sub"], {"dim": -1})
    assert nodes["view"]["inputs"][:2] == ["head", "size"]


@pytest.mark.parametrize(
    "code",
    ["def forward(self, x):\n    import os\n", "def forward(", "def f(self):\n  a = " + "-" * 5000 + "1"],
    ids=["import", "syntax", "deep"],
)
def test_code_that_fx_did_not_write_leaves_the_weights(opscope, fixtures, tmp_path, code):
    with zipfile.ZipFile(fixtures / "checkpoint/graph-module.pth") as archive:
        members = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    [original] = [text for _, text, _ in pickletools.genops(members["data.pkl"]) if "def forward" in str(text)]
    members["data.pkl"] = members["data.pkl"].replace(pickled(original), pickled(code))
    info = opscope.info(write_archive(tmp_path / "edited.pth", members))
    assert (info["nodes"], info["parameters"], info["weights"][0]["name"]) == (0, 155, "gain")
    assert "cannot be followed" in info["warnings"][1]
