"""A ScriptModule or ScriptFunction, read from the archive that it saves, with stand-ins for its weights."""

from __future__ import annotations

import copy
import operator
import pickle
import tempfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from . import calls, script_graph, shapes
from .tensors import Loans, named_weights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model

# A larger archive stays on disk. It holds a frozen module's constants, for which nothing can stand in.
_HELD_BYTES = 16 << 20


def read(script: Any, example_inputs: Any, reader: Reader) -> Model:
    loans, folder = Loans("cpu"), tempfile.TemporaryDirectory(prefix="opscope-")
    is_module = isinstance(script, torch.nn.Module)
    path = Path(folder.name, "model.pt")
    try:
        (_twin_of(script, loans) if is_module else script).save(str(path))
    except RuntimeError as failure:
        folder.cleanup()
        if "Could not export Python function call" not in str(failure):
            raise
        return script_graph.read(_method(script, reader).graph, reader, script if is_module else None)
    _record_inputs(path, _example_inputs(script, example_inputs, reader))
    reader = replace(reader, lenders={**loans.lenders, **(reader.lenders or {})})
    if path.stat().st_size > _HELD_BYTES:
        return reader.open(path)._keeping(folder)
    with folder:
        return reader.read(path.read_bytes())


def _twin_of(module: torch.jit.ScriptModule, loans: Loans) -> Any:
    for name, tensor in named_weights(module):
        loans.lend(name, tensor)
    return _twin(module._c, loans, {})


def _twin(value: Any, loans: Loans, modules: dict[int, Any]) -> Any:
    """A copy that shares its code with `value`. Other attributes may hold weights too, as an LSTM's list does."""
    if isinstance(value, torch.Tensor):
        return loans.stand_in(value)
    if type(value) in (list, tuple):
        return type(value)(_twin(item, loans, modules) for item in value)
    if type(value) is dict:
        return {key: _twin(item, loans, modules) for key, item in value.items()}
    if not isinstance(value, torch.ScriptModule):
        return value
    if hash(value) not in modules:
        twin = modules[hash(value)] = copy.copy(value)
        layout = torch._C.ConcreteModuleType.from_jit_type(value._type())
        holders = [name for name, (ty, _) in layout.get_attributes().items() if "Tensor" in str(ty)]
        for name in [*holders, *(name for name, _ in layout.get_modules())]:
            twin.setattr(name, _twin(value.getattr(name), loans, modules))
    return modules[hash(value)]


def _method(script: Any, reader: Reader) -> Any:
    found = operator.attrgetter(reader.entry)(script) if reader.entry else script
    return found.forward if isinstance(found, torch.nn.Module) else found


def _example_inputs(script: Any, given: Any, reader: Reader) -> dict[str, list[Any]]:
    """The arguments of each method for which there are examples. A copy of a traced module has lost its own."""
    if given is None:
        return dict(script._c._retrieve_traced_inputs()) if isinstance(script, torch.nn.Module) else {}
    method = _method(script, reader)
    parameters = [argument for argument in method.schema.arguments if argument.name != "self"]
    if not (shapes.is_shape(given) and parameters and str(parameters[0].type) == "int"):
        given = next(shapes.as_tensors(script, given, method), given)
    args, kwargs = calls.arguments(given)
    names = [argument.name for argument in parameters]
    return {reader.entry or "forward": calls.in_order(names, args, kwargs)}


def _record_inputs(path: Path, examples: dict[str, list[Any]]) -> None:
    """Adds the member from which the reader takes the types of inputs."""
    if not examples:
        return
    types = {method: [_type_of(value) for value in values] for method, values in examples.items()}
    with zipfile.ZipFile(path, "a") as members, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate name")
        members.writestr(f"{path.stem}/traced_inputs.pkl", pickle.dumps(types, protocol=2))


def _type_of(value: Any) -> torch.Tensor | None:
    is_typed = isinstance(value, torch.Tensor) and not value.is_quantized and not value.is_nested
    return torch.empty(value.shape, dtype=value.dtype, device="meta") if is_typed else None
