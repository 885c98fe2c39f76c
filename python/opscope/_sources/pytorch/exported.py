"""An ExportedProgram, read from the archive that it would be saved as, with stand-ins for its weights."""

from __future__ import annotations

import copy
import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from .renaming import with_output_names
from .tensors import Loans

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model


def read(program: torch.export.ExportedProgram, reader: Reader) -> Model:
    content, loans = archive(program)
    return replace(reader, lenders=loans.lenders).read(content)


def archive(program: torch.export.ExportedProgram, output_names: Sequence[str] = ()) -> tuple[bytes, Loans]:
    """`torch.export.save` writes every weight, so this calls the serializer beneath it, on a shallow copy."""
    from torch._export.serde.serialize import serialize

    loans, twin = Loans("meta"), copy.copy(program)
    twin._state_dict = {name: loans.lend(name, value) for name, value in program.state_dict.items()}
    twin._constants = {name: loans.lend(name, value) for name, value in program.constants.items()}
    # Neither is drawn, and both may hold classes that cannot be serialized.
    twin._example_inputs, twin._module_call_graph = None, []
    serialized, content = serialize(twin), io.BytesIO()
    document = with_output_names(serialized.exported_program, output_names, loans.lenders)
    with zipfile.ZipFile(content, "w") as members:
        members.writestr("serialized_exported_program.json", document)
        members.writestr("serialized_state_dict.pt", serialized.state_dict)
        members.writestr("serialized_constants.pt", serialized.constants)
    return content.getvalue(), loans
