"""Hidet's exporter."""

from __future__ import annotations

import json
from typing import IO, Any

from .._errors import Error
from .._sources import as_error, hidet


def dump(flow_graph: Any, fp: IO[str]) -> None:
    """Writes a FlowGraph to a text file in Hidet's dialect, which opscope opens.

    For a file that today's Netron opens, use `opscope.load(flow_graph).export("graph.netron")`.
    """
    with as_error(flow_graph):
        if not hidet.recognises(flow_graph):
            raise Error(f"expected a Hidet FlowGraph, not {type(flow_graph).__name__}")
        document = hidet.Conversion(flow_graph).model.export()
    fp.write(json.dumps(document, indent=2))
