"""A lowered model."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error
from ._model import Document, Model, counted, document
from ._notebook import Displayed
from ._options import StrPath

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Program(Displayed):
    """A model as a sequence of simple steps, from `Model.lower`. A notebook displays its picture."""

    __module__ = "opscope"
    _inner: _native.Program

    def __init__(self, *_: object) -> None:
        raise Error("a Program is not made directly", "use Model.lower()")

    @classmethod
    def _wrap(cls, native: _native.Program) -> Program:
        program = object.__new__(cls)
        program._inner = native
        return program

    def __repr__(self) -> str:
        graph = self.graph()
        return f"<opscope.Program: {counted(len(graph['nodes']), 'node')}, {counted(len(graph['weights']), 'weight')}>"

    def _draw(self) -> str:
        return self.model.export(flat=True)

    @cached_property
    def model(self) -> Model:
        """The program as a model, to draw or summarise. Its names are the program's ids."""
        return Model._wrap(self._inner.model())

    def graph(self) -> Document:
        """The inputs, weights, nodes and outputs: the dict of `graph.json`."""
        return document(self._inner.document())

    def weight(self, id: str) -> NDArray[Any]:
        """The values of the weight with this id. It needs NumPy."""
        return self.model.weight(id)

    def weight_bytes(self, id: str) -> bytes:
        """The content of that weight's file: its elements, little-endian and row-major."""
        return self._inner.weight(id)

    def save(self, folder: StrPath) -> None:
        """Writes `graph.json`, `graph.svg` and a file for each weight, all or none."""
        self._inner.save(folder)
