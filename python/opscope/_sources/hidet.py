"""Hidet's FlowGraph, read by way of the file that Hidet would write for it."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from . import hidet_dialect as dialect
from .lending import WholeLender

if TYPE_CHECKING:
    from .._loading import Reader
    from .._model import Model


def recognises(source: Any) -> bool:
    if not all(hasattr(source, name) for name in ("inputs", "outputs", "nodes")):
        return False
    return isinstance(source.outputs, (list, tuple)) and all(hasattr(tensor, "storage") for tensor in source.outputs)


def read(flow_graph: Any, reader: Reader) -> Model:
    conversion = Conversion(flow_graph)
    lenders = {name: WholeLender(partial(_content, tensor)) for name, tensor in conversion.constants.items()}
    return replace(reader, lenders=lenders).read(json.dumps(conversion.model.export()).encode())


class Conversion:
    """A FlowGraph as a `model` in Hidet's dialect, and its `constants` by the names that they have there."""

    def __init__(self, flow_graph: Any) -> None:
        self.constants: dict[str, Any] = {}
        self._arguments: dict[int, dialect.Argument] = {}
        inputs = self._ports("input:", flow_graph.inputs, "input:")
        nodes = [self._node(f"{index}_{operator.name}", operator) for index, operator in enumerate(flow_graph.nodes)]
        self._add_constants(flow_graph.outputs)
        graph = dialect.Graph(inputs, self._ports("output:", flow_graph.outputs, "output:"), nodes)
        self.model = dialect.Model(graph, description="Converted from FlowGraph", source="Hidet")

    def _node(self, name: str, operator: Any) -> dialect.Node:
        self._add_constants(operator.inputs)
        inputs = self._ports("", operator.inputs, f"{name}:input:")
        outputs = self._ports("", operator.outputs, f"{name}:")
        settings = operator.attrs if hasattr(operator, "attrs") else operator.attributes
        attributes = [dialect.Attribute(key, _type_name(value), str(value)) for key, value in settings.items()]
        return dialect.Node(name, operator.name, inputs, outputs, attributes, description=str(operator.task))

    def _ports(self, port_prefix: str, tensors: Iterable[Any], name_prefix: str) -> list[dialect.Parameter]:
        """A tensor that is met here first is named by `name_prefix` and its position."""
        ports = []
        for index, tensor in enumerate(tensors):
            if id(tensor) not in self._arguments:
                self._arguments[id(tensor)] = dialect.Argument(f"{name_prefix}{index}", tensor.dtype.name, tensor.shape)
            ports.append(dialect.Parameter(f"{port_prefix}{index}", self._arguments[id(tensor)]))
        return ports

    def _add_constants(self, tensors: Iterable[Any]) -> None:
        for tensor in tensors:
            if tensor.storage is not None and id(tensor) not in self._arguments:
                name = f"const:{len(self.constants)}"
                scalar = tensor.cpu().numpy() if len(tensor.shape) == 0 and hasattr(tensor, "cpu") else None
                self.constants[name] = tensor
                self._arguments[id(tensor)] = dialect.Argument(name, tensor.dtype.name, tensor.shape, True, scalar)


def _type_name(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"Sequence[{type(value[0]).__name__ if value else ''}]"
    return type(value).__name__


def _content(tensor: Any) -> bytes:
    """Read from its address, because `numpy()` fails or converts for element types that NumPy lacks."""
    on_host = tensor.cpu()
    return bytes((ctypes.c_char * int(on_host.nbytes)).from_address(on_host.storage.addr))
