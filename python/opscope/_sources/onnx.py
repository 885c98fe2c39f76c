"""ONNX's protos, serialized without the data of their large tensors."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._errors import Error
from .failures import cause
from .lending import COPIED_BYTES, Lender, WholeLender

if TYPE_CHECKING:
    from .._loading import Reader
    from .._model import Model

# The fields of each message that can lead to a tensor.
_HOLDERS = {
    "ModelProto": ("graph", "functions"),
    "GraphProto": ("initializer", "node"),
    "FunctionProto": ("node",),
    "NodeProto": ("attribute",),
    "AttributeProto": ("t", "g"),
}


def recognises(source: Any) -> bool:
    name = getattr(getattr(type(source), "DESCRIPTOR", None), "full_name", None)
    return name in ("onnx.ModelProto", "onnx.GraphProto", "onnx.FunctionProto")


def read(proto: Any, reader: Reader) -> Model:
    lenders: dict[str, Lender] = {}
    light = _lightened(proto, lenders)
    try:
        content = light.SerializeToString()
    except Exception as failure:
        raise Error(
            f"cannot serialize this {type(proto).__name__}: {cause(failure)}",
            "past 2 GiB, its large tensors need names of their own and raw_data, as numpy_helper.from_array gives",
        ) from failure
    if not content:
        raise Error(f"this {type(proto).__name__} is empty")
    return replace(reader, lenders=lenders).read(content)


def _lightened(message: Any, lenders: dict[str, Lender]) -> Any:
    """The message itself if it holds no large tensor, and else a copy in which their `raw_data` is empty."""
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        return _lend(message, lenders)
    changes = {}
    for field in _HOLDERS[kind]:
        before, part = len(lenders), getattr(message, field)
        if not hasattr(part, "DESCRIPTOR"):
            part = [_lightened(item, lenders) for item in part]
        elif message.HasField(field):
            part = _lightened(part, lenders)
        if len(lenders) > before:
            changes[field] = part
    return _copy_with(message, changes) if changes else message


def _lend(tensor: Any, lenders: dict[str, Lender]) -> Any:
    is_large = math.prod(tensor.dims) > COPIED_BYTES // 4 and tensor.HasField("raw_data")
    is_external = tensor.data_location == tensor.EXTERNAL
    if not is_large or is_external or tensor.name in lenders or not isinstance(tensor.name, str):
        return tensor
    lenders[tensor.name] = WholeLender(lambda: tensor.raw_data)
    return _copy_with(tensor, {"raw_data": b""})


def _copy_with(message: Any, changes: dict[str, Any]) -> Any:
    """`CopyFrom` and `ListFields` would copy the data of the fields that change."""
    kept = (field for field in message.DESCRIPTOR.fields if field.name not in changes)
    names = [field.name for field in kept if not field.has_presence or message.HasField(field.name)]
    return type(message)(**{name: getattr(message, name) for name in names}, **changes)
