"""Getting a graph from an nn.Module: by `torch.export`, or else by tracing."""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from ..._errors import NEEDS_EXAMPLE_INPUTS, Error, warn
from ..failures import cause
from . import calls, exported, preserving, scripted, shapes
from .calls import Arguments
from .tensors import named_weights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model


def read(module: torch.nn.Module, example_inputs: Any, reader: Reader) -> Model:
    name = type(module).__name__
    if reader.entry not in (None, "forward"):
        raise Error(
            f"{name} is read through its forward, which is its only entry",
            f"load a small nn.Module that holds this one, and whose forward calls {reader.entry}",
        )
    reader = replace(reader, entry=None)
    if example_inputs is None:
        raise Error(
            f"{name} {NEEDS_EXAMPLE_INPUTS}",
            "give a shape, a tensor, a tuple of arguments or a dict of keywords: opscope.load(model, (1, 8))",
        )
    if any(torch.nn.parameter.is_lazy(weight) for _, weight in named_weights(module)):
        raise Error(f"{name} has lazy modules whose sizes are not known yet", "call it once before loading it")
    guesses = list(shapes.as_tensors(module, example_inputs, module.forward))
    if not guesses:
        return _capture(module, [example_inputs], reader)
    if shapes.may_be_values(module, example_inputs):
        with contextlib.suppress(Error):
            return _capture(module, [example_inputs], reader)
    return _capture(module, guesses, reader)


def _capture(module: torch.nn.Module, attempts: Sequence[Any], reader: Reader) -> Model:
    """Takes the first example inputs that work. If none does, the error is about the first."""
    name, export_causes, trace_failures = type(module).__name__, [], []
    for example_inputs in attempts:
        try:
            with _prepared(module, example_inputs) as (call, output_names):
                program = torch.export.export(module, *call, strict=False)
                content, loans = exported.archive(program, output_names)
        except Exception as failure:
            export_causes.append(cause(failure))
        else:
            return replace(reader, lenders={**loans.lenders, **(reader.lenders or {})}).read(content)
    for example_inputs, export_cause in zip(attempts, export_causes):
        try:
            with _prepared(module, example_inputs) as (call, _), preserving.values(module):
                traced = _trace(module, call)
        except Exception as failure:
            trace_failures.append(failure)
        else:
            path = "which shows only the path that example_inputs take"
            warn(f"{name} was traced, {path}; torch.export failed: {export_cause}")
            return scripted.read(traced, None, reader)
    causes = f"torch.export failed with [{export_causes[0]}], and tracing with [{cause(trace_failures[0])}]"
    if place := calls.failing_part(module, trace_failures[0]):
        name += f", which {place}"
    raise Error(f"cannot capture {name}. {causes}", calls.advice(module, attempts[0])) from trace_failures[0]


def _trace(module: torch.nn.Module, call: Arguments) -> torch.jit.ScriptModule:
    """The tracer passes tensors by position and nothing else, so a hook puts the true arguments together."""
    # `torch.jit.trace` is this function, in the releases that still export it.
    from torch.jit._trace import trace

    inputs = calls.named_tensors(module, call)

    def restore_arguments(_: object, traced: tuple[torch.Tensor, ...], __: object) -> Arguments:
        return calls.with_tensors(call, {id(tensor): traced[index] for index, (_, tensor) in enumerate(inputs)})

    module.register_forward_pre_hook(restore_arguments, prepend=True, with_kwargs=True)
    script = trace(module, tuple(tensor for _, tensor in inputs), check_trace=False)
    for value, (name, _) in zip(list(script.graph.inputs())[1:], inputs):
        value.setDebugName(name)
    return script


@contextlib.contextmanager
def _prepared(module: torch.nn.Module, example_inputs: Any) -> Iterator[tuple[Arguments, list[str]]]:
    """Readies a module for one call, and undoes it all. It gives the arguments, and a list for the results' names."""
    names: list[str] = []

    def flatten(_: object, __: object, output: Any) -> tuple[Any, ...]:
        names[:] = calls.result_names(output)
        return calls.results(output)

    is_on_meta = any(parameter.is_meta for parameter in module.parameters())
    call = calls.copied(calls.arguments(example_inputs), "meta" if is_on_meta else None)
    default_device = torch.device("meta") if is_on_meta else contextlib.nullcontext()
    with preserving.attributes(module), preserving.randomness(module), _quiet(), default_device:
        for part in module.modules():
            # `module.compile()` sets this, and compiled code cannot be traced.
            vars(part).pop("_compiled_call_impl", None)
        module.register_forward_hook(flatten)
        yield call, names


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """A failing export prints the whole graph so far, and the tracer warns of every size that it reads."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)
