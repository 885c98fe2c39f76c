"""DOT in its three styles, as Graphviz reads it."""

import json
import subprocess
from collections import Counter
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

STYLES = ["operators", "values", "expression"]
HEADER = '<ir_version: 9, opset_import: ["": 18]>\n'


def graphviz(source, form):
    done = subprocess.run(["dot", f"-T{form}"], input=source.encode(), capture_output=True, check=True, timeout=60)
    assert not done.stderr
    return done.stdout


class Drawing:
    def __init__(self, source):
        self.source = source
        self.graph = json.loads(graphviz(source, "json0"))
        objects, count = self.graph.get("objects", []), self.graph["_subgraph_cnt"]
        self.subgraphs, self.nodes = objects[:count], objects[count:]
        self.edges = self.graph.get("edges", [])
        titles = [part.get("label", "").split("\\n")[0] for part in objects]
        self.joins = [(titles[edge["tail"]], titles[edge["head"]]) for edge in self.edges]

    def labels(self, **look):
        return [node["label"] for node in self.nodes if look.items() <= node.items()]


@pytest.fixture
def draw(opscope):
    def run(model, *flags):
        source, stdin = ("-", model) if isinstance(model, (str, bytes)) else (model, b"")
        return Drawing(opscope("export", source, "--format", "dot", "-o", "-", *flags, stdin=stdin).stdout)

    return run


def parsed(text):
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


def chain(names, **node_options):
    nodes = [helper.make_node("Relu", [a], [b], **node_options) for a, b in pairwise(names)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [name])] for name in (names[0], names[-1])]
    return helper.make_model(helper.make_graph(nodes, "chain", *ends)).SerializeToString()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ["input.1", "a/b-c:0", "node", 'say "hi"', "end\\", "\\N\\G", "<b>&lt;]]>", "{x|y}"])
def test_a_name_is_drawn_as_it_is(draw, style, name):
    svg = ElementTree.fromstring(graphviz(draw(chain([name, "y"], name=name), "--style", style).source, "svg"))
    assert name in [text.text for text in svg.findall(".//{*}text")]


@pytest.mark.parametrize("style", STYLES)
def test_graphviz_accepts_long_and_binary_text(draw, style):
    model = chain(["\x01\n" + "é" * 40_000, "y"], **{f"a{i}": b"\xff\x00" * 9 for i in range(600)})
    assert draw(model, "--style", style).edges


def test_similar_names_stay_apart(draw):
    drawing = draw(chain(["a.b", "a/b", "Relu", "y"], name="Relu"), "--style", "values")
    assert (len(drawing.nodes), len(drawing.edges)) == (7, 6)


def test_values_have_the_looks_of_to_dot(draw, tmp_path):
    model = onnx.parser.parse_model(
        HEADER
        + """g (float[N, 3] x) => (float[N, 3] y) <float top = {6}> {
            h = MatMul(x, w)
            c = Clip(h, , top)
            y = Custom <z = 0.1, a = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]> (c) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(np.full((3, 3), 0.25, np.float32), "w"))
    (shapes := tmp_path / "shapes.json").write_text('\ufeff{"h": [2, 3]}\r\n', "utf-8")
    drawing = draw(model.SerializeToString(), "--shapes", shapes)
    assert drawing.labels(color="red") == ["x\\nTensorProto.FLOAT\\nshape=['N', 3]"]
    assert drawing.labels(color="green") == ["y\\nTensorProto.FLOAT\\nshape=['N', 3]"]
    operators = ["MatMul", "Clip", "Custom\\na=[1, 2, 3, 4, 5, 6, 7, 8, 9, 1...\\nz=0.1"]
    assert drawing.labels(color="orange", style="filled,rounded") == operators
    assert [node["label"] for node in drawing.nodes if "color" not in node] == [
        "top\\nfloat32(())\\n6.0",
        "w\\nfloat32((3, 3))\\n[[0.25, 0.25, 0.25], [0.25, 0.25, 0.25], [0.25, 0....",
        "h\\nshape=(2, 3)",
        "c",
    ]
    assert sorted(tail for tail, head in drawing.joins if head == "Clip") == ["h", "top"]
    assert [drawing.graph[key] for key in ("ranksep", "nodesep", "size")] == ["0.25", "0.05", "7"]


def test_containers_and_sparse_weights_are_labelled(draw, fixtures):
    inputs = draw(fixtures / "onnx/sequence-map-optional.onnx", "--recursive").labels(color="red")
    assert {"items\\nsequence<float32[?]>", "maybe\\noptional<float32[1]>"} <= set(inputs)
    model = fixtures / "onnx/sparse-initializers.onnx"
    labels = draw(model, "--style", "values").labels()
    for sparse in onnx.load(model).graph.sparse_initializer:
        assert any(label.startswith(f"{sparse.values.name}\\nfloat32({tuple(sparse.dims)})\\n[") for label in labels)


BRANCHES = """g (bool c, float[2] x) => (float[2] y) {
    y = If (c) <then_branch = a () => (t) <float k = {2}> { t = Mul(x, k) },
                else_branch = b () => (t) { t = Neg(x) }> }"""


def test_branches_are_separate_clusters_with_their_weights_and_captures(draw):
    drawing = draw(parsed(BRANCHES), "--recursive")
    assert [(part["label"], part["color"], len(part["nodes"])) for part in drawing.subgraphs] == [
        ("If\\n(then_branch)", "black", 3),
        ("If\\n(else_branch)", "black", 2),
    ]
    assert Counter(drawing.joins) >= Counter([("x", "Mul"), ("k", "Mul"), ("x", "Neg"), ("t", "y"), ("t", "y")])
    assert [edge["lhead"] for edge in drawing.edges if "lhead" in edge] == [part["name"] for part in drawing.subgraphs]
    assert drawing.graph["compound"] == "true" and "If" in drawing.labels(color="orange")
    assert ("x", "If") in draw(parsed(BRANCHES), "--style", "values").joins


def test_a_loop_joins_its_body_by_position(draw):
    model = parsed("""g (int64 n, float x) => (float y) {
        y = Loop (n, , x) <body = b (i, go, v) => (again, next) { again = Identity(go)  next = Neg(v) }> }""")
    joins = draw(model, "--recursive").joins
    assert {("n", "i"), ("x", "v"), ("next", "y")} <= set(joins) and ("again", "y") not in joins


def test_functions_are_blue_clusters(draw, fixtures):
    model = fixtures / "onnx/functions-overloads.onnx"
    colours = [part["color"] for part in draw(model, "--style", "values").subgraphs]
    assert colours == ["blue"] * len(onnx.load(model).functions)
    assert not draw(model, "--no-functions").subgraphs


def test_graph_attributes_and_prefix(draw):
    settings = ["size=7,7", 'pad="1"', "width=2", "height=1", 'label=a "b" c\\']
    flags = [f"--graph-attr={setting}" for setting in settings]
    drawing = draw(chain("xy"), "--style", "values", "--direction", "lr", "--prefix", "1 a.", *flags)
    assert [drawing.graph[key] for key in ("size", "pad", "rankdir")] == ["7,7", "1", "LR"]
    assert {(node["width"], node["height"], node["name"][:4]) for node in drawing.nodes} == {("2", "1", "1 a.")}


def test_net_drawer(draw):
    drawing = draw(chain("xy", name="act"), "--net-drawer")
    assert drawing.labels(fillcolor="orange", shape="box") == ["act/Relu (op#0)\\ninput0 x\\noutput0 y"]
    assert drawing.labels(shape="octagon") == ["x", "y"] and drawing.graph["rankdir"] == "TB"


def test_operators_style_shows_the_view(opscope, draw, fixtures):
    model = fixtures / "onnx/nested-loop-if-scan.onnx"
    layout = json.loads(opscope("export", model, "--flat", "--format", "layout", "-o", "-").stdout)
    drawing = draw(model, "--flat")
    counts = [len(layout[key]) for key in ("nodes", "groups", "edges")]
    assert [len(drawing.nodes), len(drawing.subgraphs), len(drawing.edges)] == counts


def test_expression_roles_and_labels(draw):
    drawing = draw("-(T.tensorinv(A, ind=1) + 1) * T.identity(3) - 1e-7 * T.zeros_like(B)\nA")
    assert drawing.labels(color="thistle") == ["A", "Sub"] and drawing.labels(color="aquamarine3") == ["B"]
    inner = ["TensorInverse(ind=1)", "Add(1)", "Negative", "T.identity(3)", "Mul", "1e-07", "Zeroslike", "Mul"]
    assert drawing.labels(color="lightblue", style="filled") == inner
    assert [(part["rank"], len(part["nodes"])) for part in drawing.subgraphs] == [("same", 1), ("same", 2)]


def test_a_cut_is_an_input_and_hides_its_operands(draw, fixtures):
    drawing = draw(fixtures / "expr/cut.expr", "--cut", "(A+B)")
    assert drawing.labels(color="aquamarine3") == ["(A+B)", "C"] and len(drawing.edges) == 8
    assert draw(chain("wxyz"), "--cut", "y").joins == [("y", "Relu")]


def test_doublings_stay_small(draw):
    drawing = draw("x = x + x\n" * 16)
    assert (len(drawing.nodes), len(drawing.edges)) == (17, 32) and len(drawing.source) < 2000


def test_a_deep_chain_is_drawn(opscope):
    source = opscope("export", "-", "--format", "dot", "-o", "-", stdin="A" + " + B" * 20_000).stdout
    assert source.count("->") == 40_000


@pytest.mark.parametrize("flags", [["--recursive"], ["--style", "expression"]])
def test_styles_draw_without_graphviz(opscope, draw, tmp_path, flags):
    (model := tmp_path / "model.onnx").write_bytes(parsed(BRANCHES))
    layout = json.loads(opscope("export", model, "--format", "layout", "-o", "-", *flags).stdout)
    drawing = draw(model, *flags)
    assert [node["label"] for node in layout["nodes"]] == [
        node["label"].split("\\n")[0] for node in sorted(drawing.nodes, key=lambda node: int(node["name"][1:]))
    ]
    assert len(layout["edges"]) == len(drawing.edges)
    assert layout["folded"] + sum(node["operators"] for node in layout["nodes"]) == 3
    for extension, magic in ("svg", b"<"), ("png", b"\x89PNG"), ("pdf", b"%PDF"):
        opscope("export", model, "-o", picture := tmp_path / f"picture.{extension}", *flags)
        assert picture.read_bytes().startswith(magic)


def test_flags_that_do_not_fit_are_named(opscope, fixtures):
    def said(*flags, status=2):
        return opscope("export", fixtures / "expr/cut.expr", "-o", "-", *flags, status=status).stderr

    assert "--cut belongs to --style expression" in said("--style", "values", "--cut", "A")
    assert "--hide belongs to --style operators" in said("--style", "expression", "--hide", "Add")
    assert "no such Mul" in said("--cut", "A * B")
    assert "KEY=VALUE" in said("--graph-attr", "rankdir")
    assert "only to DOT" in said("--graph-attr", "pad=1", status=0)
