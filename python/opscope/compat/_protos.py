"""Opening what the ONNX tools are given."""

from __future__ import annotations

import warnings
from typing import Any

from .._errors import Warning
from .._loading import load
from .._model import Model


def load_proto(proto: Any) -> Model:
    """These tools take bare graphs, so here it is no fault that one names no opset."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* no opset", Warning)
        return load(proto)
