"""Live objects as models. An adapter imports no package that the object does not already come from."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .._arrays import is_tensor
from .._errors import Error, Warning, refuse_example_inputs
from ..build import Builder
from . import autohoot, hidet, hidet_dialect, hugging_face, onnx
from .failures import cause

if TYPE_CHECKING:
    from .._loading import Reader
    from .._model import Model


def load(source: Any, example_inputs: Any, reader: Reader) -> Model:
    """Reads anything that is no file and no model."""
    with as_error(source):
        if hugging_face.is_configuration(source):
            return hugging_face.read_configuration(source, example_inputs, reader)
        if hugging_face.is_module(source):
            from .hugging_face import tracing

            return tracing.read_module(source, example_inputs, reader)
        if "torch" in sys.modules:
            from . import pytorch

            if pytorch.recognises(source):
                return pytorch.read(source, example_inputs, reader)
        for adapter in (onnx, hidet, autohoot):
            if adapter.recognises(source):
                refuse_example_inputs(example_inputs)
                model: Model = adapter.read(source, reader)
                return model
    raise Error(f"cannot read a model from {_described(source)}", _advice(source))


@contextmanager
def as_error(source: Any) -> Iterator[None]:
    """Another package's object can fail in any way, and the caller expects one kind of error."""
    try:
        yield
    except (Error, Warning):
        raise
    except Exception as failure:
        raise Error(f"cannot read this {type(source).__name__}: {cause(failure)}") from failure


def _advice(source: Any) -> str:
    if isinstance(source, Builder):
        return "call its finish(), which returns the model"
    if isinstance(source, hidet_dialect.Model):
        return "load its JSON: opscope.load(json.dumps(model.export()).encode())"
    if isinstance(source, Mapping) and any(map(is_tensor, source.values())):
        return "save a state dict with torch.save and load that file, or load the module itself for its graph"
    return (
        "give a path, bytes, an ONNX proto, a PyTorch module, graph or exported program, a Hidet FlowGraph "
        "or a list of AutoHOOT nodes"
    )


def _described(source: Any) -> str:
    if isinstance(source, type):
        return f"the class {source.__name__}, only from an instance of it"
    return "an empty list" if isinstance(source, list) and not source else type(source).__name__
