"""onnx-array-api's drawing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from .._errors import Error
from ._protos import load_proto


def to_dot(
    proto: Any,
    recursive: bool = False,
    prefix: str = "",
    use_onnx: bool = False,
    add_functions: bool = True,
    rt_shapes: Mapping[str, Any] | None = None,
    **graph_attrs: object,
) -> str:
    """The DOT text of an ONNX model, graph or function, with a box for each operator and each value.

    Args:
        recursive: Draw the bodies of If, Loop and Scan.
        prefix: Put this before every id.
        use_onnx: Label and colour as ONNX's own drawer did.
        add_functions: Draw the model's functions.
        rt_shapes: For values by name, an array from a run or its shape.
        graph_attrs: Graphviz's, such as `rankdir="LR"` or `size="7,7"`.
    """
    return load_proto(proto).export(
        format="dot",
        style="values",
        recursive=bool(recursive),
        prefix=prefix,
        net_drawer=bool(use_onnx),
        functions=bool(add_functions),
        shapes=_shapes(rt_shapes or {}),
        graph_attrs={key: value for key, value in graph_attrs.items() if value is not None},
    )


def _shapes(rt_shapes: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(rt_shapes, Mapping) or not all(isinstance(name, str) for name in rt_shapes):
        raise Error("rt_shapes must be a dict whose keys are the names of values")
    shapes = {name: getattr(seen, "shape", seen) for name, seen in rt_shapes.items() if _has_shape(seen)}
    for name, shape in shapes.items():
        if not isinstance(shape, Iterable) or not all(isinstance(dim, Integral) and int(dim) >= 0 for dim in shape):
            raise Error(f"rt_shapes[{name!r}] must be an array or a shape of whole numbers, not {shape!r:.60}")
    return shapes


def _has_shape(seen: Any) -> bool:
    """A run also yields absent values, maps and sequences of arrays."""
    if isinstance(seen, (list, tuple)):
        return not any(isinstance(item, Mapping) or getattr(item, "ndim", 0) for item in seen)
    return seen is not None and not isinstance(seen, Mapping)
