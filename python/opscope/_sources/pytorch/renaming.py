"""Naming the outputs of a serialized exported program."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any


def with_output_names(serialized: bytes, names: Sequence[str], weights: Iterable[str]) -> bytes:
    """An output stays as it is if it is no computed tensor, or if its new name is empty or taken."""
    if not any(names):
        return serialized
    program = json.loads(serialized)
    graph, signature = program["graph_module"]["graph"], program["graph_module"]["signature"]
    outputs = [spec["user_output"]["arg"] for spec in signature["output_specs"] if "user_output" in spec]
    taken = {"", *weights, *graph["tensor_values"], *graph["sym_int_values"]}
    inputs = {tensor["name"] for tensor in _tensors(graph["inputs"])}
    renamed: dict[str, str] = {}
    for output, new in zip(outputs, names):
        old = output.get("as_tensor", {}).get("name")
        if old and old not in inputs and old not in renamed and new not in taken:
            renamed[old] = new
            taken.add(new)
    _rename(graph, signature, renamed)
    return json.dumps(program).encode()


def _rename(graph: dict[str, Any], signature: dict[str, Any], renamed: dict[str, str]) -> None:
    for node in graph["nodes"]:
        # Older releases store no name, and the reader then takes that of the first result.
        if not node.get("name") and (first := next(_tensors(node["outputs"]), None)) and first["name"] in renamed:
            node["name"] = first["name"]
    for tensor in _tensors([graph["nodes"], graph["outputs"], signature["output_specs"]]):
        tensor["name"] = renamed.get(tensor["name"], tensor["name"])
    graph["tensor_values"] = {renamed.get(name, name): ty for name, ty in graph["tensor_values"].items()}


def _tensors(part: Any) -> Iterator[dict[str, str]]:
    """Each mention of a tensor, but none in inner graphs, which have names of their own."""
    if isinstance(part, list):
        for item in part:
            yield from _tensors(item)
    elif isinstance(part, dict):
        for key, item in part.items():
            if key == "as_tensor":
                yield item
            elif key == "as_tensors":
                yield from item
            elif key != "as_graph":
                yield from _tensors(item)
