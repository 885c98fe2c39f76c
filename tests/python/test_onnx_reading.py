"""Reading ONNX files as people have them, judged by the onnx package."""

import gzip
import io
import lzma
import math
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

MODELS = sorted((Path(__file__).parents[1] / "fixtures/onnx").glob("*.onnx"))


def linear(location=None):
    weight = numpy_helper.from_array(np.ones((4, 4), np.float32), "w")
    if location is not None:
        onnx.external_data_helper.set_external_data(weight, location, offset=0, length=64)
        weight.ClearField("raw_data")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 4]) for name in "xy")
    return helper.make_model(
        helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weight])
    )


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    return path


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


LINEAR = linear().SerializeToString()
# Parameters in attributes, in a body and in a constant.
STORED_ELSEWHERE = {"ml-forest.onnx": 12 + 160 + 280, "nested-loop-if-scan.onnx": 4, "sparse-initializers.onnx": 3}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_info_agrees_with_onnx(opscope, path):
    model, info = onnx.load(path, load_external_data=False), opscope.info(path)
    graph = model.graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    shapes |= {sparse.values.name: list(sparse.dims) for sparse in graph.sparse_initializer}
    assert info["ops"] == Counter(f"{node.domain}::{node.op_type}".removeprefix("::") for node in graph.node)
    assert {weight["name"]: weight["shape"] for weight in info["weights"]} == shapes
    assert info["parameters"] == sum(map(math.prod, shapes.values())) + STORED_ELSEWHERE.get(path.name, 0)
    assert [value["name"] for value in info["inputs"]] == [i.name for i in graph.input if i.name not in shapes]
    assert [value["name"] for value in info["outputs"]] == [output.name for output in graph.output]
    assert info["functions"] == len(model.functions)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(LINEAR),
        zipped({"net.onnx": LINEAR, "net.safetensors": b"\2\0\0\0\0\0\0\0{}", "last.pth": b""}),
        zipped({"README.txt": "hello", "model/net.onnx": LINEAR, "__MACOSX/model/._net.onnx": b"\0\5"}),
        zipped({"net": LINEAR, "notes": "hello there"}, zipfile.ZIP_STORED),
        zipped({"net.onnx.gz": gzip.compress(LINEAR)}),
        zipped({"m/net.onnx": linear("w.bin").SerializeToString(), "m/w.bin": bytes(64)}),
    ],
    ids=["gzip", "beside-weights", "zip", "stored", "both", "external"],
)
def test_models_open_inside_containers(opscope, tmp_path, content):
    info = opscope.info(saved(tmp_path / "download", content))
    assert (info["ops"], info["parameters"], info["warnings"]) == ({"MatMul": 1}, 16, [])


def test_bare_graphs_and_functions_open(opscope, tmp_path):
    graph = opscope.info(saved(tmp_path / "graph.pb", linear().graph))
    assert graph["ops"] == {"MatMul": 1}
    assert "names no opset" in graph["warnings"][0]
    function = helper.make_function("local", "F", ["x", "w"], ["y"], linear().graph.node, [helper.make_opsetid("", 18)])
    info = opscope.info(saved(tmp_path / "function.pb", function))
    assert (info["name"], info["ops"], info["warnings"]) == ("F", {"MatMul": 1}, [])


def test_the_first_ir_version_needs_no_opset_or_attribute_types(opscope, tmp_path):
    model = linear()
    model.ir_version = 1
    model.ClearField("opset_import")
    body = model.graph.node[0].attribute.add(name="body").g
    body.node.append(helper.make_node("Relu", ["x"], ["z"]))
    info = opscope.info(saved(tmp_path / "old.onnx", model))
    assert (info["opsets"], info["nodes_total"], info["warnings"]) == ({"ai.onnx": 1}, 2, [])


def test_names_need_not_be_utf8(opscope, tmp_path):
    info = opscope.info(saved(tmp_path / "latin.onnx", LINEAR.replace(b"\x01x", b"\x01\xe9")))
    assert (info["inputs"][0]["name"], info["warnings"]) == ("\ufffd", [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\r\n", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html></html>", "web page"),
        (b"Entry not found", "server's reply"),
        (LINEAR[:60], "truncated"),
        (gzip.compress(LINEAR)[:40], "truncated"),
        (zipped({"net.onnx": LINEAR})[:80], "truncated"),
        (zipped({"a.onnx": LINEAR, "b.onnx": LINEAR}), "several models: a.onnx, b.onnx"),
        (lzma.compress(LINEAR), "xz"),
        (bytes(5000), "zeros"),
        (linear().graph.initializer[0].SerializeToString(), "single ONNX tensor (float32[4, 4])"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (b"Dear reader, this is a letter.", "Dear reader"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_named(opscope, tmp_path, content, words):
    done = opscope("info", saved(tmp_path / "m.onnx", content), status=2)
    error, hint = done.stderr.replace(str(tmp_path), "").splitlines()
    assert error.startswith("error: ") and words in error
    assert hint.startswith("hint: ") and done.stdout == ""


def test_a_mistyped_path_gets_a_suggestion(opscope, tmp_path):
    model = saved(tmp_path / "model.onnx", LINEAR)
    assert f"did you mean {model}?" in opscope("info", tmp_path / "modle.onnx", status=2).stderr


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("absent.bin", "is missing"),
        ("short.bin", "is truncated"),
        ("pointer.bin", "Git LFS"),
        ("../outside.bin", "outside the model's folder"),
        ("{root}/outside.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
        (".", "not a regular file"),
    ],
)
def test_weight_files_that_cannot_be_used_only_warn(opscope, tmp_path, location, words):
    model = saved(tmp_path / "model/m.onnx", linear(location.format(root=tmp_path)))
    model.with_name("link.bin").symlink_to(saved(tmp_path / "outside.bin", bytes(64)))
    saved(model.with_name("short.bin"), bytes(63))
    saved(model.with_name("pointer.bin"), b"version https://git-lfs.github.com/spec/v1\n".ljust(130))
    info = opscope.info(model)
    assert info["parameters"] == 16
    assert [words in warning for warning in info["warnings"]] == [True]


def test_a_hugging_face_cache_is_followed(opscope, tmp_path):
    snapshot = tmp_path / "models--a--b/snapshots/0123/onnx"
    snapshot.mkdir(parents=True)
    for name, blob, content in ("model.onnx", "aa", linear("model.onnx_data")), ("model.onnx_data", "bb", bytes(64)):
        saved(tmp_path / "models--a--b/blobs" / blob, content)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    (tmp_path / "shortcut.onnx").symlink_to(snapshot / "model.onnx")
    assert opscope.info(snapshot / "model.onnx")["warnings"] == []
    assert opscope.info(tmp_path / "shortcut.onnx")["warnings"] == []


def test_a_piped_model_finds_its_weights_through_a_flag(opscope, tmp_path):
    saved(tmp_path / "w.bin", bytes(64))
    model = linear("w.bin").SerializeToString()
    assert "'w.bin' cannot be found" in opscope("info", "-", stdin=model).stderr
    assert opscope("info", "-", "--data-folder", tmp_path, stdin=model).stderr == ""


def test_a_file_over_two_gigabytes_opens(opscope, tmp_path):
    def header(number, size):
        length = [size >> shift & 127 | 128 for shift in range(0, 28, 7)]
        return bytes([number << 3 | 2, *length, size >> 28])

    size = 5 << 30
    tensor = TensorProto(name="big", data_type=TensorProto.UINT8, dims=[size]).SerializeToString() + header(9, size)
    graph = header(5, len(tensor) + size) + tensor
    path = saved(tmp_path / "big.onnx", LINEAR + header(7, len(graph) + size) + graph)
    with path.open("ab") as file:
        file.truncate(file.tell() + size)
    info = opscope.info(path)
    assert (info["parameters"], info["warnings"]) == (size + 16, [])
