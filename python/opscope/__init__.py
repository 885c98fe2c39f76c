"""See inside neural networks: draw, explain and lower computation graphs.

>>> import opscope
>>> model = opscope.load("resnet50.onnx", dims={"batch": 1})
>>> model.info()["parameters"]
>>> model.export("resnet50.svg", depth=2)
>>> opscope.show(model)
"""

from . import _native
from ._errors import Error, Warning
from ._loading import load
from ._model import Model
from ._program import Program
from ._schema import find_schemas, parse_schema
from ._viewer import Viewer, show
from .build import Builder

__all__ = [
    "Builder",
    "Error",
    "Model",
    "Program",
    "Viewer",
    "Warning",
    "find_schemas",
    "load",
    "parse_schema",
    "show",
]

__version__: str = _native.VERSION
