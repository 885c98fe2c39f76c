"""HPVM's lowering of ONNX to a dataflow graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._errors import Error
from .._model import Document
from .._options import StrPath
from .._program import Program
from ._protos import load_proto


class _Refusal(Error, ValueError):
    """HPVM's callers catch `ValueError`."""


@dataclass(frozen=True, eq=False)
class _Node:
    """A step, or with the `kind` `InputTensor` or `WeightTensor` an input or a weight."""

    name: str
    kind: str
    attrs: dict[str, Any]
    shape: list[int | str | None] | None
    _args: tuple[_Node, ...] = field(repr=False)


class _Graph:
    """It iterates inputs, weights and steps, each after its arguments."""

    def __init__(self, program: Program, nodes: list[_Node]) -> None:
        self._program, self._nodes = program, nodes

    def __iter__(self) -> Iterator[_Node]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class DFG:
    """An ONNX graph or model as a dataflow program. A refusal is both an `opscope.Error` and a `ValueError`.

    Attributes:
        graph: It iterates the nodes, which have a `name`, a `kind`, `attrs` and a `shape`.
        inputs: The nodes of the inputs that are used, in the model's order.
        output: The node whose result is the output.
    """

    def __init__(self, graph: Any) -> None:
        try:
            program = load_proto(graph).lower()
        except Error as error:
            raise _Refusal(error.message, error.hint) from None
        document = program.graph()
        if len(document["outputs"]) != 1:
            raise _Refusal("Graph must have single output", "opscope.load(model).lower() takes any number")
        nodes = _nodes(document)
        self._files = {weight["id"]: weight["file"] for weight in document["weights"]}
        self.graph = _Graph(program, list(nodes.values()))
        self.inputs = [nodes[entry["id"]] for entry in document["inputs"]]
        self.output = nodes[document["outputs"][0]]

    @property
    def traverse_order(self) -> list[_Node]:
        """All nodes, each after its arguments."""
        return list(self.graph)

    def node_args(self, node: _Node) -> list[_Node]:
        """A node's arguments in order. One that is used twice is there twice."""
        return list(node._args)

    def dump_weights(self, output_dir: StrPath) -> None:
        """Writes `weight_<i>_path.bin` for each weight: its elements, little-endian and row-major."""
        try:
            Path(output_dir).mkdir(parents=True, exist_ok=True)
            for name, file in self._files.items():
                _write_whole(Path(output_dir, file), self.graph._program.weight_bytes(name))
        except OSError as failure:
            raise Error(f"cannot write {output_dir}: {failure.strerror}") from failure


def draw_graph(graph: _Graph, output_to: StrPath) -> None:
    """Draws every node of `DFG.graph`, as the file's extension says: `.svg`, `.png`, `.pdf`, `.dot` or `.html`."""
    if not isinstance(graph, _Graph):
        raise Error(f"expected the graph of a DFG, not {type(graph).__name__}", "call draw_graph(dfg.graph, path)")
    graph._program.model.export(output_to, flat=True)


def _nodes(document: Document) -> dict[str, _Node]:
    nodes: dict[str, _Node] = {}
    for table, kind in (("inputs", "InputTensor"), ("weights", "WeightTensor"), ("nodes", "")):
        for entry in document[table]:
            name, args = entry["id"], tuple(nodes[argument] for argument in entry.get("args", ()))
            nodes[name] = _Node(name, kind or entry["kind"], entry.get("attrs", {}), entry["shape"], args)
    return nodes


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
