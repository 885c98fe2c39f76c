"""The real Netron, in Chromium, opens what we write."""

import json
import shutil

import netron
import pytest
from live_modules import Looping, script
from playwright.sync_api import sync_playwright

from opscope.compat import ModelFactory


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[no_names])


class Window:
    """Reads the page through the DevTools protocol: Playwright's locators need `eval`, which Netron lacks."""

    def __init__(self, page):
        self.page, self.session = page, page.context.new_cdp_session(page)

    def each(self, selector, part="textContent"):
        script = f"[...document.querySelectorAll({json.dumps(selector)})].map(element => element.{part})"
        return self.session.send("Runtime.evaluate", {"expression": script, "returnByValue": True})["result"]["value"]

    def wait_for(self, selector):
        for _ in range(200):
            if found := self.each(selector):
                return found
            self.page.wait_for_timeout(100)
        pytest.fail(f"Netron shows no {selector}; it says {self.each('#message-text')}")

    def click(self, selector):
        box = self.each(selector, "getBoundingClientRect().toJSON()")[0]
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@pytest.fixture
def show(opscope, browser, tmp_path):
    """Exports a model unless it is in Netron's form, opens it in Netron, and returns the window and the document."""
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def run(model):
        if (path := model).suffix != ".netron":
            opscope("export", model, "-o", path := tmp_path / "model.netron")
        host, port = netron.start(str(path), address=("127.0.0.1", 0), browse=False)
        home = f"http://{host}:{port}/"
        # Netron's page calls on analytics services; nothing may leave this machine.
        page.route(lambda url: not url.startswith(home), lambda route: route.abort())
        page.context.add_cookies([{"name": "consent", "value": "1", "url": home}])
        # An older Netron stops to ask for an update.
        page.clock.set_system_time("2020-01-01")
        page.goto(home)
        window = Window(page)
        window.wait_for("body.default .graph-node")
        return window, json.loads(path.read_text("utf-8"))

    yield run
    page.close()
    netron.stop()
    assert not errors


@pytest.mark.parametrize(
    "name",
    [
        "netron/hidet_0.6.1_cnn.json",
        "netron/hidet_early_demo.json",
        "netron/torchscript_netron6_cnn.json",
        "netron/onnx_netron9_cnn.json",
        "onnx/awkward-names.onnx",
        "onnx/nested-loop-if-scan.onnx",
        "onnx/functions-overloads.onnx",
        "onnx/sequence-map-optional.onnx",
        "onnx/sparse-initializers.onnx",
        "expr/loss_and_gradient.expr",
        "json/version-1.json",
    ],
)
def test_nodes_edges_and_weights_are_shown(opscope, show, fixtures, name):
    window, document = show(fixtures / name)
    graph = document["graphs"][0]
    assert len(window.each(".graph-node")) == opscope.info(fixtures / name)["nodes"]

    readers = [node["inputs"] for node in graph["nodes"]] + [[port] for port in graph["outputs"]]
    uses = [(reader, index) for reader, ports in enumerate(readers) for port in ports for index in port["value"]]
    weights = [use for use in uses if "initializer" in graph["values"][use[1]]]
    assert len(window.each("path.edge-path")) == len(set(uses) - set(weights))
    assert len(window.each(".graph-node .node-argument")) == sum(reader < len(graph["nodes"]) for reader, _ in weights)


def test_a_hidet_graph_has_its_colours_and_weight_shapes(show, fixtures):
    window, _ = show(fixtures / "netron/hidet_0.6.1_cnn.json")
    assert window.each(".node-item-type-layer text")[0] == "Conv2d"
    assert "4×1×3×3" in window.each(".graph-node .node-argument")[0]


def test_falsy_attributes_are_not_blank(show, tmp_path):
    node = {"op": "Probe", "inputs": ["x"], "outputs": ["y"], "attributes": {"a": 0, "b": False, "c": None}}
    (model := tmp_path / "model.json").write_text(json.dumps({"producer": "卷积\n1", "nodes": [node]}))
    window, _ = show(model)
    window.click(".graph-node .node-item-type")
    shown = window.wait_for("#sidebar .sidebar-item-value-line")
    assert {"0", "false", "null"} <= set(shown)


def test_what_the_model_factory_makes_is_shown(show, tmp_path):
    (path := tmp_path / "model.netron").write_text(json.dumps(ModelFactory().open(script(Looping())).to_json()))
    window, _ = show(path)
    assert {"prim::Loop", "aten::cat"} <= set(window.each(".graph-node .node-item-type text"))
