"""Panning, zooming, themes and saving."""

import io
import struct
from xml.etree import ElementTree

from PIL import Image
from playwright.sync_api import expect
from pytest import approx
from viewer_driver import SOFTMAX, centre, texts_of


def test_the_first_frame_is_the_overview_with_its_block_opened_in_place(viewer, opscope, model, tmp_path):
    opscope("export", model, "-o", tmp_path / "model.svg", "--depth", 2, "--expand", "Attention")
    assert sorted(viewer.texts()) == sorted(texts_of(tmp_path / "model.svg"))


def test_mouse_trackpad_and_keyboard_pan(viewer):
    viewer.go(f"node={SOFTMAX}")
    x, y = centre(viewer.ring)
    viewer.page.mouse.move(x, y)
    viewer.page.mouse.down()
    viewer.page.mouse.move(x + 40, y + 30, steps=3)
    viewer.page.mouse.up()
    viewer.settle()
    assert centre(viewer.ring) == approx((x + 40, y + 30), abs=1)
    viewer.page.mouse.wheel(10, 50)
    viewer.settle()
    assert centre(viewer.ring) == approx((x + 30, y - 20), abs=1)
    viewer.press("ArrowUp")
    assert centre(viewer.ring) == approx((x + 30, y + 60), abs=1)


def test_panning_leaves_the_card_under_its_ring(viewer):
    viewer.go(f"node={SOFTMAX}")

    def fill():
        return viewer.colour_at(centre(viewer.ring)[0], viewer.ring["y"] + 3)

    before = fill()
    viewer.canvas.focus()
    viewer.press(*["ArrowUp"] * 6, *["ArrowDown"] * 5, "ArrowLeft")
    assert fill() == before != [255, 255, 255]


def test_zoom_keeps_what_is_under_the_pointer(viewer):
    viewer.go(f"node={SOFTMAX}")
    viewer.press("ArrowUp")
    before = viewer.ring
    viewer.page.mouse.move(*centre(before))
    viewer.page.keyboard.down("Control")
    viewer.page.mouse.wheel(0, -100)
    viewer.page.keyboard.up("Control")
    viewer.settle()
    assert viewer.ring["width"] > 1.2 * before["width"]
    assert centre(viewer.ring) == approx(centre(before), abs=1)


def test_two_fingers_pinch_and_pan(visit, urls, mode):
    viewer = visit(f"{urls[mode]}#node={SOFTMAX}", has_touch=True)
    before, screen = viewer.ring, viewer.page.context.new_cdp_session(viewer.page)
    x, y = centre(before)
    for kind, reach, drop in ("touchStart", 60, 0), ("touchMove", 90, 20), ("touchMove", 120, 40):
        fingers = [{"id": side + 1, "x": x + side * reach, "y": y + drop} for side in (-1, 1)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    viewer.settle()
    assert viewer.ring["width"] == approx(2 * before["width"], rel=0.02)
    assert centre(viewer.ring) == approx((x, y + 40), abs=3)


def test_the_minimap_steers_until_everything_fits(viewer):
    viewer.go("value=tokens")
    viewer.press("+", "+", "+")
    minimap, before = viewer.page.locator("#minimap"), viewer.ring
    minimap.click(position={"x": 20, "y": minimap.bounding_box()["height"] - 10})
    viewer.settle()
    assert viewer.ring["y"] < before["y"] - 300
    viewer.press("0")
    expect(minimap).to_be_hidden()
    viewer.press("1")
    expect(viewer.page.get_by_title("Actual size")).to_have_text("100%")


def test_a_dense_screen_gets_all_its_pixels(visit, urls, mode):
    canvas = visit(urls[mode], device_scale_factor=2).canvas
    assert canvas.evaluate("(canvas) => canvas.width") == 2 * canvas.bounding_box()["width"]


def test_the_theme_follows_the_system_until_it_is_chosen(visit, urls, mode):
    viewer = visit(urls[mode], color_scheme="dark")
    stage = viewer.canvas.bounding_box()
    corner = stage["x"] + 2, stage["y"] + 2
    assert max(viewer.colour_at(*corner)) < 40
    viewer.click("Light or dark")
    assert viewer.colour_at(*corner) == [255, 255, 255]


def test_every_swatch_stands_out_in_the_dark(visit, urls):
    viewer = visit(urls["offline"], color_scheme="dark")
    swatches = viewer.section("Operators").locator(".swatch")
    assert swatches.count() > 3
    screen = Image.open(io.BytesIO(viewer.page.screenshot(full_page=True))).convert("L")
    for box in (swatch.bounding_box() for swatch in swatches.all()):
        if box["y"] + 10 < screen.height:
            lightest = screen.crop((box["x"] - 1, box["y"] - 1, box["x"] + 9, box["y"] + 9)).getextrema()[1]
            assert lightest > screen.getpixel((box["x"] - 5, box["y"])) + 50


def test_a_png_holds_the_whole_picture(viewer):
    download, whole = viewer.save("PNG"), ElementTree.parse(viewer.save("SVG").path()).getroot()
    assert download.suggested_filename == "decoder.png"
    assert struct.unpack(">2I", download.path().read_bytes()[16:24]) == (
        2 * int(whole.get("width")),
        2 * int(whole.get("height")),
    )


def test_the_paper_figure_is_the_exported_one(viewer, opscope, model):
    download = viewer.save("a paper figure")
    assert download.suggested_filename == "decoder.svg"
    assert download.path().read_bytes() == opscope("export", model, "-o", "-").stdout_bytes


def test_shortcuts_are_listed_where_they_work(viewer, mode):
    viewer.press("?")
    panel = viewer.page.get_by_role("dialog", name="Shortcuts")
    expect(panel).to_contain_text("Fit everything")
    assert ("Another file" in panel.inner_text()) == (mode == "served")
    viewer.press("Escape")
    expect(panel).to_be_hidden()
