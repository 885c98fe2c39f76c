"""An overlay reaches the served viewer and the offline page."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from playwright.sync_api import expect
from viewer_driver import SOFTMAX, centre, decoder


@pytest.mark.parametrize("is_served", [True, False])
def test_a_table_colours_the_viewer(opscope, model, serve, visit, tmp_path, is_served):
    (tmp_path / "table.csv").write_text(f"name,energy\n{SOFTMAX},42\n")
    flags = "--data", tmp_path / "table.csv"
    if not is_served:
        opscope("export", model, "-o", tmp_path / "page.html", *flags)
    viewer = visit(serve(model, *flags).url if is_served else (tmp_path / "page.html").as_uri())
    assert viewer.page.locator("#legend b").text_content() == "energy"
    assert viewer.page.locator("#colour option:checked").text_content() == "Colour by overlay"


def test_the_slowest_layer_is_ranked_first_and_has_its_own_numbers(opscope, model, visit, tmp_path):
    rows = [f"/layers.{layer}/attn/Softmax,{time}" for layer, time in enumerate([10, 20, 40, 30])]
    (tmp_path / "table.csv").write_text("\n".join(["name,time", *rows]))
    opscope("export", model, "-o", tmp_path / "page.html", "--data", tmp_path / "table.csv")
    viewer = visit((tmp_path / "page.html").as_uri())
    assert viewer.ranked("Layers by time")[:2] == [("layers.2", "40 · 40%"), ("layers.3", "30 · 30%")]
    expect(viewer.page.get_by_role("treeitem").filter(has_text="layers.2")).to_contain_text("40 · 40%")
    viewer.section("Operators by time").get_by_role("button").first.click()
    viewer.settle()
    assert viewer.selected == SOFTMAX and viewer.shows_selection()
    expect(viewer.section("time")).to_contain_text("40 · 40%")
    viewer.results(SOFTMAX)
    expect(viewer.options.first).to_contain_text("40 · 40%")
    viewer.go("scope=layers.3")
    texts = viewer.texts()
    assert "time 30 · 30%" in texts and "10 · 10%" not in texts
    assert [text for text in texts if text.startswith("%")] == ["%: share of the whole model's time"]


def test_the_noisiest_weight_is_ranked_first_and_shown_on_closed_modules(opscope, visit, tmp_path):
    onnx.save(model := decoder(layers=8), tmp_path / "old.onnx")
    for weight in model.graph.initializer:
        factor = 1.1 if weight.name == "layers.6.mlp.up.weight" else 1.001
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(factor), weight.name))
    onnx.save(model, tmp_path / "new.onnx")
    printed = opscope("diff", "old.onnx", "new.onnx", "--json", "-o", "page.html", cwd=tmp_path, status=1).stdout
    changes, title = json.loads(printed)["changes"], "Weights, noisiest first"
    viewer = visit((tmp_path / "page.html").as_uri())
    assert viewer.ranked(title) == [(it["subject"], f"SNR {it['snr_db']:.1f} dB") for it in changes[:5]]
    expect(viewer.section(title).locator(".count")).to_have_text(str(len(changes)))
    assert "worst: SNR 20.0 dB" in viewer.texts()
    expect(viewer.page.get_by_role("treeitem").filter(has_text="layers.6")).to_contain_text("SNR 20.0 dB")
    viewer.section(title).get_by_role("button").first.click()
    expect(viewer.section("Change")).to_contain_text("SNR 20.0 dB")
    assert viewer.selected == "layers.6.mlp.up.weight" and viewer.shows_selection()


def test_the_boxes_of_a_comparison_add_up_to_its_changes(opscope, visit, tmp_path):
    for name, layers in ("old", 9), ("new", 4):
        onnx.save(decoder(layers), tmp_path / f"{name}.onnx")
    printed = opscope("diff", "old.onnx", "new.onnx", "--json", "-o", "page.html", cwd=tmp_path, status=1).stdout
    removed = sum(change["kind"] == "removed" for change in json.loads(printed)["changes"])
    texts = visit((tmp_path / "page.html").as_uri()).texts()
    counts = [int(count) for text in texts for count in re.findall(r"(\d+) removed", text)]
    # The footnote has the total.
    assert max(counts) == sum(counts) - max(counts) == removed


def test_a_comparison_says_what_it_could_not_compare(opscope, model, visit, tmp_path):
    for name in "old", "new":
        onnx.save(onnx.load(model), tmp_path / f"{name}.onnx", save_as_external_data=True, location=f"{name}.bin")
        (tmp_path / f"{name}.bin").unlink()
    printed = opscope("diff", "old.onnx", "new.onnx", "--json", "-o", "page.html", cwd=tmp_path).stdout
    [warning] = json.loads(printed)["warnings"]
    viewer = visit((tmp_path / "page.html").as_uri())
    expect(viewer.section("Warnings")).to_contain_text(warning)
    assert any("were not compared" in text for text in viewer.texts())


def test_an_overlay_opens_at_its_worst_place(opscope, visit, tmp_path):
    onnx.save(decoder(layers=40), tmp_path / "deep.onnx")
    rows = [f"/layers.{layer}/attn/Softmax,{100 if layer == 33 else 1}" for layer in range(40)]
    (tmp_path / "table.csv").write_text("\n".join(["name,time", *rows]))
    opscope("export", "deep.onnx", "-o", "page.html", "--data", "table.csv", cwd=tmp_path)
    viewer = visit((tmp_path / "page.html").as_uri(), viewport={"width": 1000, "height": 500})
    viewer.page.mouse.click(*centre(viewer.canvas.bounding_box()))
    viewer.settle()
    assert "layers.33" in viewer.selected


def test_a_warning_in_the_page_names_no_flag(opscope, fixtures, visit, tmp_path):
    model = fixtures / "tflite/signatures.tflite"
    assert "--entry" in opscope("diff", model, model, "-o", tmp_path / "page.html").stderr
    viewer = visit((tmp_path / "page.html").as_uri())
    expect(viewer.section("Warnings")).to_contain_text("only the entry")
    assert "--" not in viewer.page.locator("#workspace").inner_text() + " ".join(viewer.texts())


def test_the_first_nan_is_ranked_first(model, serve, visit, tmp_path):
    np.savez(tmp_path / "run.npz", **{"logits": [np.nan], f"{SOFTMAX}_output_0": [np.nan], "tokens": [1.0]})
    viewer = visit(serve(model, "--values", tmp_path / "run.npz").url)
    assert viewer.ranked("NaN, in the order of the run") == [(SOFTMAX, "first NaN"), ("/head/MatMul", "with NaN")]
