"""The operators of a model's main graph that depend on its inputs, and the values between them."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from .. import _native
from .._errors import Error

Key = TypeVar("Key", bound=Hashable)

# The element types that onnxruntime gives as NumPy's, and their sizes.
_WIDTHS = {"bool": 1} | {f"{kind}{bits}": bits // 8 for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}


@dataclass
class Value:
    name: str
    dtype: str | None
    shape: list[int | None] | None
    is_tensor: bool

    @property
    def is_array(self) -> bool:
        """As far as is known."""
        return self.is_tensor and (self.dtype is None or self.dtype in _WIDTHS)

    @property
    def can_be_input(self) -> bool:
        return self.is_tensor and self.dtype in _WIDTHS

    @property
    def bytes(self) -> int | None:
        if self.shape is None or None in self.shape:
            return None
        return math.prod(filter(None, self.shape)) * _WIDTHS.get(self.dtype or "", 4)


@dataclass(eq=False)
class Node:
    name: str
    op: str
    scope: str | None
    """The module that the file records."""
    module: str
    """The module that opscope draws it in."""
    quantizes: bool
    inputs: list[str]
    outputs: list[str]
    weight_bytes: int


@dataclass
class Boundary:
    """The values that go into a module and come out, over all its calls, in the order of execution."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


class Dataflow:
    def __init__(self, native: _native.Model) -> None:
        graph = json.loads(native.dataflow())
        if not graph["is_onnx"]:
            raise Error(f"only ONNX models can be run, and this is {graph['format']}", "export it to ONNX first")
        described = [*graph["inputs"], *graph["outputs"], *(it for node in graph["nodes"] for it in node["outputs"])]
        self.values = {value["name"]: Value(**value) for value in described}
        self.inputs: list[str] = [value["name"] for value in graph["inputs"]]
        self.outputs: list[str] = [value["name"] for value in graph["outputs"]]
        self.nodes = [Node(**node | {"outputs": [it["name"] for it in node["outputs"]]}) for node in graph["nodes"]]
        self.producers = {value: node for node in self.nodes for value in node.outputs}
        self.readers: dict[str, list[Node]] = {value: [] for value in self.values}
        for node in self.nodes:
            for value in dict.fromkeys(node.inputs):
                self.readers[value].append(node)

    def nearest_after(self, value: str, marked: Container[str]) -> set[str]:
        """The marked values that are computed from this one with no other in between."""
        seen, waiting = set(), [value]
        while waiting:
            for result in (result for node in self.readers[waiting.pop()] for result in node.outputs):
                if result not in seen and result not in marked:
                    waiting.append(result)
                seen.add(result)
        return {result for result in seen if result in marked}

    def boundaries(self, modules_of: Callable[[Node], Iterable[Key]]) -> dict[Key, Boundary]:
        """`modules_of` gives all the modules that hold a node."""
        around = {node: set(modules_of(node)) for node in self.nodes}
        found: dict[Key, Boundary] = defaultdict(Boundary)
        for node in self.nodes:
            for value in node.inputs:
                for module in around[node] - (around[self.producers[value]] if value in self.producers else set()):
                    if value not in found[module].inputs:
                        found[module].inputs.append(value)
            for value in node.outputs:
                for module in around[node]:
                    if value in self.outputs or any(module not in around[reader] for reader in self.readers[value]):
                        found[module].outputs.append(value)
        return dict(found)
