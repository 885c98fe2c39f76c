"""Graphs that are extreme in one respect, each with about as many operators as asked for."""

import random
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import TensorProto, helper

UNARY = ["Relu", "Neg", "Abs", "Tanh", "Exp"]


class Graph:
    def __init__(self) -> None:
        self.model = helper.make_model(onnx.GraphProto(name="extreme"), opset_imports=[helper.make_opsetid("", 17)])
        self.model.ir_version = 8
        self.type = helper.make_tensor_type_proto(TensorProto.FLOAT, ["batch", 4])
        self.dice = random.Random(0)

    def input(self) -> str:
        inputs = self.model.graph.input
        return str(inputs.add(name=f"x{len(inputs)}", type=self.type).name)

    def op(self, kind: str, *inputs: str, module: str = "") -> str:
        nodes = self.model.graph.node
        result = f"v{len(nodes)}"
        nodes.add(op_type=kind, input=inputs, output=[result], name=f"{module}/{kind}_{len(nodes)}" if module else None)
        return result

    def any_op(self, x: str, module: str = "") -> str:
        """Chosen at random, so that nothing repeats."""
        return self.op(self.dice.choice(UNARY), x, module=module)

    def giving(self, *outputs: str) -> onnx.ModelProto:
        for name in outputs:
            self.model.graph.output.add(name=name, type=self.type)
        return self.model


def chain(operators: int) -> onnx.ModelProto:
    graph = Graph()
    x = graph.input()
    for _ in range(operators):
        x = graph.any_op(x)
    return graph.giving(x)


def named_chain(operators: int) -> onnx.ModelProto:
    graph = Graph()
    x = graph.input()
    for index in range(operators):
        x = graph.any_op(x, f"/stages.{index // 1000}/blocks.{index // 10 % 100}")
    return graph.giving(x)


def fan_out(operators: int) -> onnx.ModelProto:
    graph = Graph()
    x = graph.input()
    return graph.giving(*[graph.any_op(x) for _ in range(operators)])


def fan_in(operators: int) -> onnx.ModelProto:
    graph = Graph()
    x = graph.input()
    return graph.giving(graph.op("Sum", *[graph.any_op(x) for _ in range(operators)]))


def loose(operators: int) -> onnx.ModelProto:
    graph = Graph()
    return graph.giving(*[graph.any_op(graph.input()) for _ in range(operators)])


def inputs(operators: int) -> onnx.ModelProto:
    """Each step of a chain reads an input of its own."""
    graph = Graph()
    x = graph.input()
    for _ in range(operators):
        x = graph.op("Add", x, graph.input())
    return graph.giving(x)


def skips(operators: int) -> onnx.ModelProto:
    """Each skip connection spans all later ones, as those from a forward pass to its gradient do."""
    graph = Graph()
    forward = [graph.input()]
    for _ in range(operators // 2):
        forward.append(graph.any_op(forward[-1]))
    x = forward.pop()
    for saved in reversed(forward):
        x = graph.op("Add", x, saved)
    return graph.giving(x)


def tangle(operators: int) -> onnx.ModelProto:
    """Each operator reads a recent result, and one from anywhere before."""
    graph = Graph()
    values = [graph.input()]
    for _ in range(operators):
        values.append(graph.op("Add", graph.dice.choice(values[-300:]), graph.dice.choice(values)))
    return graph.giving(values[-1])


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    make.__name__.replace("_", "-"): make
    for make in (chain, named_chain, fan_out, fan_in, loose, inputs, skips, tangle)
}


SIZES = {"10k": 10_000, "100k": 100_000, "1M": 1_000_000}
EXTERNAL = "5GB-external"
NAMES = [EXTERNAL, *(f"{graph}-{size}" for graph in GRAPHS for size in SIZES)]


def generate(name: str, folder: Path) -> Path:
    """The file of one of NAMES. It is made again only if this module has changed."""
    path = folder / f"{name}.onnx"
    if name == EXTERNAL:
        return write_external(path, layers=80)
    if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
        graph, _, size = name.rpartition("-")
        onnx.save(GRAPHS[graph](SIZES[size]), draft := path.with_suffix(".part"), "protobuf")
        draft.replace(path)
    return path


def write_external(path: Path, layers: int) -> Path:
    """A chain with 64 MiB of weights for each operator, in a file of zeros that takes no room on the disk."""
    graph, size, data = Graph(), 64 << 20, path.with_name(f"{path.name}.data")
    graph.type = helper.make_tensor_type_proto(TensorProto.FLOAT, [1, 4096])
    x = graph.input()
    for layer in range(layers):
        weight = graph.model.graph.initializer.add(name=f"w{layer}", dims=[4096, 4096])
        weight.data_type, weight.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
        for key, value in ("location", data.name), ("offset", layer * size), ("length", size):
            weight.external_data.add(key=key, value=str(value))
        x = graph.op("MatMul", x, weight.name)
    onnx.save(graph.giving(x), path)
    with data.open("wb") as file:
        file.truncate(layers * size)
    return path
