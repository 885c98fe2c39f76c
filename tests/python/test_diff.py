"""`opscope diff`: planted changes must be named, and nothing else."""

import copy
import json
import random
import re
import struct
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization


def layers(count=6, width=16):
    """Residual blocks in modules. A block's weights depend on its number alone."""
    nodes, weights, x = [], [], "x"
    for i in range(count):
        at, numbers = f"/layers.{i}", np.random.default_rng(i)
        for name, shape in ("weight", (width, width)), ("bias", (width,)):
            weights.append(numpy_helper.from_array(numbers.normal(size=shape).astype("f4"), f"layers.{i}.fc.{name}"))
        for op, scope, operands in [
            ("MatMul", f"{at}/fc/MatMul", [x, f"layers.{i}.fc.weight"]),
            ("Add", f"{at}/fc/Add", [f"{at}/fc/MatMul_out", f"layers.{i}.fc.bias"]),
            ("Relu", f"{at}/Relu", [f"{at}/fc/Add_out"]),
            ("Softmax", f"{at}/Softmax", [f"{at}/Relu_out"]),
            ("Tanh", f"{at}/Tanh", [f"{at}/Softmax_out"]),
            ("Neg", f"{at}/Neg", [f"{at}/Tanh_out"]),
            ("Add", f"{at}/Add", [f"{at}/Neg_out", x]),
        ]:
            nodes.append(helper.make_node(op, operands, [f"{scope}_out"], scope))
        x = f"{at}/Add_out"
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])] for name in ("x", x)]
    graph = helper.make_graph(nodes, "layers", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def node(model, name):
    return next(node for node in model.graph.node if node.name == name)


def weight(model, name):
    return next(weight for weight in model.graph.initializer if weight.name == name)


def bypass(model, names, result, source):
    """Removes nodes, and has the readers of their result read another value."""
    for name in names:
        model.graph.node.remove(node(model, name))
    for reader in model.graph.node:
        reader.input[:] = [source if name == result else name for name in reader.input]


def scrambled(model, seed=0):
    """The same model with other names for everything, and its nodes and weights in another order."""
    model, dice, names = copy.deepcopy(model), random.Random(seed), {"": ""}

    def rename(name):
        return names.setdefault(name, f"v{len(names)}")

    def scramble(graph):
        for items in graph.node, graph.initializer:
            shuffled = [copy.deepcopy(item) for item in dice.sample(list(items), len(items))]
            del items[:]
            items.extend(shuffled)
        sparse = [tensor.values for tensor in graph.sparse_initializer]
        for value in [*graph.input, *graph.output, *graph.initializer, *graph.value_info, *sparse]:
            value.name = rename(value.name)
        for each in graph.node:
            each.name = f"n{dice.getrandbits(32)}"
            each.input[:], each.output[:] = map(rename, list(each.input)), map(rename, list(each.output))
            for attribute in each.attribute:
                if attribute.HasField("g"):
                    scramble(attribute.g)

    scramble(model.graph)
    return model


@pytest.fixture
def save(tmp_path):
    def save(model, name):
        if not isinstance(model, onnx.ModelProto):
            return model
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def diff(opscope, save):
    def diff(old, new, status=1):
        done = opscope("diff", save(old, "old.onnx"), save(new, "new.onnx"), "--json", status=status)
        return json.loads(done.stdout)["changes"]

    return diff


def gist(changes):
    return [(change["kind"], change["subject"], change["message"]) for change in changes]


def snr(old, new):
    old, new = old.astype("f8"), new.astype("f8")
    return 10 * np.log10((old**2).sum() / ((old - new) ** 2).sum())


@pytest.mark.parametrize("is_growing", [True, False])
def test_the_last_norm_is_not_taken_for_that_of_an_added_layer(diff, is_growing):
    def normed(count):
        nodes, weights, x = [], [], "x"
        for module in [f"layers.{index}.norm" for index in range(count)] + ["norm"]:
            weights.append(numpy_helper.from_array(np.ones(16, "f4"), f"{module}.weight"))
            steps = {"Abs": [], "Sqrt": [], "Mul": [f"{module}.weight"]} | ({} if module == "norm" else {"Relu": []})
            for op, others in steps.items():
                nodes.append(helper.make_node(op, [x, *others], [x := f"/{module}/{op}"], x))
        nodes[-1].output[0] = "y"
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16])] for name in "xy"]
        return helper.make_model(helper.make_graph(nodes, "normed", *ends, weights))

    changes = diff(*[normed(3), normed(5)][:: 1 if is_growing else -1])
    assert {change["kind"] for change in changes} == {"added" if is_growing else "removed"}
    assert {change["subject"].strip("/")[:8] for change in changes} == {"layers.3", "layers.4"}


def test_every_fixture_equals_itself(opscope, fixtures):
    for path in [*fixtures.glob("onnx/*.onnx"), *fixtures.glob("pt2/*"), *fixtures.glob("expr/*")]:
        assert "No differences" in opscope("diff", path, path).stdout


@pytest.mark.parametrize(
    "name", ["t5-tiny-legacy-opset17", "nested-loop-if-scan", "resnet-qdq-int8", "sparse-initializers", "dtypes"]
)
def test_names_and_order_are_no_change(diff, fixtures, name):
    model = onnx.load(fixtures / f"onnx/{name}.onnx")
    assert diff(model, scrambled(model), status=0) == []


def test_spelling_is_no_change(diff):
    new = layers()
    node(new, "/layers.1/Softmax").attribute.append(helper.make_attribute("axis", -1))
    node(new, "/layers.2/Add").input.reverse()
    bias = weight(new, "layers.3.fc.bias")
    new.graph.node.insert(0, helper.make_node("Constant", [], [bias.name], value=bias))
    new.graph.initializer.remove(bias)
    assert diff(layers(), new, status=0) == []


@pytest.mark.parametrize("seed", range(8))
def test_random_swaps_are_found_in_a_scrambled_transformer(diff, fixtures, seed):
    old = onnx.load(fixtures / "onnx/t5-tiny-legacy-opset17.onnx")
    new, swaps = copy.deepcopy(old), {"Relu": "Tanh", "Softmax": "LogSoftmax", "Sqrt": "Abs", "Pow": "Mod"}
    chosen = random.Random(seed).sample([each for each in new.graph.node if each.op_type in swaps], 3)
    for each in chosen:
        each.op_type = swaps[each.op_type]
    assert {change["subject"] for change in diff(old, scrambled(new, seed))} == {each.name for each in chosen}


def test_each_kind_of_edit_is_named_once(diff):
    new = layers()
    new.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    node(new, "/layers.0/Relu").op_type = "Sigmoid"
    node(new, "/layers.1/Softmax").attribute.append(helper.make_attribute("axis", 0))
    bypass(new, ["/layers.2/Tanh"], "/layers.2/Tanh_out", "/layers.2/Softmax_out")
    new.graph.node.append(helper.make_node("Abs", ["/layers.3/Relu_out"], ["abs"], "/layers.3/Abs"))
    node(new, "/layers.3/Softmax").input[0] = "abs"
    node(new, "/layers.4/Add").input[1] = "x"
    changes = diff(layers(), new)
    assert gist(changes) == [
        ("changed", "x", "input float32[batch, 16] → float32[1, 16]"),
        ("changed", "/layers.0/Relu", "Relu → Sigmoid"),
        ("changed", "/layers.1/Softmax", "axis -1 → 0"),
        ("removed", "/layers.2/Tanh", "Tanh after /layers.2/Softmax"),
        ("added", "/layers.3/Abs", "Abs after /layers.3/Relu"),
        ("changed", "/layers.4/Add", "input B: /layers.3/Add → x"),
    ]
    assert [change["module"] for change in changes[1:]] == [f"layers.{i}" for i in range(5)]


def test_a_removed_layer_is_told_from_its_twins_by_its_weights(diff):
    new = layers()
    names = [each.name for each in new.graph.node if each.name.startswith("/layers.2/")]
    bypass(new, names, "/layers.2/Add_out", "/layers.1/Add_out")
    for name in "weight", "bias":
        new.graph.initializer.remove(weight(new, f"layers.2.fc.{name}"))
    changes = diff(layers(), scrambled(new))
    assert {change["kind"] for change in changes} == {"removed"}
    assert {change["subject"] for change in changes} == {*names, "layers.2.fc.weight", "layers.2.fc.bias"}


def test_an_appended_layer_is_the_last_one(diff):
    old, new = layers(3), layers(4)
    for model in old, new:
        model.graph.output[0].name = model.graph.node[-1].output[0] = "y"
    assert {(change["kind"], change["module"][:8]) for change in diff(old, new)} == {("added", "layers.3")}


def test_a_sum_between_two_removed_operators_is_kept(diff):
    def chain(*steps):
        nodes = [helper.make_node(op, reads, [name], name) for name, op, *reads in steps]
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])] for name in "xy"]
        return helper.make_model(helper.make_graph(nodes, "g", *ends))

    start = ("a", "Exp", "x"), ("b", "Neg", "x")
    old = chain(*start, ("c", "Relu", "a"), ("sum", "Add", "b", "c"), ("d", "Relu", "sum"), ("y", "Abs", "d"))
    new = chain(*start, ("other", "Add", "b", "a"), ("y", "Abs", "other"))
    assert [(change["kind"], change["subject"]) for change in diff(old, new)] == [("removed", "c"), ("removed", "d")]


def test_a_change_inside_a_body_is_found(diff):
    def branching(op):
        def body(name, op):
            result = helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])
            return helper.make_graph([helper.make_node(op, ["x"], [name], f"{name}_op")], name, [], [result])

        choice = helper.make_node("If", ["c"], ["y"], "if", then_branch=body("a", "Neg"), else_branch=body("b", op))
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy")
        flag = helper.make_tensor_value_info("c", TensorProto.BOOL, [])
        return helper.make_model(helper.make_graph([choice], "g", [flag, x], [y]))

    assert gist(diff(branching("Neg"), branching("Abs"))) == [("changed", "b_op", "Neg → Abs")]


def test_weights_are_ranked_by_noise(diff):
    new, expected = layers(), {}
    for name, noise in ("layers.1.fc.weight", 1e-3), ("layers.4.fc.weight", 0.1), ("layers.5.fc.bias", np.nan):
        before = numpy_helper.to_array(weight(new, name))
        after = before.copy()
        after.flat[3] += noise
        weight(new, name).CopyFrom(numpy_helper.from_array(after, name))
        expected[name] = snr(before, after)
    broken, *noisy = diff(layers(), new)
    assert broken["message"] == "1 of 16 values differ, 1 of them NaN or infinite"
    assert [change["subject"] for change in noisy] == ["layers.4.fc.weight", "layers.1.fc.weight"]
    assert all(change["snr_db"] == pytest.approx(expected[change["subject"]]) for change in noisy)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": np.random.default_rng(0).normal(size=(8, 16)).astype("f4")}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_it_sees_through_onnxruntime_quantization(diff, save, tmp_path, form, per_channel):
    old, new = save(layers(), "float.onnx"), tmp_path / "int8.onnx"
    options = {"per_channel": per_channel, "op_types_to_quantize": ["MatMul"]}
    if form == "dynamic":
        quantization.quantize_dynamic(old, new, **options)
    else:
        quantization.quantize_static(old, new, Samples(), quant_format=quantization.QuantFormat[form], **options)
    changes = diff(old, new)
    assert {change["kind"] for change in changes} == {"changed"}
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(new).graph.initializer}
    figures = {change["subject"]: change["snr_db"] for change in changes if change["what"] == "weight"}
    assert len(figures) == 6
    for name, figure in figures.items():
        codes, zero, scale = (stored[f"{name}_{part}"].astype("f8") for part in ("quantized", "zero_point", "scale"))
        assert figure == pytest.approx(snr(numpy_helper.to_array(weight(layers(), name)), (codes - zero) * scale))


def test_a_matrix_that_the_quantizer_transposed_keeps_its_twin(diff, save, tmp_path):
    model = layers(1)
    node(model, "/layers.0/fc/MatMul").op_type = "Gemm"
    node(model, "/layers.0/fc/MatMul").attribute.append(helper.make_attribute("transB", 1))
    quantization.quantize_dynamic(save(model, "float.onnx"), tmp_path / "int8.onnx")
    (change,) = [change for change in diff(model, tmp_path / "int8.onnx") if change["what"] == "weight"]
    assert change["subject"] == "layers.0.fc.weight" and 35 < change["snr_db"] < 50


def test_it_unpacks_four_bit_matrices(diff):
    old, new = layers(1, 32), layers(1, 32)
    matrix = numpy_helper.to_array(weight(old, "layers.0.fc.weight"))
    blocks = matrix.T.reshape(32, 2, 16)
    scales = np.abs(blocks).max(axis=2, keepdims=True) / 7
    codes = (np.round(blocks / scales) + 8).astype("u1")
    weight(new, "layers.0.fc.weight").CopyFrom(numpy_helper.from_array(codes[..., ::2] | codes[..., 1::2] << 4, "q"))
    new.graph.initializer.append(numpy_helper.from_array(scales.ravel(), "s"))
    settings = {"K": 32, "N": 32, "bits": 4, "block_size": 16, "domain": "com.microsoft"}
    new.graph.node[0].CopyFrom(helper.make_node("MatMulNBits", ["x", "q", "s"], old.graph.node[0].output, **settings))
    new.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    operator, change = diff(old, new)
    assert operator["message"] == "MatMul → com.microsoft::MatMulNBits"
    assert change["snr_db"] == pytest.approx(snr(blocks, (codes - 8.0) * scales), abs=1e-3)


def test_it_sees_through_half_precision(diff):
    new = layers(1)
    for tensor in new.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f2"), tensor.name))
    bypass(new, [], "x", "half")
    new.graph.node.insert(0, helper.make_node("Cast", ["x"], ["half"], to=TensorProto.FLOAT16))
    new.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    changes = diff(layers(1), new)
    assert [change["what"] for change in changes] == ["input", "output", "weight", "weight"]
    assert changes[0]["message"] == "result is now cast to float16"
    assert all(65 < change["snr_db"] < 80 for change in changes[2:])


def test_checkpoints_compare_by_name(opscope, diff, tmp_path):
    def checkpoint(name, tensors):
        header, data = {}, b""
        for key, values in tensors.items():
            header[key] = {
                "dtype": "F32",
                "shape": [len(values)],
                "data_offsets": [len(data), len(data) + 4 * len(values)],
            }
            data += np.array(values, "<f4").tobytes()
        text = json.dumps(header).encode()
        (tmp_path / name).write_bytes(struct.pack("<Q", len(text)) + text + data)
        return tmp_path / name

    old = checkpoint("old", {"a.weight": [3, 4], "b.weight": [1], "c.weight": [2]})
    new = checkpoint("new", {"d.weight": [2], "b.weight": [1], "a.weight": [3, 4.5]})
    assert gist(diff(old, new)) == [
        ("removed", "c.weight", "float32[1]"),
        ("added", "d.weight", "float32[1]"),
        ("changed", "a.weight", "1 of 2 values differ, by at most 5.00e-1, SNR 20.0 dB"),
    ]
    assert "weight: SNR 20.0 dB" in opscope("diff", old, new, "-o", "-", status=1).stdout


def test_missing_weights_are_not_passed_over_in_silence(opscope, fixtures):
    path = fixtures / "onnx/resnet18-torch113-opset9-noweights.onnx"
    assert "were not compared" in opscope("diff", path, path).stderr


def test_the_picture_opens_only_what_changed(opscope, save, tmp_path):
    new = layers(8)
    bypass(new, ["/layers.2/Tanh"], "/layers.2/Tanh_out", "/layers.2/Softmax_out")
    node(new, "/layers.5/Relu").op_type = "Sigmoid"
    paths = save(layers(8), "old.onnx"), save(new, "new.onnx")
    for name in "d.svg", "d.png", "d.pdf", "d.html":
        assert "1 removed, 1 changed" in opscope("diff", *paths, "-o", tmp_path / name, status=1).stdout
        assert (tmp_path / name).stat().st_size > 1000
    texts = [text.text for text in ElementTree.parse(tmp_path / "d.svg").findall(".//{*}text")]
    assert {"Relu → Sigmoid", "unchanged", "added", "changed"} <= set(texts)
    assert (texts.count("Softmax"), texts.count("Tanh"), texts.count("removed")) == (2, 2, 2)
    assert "1 removed, 1 changed" in texts and not any(text.endswith(" operators") for text in texts)
    assert "cannot be drawn" in opscope("diff", *paths, "-o", tmp_path / "d.onnx", status=2).stderr


def drawn_edges(opscope, old, new):
    """The edges of a flat picture of the difference, between the last parts of the nodes' names."""
    path = old.with_name("changes.dot")
    opscope("diff", old, new, "-o", path, "--flat", status=1)
    names = dict(re.findall(r'(n\d+) \[label=.* tooltip="(?:.*/)?(.*)"', path.read_text()))
    return {(names[tail], names[head]) for tail, head in re.findall(r"(n\d+) -> (n\d+)", path.read_text())}


def test_removed_operators_stand_in_the_path_that_now_skips_them(opscope, save):
    new = layers(1)
    bypass(new, ["/layers.0/Softmax", "/layers.0/Tanh"], "/layers.0/Tanh_out", "/layers.0/Relu_out")
    edges = drawn_edges(opscope, save(layers(1), "old.onnx"), save(new, "new.onnx"))
    assert {("Relu", "Softmax"), ("Softmax", "Tanh"), ("Tanh", "Neg")} <= edges and ("Relu", "Neg") not in edges


def test_a_removed_operator_that_changed_a_shape_stands_beside_the_path(opscope, save):
    old, new = layers(1), layers(1)
    node(old, "/layers.0/Tanh").op_type = "ReduceMax"
    bypass(new, ["/layers.0/Tanh"], "/layers.0/Tanh_out", "/layers.0/Softmax_out")
    edges = drawn_edges(opscope, save(old, "old.onnx"), save(new, "new.onnx"))
    assert {("Softmax", "Tanh"), ("Tanh", "Neg"), ("Softmax", "Neg")} <= edges


def test_a_part_of_a_difference_has_the_marks_within_it(opscope, tmp_path):
    names = [f"layers.{i}.experts.{e}.{part}.weight" for i in range(3) for e in range(50) for part in ("up", "down")]
    entries = {name: {"dtype": "U8", "shape": [1], "data_offsets": [i, i + 1]} for i, name in enumerate(names)}
    header = json.dumps(entries).encode()
    for file, values in ("a", bytes(300)), ("b", bytes(100) + b"\1" * 7 + bytes(193)):
        (tmp_path / file).write_bytes(len(header).to_bytes(8, "little") + header + values)

    def draw(*flags):
        return opscope("diff", "a", "b", "-o", "-", *flags, cwd=tmp_path, status=1).stdout

    assert "7 changed" in draw("--scope", "layers.1", "--depth", 0) and "no box here" not in draw("--scope", "layers.1")
    assert "no box here: 7" in draw("--scope", "layers.2")


def test_a_dimension_named_like_a_length_reads_differently(opscope, tmp_path):
    for file, length in ("named", "1"), ("fixed", 1):
        x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [length, 3]) for name in "xy")
        graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
        (tmp_path / file).write_bytes(helper.make_model(graph).SerializeToString())
    assert 'input float32["1", 3] → float32[1, 3]' in opscope("diff", "named", "fixed", cwd=tmp_path, status=1).stdout
