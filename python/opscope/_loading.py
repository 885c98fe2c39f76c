"""Opening a model."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error, refuse_example_inputs, warn
from ._model import Model
from ._options import StrPath

if TYPE_CHECKING:
    from ._sources.lending import Lender
    from .build import Builder


@dataclass(frozen=True)
class Reader:
    """The settings of `load`, and the ways in which a source becomes a model."""

    dims: Mapping[str, int] | None = None
    input_shapes: Mapping[str, Sequence[int]] | None = None
    entry: str | None = None
    data_folder: StrPath | None = None
    lenders: Mapping[str, Lender] | None = None

    def open(self, path: StrPath) -> Model:
        return Model._wrap(_native.Model.open(os.fsdecode(path), vars(self)), os.path.basename(os.fsdecode(path)))

    def read(self, content: bytes, name: str = "") -> Model:
        return Model._wrap(_native.Model.read(content, vars(self)), name)

    def finish(self, builder: Builder) -> Model:
        return self.resize(Model._wrap(builder._inner.finish()))

    def resize(self, model: Model) -> Model:
        """For a model that was built, or opened before."""
        if not self.dims and not self.input_shapes and not self.lenders:
            return model
        return Model._wrap(model._inner.resize(vars(self)), model._name)._keeping(model._folder)


def load(
    source: Any,
    example_inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    entry: str | None = None,
    method: str | None = None,
    data_folder: StrPath | None = None,
) -> Model:
    """Opens a model. A broken one opens too, and issues an `opscope.Warning` for each fault.

    Args:
        source: A path, an address such as `"hf://ORG/NAME"` or `"https://…"`, the bytes of a file, a file open for
            reading bytes, a `Model`, or a live object: an ONNX `ModelProto`, `GraphProto` or `FunctionProto`, an
            `nn.Module`, a `ScriptModule`, a `torch.Graph`, an `ExportedProgram`, a configuration of `transformers`,
            a Hidet `FlowGraph` or a list of AutoHOOT nodes. With `transformers` installed, a Hugging Face folder of
            any of its architectures gets a graph.
        example_inputs: What to call an `nn.Module` with: a tensor, a tuple of arguments or a dict of keywords. A shape
            may stand for a tensor. For a `ScriptModule` they give the types of its inputs.
        dims: Lengths for symbolic dimensions, such as `{"batch": 1}`.
        input_shapes: Whole shapes for inputs, such as `{"image": (1, 3, 224, 224)}`.
        entry: The signature, function or method to read instead of the usual one. `info()["entries"]` lists them.
        method: The same as `entry`.
        data_folder: Where external weight files are, if not beside the model.
    """
    model = _read(source, example_inputs, Reader(dims, input_shapes, _entry(entry, method), data_folder))
    if model is not source:
        warn(*model.warnings)
    return model


def _entry(entry: str | None, method: str | None) -> str | None:
    for keyword, name in (("entry", entry), ("method", method)):
        if not isinstance(name, (str, type(None))):
            raise Error(f"{keyword} must be a string, not {name!r}")
    if entry is not None and method is not None:
        raise Error("entry and method are the same setting", "give only entry")
    return method if entry is None else entry


def _read(source: Any, example_inputs: Any, reader: Reader) -> Model:
    if isinstance(source, (str, os.PathLike)):
        from ._sources import hugging_face

        return hugging_face.open_path(source, example_inputs, reader)
    if not isinstance(source, (bytes, bytearray, memoryview, io.IOBase, Model)):
        from . import _sources

        return _sources.load(source, example_inputs, reader)
    refuse_example_inputs(example_inputs)
    if isinstance(source, Model):
        if reader.entry is not None or reader.data_folder is not None:
            warn("entry and data_folder change nothing in a model that is already read; load its file again")
        return reader.resize(source)
    if isinstance(source, io.TextIOBase):
        raise Error("the file is open as text", "open it with mode 'rb', or give its path")
    return reader.read(source.read() if isinstance(source, io.IOBase) else bytes(source))
