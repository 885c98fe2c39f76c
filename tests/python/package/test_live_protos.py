"""ONNX's protos as sources."""

import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opscope

RANDOM = np.random.default_rng(0)


def value(name, shape=("batch", 400)):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def matrix(name):
    return numpy_helper.from_array(RANDOM.normal(size=(400, 400)).astype(np.float32), name)


def branch(name):
    nodes = [helper.make_node("MatMul", ["hidden", "inner"], [name])]
    return helper.make_graph(nodes, name, [], [value(name)], [matrix("inner")])


def network():
    """Large tensors in each place that can hold one, some of them with the same name or none."""
    nodes = [
        helper.make_node("Constant", [], ["c"], value=matrix("")),
        helper.make_node("Constant", [], ["d"], value=matrix("")),
        helper.make_node("Sum", ["c", "d", "w"], ["sum"]),
        helper.make_node("MatMul", ["x", "sum"], ["hidden"]),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("yes"), else_branch=branch("no")),
    ]
    weights = [matrix("w"), numpy_helper.from_array(np.array(True), "flag")]
    weights[0].doc_string = "a field after the data"
    graph = helper.make_graph(nodes, "net", [value("x")], [value("y")], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10, producer_name="test")


def test_a_model_gives_what_its_file_gives_and_is_unchanged():
    proto = network()
    content = proto.SerializeToString()
    live, saved = opscope.load(proto, dims={"batch": 2}), opscope.load(content, dims={"batch": 2})
    for question in ("info", "check", "weights", "export"):
        assert getattr(live, question)() == getattr(saved, question)()
    assert live.diff(saved)["changes"] == []
    assert live.export(format="onnx") == content == proto.SerializeToString()


def test_a_part_is_extracted_as_from_the_file(tmp_path):
    proto = network()
    for name, source in {"live": proto, "saved": proto.SerializeToString()}.items():
        opscope.load(source).extract(tmp_path / f"{name}.onnx", outputs="hidden")
    assert (tmp_path / "live.onnx").read_bytes() == (tmp_path / "saved.onnx").read_bytes()


def test_the_real_numbers_are_seen():
    proto, values = network(), RANDOM.normal(size=(400, 400)).astype(np.float32)
    values[399, 399] = np.nan
    proto.graph.initializer[0].raw_data = values.tobytes()
    model = opscope.load(proto)
    np.testing.assert_array_equal(model.weight("w"), values)
    assert [finding["subject"] for finding in model.check()["findings"]] == ["w"]


def test_data_that_falls_short_of_its_shape_is_found():
    proto = network()
    proto.graph.initializer[0].raw_data = bytes(12)
    [finding] = opscope.load(proto).check()["findings"]
    assert (finding["severity"], finding["subject"]) == ("error", "w")


@pytest.mark.filterwarnings("ignore::opscope.Warning")
def test_a_graph_and_a_function_open():
    assert opscope.load(network().graph).info()["ops"] == {"Constant": 2, "Sum": 1, "MatMul": 1, "If": 1}
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    function = helper.make_function("mine", "Rectify", ["x"], ["y"], nodes, [helper.make_opsetid("", 21)])
    assert opscope.load(function).info()["ops"] == {"Relu": 1}


def test_external_data_that_was_not_loaded_is_read_from_a_given_folder(tmp_path):
    proto = network()
    values = numpy_helper.to_array(proto.graph.initializer[0])
    onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True, location="net.data")
    bare = onnx.load(tmp_path / "net.onnx", load_external_data=False)
    with pytest.warns(opscope.Warning, match="net.data"):
        assert opscope.load(bare).info()["parameters"] == 5 * 160_000 + 1
    np.testing.assert_array_equal(opscope.load(bare, data_folder=tmp_path).weight("w"), values)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_drawing_copies_no_weights(run_python):
    script = """
        import pathlib, re, onnx, opscope
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) >> 10
        proto = onnx.helper.make_model(onnx.helper.make_graph([], "", [], []))
        for index in range(64):
            proto.graph.initializer.add(name=f"w{index}", dims=[1 << 20], data_type=1, raw_data=bytes(4 << 20))
            proto.graph.node.add(op_type="Relu", input=[f"w{index}"], output=[f"y{index}"])
        before = peak()
        model = opscope.load(proto)
        model.export()
        print(model.info()["parameters"], peak() - before)
    """
    parameters, megabytes = map(int, run_python(script).split())
    assert parameters == 64 << 20
    assert megabytes < 128


@pytest.mark.parametrize(
    ("source", "inputs", "message"),
    [
        (onnx.ModelProto(), None, "this ModelProto is empty"),
        (onnx.ModelProto(ir_version=10, producer_name="x"), None, "no graph"),
        (onnx.TensorProto(), None, "cannot read a model from TensorProto"),
        (onnx.ModelProto, None, "the class ModelProto"),
        ([], None, "an empty list"),
        ([1, 2], None, "cannot read a model from list"),
        (network(), np.zeros(3), "only for a live PyTorch module"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_refused(source, inputs, message):
    with pytest.raises(opscope.Error, match=message):
        opscope.load(source, inputs)


def test_no_other_package_is_imported(run_python):
    script = """
        import contextlib, sys, opscope.compat
        with contextlib.suppress(opscope.Error):
            opscope.load(object())
        print(*{"torch", "onnx", "numpy", "hidet", "autohoot"} & sys.modules.keys(), end="")
    """
    assert run_python(script) == ""
