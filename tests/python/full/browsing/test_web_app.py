"""The web app in Chromium, beside the program. Its models come from files and from servers on this machine."""

import gzip
import json
import mmap
import os
import re
import shutil
import zipfile
from contextlib import ExitStack

import gguf
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from playwright.sync_api import expect
from viewer_driver import SOFTMAX, Viewer, decoder, texts_of, words

LARGE = "onnx/mixtral-40l-noweights.onnx.gz"
DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


class App(Viewer):
    def __init__(self, page, url):
        self.alert, self.dialog = page.get_by_role("alert"), page.get_by_role("dialog")
        super().__init__(page, url)

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.page.wait_for_selector("body:not([data-state=loading])", timeout=60_000)

    def choose(self, *paths):
        button = self.page.get_by_role("button", name="Choose a folder" if paths[0].is_dir() else "Choose files")
        if button.is_visible():
            with self.page.expect_file_chooser() as chooser:
                button.click()
            chooser.value.set_files(paths)
        else:
            self.page.locator("#file").set_input_files(paths)
        self.settle()

    def paste(self, address, waits=True):
        self.page.get_by_label("Address or name").fill(address)
        self.page.keyboard.press("Enter")
        if waits:
            self.settle()

    def menu(self, item):
        self.click("Open or compare")
        self.click(item)

    def shows(self, name):
        expect(self.alert).to_be_hidden()
        expect(self.page.locator("#home")).to_have_text(name)
        expect(self.canvas).to_be_visible()

    def parameters(self):
        return int(self.section("Size").locator("dd").first.inner_text().replace(",", ""))

    def statistics(self, weight):
        self.find(f"weight: {weight}")
        expect(self.inspector).to_contain_text("deviation")
        return self.inspector.locator("section", has_text="deviation").inner_text()


@pytest.fixture
def launch(browser, site):
    """Only failed requests may be logged, since the app asks for files that need not be there."""
    apps = []
    with ExitStack() as contexts:

        def launch(query="", browser=browser, **options):
            screen = {"viewport": {"width": 1400, "height": 900}, "reduced_motion": "reduce"} | options
            apps.append(App(contexts.enter_context(browser.new_context(**screen)).new_page(), site.page + query))
            return apps[-1]

        yield launch
    assert [error for app in apps for error in app.errors if not re.search("Failed to load|CORS policy", error)] == []


@pytest.fixture
def app(launch):
    return launch()


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """A model, and the file with its weights."""
    folder = tmp_path_factory.mktemp("web") / "split"
    folder.mkdir()
    onnx.save(decoder(), folder / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    return folder / "net.onnx", folder / "net.data"


@pytest.fixture(scope="module")
def vast(tmp_path_factory):
    """A Llama of 10 GB whose weights are a hole, but for its last: a norm that counts up."""
    path, width = tmp_path_factory.mktemp("web") / "vast.gguf", 4096
    writer, size = gguf.GGUFWriter(path, "llama"), 0
    writer.add_block_count(24)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(3 * width)
    writer.add_head_count(32)
    writer.add_token_list([f"t{index}" for index in range(32_000)])
    layer = {f"attn_{name}": (width, width) for name in ("q", "k", "v", "output")}
    layer |= {"ffn_gate": (3 * width, width), "ffn_up": (3 * width, width), "ffn_down": (width, 3 * width)}
    layer |= {"attn_norm": (width,), "ffn_norm": (width,)}
    shapes = {f"blk.{index}.{name}": shape for index in range(24) for name, shape in layer.items()}
    for name, shape in (shapes | {"token_embd": (32_000, width), "output_norm": (width,)}).items():
        writer.add_tensor_info(f"{name}.weight", shape, np.dtype("f2"), length := 2 * int(np.prod(shape)))
        size += length
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, writer.ggml_pad(path.stat().st_size, writer.data_alignment) + size - 2 * width)
    with path.open("ab") as file:
        file.write((np.arange(width) % 1235).astype("f2").tobytes())
    assert path.stat().st_size > 10e9
    return path


def test_a_chosen_file_looks_as_it_does_when_served_and_is_sent_nowhere(app, site, hub, served, model):
    expect(app.page.get_by_text("Your files stay on your machine")).to_be_visible()
    expect(app.page.get_by_role("list", name="Formats")).to_contain_text("TFLite")
    app.choose(model)
    app.shows("decoder.onnx")
    for viewer in app, served:
        viewer.page.get_by_label("batch").fill("3")
        viewer.press("Enter")
        viewer.find(SOFTMAX)
    assert app.inspector.inner_text() == served.inspector.inner_text() and app.address == served.address
    for keys in "", "f", "c":
        app.canvas.focus(), served.canvas.focus(), app.press(*keys), served.press(*keys)
        assert app.texts() == served.texts()
    assert {method for method, _, _ in site.requests} == {"GET"} and hub.requests == []
    assert not any("decoder" in path for path in site.paths())


@pytest.mark.parametrize(
    "name",
    [
        LARGE,
        "onnx/nested-loop-if-scan.onnx",
        "tflite/transformer-int8.tflite",
        "gguf/llama.gguf",
        "described/mixtral.zip",
        "torchscript/resnet-scripted-torch113.pt",
        "pt2/lenet-dynamic-torch216.pt2",
        "zoo/swin.onnx.gz",
        "keras/unet.keras",
        "keras/shared-keras2.h5",
        "coreml/pipeline.mlmodel",
        "coreml/operations.mlpackage.zip",
        "tensorflow/frozen.pb",
        "stablehlo/resnet-bare.mlir",
    ],
)
def test_the_figure_is_that_of_the_program(app, opscope, fixtures, tmp_path, name):
    opscope("export", fixtures / name, "-o", tmp_path / "figure.svg")
    app.choose(fixtures / name)
    assert texts_of(app.save("a paper figure").path()) == texts_of(tmp_path / "figure.svg")


@pytest.mark.parametrize("way", ["files", "folder", "drop"])
def test_a_model_comes_with_its_weight_file(app, split, model, way):
    if way == "drop":
        app.page.evaluate(DROP, [[path.name, list(path.read_bytes())] for path in split])
        app.settle()
    else:
        app.choose(*(split if way == "files" else [split[0].parent]))
    app.shows("split" if way == "folder" else "net.onnx")
    app.statistics("head.weight")
    with app.page.expect_download() as download:
        app.inspector.get_by_role("button", name=".npy").click()
    assert (np.load(download.value.path()) == numpy_helper.to_array(onnx.load(model).graph.initializer[-1])).all()


def test_a_folder_is_dropped(app, split):
    data = {"items": [], "files": [str(split[0].parent)], "dragOperationsMask": 1}
    tools = app.page.context.new_cdp_session(app.page)
    for step in "dragEnter", "dragOver", "drop":
        tools.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 300, "data": data})
    app.shows("split")
    assert "deviation" in app.statistics("head.weight")


def test_every_example_opens_and_back_returns_to_the_start(app):
    names = ["llama.onnx.gz", "deepseek-v3.json", "resnet50.onnx.gz", "resnet-float32.tflite → resnet-int8.tflite"]
    links = app.page.locator("#examples a")
    expect(links).to_have_count(len(names))
    for index, name in enumerate(names):
        links.nth(index).click()
        app.settle()
        app.shows(name)
        if "deepseek" in name:
            assert round(app.parameters() / 1e9) == 671
        app.page.go_back()
        expect(links.first).to_be_visible()
        app.settle()


@pytest.mark.parametrize("server", ["ranges", "hidden ranges", "no ranges"])
def test_a_link_opens_a_place_in_a_model_elsewhere(launch, hub, tmp_path, server):
    model = decoder()
    model.graph.initializer.insert(0, numpy_helper.from_array(np.zeros(5_000_000, "f4"), "ballast"))
    model.doc_string = "long " * 100_000
    onnx.save(model, tmp_path / "a b.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    hub.files = {f"models/{path.name}": path.read_bytes() for path in tmp_path.iterdir()}
    hub.serves_ranges = server != "no ranges"
    if server == "hidden ranges":
        del hub.headers["Access-Control-Expose-Headers"]
    app = launch(f"?url={hub.url}/models/a%2520b.onnx#node={SOFTMAX}")
    app.shows("a b.onnx")
    assert app.selected == SOFTMAX and app.shows_selection()
    largest = numpy_helper.to_array(decoder().graph.initializer[-1]).max()
    assert float(re.search(r"max\s+(\S+)", app.statistics("head.weight"))[1]) == pytest.approx(largest, rel=1e-3)


@pytest.mark.parametrize("address", ["org/net", " hf://org/net ", "HUB/org/net", "HUB/org/net/tree/main"])
def test_a_name_on_the_hub_is_pasted(app, hub, opscope, fixtures, address):
    with zipfile.ZipFile(fixtures / "described/mixtral.zip") as archive:
        files = {name.split("/")[-1]: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    hub.add_repository("org/net", files)
    app.paste(address.replace("HUB", hub.url))
    app.shows("net")
    assert app.parameters() == opscope.info(fixtures / "described/mixtral.zip")["parameters"]
    assert app.page.url.endswith("?url=hf://org/net")


def test_one_of_several_models_in_a_repository_is_chosen(app, hub, model, fixtures):
    hub.add_repository("org/two", {"a.onnx": model.read_bytes(), "b.gguf": (fixtures / "gguf/llama.gguf").read_bytes()})
    app.paste("org/two")
    app.click("b.gguf", app.dialog)
    app.shows("b.gguf")
    app.page.reload()
    app.shows("b.gguf")


def test_a_checkpoint_elsewhere_is_read_by_its_headers(launch, hub, tmp_path):
    np.savez(tmp_path / "arrays.npz", **{f"layers.{index}.weight": np.ones(250_000, "f4") for index in range(40)})
    hub.files["arrays.npz"] = (tmp_path / "arrays.npz").read_bytes()
    assert launch(f"?url={hub.url}/arrays.npz").parameters() == 10_000_000
    assert hub.sent < 4e6


@pytest.mark.parametrize("is_remote", [False, True])
def test_ten_gigabytes_are_read_by_range(launch, hub, opscope, vast, is_remote):
    with vast.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as hub.files["vast.gguf"]:
        app = launch(f"?url={hub.url}/vast.gguf" if is_remote else "")
        if not is_remote:
            app.choose(vast)
        app.shows("vast.gguf")
        assert app.parameters() == opscope.info(vast)["parameters"]
        assert re.search(r"max\s+1,?234\b", app.statistics("output_norm.weight"))
    assert hub.sent < 4e6


@pytest.mark.parametrize("is_together", [False, True])
def test_two_files_are_compared(app, opscope, model, tmp_path, is_together):
    changed = onnx.load(model)
    weight = next(weight for weight in changed.graph.initializer if weight.name == "layers.2.mlp.up.weight")
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(1.1), weight.name))
    onnx.save(changed, tmp_path / "new.onnx")
    if is_together:
        app.choose(model, tmp_path / "new.onnx")
        app.click("Compare decoder.onnx → new.onnx")
    else:
        app.choose(model)
        app.menu("Compare with a newer model…")
        app.choose(tmp_path / "new.onnx")
    app.shows("decoder.onnx → new.onnx")
    [change] = json.loads(opscope("diff", model, tmp_path / "new.onnx", "--json", status=1).stdout)["changes"]
    assert app.ranked("Weights, noisiest first") == [(weight.name, f"SNR {change['snr_db']:.1f} dB")]
    app.menu("Show the model alone")
    app.shows("decoder.onnx")


def test_a_table_and_a_run_are_laid_over_the_model(app, model, tmp_path):
    (tmp_path / "table.csv").write_text(f"name,time,energy\n{SOFTMAX},1,30\n/head/MatMul,2,10\nnothing,3,3\n")
    np.savez(tmp_path / "run.npz", logits=[np.nan])
    app.choose(model)
    app.choose(tmp_path / "table.csv")
    app.click("energy", app.dialog)
    assert app.ranked("Operators by energy")[0] == (SOFTMAX, "30 · 75%")
    expect(app.alert).to_contain_text("no node matches 1 row")
    app.menu("Show the values of a run…")
    app.choose(tmp_path / "run.npz")
    assert app.ranked("NaN, in the order of the run") == [("/head/MatMul", "first NaN")]
    assert app.ranked("Operators by energy")[0] == (SOFTMAX, "30 · 75%")


def test_large_weights_are_checked_on_request(app, tmp_path):
    np.savez(tmp_path / "weights.npz", sound=np.ones(5_000_000, "f4"), broken=np.full(1000, np.nan, "f4"))
    app.choose(tmp_path / "weights.npz")
    app.click("Check the weights")
    expect(app.section("Warnings")).to_contain_text(re.compile("broken.*NaN"))


def test_another_entry_is_chosen(app, opscope, fixtures):
    model = fixtures / "tflite/signatures.tflite"
    entry = opscope.info(model)["entries"][-1]
    app.choose(model)
    app.page.get_by_label("Entry").select_option(entry)
    app.settle()
    expect(app.section("File")).to_contain_text(words(f"entry {entry} entries"))


def test_what_does_not_open_gives_a_message_and_the_model_stays(app, hub, model, tmp_path):
    (tmp_path / "notes.bin").write_bytes(b"\x07\x07 no model")
    with (tmp_path / "vast.onnx").open("wb") as file:
        file.write(model.read_bytes())
        file.truncate(5 << 30)
    app.choose(tmp_path / "notes.bin")
    expect(app.alert).to_contain_text("notes.bin: this is no model")
    app.choose(model)
    app.choose(tmp_path / "vast.onnx")
    expect(app.alert).to_contain_text("ran out of memory for 5.0 GiB")
    hub.files["net.onnx"] = model.read_bytes()
    hub.intercept = lambda request: request.name.startswith("org/gated") and request.answer(401)
    messages = {"org/absent": "There is no model at", "org/gated": "denies access", "what?": "neither an address"}
    for address, message in (messages | {f"{hub.url}/net.onnx": "(CORS)"}).items():
        hub.headers = {} if "CORS" in message else hub.headers
        app.menu("Open another model…")
        app.paste(address)
        expect(app.alert).to_contain_text(message)
    app.find(SOFTMAX)
    app.canvas.focus()
    app.press("f")
    app.shows("decoder.onnx")
    assert app.shows_selection() and "?" not in app.page.url


def test_a_link_that_is_refused_leaves_the_start_page(launch, hub, model):
    hub.headers, hub.files["net.onnx"] = {}, model.read_bytes()
    app = launch(f"?url={hub.url}/net.onnx")
    expect(app.page.locator("body")).to_have_attribute("data-state", "error")
    expect(app.alert).to_contain_text("(CORS)")
    expect(app.page.get_by_text("Drop a model here")).to_be_visible()
    app.choose(model)
    app.shows("decoder.onnx")


def test_running_out_of_memory_gives_a_message(launch, browser, model, tmp_path, request):
    flags = ["--js-flags=--wasm-max-mem-pages=1024"]
    small = browser.browser_type.launch(executable_path=shutil.which("chromium"), args=flags)
    request.node.parent.addfinalizer(small.close)
    onnx.save(decoder(layers=6000), tmp_path / "deep.onnx")
    app = launch(browser=small)
    app.choose(tmp_path / "deep.onnx")
    expect(app.alert).to_contain_text("ran out of memory")
    app.choose(model)
    app.shows("decoder.onnx")


def test_a_download_shows_its_progress_and_is_cancelled(app, hub, model):
    def trickle(request):
        request.send_response(200)
        for name, value in (hub.headers | {"Content-Length": 50_000_000}).items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(model.read_bytes())
        while not hub.closing.wait(0.05):
            request.wfile.write(bytes(100_000))
        return True

    hub.intercept = trickle
    app.paste(f"{hub.url}/slow.onnx", waits=False)
    expect(app.page.get_by_role("status")).to_contain_text(re.compile(r"Reading slow.onnx.*B of \d"))
    app.click("Cancel")
    expect(app.page.get_by_role("status")).to_be_hidden()
    expect(app.page.get_by_text("Drop a model here")).to_be_visible()
    app.choose(model)
    app.shows("decoder.onnx")


def test_a_long_job_is_cancelled_and_the_page_goes_on(app, vast):
    app.choose(vast)
    app.page.get_by_role("button", name="Check the weights").click()
    app.click("Cancel")
    expect(app.alert).to_contain_text("Cancelled")
    app.find("weight: output_norm")
    app.shows("vast.gguf")
    expect(app.inspector).to_contain_text("deviation")


def test_a_flat_view_that_is_abandoned_does_not_come(app, fixtures):
    app.choose(fixtures / LARGE)
    before = app.texts()
    app.page.evaluate("for (const id of ['flat', 'modules']) document.getElementById(id).click()")
    app.settle()
    app.press("c", "c")
    expect(app.alert).to_be_hidden()
    assert app.texts() == before


@pytest.mark.parametrize("service_workers", ["block", "allow"])
def test_it_works_offline_once_loaded(launch, site, model, service_workers):
    app = launch(service_workers=service_workers)
    if service_workers == "allow":
        app.page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    site.unplug()
    if service_workers == "allow":
        app.page.reload()
        app.settle()
        app.page.get_by_role("link", name="ResNet-50").click()
        app.shows("resnet50.onnx.gz")
    app.choose(model)
    app.shows("decoder.onnx")
    app.errors[:] = [error for error in app.errors if "blocked by Playwright" not in error]


@pytest.mark.parametrize("width", [320, 390])
def test_the_start_page_fits_a_phone(launch, width):
    app = launch(viewport={"width": width, "height": 700})
    for control in app.page.locator("#start :is(a, button, #address)").all():
        box = control.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= width


def test_the_code_is_under_four_megabytes_compressed(site):
    assert sum(len(gzip.compress(content)) for name, content in site.files.items() if "/examples/" not in name) < 4e6
