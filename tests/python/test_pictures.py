"""Flat pictures, and the SVG, PNG and PDF that are made of them."""

import os
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper
from picture_checks import assert_sound, labels, layout, links, overlap, save, sides
from PIL import Image, ImageFilter

RESIDUAL = [("MatMul", "x w", "a"), ("Relu", "a", "b"), ("Add", "x b", "y")]


@pytest.fixture
def residual(tmp_path):
    return save(tmp_path / "residual.onnx", RESIDUAL, weights={"w": (4, 4)})


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("direction", ["tb", "lr"])
@pytest.mark.parametrize(
    "name",
    [
        "awkward-names",
        "cond-dynamo-opset20",
        "control-flow-legacy-opset17",
        "dtypes",
        "lstm-tagger-dynamo-opset20",
        "ml-forest",
        "nested-loop-if-scan",
        "sequence-map-optional",
        "unet-legacy-opset13",
    ],
)
def test_flat_pictures_are_sound(opscope, fixtures, name, direction):
    model = fixtures / f"onnx/{name}.onnx"
    assert_sound(layout(opscope, model, "--flat", "--direction", direction), opscope.info(model)["nodes_total"])


def test_a_flat_picture_has_exactly_the_edges_of_the_file(opscope, fixtures):
    model = fixtures / "onnx/resnet18-torch113-opset9-noweights.onnx"
    nodes = onnx.load(model, load_external_data=False).graph.node
    makers = {output: index for index, node in enumerate(nodes) for output in node.output}
    scene = layout(opscope, model, "--flat")
    index = {box["id"]: box.get("node") for box in scene["nodes"]}
    drawn = {(index[edge["from"]], index[edge["to"]]) for edge in scene["edges"]}
    stored = {(makers.get(name), at) for at, node in enumerate(nodes) for name in node.input if name in makers}
    assert drawn == stored | {(None, 0), (len(nodes) - 1, None)}


def test_a_residual_block_has_a_straight_main_path_and_a_skip_into_the_side(opscope, residual):
    scene = layout(opscope, residual, "--flat")
    assert len({box["x"] + box["width"] / 2 for box in scene["nodes"]}) == 1
    add = next(box for box in scene["nodes"] if box["label"] == "Add")
    ends = [edge["points"][-1] for edge in scene["edges"] if edge["to"] == add["id"]]
    assert [add["x"], add["y"] + add["height"] // 2] in ends


def test_cards_carry_weights_and_telling_attributes_and_edges_carry_shapes(opscope, tmp_path):
    settings = {"strides": [2, 2], "pads": [1] * 4, "dilations": [1, 1], "kernel_shape": [3, 3], "group": 1}
    bounds = [
        helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(np.array([value])))
        for name, value in [("start", 2), ("end", 2**63 - 1), ("axis", 1)]
    ]
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], **settings),
        *bounds,
        ("Slice", "a start end axis", "b"),
        helper.make_node("Cast", ["b"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    model = save(tmp_path / "m.onnx", nodes, weights={"w": (8, 3, 3, 3)}, shape=("batch", 3, 32, 32))
    assert sorted(texts(opscope("export", model, "--flat", "-o", "-").stdout)) == sorted(
        [
            *["x", "f32 batch×3×32×32"],
            *["Conv", "W", "8×3×3×3", "stride 2 · pad 1", "batch×8×16×16"],
            *["Slice", "axis 1", "[2:]", "batch×6×16×16"],
            *["Cast", "to", "float32", "batch×6×16×16", "y"],
        ]
    )


def test_one_value_used_twice_has_two_arrows(opscope, tmp_path):
    scene = layout(opscope, save(tmp_path / "m.onnx", [("Mul", "x x", "y")]), "--flat")
    assert links(scene) == [("Mul", "y"), ("x", "Mul"), ("x", "Mul")]


def test_bodies_are_frames_with_edges_for_what_they_capture(opscope, tmp_path):
    def branch(op):
        result = helper.make_tensor_value_info(op, onnx.TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, ["a"], [op])], op, [], [result])

    choice = helper.make_node("If", ["c"], ["y"], then_branch=branch("Neg"), else_branch=branch("Abs"))
    scene = layout(opscope, save(tmp_path / "m.onnx", [("Relu", "x", "a"), ("IsNaN", "x", "c"), choice]), "--flat")
    assert {("Relu", "Neg"), ("Relu", "Abs"), ("Neg", "If"), ("Abs", "If"), ("IsNaN", "If")} <= set(links(scene))
    inside = {
        frame["label"]: [box["label"] for box in scene["nodes"] if overlap(sides(box), sides(frame))]
        for frame in scene["groups"]
    }
    assert inside == {"then_branch": ["Neg"], "else_branch": ["Abs"]}


def test_a_cycle_and_an_undefined_value_are_drawn(opscope, tmp_path):
    model = save(tmp_path / "m.onnx", [("Sum", "x b ghost", "a"), ("Relu", "a", "b"), ("Neg", "a", "y")])
    scene = layout(opscope, model, "--flat")
    assert_sound(scene, 3)
    assert {("Sum", "Relu"), ("Relu", "Sum"), ("ghost", "Sum")} <= set(links(scene))


def test_names_stay_text(opscope, tmp_path):
    name = '</text><script>alert("&")\x1b\ufffe'
    model = save(tmp_path / "m.onnx", [helper.make_node("Relu", [name], ["y"], name)], inputs=[name])
    svg = opscope("export", model, "-o", "-").stdout
    assert '</text><script>alert("&")\ufffd\ufffd' in texts(svg)
    assert "<script" not in svg


@pytest.mark.parametrize("form", ["svg", "png", "pdf", "layout"])
def test_the_thread_count_changes_no_byte(opscope, fixtures, form):
    command = "export", fixtures / "onnx/lstm-tagger-dynamo-opset20.onnx", "--flat", "--format", form, "-o", "-"
    runs = [opscope(*command, env=os.environ | {"RAYON_NUM_THREADS": count}).stdout_bytes for count in "13"]
    assert runs[0] == runs[1]


def test_svg_png_and_pdf_show_the_same(opscope, fixtures, tmp_path):
    for form in "svg", "png", "pdf":
        opscope("export", fixtures / "onnx/nested-loop-if-scan.onnx", "-o", tmp_path / f"picture.{form}")
    ours = Image.open(tmp_path / "picture.png")
    subprocess.run(["rsvg-convert", "--zoom=2", "-o", "svg.png", "picture.svg"], cwd=tmp_path, check=True)
    subprocess.run(["pdftoppm", "-r", "192", "-png", "-singlefile", "picture.pdf", "pdf"], cwd=tmp_path, check=True)

    def blurred(image):
        return np.asarray(image.convert("L").crop((0, 0, *ours.size)).filter(ImageFilter.GaussianBlur(6)), float)

    for other in "svg.png", "pdf.png":
        assert np.corrcoef(blurred(ours).ravel(), blurred(Image.open(tmp_path / other)).ravel())[0, 1] > 0.95
    words = subprocess.check_output(["pdftotext", "picture.pdf", "-"], cwd=tmp_path, text=True)
    assert "then_branch" in words and "Loop" in words


def test_themes(opscope, residual, tmp_path):
    def pixels(theme):
        opscope("export", residual, "--theme", theme, "-o", tmp_path / "picture.png")
        return np.asarray(Image.open(tmp_path / "picture.png"), int)

    light, dark, grey = map(pixels, ["light", "DARK", "print"])
    assert light[0, 0].min() == 255 and dark[0, 0].max() < 40
    assert np.ptp(light, axis=2).max() > 50 and np.ptp(grey, axis=2).max() == 0


def test_width_sets_the_size_shown_and_leaves_the_view_box(opscope, residual, tmp_path):
    opscope("export", residual, "--width", 900, "-o", tmp_path / "picture.png")
    assert Image.open(tmp_path / "picture.png").width == 900
    root = ElementTree.fromstring(opscope("export", residual, "--width", 900, "-o", "-").stdout)
    scene = layout(opscope, residual)
    assert (root.get("width"), root.get("viewBox")) == ("900", f"0 0 {scene['width']} {scene['height']}")


def test_a_png_too_large_to_hold_is_scaled_down_with_a_warning(opscope, tmp_path):
    chain = [("Relu", f"v{i}", f"v{i + 1}") for i in range(3000)]
    model = save(tmp_path / "m.onnx", chain, inputs=["v0"], outputs=["v3000"])
    assert "scaled down" in opscope("export", model, "--flat", "-o", tmp_path / "picture.png").stderr
    assert Image.open(tmp_path / "picture.png").height == 32767


@pytest.mark.parametrize(("half", "has_stubs"), [(300, False), (1000, True), (5100, True)])
def test_only_a_picture_of_very_many_long_edges_cuts_the_longest(opscope, tmp_path, half, has_stubs):
    down = [("Relu", f"v{i}", f"v{i + 1}") for i in range(half)]
    up = [("Add", f"v{half + i} v{half - 1 - i}", f"v{half + i + 1}") for i in range(half)]
    scene = layout(opscope, save(tmp_path / "m.onnx", down + up, inputs=["v0"], outputs=[f"v{2 * half}"]), "--flat")
    assert len(scene["edges"]) == 3 * half + 1
    assert any(edge.get("stub") for edge in scene["edges"]) == has_stubs


def test_many_loose_operators_fill_an_area_rather_than_a_line(opscope, tmp_path):
    nodes = [helper.make_node("RandomNormal", [], [f"v{i}"], shape=[1]) for i in range(900)]
    scene = layout(opscope, save(tmp_path / "m.onnx", nodes, inputs=[], outputs=[]), "--flat")
    assert labels(scene["nodes"]) == ["RandomNormal"] * 900
    assert 1 / 3 < scene["width"] / scene["height"] < 3


def test_an_unknown_extension_is_an_error_and_writes_nothing(opscope, residual, tmp_path):
    assert ".svg" in opscope("export", residual, "-o", tmp_path / "picture.bmp", status=2).stderr
    assert not (tmp_path / "picture.bmp").exists()
