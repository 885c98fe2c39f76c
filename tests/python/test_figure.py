"""How the default figure uses its page, and the flags that word it."""

import random
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from onnx import helper
from picture_checks import assert_sound, called, labels, layout, links, overlap, save, sides


@pytest.fixture
def llama(fixtures):
    return fixtures.parents[1] / "examples/llama.onnx.gz"


def named(scene, label):
    [box] = [box for box in scene["nodes"] if called(box) == label]
    return box


def middle(box):
    return box["x"] + box["width"] // 2, box["y"] + box["height"] // 2


def panels(scene):
    """The label of each enlarged box, with the boxes of its panel."""
    boxes = {box["id"]: box for box in scene["nodes"]}
    return {
        called(boxes[frame["detail_of"]]): [box for box in scene["nodes"] if box.get("group") == frame["id"]]
        for frame in scene["groups"]
        if "detail_of" in frame
    }


def texts(opscope, model, *flags):
    svg = ElementTree.fromstring(opscope("export", model, "-o", "-", *flags).stdout)
    return [text.text for text in svg.iterfind(".//{*}text")]


class Network:
    """Convolutions named as PyTorch names them. Each has its own width, so that none is a repeat of another."""

    def __init__(self):
        self.nodes, self.weights, self.channels = [], {}, {"x": 3, "x2": 3}

    def add(self, op, inputs, module, channels=None, **attributes):
        name = f"/{module}/{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def conv(self, value, module, stride=1):
        weight, channels = f"{module.replace('/', '.')}.weight", 4 + len(self.weights)
        self.weights[weight] = (channels, self.channels[value], 3, 3)
        value = self.add("Conv", [value, weight], module, channels, pads=[1] * 4, strides=[stride] * 2)
        return self.add("Relu", [value], module)

    def up(self, value, module):
        self.nodes.append(helper.make_node("Constant", [], [module], value_floats=[1.0, 1.0, 2.0, 2.0]))
        return self.add("Resize", [value, "", module], module)

    def join(self, first, second, module):
        return self.add("Concat", [first, second], module, self.channels[first] + self.channels[second], axis=1)

    def save(self, path, output, inputs=("x",)):
        model = save(path, self.nodes, inputs, [output], self.weights, shape=(1, 3, 64, 64))
        return model, len(self.nodes)


def test_panels_enlarge_each_distinct_block_once(opscope, llama):
    scene = layout(opscope, llama)
    assert_sound(scene, 8033)
    inside = panels(scene)
    assert set(inside) == {"self_attn", "mlp"}
    assert not any(box["operators"] for boxes in inside.values() for box in boxes)
    assert named(scene, "mlp")["operators"] == 32 * 6
    assert sorted(["v_proj", "q_proj", "k_proj"], key=lambda name: named(scene, name)["x"]) == [
        "q_proj",
        "k_proj",
        "v_proj",
    ]
    outermost = [frame for frame in scene["groups"] if "group" not in frame]
    assert not any(overlap(sides(a), sides(b)) for a in outermost for b in outermost if a is not b)


def test_a_row_of_stages_stays_closed_beside_one_block(opscope, fixtures):
    scene = layout(opscope, fixtures / "onnx/resnet50-noweights.onnx.gz")
    stages = [named(scene, f"layer{number}") for number in range(1, 5)]
    assert len({stage["width"] for stage in stages}) == 1
    drawn = texts(opscope, fixtures / "onnx/resnet50-noweights.onnx.gz")
    assert [text for text in drawn if text.endswith(" blocks")] == ["3 blocks", "4 blocks", "6 blocks", "3 blocks"]
    [block] = panels(scene).values()
    assert labels(block).count("Add") == 1


def test_the_data_is_the_spine_and_the_rest_comes_from_the_side(opscope, llama):
    scene = layout(opscope, llama)
    spine = [named(scene, label) for label in ("input_ids", "embed_tokens", "self_attn", "mlp", "lm_head", "logits")]
    assert len({middle(box)[0] for box in spine}) == 1
    beside = [box for box in scene["nodes"] if box["label"] in ("past_key_values", "present") and "group" not in box]
    assert len(beside) == 2 and all(box["x"] + box["width"] < scene["groups"][0]["x"] for box in beside)


def test_sums_are_round_and_a_shape_is_written_where_it_changes(opscope, llama):
    scene = layout(opscope, llama)
    sums = [box for box in scene["nodes"] if box["label"] in ("Add", "Mul")]
    assert len(sums) == 3 and all(box["width"] == box["height"] for box in sums)
    labelled = {edge["from"] for edge in scene["edges"] if "label" in edge}
    assert named(scene, "embed_tokens")["id"] in labelled
    assert named(scene, "input_layernorm")["id"] not in labelled


def test_a_long_chain_is_cut_into_columns_and_its_plumbing_has_no_box(opscope, tmp_path):
    net, value = Network(), "x"
    for letter in "abcdefghijklmnopqrstuv":
        value = net.add("Transpose", [net.conv(value, letter)], f"{letter}_turn", perm=[0, 1, 3, 2])
    model, operators = net.save(tmp_path / "m.onnx", value)
    scene = layout(opscope, model)
    assert_sound(scene, operators)
    assert scene["folded"] == 22 and set(pairwise("abcdefghijklmnopqrstuv")) <= set(links(scene))
    assert 2 / 3 <= scene["width"] / scene["height"] <= 2
    slide = layout(opscope, model, "--page", "slide")
    assert 1.3 <= slide["width"] / slide["height"] <= 2.3
    column = layout(opscope, model, "--page", "column")
    assert column["width"] <= 800 and column["height"] > 2 * column["width"]


def test_two_towers_stand_side_by_side(opscope, tmp_path):
    net, tops = Network(), []
    for tower, value in ("left", "x"), ("right", "x2"):
        for letter in "abcdefghijk":
            value = net.conv(value, f"{tower}/{letter}")
        tops.append(value)
    model, operators = net.save(tmp_path / "m.onnx", net.join(*tops, "both"), inputs=("x", "x2"))
    scene = layout(opscope, model)
    assert_sound(scene, operators)
    first, second = sorted(scene["groups"], key=lambda frame: frame["x"])
    assert first["x"] + first["width"] < second["x"] and abs(first["y"] - second["y"]) < 100


@pytest.mark.parametrize("seed", range(4))
def test_a_u_net_is_set_out_by_resolution(opscope, tmp_path, seed):
    names = random.Random(seed).sample("abcdefghijklmnopqrstuvwyz", 25)
    net, value, skips, pairs = Network(), "x", [], []
    for level in range(4 + seed % 2):
        value = net.conv(net.conv(value, names.pop(), stride=2 if level else 1), names.pop())
        value = net.conv(value, last := names.pop())
        skips.append((last, value))
    for name, skip in reversed(skips[:-1]):
        value = net.join(net.up(value, f"{name}_up"), skip, f"{name}_join")
        value = net.conv(net.conv(value, names.pop()), names.pop())
        pairs.append(name)
    model, operators = net.save(tmp_path / "m.onnx", value)
    scene = layout(opscope, model)
    assert_sound(scene, operators)
    boxes = {box["id"]: box for box in scene["nodes"]}
    for name in pairs:
        targets = [boxes[edge["to"]] for edge in scene["edges"] if edge["from"] == named(scene, name)["id"]]
        [join] = [box for box in targets if box["label"] == "Concat"]
        assert middle(join)[1] == middle(named(scene, name))[1] and join["x"] > named(scene, name)["x"]


@pytest.mark.parametrize("page", ["figure", "slide", "column"])
@pytest.mark.parametrize("name", ["t5-tiny-legacy-opset17.onnx", "bert-base-noweights.onnx.gz"])
def test_every_page_is_sound_and_within_its_bounds(opscope, fixtures, name, page):
    model = fixtures / "onnx" / name
    scene = layout(opscope, model, "--page", page)
    assert_sound(scene, opscope.info(model)["nodes_total"])
    least, most, widest = {"figure": (2 / 3, 2, 1800), "slide": (1.3, 2.3, 2400), "column": (0, 1, 800)}[page]
    assert least <= scene["width"] / scene["height"] <= most and scene["width"] <= widest


def test_a_title_and_new_labels_are_drawn_as_text(opscope, llama):
    flags = "--title", "A <small> Llama", "--label", "layers.0-31=Decoder layer", "--label", "lm_head=Head=Linear"
    drawn = texts(opscope, llama, *flags)
    assert {"A <small> Llama", "Decoder layer", "Head=Linear"} <= set(drawn)
    assert "layers.0–31" not in drawn
    error, hint = opscope("export", llama, "--label", "lm_haed=Head", "-o", "-", status=2).stderr.splitlines()
    assert "lm_haed" in error and "lm_head" in hint
    assert "NAME=TEXT" in opscope("export", llama, "--label", "Head", "-o", "-", status=2).stderr


def test_each_kind_of_small_print_can_be_left_out_alone(opscope, llama):
    marks = {"parameters": " params", "shares": "%", "shapes": "B×S×64", "footnote": "hidden:"}
    for omitted in marks:
        drawn = " ".join(texts(opscope, llama, "--omit", omitted))
        assert [kind for kind, mark in marks.items() if mark not in drawn] == [omitted]
    drawn = " ".join(texts(opscope, llama, "--omit", ",".join(marks)))
    assert not any(mark in drawn for mark in [*marks.values(), "operators"])


def test_the_groups_of_the_svg_are_named(opscope, llama):
    svg = ElementTree.fromstring(opscope("export", llama, "-o", "-").stdout)
    groups = {group.get("id"): group for group in svg.iterfind("{*}g")}
    assert len(groups) == len(svg.findall("{*}g")) and {"frame-layers-0-31", "edge-input_ids", "footnote"} <= set(
        groups
    )
    assert "Gated MLP" in [text.text for text in groups["box-Gated-MLP"].iterfind(".//{*}text")]


def test_a_page_that_cannot_apply_is_reported(opscope, llama):
    assert "--page" in opscope("export", llama, "--page", "slide", "--direction", "lr", "-o", "-").stderr
    assert "ignores --title" in opscope("export", llama, "--title", "T", "--format", "dot", "-o", "-").stderr


def test_a_perceptron_that_modules_cut_across_is_one_box(opscope, fixtures):
    scene = layout(opscope, fixtures / "onnx/bert-base-noweights.onnx.gz")
    [box] = [box for box in scene["nodes"] if box["label"] == "MLP"]
    assert box["subtitle"] == "768 → 3072 → 768 · GELU"
    assert "intermediate … output · 4.72M params" in texts(opscope, fixtures / "onnx/bert-base-noweights.onnx.gz")
    assert {"word_embeddings", "position_embeddings", "token_type_embeddings"} <= set(labels(scene["nodes"]))


def test_the_panel_of_a_mixture_names_its_steps(opscope, fixtures):
    inside = panels(layout(opscope, fixtures / "onnx/mixtral-40l-noweights.onnx.gz"))["block_sparse_moe"]
    steps = [box["label"] for box in sorted(inside, key=lambda box: box["y"])]
    assert steps == ["input", "Linear", "Router", "Gated MLP", "Weighted sum", "output"]


def test_normalized_queries_and_keys_stand_in_order(opscope, fixtures):
    inside = panels(layout(opscope, fixtures / "zoo/gemma3.onnx.gz"))["self_attn"]
    row = sorted((box for box in inside if called(box) in ("q_proj", "k_proj", "v_proj")), key=lambda box: box["x"])
    assert labels(row) == ["q_proj", "k_proj", "v_proj"]
    assert [box["label"] for box in row] == ["Linear + RMSNorm", "Linear + RMSNorm", "Linear"]


def test_a_row_of_layers_is_called_after_them(opscope, tmp_path):
    net = Network()
    value = net.conv(net.conv("x", "stem/a", stride=2), "stem/b")
    model, _ = net.save(tmp_path / "m.onnx", net.conv(value, "head"))
    [box] = [box for box in layout(opscope, model, "--depth", 0)["nodes"] if box["operators"] == 4]
    assert (box["label"], box["subtitle"]) == ("2 × (Conv 3×3 + ReLU)", "3 → 4 → 5 · stride 2")


def test_a_head_that_is_run_on_each_level_counts_its_layers_once(opscope, fixtures):
    model = fixtures / "zoo/retinanet.onnx.gz"
    scene = layout(opscope, model)
    assert named(scene, "head")["subtitle"] == "10 convolutions · shared by 5 inputs"
    assert sorted(box["repeat"] for box in scene["nodes"] if "repeat" in box) == [4, 4]
    assert "conv.0–3 · 590K params each" in texts(opscope, model)


def test_projections_stand_as_query_key_and_value_whatever_their_order_in_the_file(opscope, fixtures):
    inside = panels(layout(opscope, fixtures / "tflite/transformer-float32.tflite"))["attention"]
    row = sorted((box for box in inside if "makes" in box.get("part", {})), key=lambda box: box["x"])
    assert [(called(box), box["part"]["makes"]) for box in row] == [
        ("query", "queries"),
        ("key", "keys"),
        ("value", "values"),
    ]


def test_stages_show_the_layer_before_their_blocks_and_one_attention(opscope, fixtures):
    scene = layout(opscope, fixtures / "zoo/swin.onnx.gz")
    titles = [box["label"] for box in scene["nodes"]]
    assert titles.count("Patch merging + LayerNorm + Linear") == 3 and titles.count("Self-attention") == 1
    assert [box["blocks"] for box in scene["nodes"] if "blocks" in box][:3] == [2, 2, 6]


def test_an_image_whose_channels_part_ways_has_a_box_for_that(opscope, tmp_path):
    net, value = Network(), "x"
    for block in range(8):
        value, module = net.conv(value, f"blocks.{block}/first"), f"blocks.{block}"
        halves = [f"{module}.kept", f"{module}.changed"]
        net.nodes.append(helper.make_node("Split", [value], halves, f"/{module}/Split", axis=1, num_outputs=2))
        net.channels |= dict.fromkeys(halves, net.channels[value] // 2)
        value = net.join(halves[0], net.conv(halves[1], f"{module}/second"), module)
    model, operators = net.save(tmp_path / "m.onnx", value)
    scene = layout(opscope, model)
    assert_sound(scene, operators)
    widths = [box["subtitle"].split(" + ") for box in scene["nodes"] if box["label"] == "Split"]
    assert widths and all(first == second for first, second in widths)
    assert any(text.startswith("Split and concat") for text in texts(opscope, model))


def test_a_split_without_a_module_opens_the_block_that_takes_its_pieces(opscope, tmp_path):
    net = Network()
    value = net.conv("x", "stem")
    for block in range(3):
        module, halves = f"blocks.{block}", [f"kept{block}", f"changed{block}"]
        net.nodes.append(helper.make_node("Split", [value], halves, f"split{block}", axis=1, num_outputs=2))
        net.weights[f"{module}.conv.weight"], net.channels = (2, 2, 1, 1), net.channels | dict.fromkeys(halves, 2)
        changed = net.add("Conv", [halves[1], f"{module}.conv.weight"], f"{module}/conv")
        value = net.join(halves[0], changed, module)
    model, _ = net.save(tmp_path / "m.onnx", value)
    modules = {module["name"]: module for module in opscope.info(model)["modules"]}
    assert (modules["blocks.0–2"]["operators"], modules["blocks.0–2"]["repeat"]) == (9, 3)


def test_padding_does_not_seem_to_enlarge_the_result_before_it(opscope, tmp_path):
    net, value = Network(), "x"
    net.nodes.append(helper.make_node("Constant", [], ["pads"], value_ints=[0, 0, 0, 0, 0, 0, 1, 1]))
    value = net.add("Pad", [net.conv(value, "stem"), "pads"], "pad")
    value = net.conv(value, "down", stride=2)
    for letter in "abcdefghijklmnopqrstuvwy":
        value = net.conv(value, letter)
    written = texts(opscope, net.save(tmp_path / "m.onnx", value)[0])
    assert "1×4×64×64" in written and "1×4×65×65" not in written


def test_a_layer_of_one_operator_without_a_name_states_its_parameters(opscope, tmp_path):
    widths = range(10, 90)
    nodes = [helper.make_node("MatMul", [f"v{width}", f"w{width}"], [f"v{width + 1}"]) for width in widths]
    weights = {f"w{width}": (width, width + 1) for width in widths}
    model = save(tmp_path / "m.onnx", nodes, ["v10"], ["v90"], weights, shape=(1, 10))
    assert {"110 params", "8.01K params"} <= set(texts(opscope, model, "--depth", 9))
    assert not any("params" in text for text in texts(opscope, model, "--depth", 9, "--omit", "parameters"))


def test_a_mixer_shows_where_its_channels_part(opscope, fixtures):
    inside = panels(layout(opscope, fixtures / "zoo/mamba.onnx.gz"))["mixer"]
    assert {box["subtitle"] for box in inside if box["label"] == "Split"} == {"128 + 128", "4 + 16 + 16"}


def test_of_many_outputs_only_the_last_are_drawn(opscope, tmp_path):
    net, values = Network(), ["x"]
    for letter in "abcdefghijklmnopqrstuvwy":
        values.append(net.conv(values[-1], letter))
    model = save(tmp_path / "m.onnx", net.nodes, ["x"], values[4::4], net.weights, shape=(1, 3, 64, 64))
    assert "Not drawn: 5 intermediate outputs" in texts(opscope, model)
