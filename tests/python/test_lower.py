"""`opscope lower`: programs compute what onnxruntime computes, or the model is refused."""

import random
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import programs
import pytest
from onnx import TensorProto, helper, numpy_helper
from picture_checks import save as save_model

IMAGE = ["batch", 2, 7, 6]


def node(op, inputs, outputs, name="", **attributes):
    return helper.make_node(op, inputs.split(",") if inputs else [], outputs.split(","), name, **attributes)


def ints(*values):
    return np.array(values, np.int64)


def constant(name, array):
    return node("Constant", "", name, value=numpy_helper.from_array(np.asarray(array)))


def noise(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).normal(size=shape).astype(np.float32)


def flatten_idiom(measured="x", index=0, rest=(-1,)):
    return [
        node("Shape", measured, "s"),
        constant("i", np.int64(index)),
        node("Gather", "s,i", "n"),
        constant("axes", ints(0)),
        node("Unsqueeze", "n,axes", "u"),
        constant("rest", ints(*rest)),
        node("Concat", "u,rest", "t", axis=0),
        node("Reshape", "x,t", "y", "head_view_7"),
    ]


class Lowering:
    def __init__(self, opscope, folder):
        self.opscope, self.path, self.out = opscope, folder / "model.onnx", folder / "program"

    def save(self, nodes, x=IMAGE, opset=13, outputs="y", inputs=None, functions=(), **weights):
        self.inputs = inputs or {"x": x}
        graph = helper.make_graph(
            nodes,
            "test",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in self.inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs.split(",")],
            [numpy_helper.from_array(array, name) for name, array in weights.items()],
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("other", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9, functions=functions), self.path)

    def matches(self, nodes, flags=(), **model):
        """Lowers a model, compares the results and returns the program."""
        self.save(nodes, **model)
        self.opscope("lower", self.path, "-o", self.out, *flags)
        shapes = {name: [n if isinstance(n, int) else 3 for n in shape or IMAGE] for name, shape in self.inputs.items()}
        feeds = {name: noise(*shape) for name, shape in shapes.items()}
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        expected = onnxruntime.InferenceSession(self.path, options).run(None, feeds)
        for got, want in zip(programs.run(self.out, feeds), expected, strict=True):
            assert got.shape == want.shape
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)
        return programs.read(self.out)

    def refusal(self, nodes, **model):
        self.save(nodes, **model)
        message = self.opscope("lower", self.path, "-o", self.out, status=2).stderr
        assert list(self.path.parent.iterdir()) == [self.path]
        return message


@pytest.fixture
def lower(opscope, tmp_path):
    return Lowering(opscope, tmp_path)


def column(entries, key):
    return [entry[key] for entry in entries]


def kinds(program):
    return column(program["nodes"], "kind")


def test_biased_layers_in_a_row_keep_the_rest_and_get_distinct_names(lower):
    nodes = [node("Conv", "x,w,b", "a", "first_1"), node("Conv", "a,w,b", "c", "second_1"), node("Relu", "c", "y", "r")]
    program = lower.matches(nodes, w=noise(2, 2, 3, 3), b=noise(2))
    assert column(program["nodes"], "id") == ["first_1", "Bias_1", "second_1", "Bias_1_2", "r"]
    assert column(program["nodes"], "source") == ["first_1", "first_1", "second_1", "second_1", "r"]


def test_names_never_collide(lower):
    nodes = [node("Relu", "x", "a", "input_0"), node("Relu", "a", "b"), node("Tanh", "b", "y", "Relu_1")]
    assert column(lower.matches(nodes)["nodes"], "id") == ["input_0_2", "Relu_1", "Relu_1_2"]


@pytest.mark.parametrize(
    ("op", "inputs", "args"),
    [("Add", "x,x", ["input_0"] * 2), ("MatMul", "x,x", ["input_0"] * 2), ("Gemm", "x,w,x", ["input_0", "weight_0"])],
)
def test_repeated_operands_stay(lower, op, inputs, args):
    assert lower.matches([node(op, inputs, "y")], x=[4, 4], w=noise(4, 4))["nodes"][0]["args"] == args


@pytest.mark.parametrize(
    ("bias", "kind"),
    [((5,), "BiasAdd"), ((1, 5), "BiasAdd"), ((1,), "Add"), ((), "Add"), ((3, 1), "Add"), ((3, 5), "Add")],
)
def test_gemm_folds_its_factors_and_broadcasts_its_bias(lower, bias, kind):
    gemm = node("Gemm", "x,w,b", "y", alpha=0.5, beta=-2.0, transB=1)
    assert kinds(lower.matches([gemm], x=[3, 4], w=noise(5, 4), b=noise(*bias))) == ["MatMul", kind]


def test_gemm_with_its_weight_first(lower):
    gemm = node("Gemm", "w,x,b", "y", alpha=3.0, beta=0.0, transA=1)
    assert kinds(lower.matches([gemm], x=[3, 4], w=noise(3, 5), b=noise(4))) == ["MatMul"]


def test_a_shared_weight_is_copied_before_it_changes(lower):
    nodes = [node("Gemm", "x,w", "a", transB=1), node("Gemm", "a,w", "b", transB=1), node("Gemm", "b,w", "y")]
    program = lower.matches(nodes, x=[3, 4], w=noise(4, 4))
    assert [step["args"][1] for step in program["nodes"]] == ["weight_1", "weight_1", "weight_0"]
    assert column(program["weights"], "source") == ["w", "w"]


def test_dead_code_goes_and_unused_values_keep_their_numbers(lower):
    nodes = [node("Sin", "idle", "dead"), node("Add", "b,a", "c"), node("Add", "c,w", "y"), node("Tanh", "y", "tail")]
    program = lower.matches(nodes, inputs={"idle": [2], "a": [2], "b": [2]}, unused=noise(3), w=noise(2))
    assert kinds(program) == ["Add", "Add"]
    assert column(program["inputs"], "id") == ["input_1", "input_2"]
    assert program["nodes"][0]["args"] == ["input_2", "input_1"]
    assert sorted(file.name for file in lower.out.iterdir()) == ["graph.json", "graph.svg", "weight_1_path.bin"]


def test_unsorted_nodes_and_several_outputs(lower):
    program = lower.matches([node("Tanh", "a", "y"), node("Relu", "x", "a")], outputs="y,a")
    assert kinds(program) == ["ReLU", "Tanh"]


@pytest.mark.parametrize("shape", [IMAGE, [None, 2, None, None], None])
def test_the_flatten_idiom(lower, shape):
    (step,) = lower.matches(flatten_idiom(), x=shape)["nodes"]
    assert (step["id"], step["attrs"]) == ("Flatten_7", {"axis": 1})


@pytest.mark.parametrize(("target", "axis"), [((0, -1), 1), ((-1, 84), 1), ((-1, 6), 3), ((1, -1), 0)])
def test_other_reshapes_that_flatten(lower, target, axis):
    assert lower.matches([node("Reshape", "x,t", "y")], t=ints(*target))["nodes"][0]["attrs"] == {"axis": axis}


@pytest.mark.parametrize("change", [{"index": 1}, {"rest": (-1, 2)}, {"measured": "other"}])
def test_near_misses_of_the_idiom_are_refused(lower, change):
    message = lower.refusal(flatten_idiom(**change), inputs={"x": IMAGE, "other": ["n", 2]})
    assert "Unsupported operators: ['head_view_7(Reshape)']" in message


def test_a_shape_that_is_also_an_output_is_unsupported(lower):
    assert "['Shape_0(Shape)']" in lower.refusal(flatten_idiom(), outputs="y,s")


@pytest.mark.parametrize("amounts", [[0] * 8, [0, 0, 1, 2, 0, 1, 0, 3]])
@pytest.mark.parametrize("source", ["attribute", "weight", "constant", "computed"])
def test_pads_from_every_source_and_shared(lower, amounts, source):
    pads = [node("Pad", "x,p,v", "a"), node("Pad", "a,p", "y", mode="edge")]
    weights = {"v": np.float32(1.5), "half": ints(*amounts[:4])}
    if source == "attribute":
        pads = [node("Pad", "x", "a", pads=amounts, value=1.5), node("Pad", "a", "y", pads=amounts, mode="reflect")]
    elif source == "weight":
        weights["p"] = ints(*amounts)
    elif source == "constant":
        pads.insert(0, constant("p", ints(*amounts)))
    else:
        pads[:0] = [constant("end", ints(*amounts[4:])), node("Concat", "half,end", "p", axis=0)]
    program = lower.matches(pads, opset=9 if source == "attribute" else 13, **weights)
    assert (kinds(program), program["weights"]) == (["Pad", "Pad"] if any(amounts) else [], [])


def test_pads_for_some_axes(lower):
    program = lower.matches([node("Pad", "x,p,,a", "y")], opset=18, p=ints(1, 2, 3, 4), a=ints(-1, 1))
    assert program["nodes"][0]["attrs"]["pads"] == [0, 2, 0, 1, 0, 4, 0, 3]


def test_constants_and_rearranged_weights_are_weights(lower):
    nodes = [
        constant("w", noise(3, 3, 2, 2)),
        node("Transpose", "w", "turned", perm=[3, 2, 0, 1]),
        node("Conv", "x,turned,", "a"),
        node("Cast", "b", "cast", to=TensorProto.FLOAT),
        node("Reshape", "cast,s", "column"),
        node("Add", "a,column", "y"),
    ]
    program = lower.matches(nodes, b=noise(2).astype(np.float16), s=ints(-1, 1, 1))
    assert (kinds(program), column(program["weights"], "shape")) == (["Conv2D", "Add"], [[2, 1, 1], [2, 2, 3, 3]])


@pytest.mark.parametrize("seed", range(40))
def test_random_windows(lower, seed):
    pick = random.Random(seed)
    op = pick.choice(["Conv", "MaxPool", "AveragePool"])
    kernel = [pick.randint(2, 3), pick.randint(2, 3)]
    settings = {"kernel_shape": kernel, "strides": [pick.randint(1, 2), pick.randint(1, 2)]}
    if pick.random() < 0.3:
        settings["auto_pad"] = pick.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
    elif op == "Conv":
        settings |= {"pads": pick.choices(range(4), k=4), "dilations": [pick.randint(1, 2), pick.randint(1, 2)]}
    else:
        settings |= {"pads": pick.choices(range(2), k=4), "ceil_mode": pick.randint(0, 1)}
    if op == "AveragePool" and not settings.get("ceil_mode"):
        settings["count_include_pad"] = pick.randint(0, 1)
    inputs = "x,w" if op == "Conv" else "x"
    settings |= {"group": 2} if op == "Conv" else {}
    lower.matches([node(op, inputs, "y", **settings)], opset=22, w=noise(4, 1, *kernel))


@pytest.mark.parametrize(
    ("step", "result"),
    [
        (node("GlobalAveragePool", "x", "y"), ["AveragePool2D"]),
        (node("GlobalMaxPool", "x", "y"), ["MaxPool2D"]),
        (node("ReduceMean", "x", "y", axes=[-1, -2]), ["AveragePool2D"]),
        (node("ReduceMax", "x", "y", axes=[2, 3], keepdims=0), ["MaxPool2D", "Flatten"]),
        (node("Flatten", "x", "y", axis=-1), ["Flatten"]),
        (node("Clip", "x,zero,one", "y"), ["Clip"]),
        (node("Clip", "x,,one", "y"), ["Clip"]),
        (node("Clip", "x,zero", "y"), ["ReLU"]),
        (node("Dropout", "x", "y,mask"), ["Identity"]),
        (node("BatchNormalization", "x,v,v,v,v", "y", epsilon=0.5), ["BatchNorm"]),
    ],
)
def test_single_operators(lower, step, result):
    assert kinds(lower.matches([step], zero=np.float32(0), one=np.float32(1), v=abs(noise(2)))) == result


@pytest.mark.parametrize(
    ("opset", "settings", "axes"),
    [(11, {}, [1, 2, 3]), (11, {"axis": -2}, [2, 3]), (13, {}, [3]), (13, {"axis": 1}, [1])],
)
def test_softmax_keeps_its_axes(lower, opset, settings, axes):
    assert lower.matches([node("Softmax", "x", "y", **settings)], opset=opset)["nodes"][0]["attrs"] == {"axes": axes}


def test_functions_are_inlined(lower):
    body = [node("Relu", "p", "q"), node("Add", "p,q", "r")]
    block = helper.make_function("other", "Block", ["p"], ["r"], body, [helper.make_opsetid("", 13)])
    calls = [node("Block", "x", "a", domain="other"), node("Block", "a", "y", domain="other")]
    assert kinds(lower.matches(calls, functions=[block])) == ["ReLU", "Add"] * 2


def test_a_global_pool_needs_the_image_size(lower):
    pool, shape = [node("GlobalAveragePool", "x", "y")], ["batch", 2, "side", "side"]
    assert "--input-shape" in lower.refusal(pool, x=shape)
    assert lower.matches(pool, flags=["--dim", "side=3"], x=shape)["nodes"][0]["attrs"]["kernel"] == [3, 3]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (node("Relu", "x", "y", domain="other"), "(other::Relu)"),
        (node("Conv", "x,x", "y"), "weight is not constant"),
        (node("Conv", "x,line", "y"), "not two-dimensional"),
        (node("Conv", "x", "y"), "input 1 is missing"),
        (node("Gemm", "x,x", "y", transB=1), "transB"),
        (node("Gemm", "x,x", "y", alpha=2.0), "alpha"),
        (node("Gemm", "x,x,x", "y", beta=2.0), "beta"),
        (node("MaxPool", "x", "first,y", kernel_shape=[2, 2]), "first output"),
        (node("MaxPool", "x", "y", kernel_shape=[2, 2], dilations=[2, 2]), "dilated"),
        (node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[0, 1]), "'strides' is not valid"),
        (node("ReduceMean", "x", "y", axes=[1]), "rows and columns"),
        (node("Pad", "x,crop", "y"), "negative"),
        (node("Clip", "x,x", "y"), "constant"),
        (node("BatchNormalization", "x,x,x,x,x", "y", training_mode=1), "training"),
        (node("Relu", "nowhere", "y"), "makes the value 'nowhere'"),
        (node("Relu", "y", "y"), "depends on itself"),
    ],
)
def test_refusals_name_their_cause(lower, step, reason):
    message = lower.refusal([step], opset=15, line=noise(2, 2, 3), crop=ints(0, 0, -1, 0, 0, 0, 0, 0))
    assert reason in message[message.index("error:") :]


@pytest.mark.parametrize(
    ("count", "heading"), [(10, "Unsupported operators"), (11, "Unsupported operators (first 10)")]
)
def test_unsupported_operators_are_reported_together(lower, count, heading):
    values = ["x", *(f"v{i}" for i in range(count - 1)), "y"]
    message = lower.refusal([node("Sin", values[i], values[i + 1], f"s{i}") for i in range(count)])
    assert f"{heading}: {[f's{i}(Sin)' for i in range(10)]}" in message


def test_the_checker_only_warns(lower):
    lower.save([node("Relu", "x", "y"), node("Add", "x,nowhere", "dead")])
    assert "warning" in lower.opscope("lower", lower.path, "-o", lower.out).stderr


def test_a_folder_is_replaced_whole_or_not_at_all(lower):
    lower.matches([node("Add", "x,a", "s"), node("Add", "s,b", "y")], a=noise(6), b=noise(1))
    (lower.out / "notes.txt").write_text("mine")
    before = {file.name: file.read_bytes() for file in lower.out.iterdir()}
    model = onnx.load(lower.path)
    model.graph.initializer[1].raw_data = b"short"
    onnx.save(model, lower.path)
    assert "cannot read the weight 'b'" in lower.opscope("lower", lower.path, "-o", lower.out, status=2).stderr
    assert {file.name: file.read_bytes() for file in lower.out.iterdir()} == before
    lower.matches([node("Add", "x,a", "y")], a=noise(6))
    names = sorted(file.name for file in lower.out.iterdir())
    assert names == ["graph.json", "graph.svg", "notes.txt", "weight_0_path.bin"]


def test_a_file_is_no_folder(lower):
    lower.save([node("Relu", "x", "y")])
    assert "not a folder" in lower.opscope("lower", lower.path, "-o", lower.path, status=2).stderr


def test_folder_format_1_is_still_written(opscope, fixtures, tmp_path):
    stored, out = fixtures / "lower/version-1", tmp_path / "new/program"
    opscope("lower", fixtures / "lower/every-kind.onnx", "-o", out)
    assert {file.name for file in out.iterdir()} == {file.name for file in stored.iterdir()} | {"graph.svg"}
    assert all(file.read_bytes() == (out / file.name).read_bytes() for file in stored.iterdir())
    assert set(kinds(programs.read(stored))) == set(programs.STEPS)
    assert set(programs.STEPS) <= set(ElementTree.parse(out / "graph.svg").getroot().itertext())
    feeds = {"x": noise(3, *IMAGE[1:])}
    expected = onnxruntime.InferenceSession(fixtures / "lower/every-kind.onnx").run(None, feeds)
    np.testing.assert_allclose(programs.run(stored, feeds), expected, rtol=1e-3, atol=1e-5)


def test_a_model_that_cannot_run_is_refused(opscope, tmp_path):
    model = save_model(tmp_path / "m.onnx", [("MatMul", "x w", "y")], weights={"w": (4, 5)}, shape=(2, 3))
    assert "cannot lower" in opscope("lower", model, "-o", tmp_path / "program", status=2).stderr
    assert not (tmp_path / "program").exists()


def test_a_pytorch_program_is_told_to_become_onnx(opscope, fixtures, tmp_path):
    done = opscope("lower", fixtures / "pt2/tied-torch216.pt2", "-o", tmp_path / "program", status=2)
    assert "export the model to ONNX" in done.stderr
