"""The parts of a file in Hidet's dialect of Netron's JSON. `opscope.compat` makes them public."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .. import _native

Json = dict[str, Any]


class Argument:
    """A tensor. With `has_initializer` it is a weight, whose `scalar_value` is shown if its shape is empty."""

    def __init__(
        self,
        name: str,
        data_type: str,
        shape: str | Sequence[Any],
        has_initializer: bool = False,
        scalar_value: Any = None,
    ) -> None:
        self.name, self.data_type = name, data_type
        self.shape = shape if isinstance(shape, str) else list(map(str, shape))
        self.has_initializer, self.scalar_value = has_initializer, scalar_value

    def export(self) -> Json:
        """The tensor as JSON data."""
        text = f"{self.data_type}{self.shape}"
        described = {"string": text, "shape": {"dimensions": self.shape}, "dataType": self.data_type}
        if not self.has_initializer:
            return {"name": self.name, "type": described}
        value = "<>" if self.shape or self.scalar_value is None else str(self.scalar_value)
        return {"name": self.name, "type": described, "initializer": {"kind": "Initializer", "value": value}}


class Parameter:
    """An input or output of a node or graph. Those whose arguments share a name are joined by an edge."""

    def __init__(self, name: str, argument: Argument, visible: bool = True) -> None:
        self.name, self.arguments, self.visible = name, [argument], visible

    def export(self) -> Json:
        """The port as JSON data."""
        return {"name": self.name, "arguments": _exported(self.arguments), "visible": self.visible}


class Attribute:
    """A setting of a node: `value` is Python text, and `type_name` such as `int` or `Sequence[int]`."""

    def __init__(self, name: str, type_name: str, value: Any, visible: bool = True, description: str = "") -> None:
        self.name, self.type_name, self.value = name, type_name, value
        self.visible, self.description = visible, description

    def export(self) -> Json:
        """The setting as JSON data."""
        shown = {"visible": self.visible, "description": self.description}
        return {"name": self.name, "type": self.type_name, "value": self.value, **shown}


class Node:
    """One use of an operator. Without a `category`, which sets its colour, `type_name` decides."""

    def __init__(
        self,
        name: str,
        type_name: str,
        inputs: Sequence[Parameter],
        outputs: Sequence[Parameter],
        attributes: Sequence[Attribute],
        category: str | None = None,
        description: str = "",
    ) -> None:
        self.name, self.type_name = name, type_name
        self.inputs, self.outputs, self.attributes = inputs, outputs, attributes
        self.category = _default_category(type_name) if category is None else category
        self.description = description.split("\n")

    def export(self) -> Json:
        """The node as JSON data."""
        parts = {key: _exported(getattr(self, key)) for key in ("inputs", "outputs", "attributes")}
        operator = {"name": self.type_name, "category": self.category}
        return {"name": self.name, "type": operator, **parts, "description": self.description}


class Graph:
    """Nodes, with the inputs and outputs of the whole."""

    def __init__(
        self, inputs: Sequence[Parameter], outputs: Sequence[Parameter], nodes: Sequence[Node], name: str = ""
    ) -> None:
        self.inputs, self.outputs, self.nodes, self.name = inputs, outputs, nodes, name

    def export(self) -> Json:
        """The graph as JSON data."""
        return {"name": self.name, **{key: _exported(getattr(self, key)) for key in ("inputs", "outputs", "nodes")}}


class Model:
    """A graph, and facts about it."""

    def __init__(
        self,
        graph: Graph,
        description: str = "",
        author: str = "",
        company: str = "",
        license: str = "",
        domain: str = "",
        source: str = "",
    ) -> None:
        self.graphs, self.description, self.source, self.format = [graph], description, source, "netron"
        self.author, self.company, self.license, self.domain = author, company, license, domain

    def export(self) -> Json:
        """The content of a file that opscope opens, for `json.dump`."""
        facts = ("description", "author", "company", "license", "domain", "source", "format")
        return {"graphs": _exported(self.graphs), **{key: getattr(self, key) for key in facts}}


def _exported(parts: Sequence[Argument | Parameter | Attribute | Node | Graph]) -> list[Json]:
    return [part.export() for part in parts]


@lru_cache(maxsize=4096)
def _default_category(type_name: str) -> str | None:
    """The engine's reader has the table, so it is given a file of one node."""
    alone = {"graphs": [{"nodes": [{"type": {"name": type_name}}]}], "format": "netron"}
    written, _ = _native.Model.read(json.dumps(alone).encode(), {}).export(None, {"format": "hidet"})
    category: str | None = json.loads(written)["graphs"][0]["nodes"][0]["type"]["category"]
    return category
