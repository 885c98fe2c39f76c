"""AutoHOOT's visualizer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._errors import Error
from .._loading import Reader
from .._sources import as_error, autohoot


def print_computation_graph(output_node_list: Iterable[Any], input_nodes: Iterable[Any] = ()) -> None:
    """Prints the DOT of what the outputs are computed from. Each of `input_nodes` is drawn as a variable."""
    with as_error(output_node_list):
        outputs = list(output_node_list)
        if not autohoot.recognises(outputs):
            raise Error("output_node_list must hold one or more AutoHOOT nodes")
        model = autohoot.read(outputs, Reader(), input_nodes)
    print(model.export(format="dot", style="expression"), end="")
