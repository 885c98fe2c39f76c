"""`opscope.compat`, but for `ModelFactory`, which needs torch. Graphviz reads all DOT."""

import inspect
import io
import json
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from foreign_graphs import hidet_graph, hoot
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from PIL import Image

import opscope
from opscope import compat

BRANCHING = """
<ir_version: 10, opset_import: ["" : 21, "mine" : 1]>
net (float[N, 3] x, bool flag) => (float[N, 3] y) {
  hidden = mine.Twice(x)
  y = If (flag) <
    then_branch = yes () => (float[N, 3] out) { out = Relu(hidden) },
    else_branch = no () => (float[N, 3] out) { out = Neg(hidden) }>
}
<domain: "mine", opset_import: ["" : 21]>
Twice (a) => (b) { b = Add(a, a) }
"""


class Drawing:
    """A DOT text as Graphviz understands it."""

    def __init__(self, dot):
        self.graph = json.loads(subprocess.check_output(["dot", "-Tdot_json"], input=dot.encode()))
        self.nodes = self.graph["objects"][self.graph["_subgraph_cnt"] :]
        title = {node["_gvid"]: node["label"].split("\\n")[0] for node in self.nodes}
        self.titles = sorted(title.values())
        self.edges = sorted((title[edge["tail"]], title[edge["head"]]) for edge in self.graph.get("edges", []))

    def __getitem__(self, title):
        [node] = [node for node in self.nodes if node["label"].split("\\n")[0] == title]
        return node


@pytest.mark.parametrize(
    ("name", "signature"),
    {
        "to_dot": "(proto, recursive=False, prefix='', use_onnx=False, add_functions=True, rt_shapes=None, "
        "**graph_attrs)",
        "dump": "(flow_graph, fp)",
        "Model": "(graph, description='', author='', company='', license='', domain='', source='')",
        "Graph": "(inputs, outputs, nodes, name='')",
        "Node": "(name, type_name, inputs, outputs, attributes, category=None, description='')",
        "Parameter": "(name, argument, visible=True)",
        "Argument": "(name, data_type, shape, has_initializer=False, scalar_value=None)",
        "Attribute": "(name, type_name, value, visible=True, description='')",
        "ModelFactory": "()",
        "DFG": "(graph)",
        "draw_graph": "(graph, output_to)",
        "print_computation_graph": "(output_node_list, input_nodes=())",
    }.items(),
)
def test_signatures_are_the_originals(name, signature):
    parameters = inspect.signature(getattr(compat, name)).parameters.values()
    assert str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters])) == signature


def test_to_dot_draws_values_and_operators_and_leaves_the_model_alone():
    proto = onnx.parser.parse_model(BRANCHING)
    content = proto.SerializeToString()
    drawing = Drawing(compat.to_dot(proto))
    assert drawing["x"]["label"] == "x\\nTensorProto.FLOAT\\nshape=['N', 3]"
    assert [drawing[title]["color"] for title in ("x", "y", "If")] == ["red", "green", "orange"]
    assert {("x", "Twice"), ("Twice", "hidden"), ("a", "Add")} <= set(drawing.edges)
    assert (drawing.graph["size"], drawing.graph["ranksep"]) == ("7", "0.25")
    assert "Relu" not in drawing.titles
    assert proto.SerializeToString() == content


def test_to_dot_takes_its_options():
    proto = onnx.parser.parse_model(BRANCHING)
    drawing = Drawing(compat.to_dot(proto, True, "p-", add_functions=False, rankdir="LR", size="7,7", pad=1))
    assert {("hidden", "Relu"), ("hidden", "Neg")} <= set(drawing.edges)
    assert "Add" not in drawing.titles
    assert all(node["name"].startswith("p-") for node in drawing.nodes)
    assert [drawing.graph[key] for key in ("rankdir", "size", "pad")] == ["LR", "7,7", "1"]
    assert Drawing(compat.to_dot(proto, use_onnx=True)).graph["rankdir"] == "TB"


@pytest.mark.parametrize("seen", [np.zeros((2, 3)), (2, 3), [np.int64(2), 3]])
def test_to_dot_shows_the_shapes_of_a_run(seen):
    shapes = {"hidden": seen, "": None, "pieces": [np.zeros(2)]}
    drawing = Drawing(compat.to_dot(onnx.parser.parse_model(BRANCHING), rt_shapes=shapes))
    assert drawing["hidden"]["label"] == "hidden\\nshape=(2, 3)"


@pytest.mark.filterwarnings("error")
def test_to_dot_takes_a_graph_or_a_function():
    proto = onnx.parser.parse_model(BRANCHING)
    assert ("If", "y") in Drawing(compat.to_dot(proto.graph)).edges
    assert Drawing(compat.to_dot(proto.functions[0])).edges == [("Add", "b"), ("a", "Add"), ("a", "Add")]


def test_dump_writes_hidets_dialect():
    file = io.StringIO()
    compat.dump(hidet_graph(), file)
    assert file.getvalue().startswith('{\n  "graphs": [\n')
    document = json.loads(file.getvalue())
    assert (document["source"], document["description"]) == ("Hidet", "Converted from FlowGraph")
    [graph] = document["graphs"]
    wiring = {node["name"]: [port["arguments"][0]["name"] for port in node["inputs"]] for node in graph["nodes"]}
    assert wiring == {
        "0_Matmul": ["input:0", "const:0"],
        "1_Subtract": ["0_Matmul:0", "const:1"],
        "2_Matmul": ["1_Subtract:0", "const:0"],
        "3_Transpose": ["2_Matmul:0"],
    }
    assert graph["outputs"][0]["name"] == "output:0"
    assert graph["nodes"][1]["inputs"][1]["arguments"][0]["initializer"]["value"] == "0.5"
    settings = [(each["type"], each["value"]) for each in graph["nodes"][3]["attributes"]]
    assert settings == [("Sequence[int]", "[1, 0]"), ("Sequence[]", "()")]


@pytest.mark.parametrize(
    ("type_name", "category"),
    {
        "Conv2d": "layer",
        "Matmul": "layer",
        "Relu": "activation",
        "Gelu": "activation",
        "MaxPool2d": "pool",
        "AvgPool2d": "pool",
        "Subtract": "transform",
        "Rsqrt": "transform",
        "FusedConv2d": "dropout",
        "Conv2d Relu": "dropout",
        "Conv2dGemmImageTransform": "custom",
        "Xyzzy": None,
    }.items(),
)
def test_a_node_gets_a_category_unless_it_has_one(type_name, category):
    assert compat.Node("", type_name, [], [], []).export()["type"] == {"name": type_name, "category": category}
    assert compat.Node("", type_name, [], [], [], "data").export()["type"]["category"] == "data"


def test_hidets_builder_writes_its_keys_in_order_and_opens():
    x, y = compat.Argument("x", "float32", [8, "n"]), compat.Argument("y", "float32", [8, "n"])
    scale = compat.Argument("scale", "float32", [], has_initializer=True, scalar_value=2.5)
    mode = compat.Attribute("mode", "str", "fast", visible=False, description="How")
    inputs = [compat.Parameter("0", x), compat.Parameter("1", scale, visible=False)]
    node = compat.Node("scaling", "Multiply", inputs, [compat.Parameter("0", y)], [mode], description="one\ntwo")
    graph = compat.Graph([compat.Parameter("x", x)], [compat.Parameter("y", y)], [node], name="main")
    model = compat.Model(graph, "Scales", author="a", company="c", license="l", domain="d", source="s")

    described = {"string": "float32['8', 'n']", "shape": {"dimensions": ["8", "n"]}, "dataType": "float32"}
    assert x.export() == {"name": "x", "type": described}
    assert scale.export()["initializer"] == {"kind": "Initializer", "value": "2.5"}
    assert compat.Argument("w", "float32", [2], True, 1.0).export()["initializer"]["value"] == "<>"
    assert inputs[1].export() == {"name": "1", "arguments": [scale.export()], "visible": False}
    assert mode.export() == {"name": "mode", "type": "str", "value": "fast", "visible": False, "description": "How"}
    assert node.export()["description"] == ["one", "two"]
    # opscope's own writer puts the keys in Hidet's order.
    text = json.dumps(model.export(), indent=2)
    assert opscope.load(text.encode()).export(format="hidet") == text + "\n"


def layers(body="h = Gemm <transB = 1> (x, w, b) r = Relu(h) y = Add(r, r)"):
    header = '<ir_version: 10, opset_import: ["" : 21]> net (float[1] unused, float[2, 4] x) => (float[2, 3] y)'
    proto, random = onnx.parser.parse_model(f"{header} {{ {body} }}"), np.random.default_rng(0)
    for name, shape in {"w": (3, 4), "b": (3,)}.items():
        proto.graph.initializer.append(numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name))
    return proto


@pytest.mark.filterwarnings("error")
def test_a_dfg_computes_what_the_model_does(tmp_path):
    proto, x = layers(), np.arange(8, dtype=np.float32).reshape(2, 4)
    dfg = compat.DFG(proto.graph)
    dfg.dump_weights(tmp_path / "weights")
    assert sorted(path.name for path in (tmp_path / "weights").iterdir()) == ["weight_0_path.bin", "weight_1_path.bin"]
    assert [(node.name, node.shape) for node in dfg.inputs] == [("input_1", [2, 4])]
    assert set(dfg.graph) == set(dfg.traverse_order)

    steps = {"MatMul": np.matmul, "BiasAdd": np.add, "Add": np.add, "ReLU": lambda a: np.maximum(a, 0)}
    values = {dfg.inputs[0]: x}
    for node in dfg.traverse_order:
        if node.kind == "WeightTensor":
            values[node] = np.fromfile(tmp_path / f"weights/{node.name}_path.bin", "<f4").reshape(node.shape)
        elif node.kind != "InputTensor":
            values[node] = steps[node.kind](*(values[each] for each in dfg.node_args(node)), **node.attrs)
    [expected] = ReferenceEvaluator(proto).run(None, {"x": x, "unused": x[0, :1]})
    np.testing.assert_allclose(values[dfg.output], expected, rtol=1e-6)


def test_a_dfg_refuses_as_hpvm_does():
    with pytest.raises(ValueError, match=r"Unsupported operators: \['.*\(Sigmoid\)'\]") as refusal:
        compat.DFG(layers("h = Gemm <transB = 1> (x, w, b) y = Sigmoid(h)").graph)
    assert isinstance(refusal.value, opscope.Error)
    proto = layers()
    proto.graph.output.add(name="h")
    with pytest.raises(ValueError, match="Graph must have single output"):
        compat.DFG(proto.graph)


def test_draw_graph_goes_by_the_extension(tmp_path):
    dfg = compat.DFG(layers())
    compat.draw_graph(dfg.graph, tmp_path / "dfg.png")
    compat.draw_graph(dfg.graph, str(tmp_path / "dfg.svg"))
    assert Image.open(tmp_path / "dfg.png").format == "PNG"
    assert all(f">{kind}<" in (tmp_path / "dfg.svg").read_text() for kind in ("MatMul", "BiasAdd", "ReLU", "Add"))


def printed(capsys, *arguments):
    assert compat.print_computation_graph(*arguments) is None
    return Drawing(capsys.readouterr().out)


def test_print_computation_graph_labels_every_class(capsys):
    a = hoot("Variable", name="A:0")
    labelled = {
        "K": hoot("Constant", name="K"),
        "1e-07": hoot("Scalar Constant", name="1e-07"),
        "T.identity(3)": hoot("Identity Constant"),
        "T.ones([3, 3])": hoot("Ones Constant"),
        "Add(2)": hoot("AddByConst", a, const_attr=2),
        "Sub(0.5)": hoot("SubByConst", a, const_attr=0.5),
        "Power(2)": hoot("Power", a, const_attr=2),
        'Einsum("ij->ji")': hoot("Einsum", a, einsum_subscripts="ij->ji"),
        "TensorInverse(ind=1)": hoot("TensorInverse", a, name="T.tensorinv(A:0, ind=1)"),
        **{name.capitalize(): hoot(name, a, a) for name in ("Add", "Sub", "Mul", "MatMul")},
        **{name.capitalize(): hoot(name, a) for name in ("Negative", "Norm", "ZerosLike", "OnesLike", "Clone", "Sum")},
    }
    drawing = printed(capsys, list(labelled.values()))
    assert drawing.titles == sorted([*labelled, "A:0"])
    assert (drawing["A:0"]["color"], drawing["Norm"]["color"]) == ("aquamarine3", "thistle")


def test_print_computation_graph_draws_a_cut_as_a_variable(capsys):
    total = hoot("Add", hoot("Variable", name="A"), hoot("Variable", name="B"), name="(A+B)")
    drawing = printed(capsys, [hoot("Norm", hoot("Negative", total))], [total])
    assert drawing.edges == [("(A+B)", "Negative"), ("Negative", "Norm")]
    assert (drawing["(A+B)"]["color"], drawing["Negative"]["color"]) == ("aquamarine3", "lightblue")


def test_print_computation_graph_goes_by_identity_to_any_depth(capsys):
    a = hoot("Variable", name="A")
    twins = [hoot("Negative", a, name="(-A)") for _ in range(2)]
    assert printed(capsys, [hoot("Add", *twins)]).titles == ["A", "Add", "Negative", "Negative"]
    for _ in range(3000):
        a = hoot("Add", a, a)
    compat.print_computation_graph([a])
    assert capsys.readouterr().out.count(" -> ") == 6000


@pytest.mark.parametrize(
    "call",
    [
        lambda: compat.to_dot(3),
        lambda: compat.dump(3, io.StringIO()),
        lambda: compat.ModelFactory().open(3),
        lambda: compat.DFG(3),
        lambda: compat.draw_graph(3, "dfg.svg"),
        lambda: compat.print_computation_graph(3),
        lambda: compat.print_computation_graph([]),
    ],
)
def test_the_wrong_object_is_an_error(call):
    with pytest.raises(opscope.Error):
        call()
