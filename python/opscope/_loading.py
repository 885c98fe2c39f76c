"""Opening a model."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import Error, warn
from ._model import Model
from ._options import StrPath


@dataclass(frozen=True)
class Reader:
    """The settings of `load`, and the three ways in which a source becomes a model."""

    dims: Mapping[str, int] | None = None
    input_shapes: Mapping[str, Sequence[int]] | None = None
    method: str | None = None
    data_folder: StrPath | None = None

    def open(self, path: StrPath) -> Model:
        return Model._wrap(_native.Model.open(os.fsdecode(path), vars(self)), os.path.basename(os.fsdecode(path)))

    def read(self, content: bytes, name: str = "") -> Model:
        return Model._wrap(_native.Model.read(content, vars(self)), name)

    def resize(self, model: Model) -> Model:
        """For a model that was built, or opened before."""
        if not self.dims and not self.input_shapes:
            return model
        return Model._wrap(model._inner.resize(vars(self)), model._name)


def load(
    source: Any,
    example_inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    method: str | None = None,
    data_folder: StrPath | None = None,
) -> Model:
    """Opens a model. A broken one opens too, and issues an `opscope.Warning` for each fault.

    Args:
        source: A path, the bytes of a file, a file open for reading bytes, a `Model`, or a live object: an ONNX
            `ModelProto`, `GraphProto` or `FunctionProto`, an `nn.Module`, a `ScriptModule`, a `torch.Graph`, an
            `ExportedProgram`, a Hidet `FlowGraph` or a list of AutoHOOT nodes.
        example_inputs: What to call an `nn.Module` with.
        dims: Lengths for symbolic dimensions, such as `{"batch": 1}`.
        input_shapes: Whole shapes for inputs, such as `{"image": (1, 3, 224, 224)}`.
        method: The method of a TorchScript module to read instead of `forward`.
        data_folder: Where external weight files are, if not beside the model.
    """
    model = _read(source, example_inputs, Reader(dims, input_shapes, method, data_folder))
    if model is not source:
        warn(*model.warnings)
    return model


def _read(source: Any, example_inputs: Any, reader: Reader) -> Model:
    if not isinstance(source, (str, os.PathLike, bytes, bytearray, memoryview, io.IOBase, Model)):
        raise Error(f"cannot read a model from {type(source).__name__}", "give a path or the bytes of a file")
    if example_inputs is not None:
        raise Error("example_inputs are only for a live PyTorch module", "set sizes with dims= or input_shapes=")
    if isinstance(source, Model):
        return reader.resize(source)
    if isinstance(source, (str, os.PathLike)):
        return reader.open(source)
    if isinstance(source, io.TextIOBase):
        raise Error("the file is open as text", "open it with mode 'rb', or give its path")
    return reader.read(source.read() if isinstance(source, io.IOBase) else bytes(source))
