"""`load` and `Model` give what the command line gives."""

import copy
import inspect
import io
import json
import os
import pickle
import re
import shutil
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from web_server import Server

import opscope

SMALL = """
<ir_version: 9, opset_import: ["" : 18]>
g (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] "head.weight" = {1, 2, 3, 4}> {
    ["/head/MatMul"] a = MatMul(x, "head.weight")
    ["/head/Relu"] y = Relu(a)
}"""


@pytest.fixture
def small(tmp_path):
    onnx.save(onnx.parser.parse_model(SMALL), tmp_path / "small.onnx")
    return tmp_path / "small.onnx"


@pytest.fixture
def changed(tmp_path):
    onnx.save(onnx.parser.parse_model(SMALL.replace("Relu(", "Tanh(")), tmp_path / "changed.onnx")
    return tmp_path / "changed.onnx"


@pytest.mark.parametrize(
    "wrap", [bytes, bytearray, memoryview, io.BytesIO], ids=["bytes", "bytearray", "memoryview", "file"]
)
def test_content_opens_as_its_file_does(small, wrap):
    assert opscope.load(wrap(small.read_bytes())).info() == opscope.load(str(small)).info()


def test_a_path_need_not_be_utf8(small):
    odd = shutil.copy(small, os.fsdecode(os.fsencode(small.parent) + b"/\xff.onnx"))
    assert repr(opscope.load(odd)) == r"<opscope.Model \udcff.onnx: 2 operators, 4 parameters>"


@pytest.mark.parametrize(
    ("ask", "command"),
    [
        (lambda model: model.info(), ["info"]),
        (lambda model: model.nodes(), ["info", "--nodes"]),
        (lambda model: model.check(), ["check"]),
        (lambda model: model.weights(), ["weights"]),
        (lambda model: model.weights("head"), ["weights", "head"]),
        (lambda model: model.show("y", around=2), ["show", "y", "--around", 2]),
    ],
)
def test_documents_are_those_of_the_command_line(cli, small, ask, command):
    printed = cli(command[0], small, *command[1:], "--json", "--dim", "batch=3").stdout
    assert ask(opscope.load(small, dims={"batch": 3})) == json.loads(printed)


def test_a_model_prints_as_its_summary(cli, small):
    assert f"{opscope.load(small)}\n" == cli("info", small).stdout


def test_a_model_opens_again_at_other_sizes(small):
    model = opscope.load(small, dims={"batch": np.int64(2)})
    assert opscope.load(model) is copy.deepcopy(model) is model
    assert opscope.load(model, input_shapes={"x": (5, 2)}).info()["macs"] == 20
    assert model.info()["macs"] == 8


def test_weights_are_found_in_a_data_folder(small, tmp_path):
    model = onnx.load(small)
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.eye(2, dtype=np.float32), "head.weight"))
    onnx.save(model, small, save_as_external_data=True, location="weights", size_threshold=0)
    assert opscope.load(small.read_bytes(), data_folder=tmp_path).weight("head.weight").tolist() == [[1, 0], [0, 1]]


def test_a_method_is_chosen(fixtures):
    with pytest.raises(opscope.Error, match="encode"):
        opscope.load(fixtures / "torchscript/tied-traced-torch28.pt", method="encode")
    path = fixtures / "torchscript/early-exit-scripted-torch28.pt"
    info = opscope.load(path, entry="encode").info()
    assert (info["entry"], info["entries"]) == ("encode", ["forward", "encode"])
    assert opscope.load(path, method="encode").info() == info


EXPORTS = [
    ({}, ""),
    ({"flat": True, "direction": "lr", "theme": "dark"}, "--flat --direction lr --theme dark"),
    ({"depth": 1, "unroll": True, "width": 300}, "--depth 1 --unroll --width 300"),
    ({"expand": "layer2*", "collapse": ["layer1", "layer3"]}, "--expand layer2* --collapse layer1 --collapse layer3"),
    ({"scope": "layer2", "hide": "Relu"}, "--scope layer2 --hide Relu"),
    ({"around": "layer2", "radius": 1}, "--around layer2 --radius 1"),
    ({"color_by": "parameters", "format": "html"}, "--color-by parameters --format html"),
    (
        {"page": "slide", "title": "ResNet", "labels": {"layer1": "First"}, "omit": ["shares", "footnote"]},
        "--page slide --title ResNet --label layer1=First --omit shares,footnote",
    ),
    ({"format": "pdf"}, "--format pdf"),
    ({"format": "onnx", "infer_shapes": True}, "--format onnx --infer-shapes"),
    (
        {"format": "dot", "style": "values", "net_drawer": True, "prefix": "p", "graph_attrs": {"ranksep": 0.5}},
        "--format dot --style values --net-drawer --prefix p --graph-attr ranksep=0.5",
    ),
]


@pytest.mark.filterwarnings("ignore::opscope.Warning")
@pytest.mark.parametrize(
    ("name", "keywords", "flags"),
    [
        *[("onnx/resnet50-noweights.onnx.gz", *export) for export in EXPORTS],
        ("onnx/nested-loop-if-scan.onnx", {"recursive": True}, "--recursive"),
        ("onnx/functions-overloads.onnx", {"functions": False}, "--no-functions"),
        ("expr/cut.expr", {"style": "expression"}, "--style expression"),
    ],
)
def test_keywords_are_the_flags_of_export(cli, fixtures, name, keywords, flags):
    content = opscope.load(fixtures / name).export(**keywords)
    assert isinstance(content, bytes if keywords.get("format") in ("pdf", "onnx") else str)
    expected = cli("export", fixtures / name, "-o", "-", *flags.split()).stdout_bytes
    assert (content if isinstance(content, bytes) else content.encode()) == expected


def test_every_flag_of_export_has_a_keyword(cli):
    renamed = {"dim": "dims", "input_shape": "input_shapes", "no_functions": "functions", "graph_attr": "graph_attrs"}
    renamed["label"] = "labels"
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z-]+)", cli("export", "-h").stdout, re.MULTILINE)}
    keywords = {*inspect.signature(opscope.load).parameters, *inspect.signature(opscope.Model.export).parameters}
    assert {renamed.get(flag, flag) for flag in flags} - keywords == {"timings"}


def test_observed_shapes_and_cuts(small):
    assert "17" in opscope.load(small).export(format="dot", shapes={"a": (17, 2)})
    assert "MatMul" not in opscope.load(small).export(format="dot", cut="a")


def test_the_extension_chooses_the_format(small, tmp_path):
    assert opscope.load(small).export(tmp_path / "net.png") is None
    assert (tmp_path / "net.png").read_bytes() == opscope.load(small).export(format="PNG")


def test_overlays_may_be_in_memory(small, tmp_path):
    model, run = opscope.load(small), {"a": np.array([[-7.5, 2]], np.float32)}
    np.savez(tmp_path / "run.npz", **run)
    assert "7.5" in model.export(values=run)
    assert model.export(values=run) == model.export(values=tmp_path / "run.npz")
    with pytest.warns(opscope.Warning, match="^data: .*nowhere"):
        assert "123" in model.export(data={"/head/Relu": np.float32(123), "nowhere": 1})


def test_diff(cli, small, changed):
    old = opscope.load(small)
    assert old.diff(old)["changes"] == []
    assert old.diff(opscope.load(changed)) == json.loads(cli("diff", small, changed, "--json", status=1).stdout)
    assert old.export_diff(changed, theme="dark") == cli("diff", small, changed, "-o-", "--theme=dark", status=1).stdout
    with pytest.raises(TypeError, match="them"):
        old.export_diff(changed, them="dark")


def test_weights_as_arrays_and_files(small, tmp_path):
    model = opscope.load(small)
    assert model.weight("head.weight").dtype == np.float32
    model.save_weights(tmp_path / "all.npz")
    assert np.load(tmp_path / "all.npz")["head.weight"].tolist() == [[1, 2], [3, 4]]


def test_an_extracted_part_runs(small, tmp_path):
    summary = opscope.load(small).extract(tmp_path / "part.onnx", outputs="a")
    assert summary["nodes"] == 1
    (result,) = onnxruntime.InferenceSession(tmp_path / "part.onnx").run(None, {"x": -np.ones((1, 2), np.float32)})
    assert result.tolist() == [[-4, -6]]


def test_the_rules_of_a_diff(small, tmp_path):
    model = opscope.load(small)
    model.edit(tmp_path / "renamed.onnx", rename={"x": "first"})
    model.export(tmp_path / "baseline.json", checksums=True)
    baseline = opscope.load(tmp_path / "baseline.json")
    assert baseline.diff(tmp_path / "renamed.onnx", tolerance=100, weights=False)["changes"] == []
    [change] = baseline.diff(tmp_path / "renamed.onnx", strict_names=True)["changes"]
    assert (change["subject"], change["new_name"]) == ("x", "first")


def test_an_edited_model_runs(small, tmp_path):
    summary = opscope.load(small).edit(tmp_path / "free.onnx", free={"x:0": "rows"}, rename={"x": "first"})
    assert [(value["name"], value["shape"]) for value in summary["inputs"]] == [("first", ["rows", 2])]
    session = onnxruntime.InferenceSession(tmp_path / "free.onnx")
    assert len(session.run(None, {"first": np.ones((3, 2), np.float32)})[0]) == 3
    with pytest.raises(opscope.Error, match="free must be a dict"):
        opscope.load(small).edit(tmp_path / "free.onnx", free={"x": "rows"})


def test_a_lowered_program(cli, small, tmp_path):
    cli("lower", small, "-o", tmp_path / "theirs")
    program = opscope.load(small).lower()
    program.save(tmp_path / "ours")
    files = {path.name: path.read_bytes() for path in (tmp_path / "theirs").iterdir()}
    assert {path.name: path.read_bytes() for path in (tmp_path / "ours").iterdir()} == files
    assert program.graph() == json.loads(files["graph.json"])
    assert program.weight_bytes("weight_0") == program.weight("weight_0").tobytes() == files["weight_0_path.bin"]
    assert program._repr_svg_().encode() == files["graph.svg"]
    assert repr(program) == "<opscope.Program: 2 nodes, 1 weight>"


def test_schemas(cli):
    text = "mine::scale(Tensor(a!) x, *, float by=2.) -> Tensor(a!)"
    assert opscope.parse_schema(text) == json.loads(cli("schema", "--json", text).stdout)
    assert [schema["overload"] for schema in opscope.find_schemas("aten::add.Tensor")] == ["Tensor"]
    assert opscope.find_schemas("nothing") == []
    with pytest.raises(opscope.Error, match="column"):
        opscope.parse_schema("f(int")


def test_a_broken_model_warns_at_the_caller_s_line():
    text = SMALL.replace("Relu(a)", "Relu(missing)").encode()
    with pytest.warns(opscope.Warning, match="missing") as caught:
        model = opscope.load(text)
    assert [str(warning.message) for warning in caught] == model.warnings
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert model.check()["error_count"] == 1


def test_an_error_carries_its_hint_to_another_process(small):
    with pytest.raises(opscope.Error, match=r"no such file\nhint: did you mean .*small\.onnx") as caught:
        opscope.load(small.with_name("smal.onnx"))
    sent = pickle.loads(pickle.dumps(caught.value))
    assert (sent.message, sent.hint) == (caught.value.message, caught.value.hint)


def test_a_model_s_text_cannot_steer_the_terminal(small):
    with pytest.raises(opscope.Error) as caught:
        opscope.load(small.with_name("\x1b[2J.onnx"))
    assert r"\x1b[2J" in str(caught.value)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda path: opscope.load(3.5), "float"),
        (lambda path: opscope.load(b"\x00\x01 no model"), "format"),
        (lambda path: opscope.load(io.StringIO()), "open as text"),
        (lambda path: opscope.load(path, {"batch": 1}), "example_inputs"),
        (lambda path: opscope.load(path, dims={"size": 1}), "it has batch"),
        (lambda path: opscope.load(path, dims={"batch": -1}), r'dims\["batch"\] must be a whole number.*not -1'),
        (lambda path: opscope.load(path, dims=[1]), "dims must be a dict"),
        (lambda path: opscope.load(path).export(depth="2"), "depth must be a whole number"),
        (lambda path: opscope.load(path).export(width=0), "1 or more"),
        (lambda path: opscope.load(path).export(theme="blue"), "light, dark, print"),
        (lambda path: opscope.load(path).export(flat=True, depth=0), "flat cannot be used with depth"),
        (lambda path: opscope.load(path).export(radius=2), "only for around"),
        (lambda path: opscope.load(path).export(data={"/head/Relu": object()}), "numbers"),
        (lambda path: opscope.load(path).export(path / "net.svg"), "cannot write"),
        (lambda path: opscope.load(path).weight("head.wait"), r"head\.weight"),
        (lambda path: opscope.load(path).show("y", around=-1), "0 or more"),
        (lambda path: opscope.load(path).extract(path, scope="head", inputs="a"), "scope cannot"),
        (lambda path: opscope.Model(path), r"opscope\.load"),
    ],
)
def test_mistakes_are_named(small, mistake, message):
    with pytest.raises(opscope.Error, match=message):
        mistake(small)


def test_a_quantized_weight_comes_as_stored_or_dequantized(fixtures, tmp_path):
    model = opscope.load(fixtures / "onnx/resnet-qdq-int8.onnx")
    real = model.weight("fc.weight_quantized") * model.weight("fc.weight_scale")[:, None]
    np.testing.assert_array_equal(model.dequantized_weight("fc.weight_quantized"), real, strict=True)
    model.save_dequantized_weights(tmp_path / "all.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "all.npz")["fc.weight_quantized"], real)


def test_fit_gives_what_the_command_does(cli, small):
    model = opscope.load(small, dims={"batch": 3})
    flags = ["--dim=batch=3", "--memory=2KiB", "--training=adam", "--weights-as=bf16", "--flops=1e9", "--bandwidth=1GB"]
    report = model.fit(2048, training="adam", weights_as="bf16", flops=1e9, bandwidth="1GB")
    assert report == json.loads(cli("fit", small, "--json", *flags).stdout)
    with pytest.warns(opscope.Warning, match="changes nothing"):
        model.fit(cache_as="int8")
    with pytest.raises(opscope.Error, match="memory must be a number or like '24GB'"):
        model.fit("plenty")


def test_a_model_loads_from_an_address(small, tmp_path, monkeypatch):
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        server.add_repository("org/net", {"onnx/small.onnx": small.read_bytes()})
        assert opscope.load("hf://org/net").info() == opscope.load(small).info()
        with pytest.raises(opscope.Error, match=r"hf://org/net/other\.onnx: nothing is there"):
            opscope.load("hf://org/net/other.onnx")
        server.requests.clear()
        with pytest.raises(opscope.Error, match="write hf://org/net"):
            opscope.load("org/net")
        assert server.requests == []
