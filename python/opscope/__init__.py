"""See inside neural networks: draw, explain and lower computation graphs.

>>> import opscope
>>> model = opscope.load("resnet50.onnx", dims={"batch": 1})
>>> model.info()["parameters"]
>>> model.export("resnet50.svg", depth=2)
>>> opscope.show(model)
"""

from importlib import import_module as _import_module

from ._native import VERSION as __version__

__all__ = [
    "Builder",
    "Comparison",
    "Error",
    "Model",
    "Program",
    "Viewer",
    "Warning",
    "__version__",
    "compare",
    "find_schemas",
    "load",
    "parse_schema",
    "show",
]

# The `opscope` command needs none of these, nor `typing`, so each is imported when it is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import build as build
    from . import compat as compat
    from ._comparing import compare
    from ._comparing.report import Comparison
    from ._errors import Error, Warning
    from ._loading import load
    from ._model import Model
    from ._program import Program
    from ._schema import find_schemas, parse_schema
    from ._viewer import Viewer, show
    from .build import Builder
else:
    _SUBMODULES = ("build", "compat")
    _HOMES = {
        "Builder": "build",
        "Comparison": "_comparing.report",
        "Error": "_errors",
        "Model": "_model",
        "Program": "_program",
        "Viewer": "_viewer",
        "Warning": "_errors",
        "compare": "_comparing",
        "find_schemas": "_schema",
        "load": "_loading",
        "parse_schema": "_schema",
        "show": "_viewer",
    }

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(_import_module(f".{_HOMES[name]}", __name__), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_SUBMODULES})


del TYPE_CHECKING
