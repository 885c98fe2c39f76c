"""Graphs made in Python, read back through their JSON."""

import json

import numpy as np
import pytest

import opscope
from opscope.build import Attribute, Output, Port, Symbol, Tensor


def stored(builder):
    return json.loads(builder.finish().export(format="json"))


def test_onnx_operators_have_shapes_and_costs():
    builder = opscope.Builder("net", opset=21, producer="me", description="Small", metadata={"author": "nobody"})
    x = builder.input("x", np.float32, ["batch", 4])
    weight = builder.weight("w", Tensor("float32", [4, 2]))
    builder.weight("tied", weight)
    builder.output(builder.apply("Relu", builder.apply("MatMul", [x, weight]), "y"))
    model = builder.finish()
    assert [(output["name"], output["type"]) for output in model.info()["outputs"]] == [("y", "float32[batch, 2]")]
    assert repr(model) == "<opscope.Model net: 2 operators, 8 parameters>"
    assert all(fact in str(model) for fact in ("me", "Small", "nobody"))
    assert opscope.load(model, dims={"batch": 3}).info()["macs"] == 24


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.arange(3, dtype=">i4"),
        np.array([True, False]),
        np.float16(1.5),
        np.zeros((0, 2)),
        [[1, 2]],
    ],
    ids=["transposed", "big-endian", "bool", "scalar", "empty", "list"],
)
def test_an_array_keeps_its_values(array):
    builder = opscope.Builder()
    builder.apply("Use", builder.weight("w", array))
    kept = builder.finish().weight("w")
    assert (kept.tolist(), kept.dtype.name) == (np.asarray(array).tolist(), np.asarray(array).dtype.name)


def test_scopes_nest():
    builder = opscope.Builder(class_name="Net")
    x = builder.input("x")
    with builder.scope("encoder", "Encoder"):
        with builder.scope("layers.0", "Block"):
            x = builder.apply("Dense", x, scope="fc")
        x = builder.apply("Norm", x)
    builder.apply("Head", x)
    model = builder.finish()
    nodes = json.loads(model.export(format="json"))["nodes"]
    assert [node.get("scope") for node in nodes] == ["encoder.layers.0.fc", "encoder", None]
    assert "Encoder" in str(model)


def test_a_node_keeps_all_that_it_is_given():
    builder = opscope.Builder()
    x = builder.input("x", opaque="List[int]")
    attributes = {
        "flag": True,
        "count": np.int32(3),
        "rate": np.float32(0.5),
        "is": np.bool_(True),
        "mode": "edge",
        "pads": (1, 2),
        "nothing": None,
        "kind": Symbol("strided"),
        "table": np.ones(2, np.int8),
        "secret": Attribute(1, description="Why", hidden=True),
    }
    first, second = builder.add(
        "mine::Split",
        [None, x],
        ["left", Output("right", "int64", [None, 2])],
        name="split",
        attributes=attributes,
        category="tensor",
        input_ports=["mask", Port("parts", variadic=True)],
        description="Splits",
        source="net.py:3",
        metadata={"cost": "low"},
    )
    assert repr(second) == '<opscope.build.Value "right">'
    builder.output(second, first)
    graph = stored(builder)
    (node,) = graph["nodes"]
    assert (node["op"], node["name"], node["inputs"]) == ("mine::Split", "split", [None, "x"])
    assert node["notes"] == {"doc": "Splits", "source": "net.py:3", "properties": {"cost": "low"}}
    assert node["attributes"] == {
        **attributes,
        "pads": [1, 2],
        "kind": {"symbol": "strided"},
        "table": {"tensor": {"dtype": "int8", "shape": [2], "data": [1, 1]}},
        "secret": {"name": "secret", "value": 1, "notes": {"doc": "Why", "hidden": True}},
    }
    (operator,) = graph["operators"]
    assert operator["category"] == "tensor"
    assert operator["inputs"] == [{"name": "mask"}, {"name": "parts", "variadic": True}]
    types = {value["name"]: value.get("type") or (value["dtype"], value["shape"]) for value in graph["values"]}
    assert types == {"x": {"opaque": "List[int]"}, "left": (None, None), "right": ("int64", [None, 2])}
    assert graph["outputs"] == ["right", "left"]


def test_bodies_read_the_values_around_them():
    builder = opscope.Builder(opset=21)
    x, flag = builder.input("x", "float32", [3]), builder.input("flag", "bool", [])
    with builder.body("then") as then:
        inner = builder.apply("Relu", x, "inner")
    with builder.body("else") as otherwise:
        builder.output(builder.apply("Neg", x))
    with pytest.raises(opscope.Error, match="outside its body"):
        builder.apply("Relu", inner)
    builder.apply("If", flag, "y", attributes={"then_branch": then, "else_branch": otherwise})
    with pytest.raises(opscope.Error, match="another node holds it"):
        builder.apply("If", flag, attributes={"then_branch": then})
    info = builder.finish().info()
    assert (info["nodes"], info["nodes_total"], info["outputs"][0]["shape"]) == (1, 3, [3])


def endless_list():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda builder: builder.apply("Relu", opscope.Builder().input("x")), "another builder"),
        (lambda builder: builder.apply("Relu", ["x"]), "must be a Value, not str"),
        (lambda builder: builder.input("x", "float33"), "float33"),
        (lambda builder: builder.input("x", "float32", [1.5]), "shape"),
        (lambda builder: builder.input("x", "float32", "batch"), "shape"),
        (lambda builder: builder.input("x", [1, 2]), "element type"),
        (lambda builder: builder.weight("w", Tensor("float32", [2], memoryview(b"abc"))), "needs 8 bytes, not 3"),
        (lambda builder: builder.weight("w", Tensor("float32", ["batch"])), "whole numbers"),
        (lambda builder: builder.weight("w", builder.input("x")), "only a weight"),
        (lambda builder: builder.apply("Op", category="pink"), "pink"),
        (lambda builder: builder.apply("Op", attributes={"a": {}}), "a: an attribute cannot be a dict"),
        (lambda builder: builder.apply("Op", attributes={"a": 2**64}), "64 bits"),
        (lambda builder: builder.apply("Op", attributes={"a": endless_list()}), "nested"),
        (lambda builder: (builder.finish(), builder.input("x")), "finished"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(opscope.Error, match=message):
        mistake(opscope.Builder())
