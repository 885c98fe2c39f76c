"""What goes into a module's call, and what comes out."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..._errors import Error

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def arguments(example_inputs: Any) -> Arguments:
    """The positional and keyword arguments that `example_inputs` stands for."""
    if isinstance(example_inputs, Mapping):
        return (), dict(example_inputs)
    is_several = type(example_inputs) in (tuple, list)
    return tuple(example_inputs) if is_several else (example_inputs,), {}


def advice(module: torch.nn.Module, example_inputs: Any) -> str:
    """What to try when a module does not run on these."""
    if isinstance(example_inputs, Mapping) and not fits(module, (), example_inputs):
        return "a dict stands for keyword arguments; to pass it as one argument, put it in a tuple: (batch,)"
    if isinstance(example_inputs, (tuple, list)) and not fits(module, example_inputs, {}):
        return "a tuple or a list stands for all the arguments; to pass it as one, put it in a tuple: (items,)"
    return "check that the module runs on example_inputs: a tensor, a tuple of arguments or a dict of keywords"


def failing_part(module: torch.nn.Module, failure: BaseException) -> str | None:
    """`fails in head.fc (Linear) on float32[1, 7]`, for the innermost module that was being called."""
    paths = {id(part): path for path, part in module.named_modules()}
    frames = [frame for frame, _ in traceback.walk_tb(failure.__traceback__) if frame.f_code.co_name == "_call_impl"]
    for call in (frame.f_locals for frame in reversed(frames) if id(frame.f_locals.get("self")) in paths):
        part, tensors = call["self"], _tensors((call.get("args"), call.get("kwargs")))
        types = [f"{str(tensor.dtype).removeprefix('torch.')}{list(map(int, tensor.shape))}" for tensor in tensors]
        settings = f"({part.extra_repr()})" if part.extra_repr() else ""
        place = f"in {paths[id(part)]}, a {type(part).__name__}{settings}," if paths[id(part)] else "in its own forward"
        return f"fails {place} on {', '.join(types) or 'no tensor'}"
    return None


def fits(module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether `forward` has a parameter for each argument."""
    try:
        inspect.signature(module.forward).bind_partial(*args, **kwargs)
    except TypeError:
        return False
    return True


def in_order(names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """An argument, or `None`, for each name."""
    if len(args) > len(names) or not kwargs.keys() <= set(names):
        raise Error("example_inputs do not fit the module", f"it takes ({', '.join(names)})")
    return [*args, *(kwargs.get(name) for name in names[len(args) :])]


def copied(call: Arguments, device: str | None) -> Arguments:
    """A module may change its arguments."""

    def duplicate(leaf: Any) -> Any:
        return leaf.detach().to(device=device, copy=True) if isinstance(leaf, torch.Tensor) else copy.deepcopy(leaf)

    copies: Arguments = pytree.tree_map(duplicate, call)
    return copies


def named_tensors(module: torch.nn.Module, call: Arguments) -> list[tuple[str, torch.Tensor]]:
    """Each tensor among the arguments, named after its parameter of `forward`."""
    args, kwargs = call
    bound = inspect.signature(module.forward).bind_partial(*args).arguments
    named = []
    for name, value in {**bound, **kwargs}.items():
        tensors = _tensors(value)
        is_alone = isinstance(value, torch.Tensor)
        named += [(name if is_alone else f"{name}_{index}", tensor) for index, tensor in enumerate(tensors)]
    return named


def with_tensors(call: Arguments, replacements: Mapping[int, torch.Tensor]) -> Arguments:
    """The same arguments with other tensors, which are given by the `id` of those that they replace."""
    replaced: Arguments = pytree.tree_map(lambda leaf: replacements.get(id(leaf), leaf), call)
    return replaced


def results(output: Any) -> tuple[Any, ...]:
    """The tensors and sizes in what a module returns, since neither way of capturing it takes classes of its own.

    Other objects, such as a decoder's cache or a distribution, are looked into only if there is nothing else.
    """
    found = []
    leaves = pytree.tree_leaves(output)
    for leaf in leaves:
        if isinstance(leaf, (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)):
            found.append(leaf)
        elif dataclasses.is_dataclass(leaf):
            found += results([getattr(leaf, field.name) for field in dataclasses.fields(leaf)])
    return tuple(found or _tensors([getattr(leaf, "__dict__", None) for leaf in leaves]))


def result_names(output: Any) -> list[str]:
    """For each of the `results`, the keys and fields that lead to it, or nothing if there are none."""
    names: dict[int, str] = {}
    for name, leaf in _named_leaves("", output):
        names[id(leaf)] = names.get(id(leaf)) or name
    return [names.get(id(result), "") for result in results(output)]


def _named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        parts = [(str(key), item) for key, item in value.items()]
    elif dataclasses.is_dataclass(value):
        parts = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        parts = list(zip(value._fields, value))
    elif isinstance(value, (tuple, list)):
        parts = [(str(index) if name else "", item) for index, item in enumerate(value)]
    else:
        yield name, value
        return
    for key, item in parts:
        yield from _named_leaves(f"{name}_{key}" if name else key, item)


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
