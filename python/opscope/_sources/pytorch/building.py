"""What the two kinds of graph that no file holds have in common."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import Any

import torch

from ...build import Builder, Symbol, Tensor, Value
from ..lending import Lender
from .tensors import dtype_name, identity, is_dense, lender, weight_roles


class TorchBuilder(Builder):
    """A builder that takes live tensors and stacks of modules."""

    def __init__(self, class_name: str, module: torch.nn.Module | None) -> None:
        super().__init__(class_name=class_name, producer=f"pytorch {torch.__version__}")
        self.lenders: dict[str, Lender] = {}
        self._roles = weight_roles(module) if module is not None else {}
        self._weights: dict[str, Value] = {}
        self._tied: dict[Hashable, Value] = {}

    def lend(self, name: str, tensor: torch.Tensor) -> Value:
        """The weight of this name, which is added if it is new."""
        if name not in self._weights:
            key = identity(tensor)
            tensor = tensor.int_repr() if tensor.is_quantized else tensor
            self._weights[name] = self.weight(
                name, self._tied.get(key) or Tensor(dtype_name(tensor.dtype), tensor.shape)
            )
            if name in self._roles:
                self._inner.set_role(self._weights[name], self._roles[name])
            self._tied.setdefault(key, self._weights[name])
            if is_dense(tensor):
                self.lenders[name] = lender(tensor)
        return self._weights[name]

    def modules(self, stack: Iterable[tuple[str, str]]) -> str:
        """Records the class at each path, and returns the innermost path."""
        path = ""
        for path, class_name in stack:
            with self.scope(path, class_name):
                pass
        return path


def attribute(value: Any) -> Any:
    """A constant as the builder takes it. Any object but a number, a string or a list is shown as a word."""
    if isinstance(value, (list, tuple)):
        return [attribute(item) for item in value]
    if value is None or isinstance(value, (bool, int, float, str, Symbol)):
        return value
    return Symbol(re.sub(r"^torch\.| at 0x[0-9a-fA-F]+", "", str(value)))
