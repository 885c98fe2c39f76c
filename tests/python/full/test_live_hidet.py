"""A real FlowGraph, beside Hidet's own exporter. Nothing is compiled."""

import io
import json

import numpy as np
import pytest
import torch

import opscope
from opscope import compat

hidet = pytest.importorskip("hidet")
KERNEL = np.random.default_rng(0).normal(size=(3, 3, 3, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def flow_graph():
    x, kernel = hidet.symbol(["n", 3, 8, 8]), hidet.asarray(KERNEL)
    half = hidet.from_torch(torch.tensor(0.5))
    y = hidet.ops.relu(hidet.ops.subtract(hidet.ops.conv2d(x, kernel, stride=(1, 1)), half))
    return hidet.trace_from([hidet.ops.conv2d(y, kernel), hidet.ops.softmax(y, 1)], [x])


def test_dump_writes_what_hidet_writes_but_for_more_categories(flow_graph):
    documents = []
    for dump in (compat.dump, hidet.utils.netron.dump):
        dump(flow_graph, file := io.StringIO())
        documents.append(json.loads(file.getvalue()))
    for ours, theirs in zip(*(document["graphs"][0]["nodes"] for document in documents), strict=True):
        assert ours["type"]["category"] is not None
        theirs["type"]["category"] = theirs["type"]["category"] or ours["type"]["category"]
    assert json.dumps(documents[0]) == json.dumps(documents[1])


def test_it_loads_with_its_numbers(flow_graph):
    hidet.utils.netron.dump(flow_graph, file := io.StringIO())
    live, saved = opscope.load(flow_graph), opscope.load(file.getvalue().encode())
    assert (live.info(), live.export()) == (saved.info(), saved.export())
    np.testing.assert_array_equal(live.weight("const:0"), KERNEL)
