"""Running a PyTorch module, and seeing each tensor that goes into one of its parts or comes out."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from .._sources.pytorch import calls, preserving


class Place(NamedTuple):
    """Where a tensor is seen, in terms that hold from one run to the next."""

    module: str
    call: int
    is_output: bool
    position: int


@dataclass(frozen=True)
class Sighting:
    place: Place
    callers: tuple[str, ...]
    """From the top module down."""
    shape: tuple[int, ...]
    dtype: str
    tensor: int
    """Tensors are numbered as they appear, and again when they have been changed in place."""

    @property
    def after_code_of(self) -> str:
        """The module that was running just before."""
        return self.place.module if self.place.is_output else self.callers[-1]


Visitor = Callable[[Place, tuple[str, ...], torch.Tensor], None]


def survey(module: torch.nn.Module, call: calls.Arguments) -> list[Sighting]:
    sightings: list[Sighting] = []
    numbers, count = WeakIdKeyDictionary(), 0

    def visit(place: Place, callers: tuple[str, ...], tensor: torch.Tensor) -> None:
        nonlocal count
        version = 0 if tensor.is_inference() else tensor._version
        if tensor not in numbers or numbers[tensor][0] != version:
            numbers[tensor], count = (version, count), count + 1
        dtype = str(tensor.dtype).removeprefix("torch.")
        sightings.append(Sighting(place, callers, tuple(tensor.shape), dtype, numbers[tensor][1]))

    watch(module, call, visit)
    return sightings


def watch(module: torch.nn.Module, call: calls.Arguments, visit: Visitor) -> None:
    """Runs the module once, and undoes all that this does to it."""
    running, counts = [""], Counter[str]()

    def report(path: str, is_output: bool, leaves: Any) -> None:
        for position, tensor in enumerate(filter(_is_comparable, leaves)):
            visit(Place(path, counts[path], is_output, position), tuple(running), tensor)

    def enter(path: str, _: object, args: Any, kwargs: Any) -> None:
        report(path, False, pytree.tree_leaves((args, kwargs)))
        running.append(path)

    def leave(path: str, _: object, __: object, output: Any) -> None:
        running.pop()
        report(path, True, calls.results(output))
        counts[path] += 1

    with torch.inference_mode(False), torch.no_grad(), _without_fast_path():
        args, kwargs = calls.copied(call, None)
        with preserving.attributes(module), preserving.randomness(module), preserving.values(module):
            for path, part in module.named_modules():
                vars(part).pop("_compiled_call_impl", None)
                if path and not isinstance(part, torch.jit.ScriptModule):
                    part.register_forward_pre_hook(partial(enter, path), with_kwargs=True)
                    part.register_forward_hook(partial(leave, path))
            leave("", None, None, module(*args, **kwargs))


def _is_comparable(leaf: Any) -> bool:
    if not isinstance(leaf, torch.Tensor) or isinstance(leaf, torch.nn.Parameter):
        return False
    return leaf.layout == torch.strided and not (leaf.is_nested or leaf.is_complex()) and leaf.numel() > 0


@contextlib.contextmanager
def _without_fast_path() -> Iterator[None]:
    """Exporters do not take that of `nn.TransformerEncoder`, which gives padded positions other values."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)
