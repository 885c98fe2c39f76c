"""What must hold of every picture, and small models to draw."""

import json
from itertools import combinations, pairwise

import numpy as np
import onnx
from onnx import TensorProto, helper


def layout(opscope, model, *flags):
    return json.loads(opscope("export", model, "--format", "layout", "-o", "-", *flags).stdout)


def called(item):
    """The author's name for a recognised module, and the label of anything else."""
    is_module = "node" not in item or "/" not in item.get("name", "/")
    return item["name"].split(".")[-1] if item.get("name") and is_module else item["label"]


def labels(items):
    return [called(item) for item in items]


def links(scene):
    """Each edge as the labels of its two boxes."""
    names = {node["id"]: called(node) for node in scene["nodes"]}
    return sorted((names[edge["from"]], names[edge["to"]]) for edge in scene["edges"])


def sides(box, margin=0):
    return box["x"] - margin, box["y"] - margin, box["x"] + box["width"] + margin, box["y"] + box["height"] + margin


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def assert_sound(scene, operators):
    assert sum(node["operators"] for node in scene["nodes"]) + scene["folded"] == operators
    boxes = {node["id"]: node for node in scene["nodes"]}
    captions = {edge["value"]: edge["label"] for edge in scene["edges"] if "label" in edge}
    solids = [sides(box) for box in [*boxes.values(), *captions.values()]]
    assert all(min(box) >= 0 and box[2] <= scene["width"] and box[3] <= scene["height"] for box in solids)
    assert not any(overlap(a, b) for a, b in combinations(solids, 2))
    for edge in scene["edges"]:
        for point, end in (edge["points"][0], "from"), (edge["points"][-1], "to"):
            assert overlap(point * 2, sides(boxes[edge[end]], 1))
        for (x0, y0), (x1, y1) in pairwise(edge["points"]):
            stretch = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
            assert not any(overlap(stretch, solid) for solid in solids), edge


def save(path, nodes, inputs=("x",), outputs=("y",), weights=None, shape=(1, 4)):
    """`nodes` are NodeProtos or (operator, inputs, output) with an optional name."""
    nodes = [helper.make_node(n[0], n[1].split(), [n[2]], *n[3:]) if isinstance(n, tuple) else n for n in nodes]
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [onnx.numpy_helper.from_array(np.ones(dims, np.float32), name) for name, dims in (weights or {}).items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
