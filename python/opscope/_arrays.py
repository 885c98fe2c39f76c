"""NumPy, which is imported only by what needs it."""

from __future__ import annotations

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
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                numpy().save(entry, array)
    return path


def little_endian(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    """The element type, shape and row-major bytes of an array, or of anything that NumPy makes one of."""
    array = numpy().asarray(array)
    ordered = array if array.dtype.byteorder != ">" else array.astype(array.dtype.newbyteorder("<"))
    return array.dtype.name, array.shape, ordered.tobytes()
