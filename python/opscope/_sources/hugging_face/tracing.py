"""The graph of a model of `transformers`, for which nobody need give example inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
import transformers

from ..._errors import Error, warn
from .. import pytorch
from ..failures import cause
from ..pytorch.tensors import refusal
from . import building, inputs
from .stored import StoredWeights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model
    from ..lending import Lender

# A module that looks at its tensors' values is run with random weights, if they take no more than 2 GB.
_MOST_RANDOM_PARAMETERS = 500_000_000


def read(settings: dict[str, Any], files: Model | None, example_inputs: Any, reader: Reader) -> Model:
    """`files` is the same model as opscope opens it by itself, with the values of the weights."""
    if int(transformers.__version__.partition(".")[0]) < 5:
        raise Error(f"opscope needs transformers 5 or later to build {settings['model_type']!r}")
    stored = StoredWeights(files) if files else None
    module = _built(settings, stored, "meta")
    lenders, warnings = _lenders(module, stored)
    if settings.get("quantization_config"):
        warnings = ["the model is shown as it was before it was quantized, so its weights take more bytes"]
    reader = replace(reader, lenders=lenders)
    try:
        model = read_module(module, example_inputs, reader)
    except Error as error:
        if "meta tensor" not in error.message or module.num_parameters() > _MOST_RANDOM_PARAMETERS:
            raise
        with torch.no_grad():
            model = read_module(_built(settings, stored, "cpu"), example_inputs, reader)
    if files and stored:
        model._name, stored.may_be_read = files._name, True
    warn(*warnings)
    return model


def _built(settings: dict[str, Any], stored: StoredWeights | None, device: str) -> Any:
    with pytorch.ONE_AT_A_TIME:
        return building.module(settings, stored.dtype if stored else None, device)


def _lenders(module: Any, stored: StoredWeights | None) -> tuple[dict[str, Lender], list[str]]:
    """One for every weight, so that no random value is ever shown. Also gives warnings."""
    none = dict.fromkeys(module.state_dict(), refusal("only the configuration was read"))
    try:
        return stored.match(module) if stored else (none, [])
    except Exception as failure:
        return none, [f"the weights in the files cannot be matched with the module's: {cause(failure)}"]


def read_module(module: Any, example_inputs: Any, reader: Reader) -> Model:
    if example_inputs is not None:
        return pytorch.read(module, example_inputs, reader)
    attempts = inputs.attempts(module, reader.dims or {}, reader.input_shapes or {})
    reader, errors = replace(reader, dims=None, input_shapes=None), []
    for keywords in attempts:
        try:
            model = pytorch.read(module, keywords, reader)
        except Error as error:
            errors.append(error)
            continue
        if left_out := sorted(attempts[0].keys() - keywords.keys()):
            warn(f"only the path of the text is shown, since {type(module).__name__} fails on made-up {left_out[0]}")
        return model
    shapes = ", ".join(f"{name} {list(value.shape)}" for name, value in attempts[0].items() if torch.is_tensor(value))
    raise Error(
        errors[0].message,
        f"it was given {shapes}; set others with input_shapes=, or load the module with its weights and real inputs",
    ) from errors[0]
