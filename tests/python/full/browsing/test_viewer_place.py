"""Nothing that was typed or chosen is lost."""

import random

import onnx
import pytest
from playwright.sync_api import expect
from pytest import approx
from viewer_driver import SOFTMAX, centre, contains, decoder


def rested(viewer):
    """The address, once it has caught up with the camera."""
    viewer.page.evaluate("new Promise((done) => setTimeout(done, 350))")
    return viewer.page.url


def test_an_answer_leaves_typing_alone_and_zero_is_a_length(serve, visit, tmp_path):
    onnx.save(decoder(cached=True), tmp_path / "cached.onnx")
    viewer = visit(serve(tmp_path / "cached.onnx").url + "#dim=length:512")
    viewer.inspector.get_by_label("batch").fill("3")
    viewer.press("Tab")
    viewer.page.keyboard.type("256")
    expect(viewer.inspector.get_by_label("length")).to_have_value("256")
    viewer.page.keyboard.press("Shift+Tab")
    for key in "1", "7", "Tab", "0", "Enter":
        viewer.page.keyboard.press(key)
    expect(viewer.section("Inputs")).to_contain_text("float32[17, 0, 16]")


def test_a_length_that_the_model_was_not_exported_for_is_explained(serve, visit, fixtures):
    viewer = visit(serve(fixtures / "pt2/lenet-dynamic-torch216.pt2").url + "#dim=batch:65")
    expect(viewer.section("Warnings")).to_contain_text(
        "batch is 65, but the model was exported for lengths from 0 to 64"
    )
    viewer.go("dim=batch:64")
    expect(viewer.section("Warnings")).to_have_count(0)


def test_an_address_gives_the_view_that_made_it(served):
    chance = random.Random(1)
    served.find(SOFTMAX)
    for _ in range(2):
        served.press(*chance.choices(["+", "-", "ArrowUp", "ArrowLeft", "j", "k", "]", "d", "c", "Backspace"], k=6))
        url, ring, address = rested(served), served.ring, served.address
        served.page.goto("about:blank")
        served.page.goto(url)
        served.settle()
        assert served.address == address and served.ring == approx(ring, abs=1)


def test_back_after_a_reload_and_forward_keep_the_camera(served):
    rings = []
    for query in SOFTMAX, "/head/MatMul":
        served.find(query)
        served.press("+", "ArrowUp")
        rested(served)
        rings.append(served.ring)
    served.page.reload()
    for travel, ring in zip([served.page.go_back, served.page.go_forward], rings, strict=True):
        served.settle()
        travel()
        served.settle()
        assert served.ring == approx(ring, abs=1)


def test_a_search_takes_the_scope_to_its_layer_and_leaving_keeps_the_selection(viewer):
    viewer.go("scope=layers.1.norm")
    viewer.find("/layers.3/norm/Sqrt")
    assert "scope=layers.3.norm" in viewer.address
    inner = viewer.address
    viewer.press("Backspace")
    assert "layers.1" not in viewer.address and viewer.address != inner
    assert viewer.selected == "/layers.3/norm/Sqrt" and viewer.shows_selection()


def test_the_selection_stays_in_view_in_flat_and_out_of_it(served):
    served.go("node=/layers.1/norm/Sqrt&flat")
    served.canvas.focus()
    for keys in ["]"], ["f"], ["f"], ["0", *"+" * 7]:
        served.press(*keys)
        assert served.selected == "/layers.2/norm/Sqrt" and served.shows_selection()


def test_zooming_in_from_afar_ends_on_a_card(served):
    served.go("flat")
    served.press("0", *"+" * 9)
    drawn = """(canvas) => new Set(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data).size"""
    assert served.canvas.evaluate(drawn) > 100


def test_keys_enter_an_open_group_and_reach_every_branch(served):
    served.go("module=layers.2.mlp&open=layers.2.mlp")
    served.press("j")
    assert served.selected == "/layers.2/mlp/up/MatMul"
    served.go("node=/layers.0/norm/Mul_1&flat")
    reached = set()
    for key in "jlll":
        served.press(key)
        reached.add(served.selected.removeprefix("/layers.0/attn/"))
    assert reached == {"query/MatMul", "key/MatMul", "MatMul_1", "Shape"}


def test_a_wrong_path_in_an_address_is_named(served):
    served.go("scope=one&open=two&show=three&dim=four:1")
    for name in "one", "two", "three", "four":
        expect(served.page.get_by_role("alert")).to_contain_text(f"“{name}”")


def test_watching_outlasts_a_failed_poll_and_waits_for_the_weights(serve, visit, tmp_path):
    onnx.save(decoder(), tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    weights = (tmp_path / "weights.bin").read_bytes()
    (tmp_path / "weights.bin").write_bytes(weights[:100])
    viewer = visit(serve(tmp_path / "model.onnx", "--watch").url)
    viewer.page.route("**/api/status", lambda route: route.abort())
    expect(viewer.page.get_by_role("alert")).to_contain_text("does not answer")
    viewer.page.unroute("**/api/status")
    expect(viewer.section("Warnings")).to_contain_text("weights.bin")
    (tmp_path / "weights.bin").write_bytes(weights)
    expect(viewer.section("Warnings")).to_have_count(0)
    expect(viewer.page.get_by_role("alert")).to_be_hidden()
    viewer.errors[:] = [error for error in viewer.errors if "ERR_FAILED" not in error]


def test_the_keyboard_alone_is_enough(served):
    served.find(SOFTMAX)
    expect(served.canvas).to_have_css("outline-style", "solid")
    served.section("Inputs").get_by_role("button", name="MatMul", exact=True).focus()
    served.press("Enter")
    expect(served.inspector.locator(":focus")).to_have_count(1)
    step = served.page.locator("#stage").get_by_role("button", name="Next instance")
    step.focus()
    served.press("Enter")
    expect(step).to_be_focused()
    served.click("Save the picture")
    served.press("Escape")
    expect(served.page.locator("#save-menu")).to_be_hidden()
    row = served.page.get_by_role("treeitem").filter(has_text="mlp")
    row.focus()
    served.press("ArrowLeft", "Enter")
    expect(row).to_have_attribute("aria-expanded", "true")


@pytest.mark.parametrize("width", [320, 1024])
def test_a_small_screen_has_every_control_and_the_details(visit, urls, width):
    viewer = visit(urls["served"], viewport={"width": width, "height": 700})
    viewer.go(f"node={SOFTMAX}&color=macs")
    if width == 1024:
        viewer.click("Show the module tree")
    expect(viewer.inspector).to_be_visible()
    assert viewer.shows_selection()
    expect(viewer.page.locator("#minimap")).to_be_hidden()
    assert not contains(viewer.canvas.bounding_box(), *centre(viewer.page.locator("#legend").bounding_box()))
    viewer.click("Save the picture")
    controls = "#top button, #query, #modes, #view-bar > .chip, #save-menu"
    for control in viewer.page.locator(controls).filter(visible=True).all():
        expect(control).to_be_in_viewport(ratio=0.99)
    assert viewer.page.locator("#home").bounding_box()["width"] > 60


def test_without_scripts_the_page_says_so(browser, urls):
    page = browser.new_page(java_script_enabled=False)
    page.goto(urls["offline"])
    assert "needs JavaScript" in page.locator("noscript").inner_text()
    expect(page.locator("#top")).to_be_hidden()
    page.close()
