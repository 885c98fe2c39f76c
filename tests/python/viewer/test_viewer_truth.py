"""The page shows what the engine says."""

import json
import random
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import expect
from viewer_driver import centre, decoder, depending, words


def saved(path, source):
    """A model from its text, with each node named after its first result."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {source}')
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = node.output[0].upper()
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    onnx.save(model, path)
    return path


def test_traces_are_the_true_dependencies(served, model):
    graph, chance = onnx.load(model).graph, random.Random(0)
    values = [node.output[0] for node in graph.node]
    for value in ["tokens", "layers.2.mlp.up.weight", *chance.sample(values, 3)]:
        is_upstream = value in values and chance.random() < 0.5
        served.go(f"value={value}&flat&trace={'up' if is_upstream else 'down'}stream")
        assert served.lit() - {"tokens", "logits"} == depending(graph, value, is_upstream)


def test_a_trace_tells_results_and_carried_values_apart(serve, visit, tmp_path):
    source = """main (float[4] x, int64 n, bool go) => (float[2] p, float[2] q, float[2] r) {
        a, b = Split(x)
        c = Neg(a)
        d = Abs(b)
        e, f, g = Loop(n, go, c, d, d) <body = body (int64 i, bool on, float[2] s, float[2] t, float[2] u)
            => (bool more, float[2] s1, float[2] t1, float[2] u1) {
            more = Not(on)  s1 = Tanh(s)  t1 = Add(t, s)  u1 = Sin(u)
        }>
        p = Relu(e)  q = Exp(f)  r = Cos(g)
    }"""
    viewer = visit(serve(saved(tmp_path / "loop.onnx", source)).url)

    def lit(address):
        viewer.go(address)
        return set(filter(str.isupper, viewer.lit()))

    assert lit("value=a&trace=downstream") == {"C", "E", "S1", "T1", "P", "Q"}
    # The next round reads what this one gave.
    assert lit("node=S1&trace=downstream") == {"E", "S1", "T1", "P", "Q"}
    assert lit("value=r&trace=upstream") == {"R", "E", "U1", "MORE", "D", "A"}


def test_a_trace_in_a_repeat_is_that_of_the_instance_shown(viewer):
    viewer.go("value=layers.1.mlp.up.weight&trace=downstream")
    lit = viewer.lit()
    assert "logits" in lit and any("layers.1/mlp" in name for name in lit)
    assert not any("attn" in name or "embed" in name for name in lit)


def test_a_saved_png_has_the_trace(served):
    served.go("module=head")
    plain = served.save("PNG").path().read_bytes()
    served.press("d")
    assert served.save("PNG").path().read_bytes() != plain


@pytest.fixture(scope="module")
def pyramid(tmp_path_factory):
    """Equal blocks, each on a smaller image than the one before."""
    nodes, weights, x = [], [], "x"
    for block in range(5):
        for step in [f"{part}/{kind}" for part in ("wide", "deep") for kind in ("Conv", "Relu", "Tanh", "Exp")] + [
            "MaxPool"
        ]:
            name, kind, inputs = f"/blocks.{block}/{step}", step.split("/")[-1], [x]
            if kind == "Conv":
                inputs.append(f"{name}.weight")
                weights.append(
                    numpy_helper.from_array(np.ones((8, 4, 1, 1) if "wide" in step else (4, 8, 1, 1), "f4"), inputs[1])
                )
            settings = {"kernel_shape": [2, 2], "strides": [2, 2]} if kind == "MaxPool" else {}
            nodes.append(helper.make_node(kind, inputs, [x := f"{name}_output_0"], name, **settings))
    ends = [[helper.make_tensor_value_info(*end)] for end in (("x", 1, [1, 4, 64, 64]), (x, 1, None))]
    path = tmp_path_factory.mktemp("viewer") / "pyramid.onnx"
    onnx.save(helper.make_model(helper.make_graph(nodes, "pyramid", *ends, weights)), path)
    return path


def test_shares_and_shapes_where_instances_differ(opscope, show, pyramid, mode):
    rows = [row for row in opscope.info(pyramid)["modules"] if row["name"] == "deep"]
    assert [(row["copies"], row["macs_share"]) for row in rows] == [(5, 0.5)]
    viewer = show(pyramid)
    viewer.go("module=blocks.3.deep")
    expect(viewer.page.get_by_role("treeitem").filter(has_text="deep")).to_contain_text("50%")
    expect(viewer.section("Size")).to_contain_text(words("share 50% all 5 instances together"))
    viewer.go("node=/blocks.3/MaxPool")
    expect(viewer.page.get_by_role("alert")).to_be_hidden()
    drawn = " ".join(viewer.texts())
    assert "8×8×8" in drawn and "8×64×64" not in drawn
    ring = viewer.ring
    viewer.page.mouse.click(centre(ring)[0], ring["y"] - 8)
    viewer.settle()
    assert viewer.selected == "/blocks.3/deep/Exp_output_0"
    expect(viewer.section("Type")).to_contain_text("float32[1, 4, 8, 8]")


def test_a_pill_of_many_inputs_gives_that_of_the_instance_shown(serve, visit, tmp_path):
    onnx.save(decoder(cached=True), tmp_path / "cached.onnx")
    viewer = visit(serve(tmp_path / "cached.onnx").url)
    viewer.go("value=past.2")
    viewer.canvas.focus()
    pill = centre(viewer.ring)
    viewer.press("Escape")
    viewer.page.mouse.click(*pill)
    viewer.settle()
    assert viewer.selected == "past.2"


def test_statistics_are_those_of_weights(opscope, serve, visit, tmp_path):
    arrays = {"ramp": np.arange(32768, dtype="f4"), "ones": np.array([0.99998, 1.00002]), "vast": [-1e308, 1e308]}
    np.savez(path := tmp_path / "weights.npz", **arrays)
    viewer = visit(serve(path).url)
    for name in arrays:
        printed = re.findall(r"^\s*(?:Min|Max|Mean|Std) +(\S+)", opscope("weights", path, name).stdout, re.MULTILINE)
        viewer.go(f"value={name}")
        expect(viewer.section("Values")).to_contain_text(words("min {} max {} mean {} deviation {}".format(*printed)))


def test_an_old_tab_turns_to_the_model_of_a_new_server(start, visit, model, tmp_path):
    first = start("view", model, "--port", 0, "--no-browser")
    viewer = visit(first.url)
    first.kill()
    first.wait()
    onnx.save(decoder(layers=6), tmp_path / "other.onnx")
    start("view", tmp_path / "other.onnx", "--port", first.url.split(":")[-1].strip("/"), "--no-browser")
    viewer.find("embed.weight")
    expect(viewer.page.get_by_role("alert")).to_contain_text("another model now, so this page shows other.onnx")
    expect(viewer.page.get_by_role("tree")).to_contain_text("×6")


def test_what_check_finds_is_listed_linked_and_flagged(opscope, show, tmp_path):
    model = decoder()
    next(node for node in model.graph.node if node.name == "/layers.3/mlp/LeakyRelu").op_type = "LeakyRleu"
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.full((4, 16), np.nan, "f4"), "embed.weight"))
    onnx.save(model, path := tmp_path / "faulty.onnx")
    findings = json.loads(opscope("check", path, "--json", status=1).stdout)["findings"]
    assert len(findings) == 2
    viewer = show(path)
    expect(viewer.page.locator(".flag")).to_have_count(2)
    for finding in findings:
        viewer.click(finding["message"], viewer.section("Warnings"))
        assert viewer.selected == finding["subject"] and viewer.shows_selection()


def test_large_weights_are_checked_on_request(serve, visit, tmp_path):
    weight = numpy_helper.from_array(np.full(5_000_000, np.nan, "f4"), "w")
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [5_000_000])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "large", *ends, [weight])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "large.onnx")
    viewer = visit(serve(tmp_path / "large.onnx").url)
    expect(viewer.section("Warnings")).to_have_count(0)
    viewer.click("Check the weights")
    expect(viewer.section("Warnings")).to_contain_text("NaN")
