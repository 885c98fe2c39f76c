"""Stand-ins for five other tools, to switch from them by changing an import.

| Tool | Names |
|---|---|
| onnx-array-api | `to_dot` |
| Hidet's `hidet.utils.netron` | `dump`, `Model`, `Graph`, `Node`, `Parameter`, `Argument`, `Attribute` |
| Netron's `netron.pytorch` | `ModelFactory` |
| HPVM's ONNX front end | `DFG`, `draw_graph` |
| AutoHOOT's visualizer | `print_computation_graph` |
"""

from .._sources.hidet_dialect import Argument, Attribute, Graph, Model, Node, Parameter
from ._autohoot import print_computation_graph
from ._hidet import dump
from ._hpvm import DFG, draw_graph
from ._netron import ModelFactory
from ._onnx_array_api import to_dot

__all__ = [
    "DFG",
    "Argument",
    "Attribute",
    "Graph",
    "Model",
    "ModelFactory",
    "Node",
    "Parameter",
    "draw_graph",
    "dump",
    "print_computation_graph",
    "to_dot",
]

for _name in __all__:
    globals()[_name].__module__ = __name__
