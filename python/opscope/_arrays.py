"""NumPy, which is imported only by what needs it."""

from __future__ import annotations

import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import Error


def numpy() -> ModuleType:
    try:
        import numpy
    except ImportError as error:
        raise Error("arrays need NumPy", "pip install numpy") from error
    return numpy


def save(path: Path, arrays: Mapping[str, Any]) -> Path:
    """Like `numpy.savez`, which cannot take an array called `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            if (array := _first_tensor(array)) is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    numpy().save(entry, as_array(array, f"values[{name!r}]"))
    return path


def _first_tensor(output: Any) -> Any:
    """A module may return a tuple or a dict, whose first tensor is its main result."""
    if not isinstance(output, (tuple, list, Mapping)):
        return output
    items = map(_first_tensor, output.values() if isinstance(output, Mapping) else output)
    return next((item for item in items if getattr(item, "ndim", 0)), output)


def little_endian(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    """The element type, shape and row-major bytes of an array, or of anything that NumPy makes one of."""
    if is_tensor(array):
        tensor = _on_host(array, "the tensor")
        # NumPy lacks some of the element types.
        octets = tensor.new_empty(tensor.shape).copy_(tensor).view(-1).view(sys.modules["torch"].uint8)
        return str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), octets.numpy().tobytes()
    array = as_array(array, "the tensor")
    ordered = array if array.dtype.byteorder != ">" else array.astype(array.dtype.newbyteorder("<"))
    return array.dtype.name, array.shape, ordered.tobytes()


def is_tensor(value: object) -> bool:
    """Whether it is PyTorch's."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_array(value: Any, subject: str) -> Any:
    if is_tensor(value):
        value = _on_host(value, subject)
        if value.is_floating_point() and value.element_size() < 4 and value.dtype != sys.modules["torch"].float16:
            value = value.float()
    try:
        return numpy().asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"{subject} must be one array or tensor: {error}") from error


def _on_host(tensor: Any, subject: str) -> Any:
    """A PyTorch tensor's plain numbers."""
    if type(tensor).__name__ in ("FakeTensor", "FunctionalTensor"):
        raise Error(
            f"{subject} is a FakeTensor, which has no values: a hook stored it while the module was being captured",
            "run the module again after opscope.load, or remove the hook before",
        )
    if tensor.is_meta:
        raise Error(f"{subject} is on the meta device, and has no values")
    tensor = tensor.detach().cpu()
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense().resolve_conj().resolve_neg()
