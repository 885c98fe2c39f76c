"""Shapes that stand for example inputs."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from . import calls

# A shape does not say whether it holds reals or indices, so both are tried, up to this many combinations.
_MOST_ATTEMPTS = 8

_NAMES_OF_INDICES = re.compile(r"(^|_)(ids?|idx|index|indices|tokens?|labels?|positions?|lengths?)(_|$)")


def is_shape(value: Any) -> bool:
    """An empty tuple is no arguments, and so only `torch.Size([])` is the shape of a scalar."""
    if isinstance(value, torch.Size):
        return True
    return type(value) in (tuple, list) and bool(value) and all(type(item) is int and item >= 0 for item in value)


def may_be_values(module: torch.nn.Module, example_inputs: Any) -> bool:
    """Whether `example_inputs` could be meant as they are, since a module may take whole numbers too."""
    shapes = [value for _, value in _named_arguments(module.forward, example_inputs) if is_shape(value)]
    if any(isinstance(shape, torch.Size) for shape in shapes):
        return False
    return not is_shape(example_inputs) or calls.fits(module, example_inputs, {})


def as_tensors(module: Any, example_inputs: Any, method: Any) -> Iterator[Any]:
    """`example_inputs` with zeros for each argument that is a shape, the likeliest element types first."""
    named = _named_arguments(method, example_inputs)
    weights = module.parameters() if isinstance(module, torch.nn.Module) else ()
    like = next((weight for weight in weights if weight.is_floating_point()), torch.empty(0))
    real_first = [like.dtype, torch.int64]
    choices = [real_first[:: -1 if _NAMES_OF_INDICES.search(name) else 1] for name, value in named if is_shape(value)]
    for dtypes in itertools.islice(itertools.product(*choices), _MOST_ATTEMPTS if choices else 0):
        dtype = iter(dtypes)
        values = [like.new_zeros(tuple(value), dtype=next(dtype)) if is_shape(value) else value for _, value in named]
        yield dict(zip(example_inputs, values)) if isinstance(example_inputs, Mapping) else tuple(values)


def _named_arguments(method: Any, example_inputs: Any) -> list[tuple[str, Any]]:
    args, kwargs = calls.arguments((example_inputs,) if is_shape(example_inputs) else example_inputs)
    return [*zip(itertools.chain(_parameter_names(method), itertools.repeat("")), args), *kwargs.items()]


def _parameter_names(method: Any) -> list[str]:
    if hasattr(method, "schema"):
        return [argument.name for argument in method.schema.arguments if argument.name != "self"]
    return list(inspect.signature(method).parameters)
