"""The offline viewer of real architectures, beside the engine and the graph itself."""

import gzip
import random

import onnx
import pytest
from playwright.sync_api import expect
from viewer_driver import depending


@pytest.fixture
def export(opscope, visit, tmp_path):
    def export(model, *flags):
        opscope("export", model, "-o", tmp_path / "page.html", *flags)
        return visit((tmp_path / "page.html").as_uri())

    return export


def graph_of(path):
    return onnx.load_from_string(gzip.decompress(path.read_bytes())).graph


def test_what_follows_from_the_values_of_attention(export, fixtures):
    model = fixtures / "onnx/gpt2-noweights.onnx.gz"
    graph, viewer = graph_of(model), export(model)
    value = "/transformer/h.3/attn/Split_output_2"
    viewer.go(f"value={value}&trace=downstream")
    lit = viewer.lit() & {node.name for node in graph.node}
    assert lit <= depending(graph, value, False)
    assert "/transformer/h.3/attn/MatMul_1" in lit and "/transformer/h.3/attn/Softmax" not in lit


@pytest.mark.parametrize(
    "name", ["resnet50-noweights.onnx.gz", "t5-tiny-legacy-opset17.onnx", "gpt2-noweights.onnx.gz"]
)
def test_shares_are_those_of_info(opscope, export, fixtures, name):
    rows = opscope.info(fixtures / "onnx" / name)["modules"]
    paths = [row["path"] for row in rows]
    rows = [row for row in rows if row["depth"] and (row["macs_share"] or 0) > 0.001 and paths.count(row["path"]) == 1]
    viewer = export(fixtures / "onnx" / name)
    for row in random.Random(0).sample(rows, 6):
        viewer.page.evaluate("(path) => { location.hash = `module=${encodeURIComponent(path)}` }", row["path"])
        viewer.settle()
        shown = viewer.section("Size").locator(".share").inner_text().strip(">%\n")
        assert float(shown) == pytest.approx(100 * row["macs_share"], abs=1 if float(shown) > 10 else 0.051), row


def test_the_page_gives_up_a_flat_view_that_is_abandoned(serve, visit, fixtures):
    viewer, failed = visit(serve(fixtures / "onnx/mixtral-40l-noweights.onnx.gz").url), []
    expect(viewer.page.get_by_role("treeitem").first).to_be_visible()
    viewer.settle()
    viewer.page.on("requestfailed", lambda request: failed.append(request.post_data_json["view"]["flat"]))
    with viewer.page.expect_request("**/api/scene"):
        viewer.page.evaluate("document.getElementById('flat').click()")
    viewer.click("Modules")
    assert failed == [True] and "flat" not in viewer.address
    expect(viewer.page.get_by_role("alert")).to_be_hidden()


def test_each_layer_of_a_large_model_has_its_own_numbers(export, fixtures, tmp_path):
    model = fixtures / "onnx/mixtral-40l-noweights.onnx.gz"
    rows = [f"/model/layers.{layer}/self_attn/q_proj/MatMul,{100 + layer}" for layer in range(40)]
    (tmp_path / "table.csv").write_text("\n".join(["name,time", *rows]))
    viewer = export(model, "--data", tmp_path / "table.csv")
    assert viewer.ranked("Layers by time")[0] == ("model.layers.39", "139 · 2.9%")
    viewer.go("node=/model/layers.20/self_attn/q_proj/MatMul")
    expect(viewer.section("time")).to_contain_text("120 · 2.5%")
    texts = viewer.texts()
    assert "120 · 2.5%" in texts and "100 · 2.1%" not in texts
