"""Undoing what running a module does to it."""

from __future__ import annotations

import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .tensors import is_plain

_MUTABLE = (dict, list, set, deque)
# How many containers within containers are looked into. A module may hold a whole data set.
_NESTED_CONTAINERS = 100_000


@contextmanager
def attributes(module: torch.nn.Module) -> Iterator[None]:
    """Restores the attributes of the module and its parts, and the items of those that are containers, as hooks are."""
    containers = _containers(module)
    contents = [dict(held) if isinstance(held, dict) else list(held) for held in containers]
    try:
        yield
    finally:
        for container, content in zip(containers, contents):
            if not _has(container, content):
                container.clear()
                (container.update if isinstance(container, (dict, set)) else container.extend)(content)


def _containers(module: torch.nn.Module) -> list[Any]:
    """Each once, and the outermost first."""
    found: list[Any] = [vars(part) for part in module.modules()]
    limit = len(found) + sum(map(len, found)) + _NESTED_CONTAINERS
    seen = set(map(id, found))
    for held in found:
        for item in held.values() if isinstance(held, dict) else held:
            if isinstance(item, (_MUTABLE, tuple)) and id(item) not in seen and len(found) < limit:
                seen.add(id(item))
                found.append(item)
    return [held for held in found if isinstance(held, _MUTABLE)]


def _has(container: Any, content: Any) -> bool:
    """Tensors do not compare as equal or not, and some containers refuse to be refilled."""
    if isinstance(container, dict):
        return list(container) == list(content) and _has(container.values(), content.values())
    return list(map(id, container)) == list(map(id, content))


@contextmanager
def randomness(module: torch.nn.Module) -> Iterator[None]:
    """Restores the global generators of PyTorch, Python and NumPy."""
    gpus = sorted({tensor.device.index for tensor in _tensors(module) if tensor.is_cuda})
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        yield


@contextmanager
def values(module: torch.nn.Module) -> Iterator[None]:
    """Restores the module's tensors after a real run. Of the large ones, only those that it writes to are copied."""
    tensors = [tensor for tensor in _tensors(module) if is_plain(tensor) and not tensor.is_meta]
    states = [(tensor.data, tensor.requires_grad) for tensor in tensors]
    backup = _Backup(tensors)
    for tensor in tensors:
        # Batch normalization writes its statistics without declaring that it does.
        if tensor.dim() <= 1 and not isinstance(tensor, torch.nn.Parameter):
            backup.save(tensor)
    try:
        with backup:
            yield
    finally:
        backup.restore()
        for tensor, (data, requires_grad) in zip(tensors, states):
            if not tensor.is_set_to(data):
                tensor.data = data
            if tensor.requires_grad != requires_grad:
                tensor.requires_grad_(requires_grad)


class _Backup(TorchDispatchMode):
    """Copies the storage of any of these tensors before an operator first writes to it."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        super().__init__()
        self._unsaved = {tensor.untyped_storage() for tensor in tensors}
        self._saved: list[tuple[torch.UntypedStorage, torch.UntypedStorage]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for index, argument in enumerate(func._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                given = args[index] if index < len(args) else kwargs.get(argument.name)
                for item in given if isinstance(given, (list, tuple)) else [given]:
                    self.save(item)
        return func(*args, **kwargs)

    def save(self, tensor: Any) -> None:
        if is_plain(tensor) and (storage := tensor.untyped_storage()) in self._unsaved:
            self._unsaved.remove(storage)
            self._saved.append((storage, storage.clone()))

    def restore(self) -> None:
        for storage, saved in self._saved:
            if storage.nbytes() != saved.nbytes():
                storage.resize_(saved.nbytes())
            storage.copy_(saved)


def _tensors(module: torch.nn.Module) -> list[torch.Tensor]:
    loose = (value for part in module.modules() for value in vars(part).values() if isinstance(value, torch.Tensor))
    return [*module.parameters(), *module.buffers(), *loose]
