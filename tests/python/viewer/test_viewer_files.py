"""Other files, watching, and the offline file."""

import re

import onnx
from playwright.sync_api import expect
from pytest import approx
from viewer_driver import SOFTMAX, decoder


def test_a_file_is_chosen_when_there_is_no_model(serve, visit, model):
    viewer = visit(serve().url)
    with viewer.page.expect_file_chooser() as chooser:
        viewer.click("Choose a file")
    chooser.value.set_files(model)
    expect(viewer.inspector).to_contain_text("decoder.onnx")
    assert any(text.startswith("head · ") for text in viewer.texts())


def drop(viewer, name, content):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        return dataTransfer;
    }"""
    files = viewer.page.evaluate_handle(script, [name, list(content)])
    viewer.canvas.dispatch_event("drop", {"dataTransfer": files})
    viewer.settle()


def test_a_dropped_file_replaces_the_model_if_it_opens(serve, visit, model, fixtures):
    viewer = visit(f"{serve(model).url}#node={SOFTMAX}")
    drop(viewer, "cut.onnx", model.read_bytes()[:2000])
    expect(viewer.page.get_by_role("alert")).to_contain_text("cut.onnx")
    expect(viewer.inspector).to_contain_text(SOFTMAX)
    drop(viewer, "loops.onnx", (fixtures / "onnx/nested-loop-if-scan.onnx").read_bytes())
    expect(viewer.inspector).to_contain_text("loops.onnx")
    assert "Loop" in viewer.texts()


def test_a_file_that_is_opened_in_a_second_tab_is_noticed_in_the_first(serve, visit, model):
    url = serve(model).url
    first, second = visit(url), visit(url)
    drop(second, "other.onnx", decoder(layers=6).SerializeToString())
    expect(second.page.get_by_role("tree")).to_contain_text("×6")
    first.find("embed.weight")
    expect(first.page.get_by_role("alert")).to_contain_text("this page shows other.onnx")


def test_watching_keeps_the_view_through_a_half_written_file(serve, visit, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(decoder(), path)
    viewer = visit(serve(path, "--watch").url + "#node=/layers.1/norm/Sqrt")
    viewer.press("+", "ArrowUp")
    ring, later = viewer.ring, decoder(layers=6).SerializeToString()
    path.write_bytes(later[: len(later) // 2])
    expect(viewer.page.get_by_role("alert")).to_contain_text("model.onnx")
    path.unlink()
    path.write_bytes(later)
    expect(viewer.page.get_by_role("tree")).to_contain_text("×6")
    expect(viewer.page.get_by_role("alert")).to_be_hidden()
    expect(viewer.inspector.locator("header")).to_contain_text("/layers.1/norm/Sqrt")
    assert viewer.ring == approx(ring, abs=2)


def test_weights_of_a_file_that_has_changed_are_not_read(serve, visit, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(decoder(), path)
    viewer = visit(serve(path).url)
    path.write_bytes(b"")
    viewer.go("value=layers.0.mlp.up.weight")
    expect(viewer.section("Values")).to_contain_text("has changed")


def test_the_offline_file_asks_for_nothing_and_offers_only_what_works(visit, urls):
    viewer = visit(urls["offline"], offline=True)
    assert viewer.inspector.locator("input").count() == 0
    viewer.find("head.weight")
    for name in "Flat", "Open another file", "Save as .npy":
        expect(viewer.page.get_by_role("button", name=name)).to_have_count(0)
    assert [url for url in viewer.requests if not url.startswith("data:")] == [urls["offline"]]


def test_the_offline_file_is_the_same_every_time(opscope, urls, model):
    assert opscope("export", model, "-o", "-", "--format", "html").stdout == model.with_suffix(".html").read_text()


def test_the_offline_page_works_in_a_sandboxed_frame(browser, urls, model):
    page, errors = browser.new_page(viewport={"width": 1000, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_content('<iframe sandbox="allow-scripts" width="900" height="600"></iframe>')
    page.locator("iframe").evaluate("(frame, html) => { frame.srcdoc = html }", model.with_suffix(".html").read_text())
    frame = page.frame_locator("iframe")
    frame.locator("body[data-state=ready]").wait_for()
    frame.get_by_role("searchbox").fill(SOFTMAX)
    frame.get_by_role("searchbox").press("Enter")
    expect(frame.get_by_role("complementary")).to_contain_text(SOFTMAX)
    page.close()
    assert errors == []


def test_an_error_in_the_page_names_no_flag(serve, visit):
    viewer = visit(serve().url)
    viewer.page.locator("#file").set_input_files({"name": "notes.bin", "mimeType": "", "buffer": b"\x07\x07 no model"})
    expect(viewer.page.get_by_role("alert")).to_contain_text("notes.bin")
    expect(viewer.page.get_by_role("alert")).not_to_contain_text(re.compile("`|--"))
