"""The default picture, and the flags that choose what it shows."""

import itertools
import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper
from picture_checks import assert_sound, called, labels, layout, links, save


@pytest.fixture
def llama(fixtures):
    return fixtures.parents[1] / "examples/llama.onnx.gz"


def repeats(scene):
    return {item["label"]: item["repeat"] for item in scene["nodes"] + scene["groups"] if "repeat" in item}


def test_a_convolution_is_named_once_beside_its_normalization(opscope, fixtures):
    picture = opscope("export", fixtures / "onnx/resnet-qdq-int8.onnx", "-o", "-").stdout
    assert "Conv 3×3 + BatchNorm" in picture
    assert "+ Conv" not in picture


def test_the_many_ends_of_a_scope_share_a_pill_on_each_side(opscope, tmp_path):
    nodes = []
    for i in range(30):
        nodes += [
            ("Relu", f"v{i}", f"v{i + 1}", f"/first/Relu_{i}"),
            ("Add" if i * i % 7 < 3 else "Mul", f"v{i + 1} {f'w{i - 1}' if i else 'v30'}", f"w{i}", f"/second/Op_{i}"),
        ]
    model = save(tmp_path / "m.onnx", nodes[::2] + nodes[1::2], inputs=["v0"], outputs=["w29"])
    assert repeats(layout(opscope, model, "--scope", "first", "--unroll"))["outputs"] == 30
    assert repeats(layout(opscope, model, "--scope", "second", "--unroll"))["inputs"] == 30


def test_values_that_go_everywhere_leave_a_box_as_one_edge(opscope, tmp_path):
    dice = np.random.default_rng(0)
    nodes = [("Add", f"v{i} v{dice.integers(i + 1)}", f"v{i + 1}", "") for i in range(1500)]
    scene = layout(opscope, save(tmp_path / "m.onnx", nodes, inputs=["v0"], outputs=["v1500"]))
    assert_sound(scene, 1500)
    assert scene["width"] <= 1400 and scene["height"] <= 1800


def stack(path, activations):
    """Residual layers, named as PyTorch names them."""
    nodes = []
    for i, activation in enumerate(activations):
        nodes += [
            ("MatMul", f"v{i} layers.{i}.up.weight", f"a{i}", f"/layers.{i}/up/MatMul"),
            (activation, f"a{i}", f"b{i}", f"/layers.{i}/act/{activation}"),
            ("MatMul", f"b{i} layers.{i}.down.weight", f"c{i}", f"/layers.{i}/down/MatMul"),
            ("Add", f"v{i} c{i}", f"v{i + 1}", f"/layers.{i}/Add"),
        ]
    weights = {f"layers.{i}.{name}.weight": (4, 4) for i in range(len(activations)) for name in ("up", "down")}
    return save(path, nodes, inputs=["v0"], outputs=[f"v{len(activations)}"], weights=weights)


@pytest.mark.parametrize(
    ("name", "repeat"),
    [
        ("bert-base-noweights.onnx.gz", 12),
        ("gpt2-noweights.onnx.gz", 12),
        ("llama-16l-dynamo-noweights.onnx.gz", 16),
        ("mixtral-40l-noweights.onnx.gz", 40),
        ("resnet50-noweights.onnx.gz", 5),
        ("t5-tiny-legacy-opset17.onnx", 3),
    ],
)
def test_a_deep_model_fits_a_page_with_its_block_opened_once(opscope, fixtures, name, repeat):
    model = fixtures / "onnx" / name
    scene = layout(opscope, model)
    assert_sound(scene, opscope.info(model)["nodes_total"])
    assert 15 <= len(scene["nodes"]) <= 64 and max(scene["width"], scene["height"]) <= 1800
    assert 2 / 3 <= scene["width"] / scene["height"] <= 2
    assert [frame.get("repeat") for frame in scene["groups"]].count(repeat) >= 1


def test_llama_reads_like_its_paper(opscope, llama):
    scene = layout(opscope, llama)
    assert repeats(scene) == {"past_key_values": 64, "present": 64, "layers.0–31": 32}
    assert labels(scene["groups"]) == ["layers.0–31", "Self-attention", "Gated MLP"]
    residuals = {("embed_tokens", "Add"), ("self_attn", "Add"), ("Add", "Add"), ("mlp", "Add"), ("Add", "norm")}
    assert residuals | {("gate_proj", "act_fn"), ("up_proj", "Mul"), ("lm_head", "logits")} <= set(links(scene))
    assert {called(box): box["operators"] for box in scene["nodes"]}["mlp"] == 32 * 6
    svg = opscope("export", llama, "-o", "-").stdout
    assert all(text in svg for text in ["× 32", "RMSNorm", "B×S×64", "B = batch", "4.10K params", "on shapes"])


def test_a_layer_that_differs_stands_alone(opscope, tmp_path):
    scene = layout(opscope, stack(tmp_path / "m.onnx", ["Tanh"] + ["Relu"] * 19), "--depth", 0)
    assert links(scene) == [("layers.0", "layers.1–19"), ("layers.1–19", "v20"), ("v0", "layers.0")]
    assert repeats(scene) == {"layers.1–19": 19}


def test_a_small_model_is_drawn_whole(opscope, tmp_path):
    scene = layout(opscope, stack(tmp_path / "m.onnx", ["Relu"] * 3))
    assert labels(scene["groups"]) == ["layers.0", "MLP", "layers.1", "MLP", "layers.2", "MLP"]
    assert [box["operators"] for box in scene["nodes"]] == [0, *[1] * 12, 0]


def test_depth_expand_collapse_and_unroll(opscope, llama):
    assert labels(layout(opscope, llama, "--depth", 0)["groups"]) == []
    assert labels(layout(opscope, llama, "--depth", 2)["groups"]) == ["rotary_emb", "layers.0–31", "norm"]
    assert labels(layout(opscope, llama, "--depth", 0, "--expand", "*.mlp")["groups"]) == ["layers.0–31", "mlp"]
    assert labels(layout(opscope, llama, "--collapse", "self_attn")["groups"]) == ["layers.0–31", "Gated MLP"]
    assert "ReduceMean" in labels(layout(opscope, llama, "--expand", "RMSNorm")["nodes"])
    assert "layers.17" in labels(layout(opscope, llama, "--unroll", "--depth", 2)["nodes"])


def test_any_instance_of_a_repeat_can_be_the_one_shown(opscope, llama):
    first, later = (layout(opscope, llama, "--depth", 0, "--expand", f"layers.{i}.mlp") for i in (0, 7))
    assert links(first) == links(later)
    assert "model.layers.7.mlp.up_proj" in opscope("export", llama, "--expand", "layers.7.mlp", "-o", "-").stdout


@pytest.mark.parametrize("name", ["model.layers.3.mlp", "layers.3.mlp", "/model/layers.3/mlp/", "Layers.3.MLP"])
def test_scope_draws_one_module(opscope, llama, name):
    scene = layout(opscope, llama, "--scope", name)
    assert_sound(scene, 8033)
    inside = [called(box) for box in scene["nodes"] if box["operators"]]
    assert sorted(inside) == ["Mul", "act_fn", "down_proj", "gate_proj", "up_proj"]
    flat = layout(opscope, llama, "--scope", name, "--flat")
    assert sorted(box["label"] for box in flat["nodes"] if box["operators"]) == [
        *["MatMul"] * 3,
        "Mul",
        "Mul",
        "Sigmoid",
    ]


def test_around_draws_the_neighbours_of_a_node_or_value(opscope, tmp_path):
    model = stack(tmp_path / "m.onnx", ["Relu"] * 20)
    for name in "/layers.5/act/Relu", "b5":
        scene = layout(opscope, model, "--around", name, "--radius", 1)
        assert_sound(scene, 80)
        assert links(scene) == [("MatMul", "Relu"), ("MatMul", "c5"), ("Relu", "MatMul"), ("v5", "MatMul")]


def test_hide_joins_edges(opscope, tmp_path):
    scene = layout(opscope, stack(tmp_path / "m.onnx", ["Relu"]), "--flat", "--hide", "relu", "--hide", "MatMul")
    assert (links(scene), scene["folded"]) == ([("Add", "v1"), ("v0", "Add")], 3)


def test_width_limits_what_is_opened(opscope, llama):
    narrow, wide = layout(opscope, llama, "--width", 620), layout(opscope, llama)
    assert len(narrow["nodes"]) < len(wide["nodes"]) and narrow["width"] < wide["width"]


@pytest.mark.parametrize(
    ("flag", "name", "meant"),
    [
        ("--scope", "self_atn", "self_attn"),
        ("--expand", "*.mpl", "mlp"),
        ("--collapse", "lm_haed", "lm_head"),
        ("--around", "/lm_head/Matmul", "/lm_head/MatMul"),
        ("--hide", "Sofmax", "Softmax"),
    ],
)
def test_a_name_that_matches_nothing_is_an_error_with_near_matches(opscope, llama, flag, name, meant):
    error, hint = opscope("export", llama, flag, name, "-o", "-", status=2).stderr.splitlines()
    assert name in error and meant in hint


def test_quantize_pairs_fold_away_counted_and_marked(opscope, fixtures):
    model = fixtures / "onnx/resnet-qdq-int8.onnx"
    scene = layout(opscope, model, "--depth", 9)
    assert_sound(scene, opscope.info(model)["nodes_total"])
    assert not any("uantize" in label for label in labels(scene["nodes"]))
    assert any(" via " in edge["label"]["text"] for edge in scene["edges"])
    assert "quantizing" in opscope("export", model, "-o", "-").stdout


def test_functions_open_as_modules(opscope, fixtures):
    model = fixtures / "onnx/resnet-functions-legacy-opset17.onnx"
    assert labels(layout(opscope, model, "--flat")["nodes"]).count("Add") == 4
    assert "Add" in labels(layout(opscope, model, "--depth", 9)["nodes"])


@pytest.mark.parametrize("depth", [0, 1, 9])
def test_bodies_open_and_close(opscope, fixtures, depth):
    model = fixtures / "onnx/nested-loop-if-scan.onnx"
    scene = layout(opscope, model, "--depth", depth)
    assert_sound(scene, opscope.info(model)["nodes_total"])
    assert len(scene["groups"]) == {0: 0, 1: 1, 9: 6}[depth]


def chain(path, last, count=12, taps=(), **model):
    """Layers of three operators. `last` makes the third from its layer's number, its input and its output."""
    nodes = []
    for i in range(count):
        nodes += [("Relu", f"v{i}", f"a{i}", f"/layers.{i}/Relu"), ("Tanh", f"a{i}", f"b{i}", f"/layers.{i}/Tanh")]
        nodes.append(last(i, f"b{i}", f"v{i + 1}"))
        nodes[-1].name = f"/layers.{i}/{nodes[-1].op_type}"
    return save(path, nodes, **{"inputs": ["v0"], "outputs": [*taps, f"v{count}"], **model})


def captions(scene):
    return [edge["label"]["text"] for edge in scene["edges"]]


def test_the_edge_that_leaves_a_repeat_has_the_shape_of_its_last_instance(opscope, tmp_path):
    def halve(_, x, y):
        return helper.make_node("MaxPool", [x], [y], kernel_shape=[2], strides=[2])

    scene = layout(opscope, chain(tmp_path / "m.onnx", halve, shape=(1, 4, 4096)), "--depth", 0)
    assert (labels(scene["nodes"])[1], captions(scene)) == ("layers.0–11", ["f32 1×4×4096", "1×4×1"])


def test_an_edge_from_the_middle_of_a_repeat_names_its_instance(opscope, tmp_path):
    model = chain(tmp_path / "m.onnx", lambda _, x, y: helper.make_node("Neg", [x], [y]), taps=["a5"])
    assert "1×4 · from layers.5" in captions(layout(opscope, model, "--depth", 1))


@pytest.mark.parametrize(
    ("is_global", "runs"),
    [(lambda i: i == 5, [5, 6]), (lambda i: i % 2, [6])],
    ids=["one layer", "every other layer"],
)
def test_layers_under_different_masks_are_not_equal(opscope, tmp_path, is_global, runs):
    def mask(i, x, y):
        return helper.make_node("Mul", [x, "global" if is_global(i) else "local"], [y])

    model = chain(tmp_path / "m.onnx", mask, inputs=["v0", "local", "global"])
    assert list(repeats(layout(opscope, model, "--depth", 0)).values()) == runs


def test_a_repeat_does_not_print_the_weight_of_its_first_instance(opscope, tmp_path):
    weights = {f"layers.{i}.gain": () for i in range(12)}
    model = chain(
        tmp_path / "m.onnx", lambda i, x, y: helper.make_node("Mul", [x, f"layers.{i}.gain"], [y]), weights=weights
    )
    svg = opscope("export", model, "--depth", 1, "-o", "-").stdout
    assert "× 12" in svg and ">scalar<" in svg and ">= 1<" not in svg


def test_flags_that_do_less_than_they_seem_are_reported(opscope, llama):
    assert "32 modules match" in opscope("export", llama, "--scope", "mlp", "-o", "-").stderr
    assert opscope("export", llama, "--scope", "layers.3.mlp", "-o", "-").stderr == ""
    assert "ignores --scope" in opscope("export", llama, "--scope", "mlp", "--format", "json", "-o", "-").stderr


def windowed(path, sizes, measured=lambda i: f"v{i}"):
    """Layers whose mask is cut at a length of the data, less a size of their own."""
    nodes = []
    for i, size in enumerate(sizes):
        nodes += [
            helper.make_node("Constant", [], [f"axis{i}"], value_int=1),
            helper.make_node("Constant", [], [f"size{i}"], value_int=size),
            ("Transpose", "v0", f"other{i}"),
            ("Shape", measured(i), f"shape{i}"),
            ("Gather", f"shape{i} axis{i}", f"length{i}"),
            ("Sub", f"length{i} size{i}", f"k{i}"),
            ("Relu", f"v{i}", f"a{i}", f"/layers.{i}/Relu"),
            ("Tanh", f"a{i}", f"b{i}", f"/layers.{i}/Tanh"),
            ("Trilu", f"b{i} k{i}", f"v{i + 1}", f"/layers.{i}/Trilu"),
        ]
    used = {measured(i) for i in range(len(sizes))}
    nodes = [node for node in nodes if not isinstance(node, tuple) or node[0] != "Transpose" or node[2] in used]
    return save(path, nodes, inputs=["v0"], outputs=[f"v{len(sizes)}"], shape=("batch", "length", "width"))


def test_layers_that_differ_only_in_hidden_arithmetic_are_not_equal(opscope, tmp_path):
    scene = layout(opscope, windowed(tmp_path / "m.onnx", [8] * 5 + [11] * 7), "--depth", 0)
    assert repeats(scene) == {"layers.0–4": 5, "layers.5–11": 7}


def test_a_first_layer_that_finds_the_same_length_another_way_is_equal(opscope, tmp_path):
    model = windowed(tmp_path / "m.onnx", [8] * 12, measured=lambda i: f"v{i}" if i else "other0")
    assert repeats(layout(opscope, model, "--depth", 0)) == {"layers.0–11": 12}


def test_a_repeat_whose_numbers_skip_lists_them(opscope, tmp_path):
    def stacked(numbers):
        nodes = [
            (op, f"v{3 * i + step}", f"v{3 * i + step + 1}", f"/flows.{number}/{op}")
            for i, number in enumerate(numbers)
            for step, op in enumerate(["Relu", "Tanh", "Sigmoid"])
        ]
        model = save(tmp_path / "m.onnx", nodes, inputs=["v0"], outputs=[f"v{len(nodes)}"])
        return repeats(layout(opscope, model, "--depth", 0))

    assert stacked([6, 4, 2, 0]) == {"flows.6, 4, 2, 0": 4}
    assert stacked(range(0, 20, 2)) == {"flows.0, 2 … 18": 10}


def test_light_operators_share_a_box_where_that_opens_every_main_part(opscope, tmp_path):
    nodes, weights, width = [], {}, 4
    for part, activation in ("encoder", "Relu"), ("decoder", "Tanh"):
        for stage in "abcdefgh"[: 7 if part == "encoder" else 8]:
            at, weight = len(nodes), f"{part}.{stage}.weight"
            weights[weight], width = (width, width + 1), width + 1
            nodes.append(("MatMul", f"v{at} {weight}", f"v{at + 1}", f"/{part}/{stage}/MatMul"))
            nodes.append((activation, f"v{at + 1}", f"v{at + 2}", f"/{part}/{stage}_{activation}"))
    model = save(tmp_path / "m.onnx", nodes, inputs=["v0"], outputs=[f"v{len(nodes)}"], weights=weights)
    scene = layout(opscope, model, "--unroll")
    assert_sound(scene, 30)
    assert labels(scene["groups"]) == ["encoder", "decoder"] and scene["height"] <= 1800
    assert [box["operators"] for box in scene["nodes"]] == [0, *[2] * 15, 0]
    assert opscope("export", model, "--unroll", "-o", "-").stdout.count("then Relu") == 7
    assert labels(layout(opscope, model, "--depth", 1)["nodes"]).count("Relu") == 7


def test_a_closed_module_names_the_repeat_in_it(opscope, fixtures):
    svg = opscope("export", fixtures / "onnx/t5-tiny-legacy-opset17.onnx", "--depth", 0, "-o", "-").stdout
    assert "with 3 × TransformerLayer" in svg


def test_the_ends_of_a_scope_have_short_names_and_stand_outside_it(opscope, llama):
    scene = layout(opscope, llama, "--scope", "layers.3.mlp")
    ends = [box for box in scene["nodes"] if not box["operators"]]
    assert labels(ends) == ["down_proj/MatMul output", "post_attention_layernorm/Mul_1 output"]
    assert not any("group" in box for box in ends)


def test_hiding_what_has_no_box_is_said_to_change_nothing(opscope, llama):
    assert "--hide changes nothing" in opscope("export", llama, "--hide", "Softmax", "-o", "-").stderr
    assert "--hide" not in opscope("export", llama, "--hide", "Add", "-o", "-").stderr


def test_a_scope_names_its_own_part_of_a_cache(opscope, llama):
    inputs = labels(layout(opscope, llama, "--scope", "layers.3.self_attn")["nodes"])[:2]
    assert inputs == ["past_key_values.3.key", "past_key_values.3.value"]
    assert repeats(layout(opscope, llama, "--scope", "model"))["past_key_values"] == 64


def test_a_cat_onto_an_empty_cache_is_idle(opscope):
    nodes = [
        {"op": "aten::empty.memory_format", "inputs": [], "outputs": ["cache"], "attributes": {"size": [0]}},
        {"op": "aten::cat", "inputs": ["cache", "x"], "outputs": ["key"]},
        {"op": "aten::relu", "inputs": ["key"], "outputs": ["y"]},
    ]
    values = [{"name": "cache", "dtype": "float32", "shape": [0]}]
    graph = {"version": 1, "inputs": ["x"], "outputs": ["y"], "nodes": nodes, "values": values}
    svg = opscope("export", "-", "--depth", 0, "-o", "-", stdin=json.dumps(graph)).stdout
    assert ">relu<" in svg and ">cat<" not in svg


def test_boxes_give_the_shape_of_the_weight_that_they_use(opscope):
    text = """<ir_version: 9, opset_import: ["" : 18]> g (int64[1, 8] x) => (float[1, 8, 4] y) {
        ["/types/Min"] ids = GatherElements<axis = 1>("types.ids", x)
        ["/types/Gather"] a = Gather("types.weight", ids)
        start = Constant<value_ints = [0]>()
        end = Constant<value_ints = [8]>()
        cut = Slice(positions, start, end)
        y = Add(a, cut)
    }"""
    model = onnx.parser.parse_model(text)
    weights = {"types.ids": np.zeros((1, 512), np.int64), "types.weight": np.ones((3, 4), np.float32)}
    weights["positions"] = np.ones((448, 4), np.float32)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    svg = opscope("export", "-", "--depth", 0, "-o", "-", stdin=model.SerializeToString()).stdout
    assert "3×4<" in svg and "+ Position embedding" in svg and "448×4<" in svg and "1×512" not in svg


def test_an_edge_out_of_a_repeat_within_a_repeat_is_that_of_the_drawn_instance(opscope):
    nodes, weights, value = [], [], "x"
    for block in range(8):
        for step in range(3):
            stem = f"/blocks.{block}/conv{step}/Conv"
            weights.append({"name": f"{stem}.w", "dtype": "float32", "shape": [8, 8, 1, 1], "weight": {}})
            nodes.append({"name": stem, "op": "Conv", "inputs": [value, f"{stem}.w"], "outputs": [f"{stem}.y"]})
            value = f"/blocks.{block}/Relu{step}"
            nodes.append({"name": value, "op": "Relu", "inputs": [f"{stem}.y"], "outputs": [value]})
        pool, window = f"/blocks.{block}/MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}
        nodes.append({"name": pool, "op": "MaxPool", "inputs": [value], "outputs": [pool], "attributes": window})
        value = pool
    values = [{"name": "x", "dtype": "float32", "shape": [1, 8, 1024, 1024]}, *weights]
    graph = {"opsets": [{"domain": "", "version": 21}], "inputs": ["x"], "values": values, "nodes": nodes}
    done = opscope("export", "-", "--format", "layout", "--depth", 1, "-o", "-", stdin=json.dumps(graph))
    scene = json.loads(done.stdout)
    [first_pool, *_] = [node["id"] for node in scene["nodes"] if node["label"] == "Max pool 2×2"]
    assert [edge["label"]["text"] for edge in scene["edges"] if edge["to"] == first_pool] == ["1×8×1024×1024"]


@pytest.mark.parametrize("depths", [(2, 2, 2), (3, 4, 6)])
def test_a_resnet_without_names_has_its_stages(opscope, depths):
    lines, weights, width = [], {}, 4

    def convolve(x, inputs, outputs, side=3):
        weights[name := f"w{len(weights)}"] = (outputs, inputs, side, side)
        lines.append(f"c{name} = Conv <pads = {[side // 2] * 4}> ({x}, {name})")
        return f"c{name}"

    def apply(op, *inputs):
        lines.append(f"v{len(lines)} = {op}({', '.join(inputs)})")
        return f"v{len(lines) - 1}"

    x = apply("Relu", convolve("x", 3, width, 7))
    for stage, depth in enumerate(depths):
        for _ in range(depth):
            wide = 4 << stage
            branch = convolve(apply("Relu", convolve(x, width, wide)), wide, wide)
            x, width = apply("Relu", apply("Add", branch, x if wide == width else convolve(x, width, wide, 1))), wide
    body = f"{' '.join(lines)} y = GlobalAveragePool({x})"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g (float[1,3,8,8] x) => (y) {{{body}}}')
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
    drawn = opscope("export", "-", "--depth=0", "-o-", stdin=model.SerializeToString()).stdout
    texts = re.findall(r">(stage\d|\d blocks|× \d)<", drawn)
    assert texts[0] == f"× {depths[0]}"
    assert {("stage2", f"{depths[1]} blocks"), ("stage3", f"{depths[2]} blocks")} <= set(itertools.pairwise(texts))
