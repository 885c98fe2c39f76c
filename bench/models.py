"""The benchmark's models, named and wired as PyTorch's exporter would write a decoder with experts."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS, EXPERTS, VOCABULARY = 64, 4, 4, 1000


class Builder:
    """Collects nodes under module paths. Weights are external and absent, as drawing never reads them."""

    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="decoder")
        self.path: list[str] = []
        self.counts: dict[str, int] = {}

    @contextmanager
    def module(self, name: str) -> Iterator[None]:
        self.path.append(name)
        yield
        self.path.pop()

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = "/".join(["", *self.path, kind])
        count = self.counts[name] = self.counts.get(name, -1) + 1
        name += f"_{count}" if count else ""
        self.graph.node.append(helper.make_node(kind, inputs, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def constant(self, value: float | list[int]) -> str:
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.op("Constant", value=numpy_helper.from_array(array))

    def weight(self, *dims: int) -> str:
        tensor = self.graph.initializer.add(name=".".join([*self.path, "weight"]), dims=dims)
        tensor.data_type, tensor.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="absent.data")
        return str(tensor.name)

    def linear(self, name: str, x: str, rows: int, columns: int) -> str:
        with self.module(name):
            return self.op("MatMul", x, self.weight(rows, columns))

    def norm(self, name: str, x: str) -> str:
        with self.module(name):
            variance = self.op("ReduceMean", self.op("Pow", x, self.constant(2.0)), axes=[-1])
            root = self.op("Sqrt", self.op("Add", variance, self.constant(1e-6)))
            return self.op("Mul", self.weight(WIDTH), self.op("Div", x, root))

    def length(self, x: str, axis: int) -> str:
        scalar = self.op("Gather", self.op("Shape", x), self.constant(axis), axis=0)
        return self.op("Unsqueeze", scalar, self.constant([0]))

    def reshaped(self, x: str, like: str, tail: list[int]) -> str:
        shape = self.op("Concat", self.length(like, 0), self.length(like, 1), self.constant(tail), axis=0)
        return self.op("Reshape", x, shape)

    def cut(self, x: str, start: int, end: int) -> str:
        return self.op("Slice", x, self.constant([start]), self.constant([end]), self.constant([-1]))

    def heads(self, name: str, x: str) -> str:
        split = self.reshaped(self.linear(name, x, WIDTH, WIDTH), x, [HEADS, WIDTH // HEADS])
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def rotated(self, x: str, cos: str, sin: str) -> str:
        half = WIDTH // HEADS // 2
        turned = self.op("Concat", self.op("Neg", self.cut(x, half, 2 * half)), self.cut(x, 0, half), axis=-1)
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", turned, sin))

    def attention(self, x: str, mask: str, cos: str, sin: str) -> str:
        with self.module("self_attn"):
            query, key = (self.rotated(self.heads(name, x), cos, sin) for name in ("q_proj", "k_proj"))
            scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
            scaled = self.op("Div", scores, self.constant(math.sqrt(WIDTH // HEADS)))
            mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scaled, mask)), self.heads("v_proj", x))
            joined = self.reshaped(self.op("Transpose", mixed, perm=[0, 2, 1, 3]), x, [WIDTH])
            return self.linear("o_proj", joined, WIDTH, WIDTH)

    def expert(self, index: int, x: str) -> str:
        with self.module(f"experts.{index}"):
            gate, up = (self.linear(name, x, WIDTH, 2 * WIDTH) for name in ("w1", "w3"))
            with self.module("act_fn"):
                gate = self.op("Mul", gate, self.op("Sigmoid", gate))
            return self.linear("w2", self.op("Mul", gate, up), 2 * WIDTH, WIDTH)

    def experts(self, x: str) -> str:
        with self.module("moe"):
            routes = self.op("Softmax", self.linear("gate", x, WIDTH, EXPERTS))
            shares = [self.op("Mul", self.expert(i, x), self.cut(routes, i, i + 1)) for i in range(EXPERTS)]
            return self.op("Sum", *shares)

    def layer(self, index: int, x: str, shared: tuple[str, str, str]) -> str:
        with self.module(f"layers.{index}"):
            x = self.op("Add", x, self.attention(self.norm("input_layernorm", x), *shared))
            return self.op("Add", x, self.experts(self.norm("post_attention_layernorm", x)))


def transformer(operators: int) -> onnx.ModelProto:
    """As many layers as reach `operators`. A mask and two rotary tables feed every one of them."""
    net = Builder()
    with net.module("model"):
        with net.module("embed_tokens"):
            x = net.op("Gather", net.weight(VOCABULARY, WIDTH), "input_ids")
        with net.module("rotary_emb"):
            angles = net.op(
                "Unsqueeze", net.op("Gather", net.weight(512, WIDTH // HEADS), "positions"), net.constant([1])
            )
            cos, sin = net.op("Cos", angles), net.op("Sin", angles)
        mask = net.op("Unsqueeze", net.op("Cast", "mask", to=TensorProto.FLOAT), net.constant([1, 2]))
        layers = 0
        while len(net.graph.node) < operators:
            x = net.layer(layers, x, (mask, cos, sin))
            layers += 1
        x = net.norm("norm", x)
    logits = net.linear("lm_head", x, WIDTH, VOCABULARY)
    for name in "input_ids", "positions", "mask":
        net.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "sequence"]))
    net.graph.output.append(helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["batch", "sequence", VOCABULARY]))
    return helper.make_model(net.graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def heavy(layers: int) -> onnx.ModelProto:
    """A chain of operators, each with 64 MiB of weights inside the file."""
    weight = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4096])] for name in ("x0", f"x{layers}")]
    weights = [numpy_helper.from_array(weight, f"w{i}") for i in range(layers)]
    return helper.make_model(helper.make_graph(nodes, "heavy", ends[0], ends[1], weights))


def resnet() -> onnx.ModelProto:
    """ResNet-50, with its batch normalizations folded into the convolutions."""
    net = Builder()

    def conv(name: str, x: str, inner: int, outer: int, kernel: int = 1, stride: int = 1) -> str:
        with net.module(name):
            weight = net.weight(outer, inner, kernel, kernel)
            return net.op("Conv", x, weight, strides=[stride] * 2, pads=[kernel // 2] * 4)

    x, channels = net.op("Relu", conv("conv1", "image", 3, 64, 7, 2)), 64
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate([3, 4, 6, 3]):
        width = 64 << stage
        for block in range(blocks):
            with net.module(f"layer{stage + 1}.{block}"):
                stride = 2 if stage and not block else 1
                y = net.op("Relu", conv("conv1", x, channels, width))
                y = conv("conv3", net.op("Relu", conv("conv2", y, width, width, 3, stride)), width, 4 * width)
                skip = x if block else conv("downsample", x, channels, 4 * width, stride=stride)
                x, channels = net.op("Relu", net.op("Add", y, skip)), 4 * width
    logits = net.linear("fc", net.op("Flatten", net.op("GlobalAveragePool", x)), channels, 1000)
    net.graph.input.append(helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224]))
    net.graph.output.append(helper.make_tensor_value_info(logits, TensorProto.FLOAT, [1, 1000]))
    return helper.make_model(net.graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


OTHERS: dict[str, Callable[[], onnx.ModelProto]] = {
    "heavy": lambda: heavy(8),
    "1GB": lambda: heavy(16),
    "resnet": resnet,
}
SIZES = {"1k": 1_000, "8k": 8_000, "30k": 30_000, "100k": 100_000, "1M": 1_000_000}


def generate(name: str, folder: Path) -> Path:
    """The file of a model in OTHERS or SIZES. It is made again only if this module has changed."""
    path = folder / f"{name}.onnx"
    if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
        draft = path.with_suffix(".part")
        onnx.save(OTHERS[name]() if name in OTHERS else transformer(SIZES[name]), draft, "protobuf")
        draft.replace(path)
    return path


def edited(name: str, folder: Path) -> Path:
    """The file of that model with every node renamed, and one `Softmax` in ten replaced."""
    source, path = generate(name, folder), folder / f"{name}-edited.onnx"
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        model = onnx.load(source, load_external_data=False)
        for node in model.graph.node:
            node.name += "_edited"
        for node in [node for node in model.graph.node if node.op_type == "Softmax"][::10]:
            node.op_type = "LogSoftmax"
        path.write_bytes(model.SerializeToString())
    return path
