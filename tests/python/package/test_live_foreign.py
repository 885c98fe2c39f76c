"""Hidet's and AutoHOOT's objects as sources."""

import io

import numpy as np
import pytest
from foreign_graphs import hidet_graph, hoot

import opscope
from opscope import compat


def test_a_flow_graph_gives_what_its_file_gives():
    graph, file = hidet_graph(), io.StringIO()
    compat.dump(graph, file)
    live, saved = opscope.load(graph), opscope.load(file.getvalue().encode())
    assert live.info()["ops"] == {"Matmul": 2, "Subtract": 1, "Transpose": 1}
    assert live.info()["parameters"] == 1025
    assert (live.info(), live.export()) == (saved.info(), saved.export())


def test_a_flow_graph_has_its_numbers():
    model = opscope.load(hidet_graph())
    np.testing.assert_array_equal(model.weight("const:0"), np.arange(1024).reshape(32, 32))
    assert model.weight("const:1") == 0.5


def test_an_early_flow_graph_opens():
    graph = hidet_graph()
    for node in graph.nodes:
        node.attributes = vars(node).pop("attrs")
    assert opscope.load(graph).export() == opscope.load(hidet_graph()).export()


def test_an_object_that_lacks_an_attribute_is_an_error():
    graph = hidet_graph()
    del graph.nodes[1].task
    with pytest.raises(opscope.Error, match="task"):
        opscope.load(graph)


def test_autohoot_nodes_give_what_their_text_gives():
    a, b = hoot("Variable", name="A", shape=[3, 4]), hoot("Matrix Variable", name="B", shape=[4, 5])
    product = hoot("Einsum", a, b, einsum_subscripts="ik, kj->ij")
    scaled = hoot("MulByConst Mul", hoot("AddByConst", product, const_attr=2), hoot("Scalar Constant", name="0.5"))
    live = opscope.load([hoot("Norm", scaled), product])
    text = opscope.load(
        b"A: [3, 4]\nB: [4, 5]\nT.norm((T.einsum('ik,kj->ij', A, B) + 2) * 0.5)\nT.einsum('ik,kj->ij', A, B)"
    )
    assert live.info()["macs"] == 60
    for key in ("inputs", "outputs", "nodes", "ops"):
        assert live.info()[key] == text.info()[key]
    assert live.export(format="dot") == text.export(format="dot")


def test_an_autohoot_class_of_ones_own_keeps_its_name_and_shape():
    info = opscope.load([hoot("Kronecker", hoot("Variable", name="A"), shape=[9, 9])]).info()
    assert (info["ops"], info["outputs"][0]["shape"]) == ({"Kronecker": 1}, [9, 9])


def test_an_autohoot_constant_has_its_shape():
    product = hoot(
        "Einsum", hoot("Constant", name="K", shape=[2, 3]), hoot("Variable", name="A"), einsum_subscripts="ik,kj"
    )
    assert opscope.load([product]).info()["macs"] == 18
