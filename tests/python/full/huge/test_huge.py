"""Huge input is drawn, or refused, in memory that is in proportion to it."""

import copy
import functools
import gzip
import json
import os
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from strain import deflated_zeros, every_job, field, onnx_file, varint, within
from torch_files import write_archive

ROOT = Path(__file__).resolve().parents[4]
sys.path.append(str(ROOT / "bench"))

import extremes  # noqa: E402
import models  # noqa: E402

MILLION = 1_000_000
transformer = functools.cache(models.transformer)


def nameless_transformer(operators):
    model, short = copy.deepcopy(transformer(operators)), {}
    for node in model.graph.node:
        node.ClearField("name")
        node.input[:] = [short.get(name, name) for name in node.input]
        node.output[0] = short.setdefault(node.output[0], f"v{len(short)}")
    model.graph.output[0].name = short[model.graph.output[0].name]
    return model


GRAPHS = extremes.GRAPHS | {"transformer": transformer, "nameless-transformer": nameless_transformer}


@pytest.mark.parametrize(
    ("graph", "operators"),
    [
        *[(graph, MILLION) for graph in ("chain", "named-chain", "transformer", "nameless-transformer")],
        *[
            (graph, 100_000)
            for graph in ("chain", "named-chain", "fan-out", "fan-in", "loose", "inputs", "skips", "tangle")
        ],
    ],
)
def test_a_huge_graph_passes_through_every_job(opscope, folder, graph, operators):
    model = GRAPHS[graph](operators)
    onnx.save(model, path := folder / "huge.onnx")
    megabytes = 500 + operators // 300
    every_job(opscope, path, len(model.graph.node), megabytes)
    # The transformer's weight file is absent.
    errors = int("transformer" in graph)
    report = opscope("check", path, "--json", status=errors, **within(megabytes))
    assert json.loads(report.stdout)["error_count"] == errors


def test_an_offline_file_of_very_many_pages_says_that_it_has_no_colourings(opscope, folder):
    for operators, is_coloured in [(10_000, True), (100_000, False)]:
        onnx.save(extremes.named_chain(operators), path := folder / "chain.onnx")
        done = opscope("export", path, "-o", page := folder / "chain.html")
        assert ("coloured by cost" not in done.stderr) == ('"colours":[]' not in page.read_text()) == is_coloured


def test_nested_skips_cost_little_at_any_count(opscope, folder):
    onnx.save(extremes.skips(10_000), path := folder / "skips.onnx")
    figure = json.loads(opscope("export", path, "--flat", "--format", "layout", "-o", "-", **within(600)).stdout)
    assert len(figure["edges"]) == 15_001
    assert 0 < sum(bool(edge.get("stub")) for edge in figure["edges"]) < 5000


def test_five_gigabytes_of_external_weights_are_never_held(opscope, folder):
    every_job(opscope, path := extremes.write_external(folder / "large.onnx", layers=80), 80, 300)
    assert (folder / "large.onnx.data").stat().st_size == 5 << 30
    assert json.loads(opscope("check", path, "--json", **within(300)).stdout)["findings"] == []


def test_a_model_over_two_gibibytes_is_written_with_a_weight_file(opscope, folder):
    """Protobuf joins the parts of a message, so a file can be larger than any that protobuf would write."""
    count, length = 9, 64 << 20
    nodes = [helper.make_node("Gather", [f"w{i}", "at"], [f"y{i}"]) for i in range(count)]
    outputs = [helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, []) for i in range(count)]
    graph = helper.make_graph(nodes, "large", [helper.make_tensor_value_info("at", TensorProto.INT64, [])], outputs)
    with (path := folder / "large.onnx").open("wb") as file:
        file.write(onnx_file(graph.SerializeToString()))
        for i in range(count):
            head = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[length]).SerializeToString()
            head += b"\x4a" + varint(4 * length)
            head = b"\x2a" + varint(len(head) + 4 * length) + head
            file.write(b"\x3a" + varint(len(head) + 4 * length) + head)
            file.seek(4 * length - 4, os.SEEK_CUR)
            file.write(struct.pack("<f", i + 1))

    assert "over 2 GiB" in opscope("export", path, "--format", "onnx", "-o", "-", status=2).stderr
    opscope("export", path, "-o", out := folder / "out.onnx", **within(300))
    assert out.stat().st_size < 2000
    assert (folder / "out.onnx.data").stat().st_size == count * 4 * length
    results = onnxruntime.InferenceSession(out).run(None, {"at": np.array(length - 1)})
    assert results == list(range(1, count + 1))


def test_a_gzip_stream_that_unpacks_too_far_is_refused(opscope):
    bomb = gzip.compress(b"")[:10] + deflated_zeros(4097)
    assert "more than 4 GiB" in opscope("info", "-", stdin=bomb, status=2, **within(400)).stderr


def test_too_many_operators_are_refused(opscope):
    model = onnx_file(field(1, field(4, b"Relu")) * (10 * MILLION + 1))
    assert "more than 10000000 operators" in opscope("info", "-", stdin=model, status=2, **within(1000)).stderr


def test_too_long_a_pickle_is_refused(opscope, folder):
    path = write_archive(folder / "long.pth", {"data.pkl": b"\x80\x02" + b"N0" * 25 * MILLION}, zipfile.ZIP_DEFLATED)
    assert "50000000 instructions" in opscope("info", path, status=2, **within(300)).stderr


@pytest.mark.parametrize(
    ("doublings", "name", "message", "megabytes"),
    [(60, "call", "more than 10000000 operators", 300), (16, "long" * 1000, "1 GiB of names", 2000)],
    ids=["operators", "names"],
)
def test_functions_that_expand_too_far_are_drawn_as_calls(opscope, doublings, name, message, megabytes):
    def twice(callee):
        nodes = [{"op": callee, "name": name + b, "inputs": [a], "outputs": [b]} for a, b in ("xh", "hy")]
        return {"inputs": ["x"], "outputs": ["y"], "nodes": nodes}

    graphs = [twice(f"F{i - 1}" if i > 1 else "Relu") | {"id": i} for i in range(1, doublings + 1)]
    functions = [{"name": f"F{i}", "graph": i} for i in range(1, doublings + 1)]
    model = json.dumps(twice(f"F{doublings}") | {"graphs": graphs, "functions": functions})
    done = opscope("export", "-", "--format", "layout", "-o", "-", stdin=model, **within(megabytes))
    assert message in done.stderr
    assert sum(box["operators"] for box in json.loads(done.stdout)["nodes"]) == 2
