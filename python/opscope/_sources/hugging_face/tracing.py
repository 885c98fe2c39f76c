"""The graph of a model of `transformers`, for which nobody need give example inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
import transformers

from ..._errors import Error, warn
from .. import pytorch
from ..failures import cause
from . import building, inputs
from .stored import StoredWeights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model


def read(settings: dict[str, Any], files: Model | None, example_inputs: Any, reader: Reader) -> Model:
    """`files` is the same model as opscope opens it by itself, with the values of the weights."""
    if int(transformers.__version__.partition(".")[0]) < 5:
        raise Error(f"opscope needs transformers 5 or later to build {settings['model_type']!r}")
    stored = StoredWeights(files) if files else None
    with pytorch.ONE_AT_A_TIME:
        module = building.module(settings, stored.dtype if stored else None)
    try:
        lenders, warnings = stored.match(module) if stored else ({}, [])
    except Exception as failure:
        lenders, warnings = {}, [f"the weights in the files cannot be matched with the module's: {cause(failure)}"]
    if settings.get("quantization_config"):
        warnings = ["the model is shown as it was before it was quantized, so its weights take more bytes"]
    model = read_module(module, example_inputs, replace(reader, lenders=lenders))
    if files and stored:
        model._name, stored.may_be_read = files._name, True
    warn(*warnings)
    return model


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
