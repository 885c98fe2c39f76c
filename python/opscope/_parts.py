"""The descriptions of types, tensors and attributes that a `Builder` takes."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Optional, Union

from . import _arrays, _native
from ._errors import Error

Shape = Sequence[Optional[Union[int, str]]]

# The native builder has its own limit, which is lower. This one ends a list that holds itself.
_NESTING = 256


@dataclass(frozen=True)
class Output:
    """The name of a node's result, and what is known of its type. Where the operator has a rule, the rest is inferred.

    Args:
        dtype: The element type, as NumPy names it: `"float32"`, `"bfloat16"`, `numpy.int64`.
        shape: For each axis a length, a name such as `"batch"`, or `None` if it is unknown.
        opaque: The name of a type that is no tensor, such as `List[int]`.
    """

    name: str = ""
    dtype: Any = None
    shape: Shape | None = None
    opaque: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", _dtype_name(self.dtype))
        if self.shape is not None and not _is_shape(self.shape, _is_dim):
            raise Error(f"a shape must be a sequence of whole numbers, names and None, not {self.shape!r}")


@dataclass(frozen=True)
class Tensor:
    """A weight or a constant. It needs no values to be drawn and counted; `data` is little-endian and row-major."""

    dtype: Any
    shape: Sequence[int]
    data: bytes | bytearray | memoryview | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", _dtype_name(self.dtype))
        if not _is_shape(self.shape, _is_length):
            raise Error(f"a tensor's shape must be whole numbers, 0 or more, not {self.shape!r}")
        if self.data is not None and not isinstance(self.data, bytes):
            object.__setattr__(self, "data", memoryview(self.data).tobytes())

    def __repr__(self) -> str:
        data = "" if self.data is None else f", data=<{len(self.data)} bytes>"
        return f"Tensor(dtype={self.dtype!r}, shape={self.shape!r}{data})"


@dataclass(frozen=True)
class Symbol:
    """A bare word as an attribute's value, such as an enumerator. It is shown without quotes."""

    word: str


@dataclass(frozen=True)
class Attribute:
    """An attribute's value with a description, or with a request that viewers do not show it."""

    value: Any
    description: str = ""
    hidden: bool = False


@dataclass(frozen=True)
class Port:
    """The name of a place among a node's inputs or results. The last may be `variadic`, and take all further ones."""

    name: str
    variadic: bool = False
    hidden: bool = False


def tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(*_arrays.little_endian(value))


def ports(given: Iterable[str | Port] | None) -> list[Port] | None:
    return None if given is None else [Port(port) if isinstance(port, str) else port for port in given]


def attribute(name: str, value: Any) -> Attribute:
    if isinstance(value, Attribute):
        return replace(value, value=_plain(name, value.value))
    return Attribute(_plain(name, value))


def _plain(name: str, value: Any, depth: int = 0) -> Any:
    """The value in the few types that the native module knows."""
    if value is None or isinstance(value, (bool, float, str, bytes, Symbol, Tensor, _native.Body)):
        return value
    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise Error(f"{name}: {value} does not fit in 64 bits")
        return int(value)
    if type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, (list, tuple, range)):
        if depth >= _NESTING:
            raise Error(f"{name}: lists are nested too deeply")
        return [_plain(name, item, depth + 1) for item in value]
    if hasattr(value, "__array__"):
        return tensor(value)
    raise Error(f"{name}: an attribute cannot be a {type(value).__name__}", "give it as a string or a Symbol")


def _dtype_name(dtype: Any) -> str | None:
    if dtype is None or isinstance(dtype, str):
        return dtype
    try:
        return str(_arrays.numpy().dtype(dtype).name)
    except (TypeError, ValueError):
        raise Error(f"{dtype!r} is no element type", "name one as NumPy does, such as 'float32'") from None


def _is_shape(shape: object, is_axis: Callable[[object], bool]) -> bool:
    return isinstance(shape, Collection) and not isinstance(shape, str) and all(map(is_axis, shape))


def _is_length(length: object) -> bool:
    return isinstance(length, numbers.Integral) and int(length) >= 0


def _is_dim(dim: object) -> bool:
    return dim is None or isinstance(dim, (str, numbers.Integral))
