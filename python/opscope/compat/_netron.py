"""Netron's TorchScript backend."""

from __future__ import annotations

import itertools
import json
import sys
from collections import defaultdict
from typing import Any

from .._errors import Error
from .._loading import load
from .._model import Document, Model


class ModelFactory:
    """Converts TorchScript to Netron's JSON."""

    def open(self, script_module: Any) -> _Opened:
        """Reads a traced, scripted or frozen module, with its calls inlined."""
        torch = sys.modules.get("torch")
        if not torch or not isinstance(script_module, (torch.jit.ScriptModule, torch.jit.ScriptFunction, torch.Graph)):
            raise Error(
                f"expected a ScriptModule, not {type(script_module).__name__}",
                'for any other model, use opscope.load(model, example_inputs).export("model.netron")',
            )
        return _Opened(load(script_module), torch.__version__)


class _Opened:
    def __init__(self, model: Model, torch_version: str) -> None:
        self._model, self._torch_version = model, torch_version

    def to_json(self) -> Document:
        """The content of a `.netron` file, for `json.dump`. Bodies follow the main graph in `graphs`."""
        graphs = json.loads(self._model.export(format="netron"))["graphs"]
        _drop_unused_inputs(graphs[0])
        _number_values(graphs)
        return {"signature": "netron:pytorch", "format": f"TorchScript v{self._torch_version}", "graphs": graphs}


def _drop_unused_inputs(graph: Document) -> None:
    ports = [*graph["outputs"], *(port for node in graph["nodes"] for port in node["inputs"])]
    used = {index for port in ports for index in port["value"]}
    graph["inputs"] = [port for port in graph["inputs"] if used.intersection(port["value"])]


def _number_values(graphs: list[Document]) -> None:
    """Only weights keep their names. A value has one number in all graphs, since that joins a body to its captures."""
    values = [value for graph in graphs for value in graph["values"]]
    weights = {value["name"] for value in values if "initializer" in value}
    free = (number for number in map(str, itertools.count()) if number not in weights)
    numbers: dict[str, str] = defaultdict(lambda: next(free))
    for value in values:
        if value["name"] not in weights:
            value["name"] = numbers[value["name"]]
