"""PyTorch's objects. This is imported only where torch already is."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import torch

from ..._errors import refuse_example_inputs
from . import capture, exported, fx_graph, script_graph, scripted

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model

# Exporting, tracing and serializing each swap state of the whole process: torch's flags, stderr, logging and warnings.
ONE_AT_A_TIME = threading.RLock()


def recognises(source: Any) -> bool:
    return isinstance(source, (torch.nn.Module, torch.export.ExportedProgram, torch.Graph)) or is_script(source)


def is_script(source: Any) -> bool:
    return isinstance(source, (torch.jit.ScriptModule, torch.jit.ScriptFunction))


def read(source: Any, example_inputs: Any, reader: Reader) -> Model:
    with ONE_AT_A_TIME:
        return _read(unwrapped(source), example_inputs, reader)


def _read(source: Any, example_inputs: Any, reader: Reader) -> Model:
    if is_script(source):
        return scripted.read(source, example_inputs, reader)
    if isinstance(source, torch.fx.GraphModule) and example_inputs is None:
        return fx_graph.read(source, reader)
    if isinstance(source, torch.nn.Module):
        return capture.read(source, example_inputs, reader)
    refuse_example_inputs(example_inputs)
    return script_graph.read(source, reader) if isinstance(source, torch.Graph) else exported.read(source, reader)


def unwrapped(source: Any) -> Any:
    """The module inside those that only change how it runs: `torch.compile`'s, and the data-parallel ones."""
    if isinstance(source, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        return unwrapped(source.module)
    return unwrapped(source._orig_mod) if type(source).__name__ == "OptimizedModule" else source
