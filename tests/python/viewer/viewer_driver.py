"""Uses the viewer as a person does, and builds the model that most tests look at."""

import re
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SOFTMAX = "/layers.2/attn/Softmax"


class Viewer:
    def __init__(self, page, url):
        self.page, self.url, self.errors, self.requests = page, url, [], []
        page.set_default_timeout(15_000)
        self.listeners = {
            "console": lambda message: message.type in ("error", "warning") and self.errors.append(message.text),
            "pageerror": lambda error: self.errors.append(str(error)),
            "request": lambda request: self.requests.append(request.url),
        }
        for event, listener in self.listeners.items():
            page.on(event, listener)
        self.inspector = page.get_by_role("complementary", name="Inspector")
        self.searchbox = page.get_by_role("searchbox")
        self.options = page.get_by_role("listbox").get_by_role("option")
        self.canvas = page.locator("#canvas")
        page.goto(url)
        self.settle()

    def leave(self):
        for event, listener in self.listeners.items():
            self.page.remove_listener(event, listener)
        self.page.goto("about:blank")

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.page.wait_for_selector("body[data-state=ready]")

    def go(self, fragment):
        self.page.goto(f"{self.url}#{fragment}")
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    def find(self, query):
        self.searchbox.fill(query)
        self.press("Enter")

    def results(self, query):
        self.searchbox.fill(query)
        return self.options.locator(".tail").all_text_contents()

    def section(self, title):
        return self.inspector.locator("section", has=self.page.get_by_role("heading", name=title, exact=True))

    @property
    def address(self):
        """Without the camera."""
        return re.sub(r"(^|&)at=[^&]*", "", unquote(self.page.evaluate("location.hash"))[1:])

    @property
    def selected(self):
        return re.match(r"(?:node|value|module)=([^&]*)", self.address)[1]

    def shows_selection(self):
        return self.ring is not None and contains(self.canvas.bounding_box(), *centre(self.ring))

    def ranked(self, title):
        """The names and figures of a list's first rows."""
        cells = self.section(title).locator(".ranked > :is(.tail, .amount)").all_text_contents()
        return list(zip(cells[::2], cells[1::2], strict=True))

    def lit(self):
        """The names of the boxes that a trace leaves clear in the saved picture."""
        return {title.text for title in ElementTree.parse(self.save("SVG").path()).iterfind(".//{*}mask//{*}title")}

    @property
    def ring(self):
        """The box of the selection."""
        return self.page.locator("#selection").bounding_box()

    def colour_at(self, x, y):
        script = """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.floor(x - left), -Math.floor(y - top));
            return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }"""
        return self.canvas.evaluate(script, [x, y])

    def save(self, kind):
        self.click("Save the picture")
        with self.page.expect_download() as download:
            self.click(f"Save as {kind}")
        self.canvas.focus()
        return download.value

    def texts(self):
        """All that is written in the picture."""
        return texts_of(self.save("SVG").path())


def texts_of(svg):
    return [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def centre(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def contains(box, x, y):
    return box["x"] <= x <= box["x"] + box["width"] and box["y"] <= y <= box["y"] + box["height"]


def depending(graph, value, is_upstream):
    """The names of the nodes that lead to a value, or follow from it."""
    values, names = {value}, set()
    for node in reversed(graph.node) if is_upstream else graph.node:
        near, far = (node.output, node.input) if is_upstream else (node.input, node.output)
        if values.intersection(near):
            values.update(filter(None, far))
            names.add(node.name)
    return names


def words(text):
    """Matches these words, whatever space is between them."""
    return re.compile(r"\s*".join(map(re.escape, text.split())))


def decoder(layers=4, cached=False):
    """Equal layers with named modules, weights, a symbolic batch and some arithmetic on shapes."""
    nodes, weights, random = [], [], np.random.default_rng(0)

    def op(scope, kind, *inputs, suffix="", **attributes):
        name = f"/{scope}/{kind}{suffix}"
        nodes.append(helper.make_node(kind, inputs, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def weight(scope, *shape):
        name = scope.replace("/", ".") + ".weight"
        weights.append(numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name))
        return name

    def linear(scope, x, rows, columns):
        return op(scope, "MatMul", x, weight(scope, rows, columns))

    def norm(scope, x):
        size = op(scope, "Sqrt", op(scope, "ReduceMean", op(scope, "Mul", x, x), axes=[-1]))
        return op(scope, "Mul", op(scope, "Div", x, size), weight(scope, 16), suffix="_1")

    x = linear("embed", "tokens", 4, 16)
    for layer in (f"layers.{index}" for index in range(layers)):
        attn, normed = f"{layer}/attn", norm(f"{layer}/norm", x)
        query, key = (linear(f"{attn}/{name}", normed, 16, 16) for name in ("query", "key"))
        if cached:
            key = op(attn, "Add", key, f"past.{layer.split('.')[1]}")
        scores = op(attn, "MatMul", query, op(attn, "Transpose", key, perm=[0, 2, 1]))
        mixed = op(attn, "MatMul", op(attn, "Softmax", scores), normed, suffix="_1")
        x = op(layer, "Add", x, op(attn, "Reshape", mixed, op(attn, "Shape", normed)))
        hidden = op(f"{layer}/mlp", "LeakyRelu", linear(f"{layer}/mlp/up", x, 16, 64), alpha=0.25)
        x = op(layer, "Add", x, linear(f"{layer}/mlp/down", hidden, 64, 16), suffix="_1")
    linear("head", x, 16, 10)
    nodes[-1].output[0] = "logits"
    nodes[-1].doc_string = "Scores each class"
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 8, width])]
        for name, width in (("tokens", 4), ("logits", 10))
    ]
    for index in range(layers if cached else 0):
        ends[0].append(helper.make_tensor_value_info(f"past.{index}", TensorProto.FLOAT, ["batch", "length", 16]))
    graph = helper.make_graph(nodes, "decoder", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], producer_name="tests")
