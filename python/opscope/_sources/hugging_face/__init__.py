"""The architectures of `transformers` that opscope has no description of. They are built without weights, and exported.

This imports `transformers` only once there is such a configuration to build.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ... import _native
from ..._errors import Error, refuse_example_inputs, warn

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model
    from ..._options import StrPath


def is_configuration(source: Any) -> bool:
    return _is_instance(source, "transformers.configuration_utils", "PretrainedConfig")


def is_module(source: Any) -> bool:
    return _is_instance(source, "transformers.modeling_utils", "PreTrainedModel")


def _is_instance(source: Any, module: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def read_configuration(configuration: Any, example_inputs: Any, reader: Reader) -> Model:
    text = configuration.to_json_string(use_diff=False).encode()
    return _read(lambda it: it.read(text), lambda: text, example_inputs, reader)


def open_path(path: StrPath, example_inputs: Any, reader: Reader) -> Model:
    """Opens any path. Only a folder or a `config.json` that opscope cannot wire itself goes on to `transformers`."""
    name = os.fsdecode(path)
    return _read(lambda it: it.open(name), lambda: _native.Model.configuration(name), example_inputs, reader)


def _read(
    natively: Callable[[Reader], Model], configuration: Callable[[], bytes | None], example_inputs: Any, reader: Reader
) -> Model:
    outcome = _attempt(lambda: natively(reader))
    is_sized = bool(reader.dims or reader.input_shapes)
    can_build = all(name in sys.modules or importlib.util.find_spec(name) for name in ("transformers", "torch"))
    stored = outcome
    if isinstance(outcome, Error) and is_sized and can_build:
        # Mere weights have no dimensions to set.
        stored = _attempt(lambda: natively(replace(reader, dims=None, input_shapes=None)))
    is_wired = not isinstance(stored, Error) and stored._inner.has_graph()
    settings = _settings(configuration) if can_build and (not is_wired or example_inputs is not None) else None
    if settings is None:
        refuse_example_inputs(example_inputs)
        if isinstance(outcome, Error):
            raise outcome
        return outcome

    from . import tracing

    weights = None if isinstance(stored, Error) or not stored._inner.size()[1] else stored
    try:
        return tracing.read(settings, weights, example_inputs, reader)
    except Error as error:
        if weights is None or is_sized or example_inputs is not None:
            raise
        warn(f"{error.message}; only its weights are shown" + (f" ({error.hint})" if error.hint else ""))
        return weights


def _attempt(read: Callable[[], Model]) -> Model | Error:
    try:
        return read()
    except Error as error:
        return error


def _settings(configuration: Callable[[], bytes | None]) -> dict[str, Any] | None:
    """What a configuration of `transformers` says, if there is one."""
    try:
        settings = json.loads(configuration() or b"null")
    except (ValueError, RecursionError):
        return None
    if not isinstance(settings, dict):
        return None
    if "pretrained_cfg" in settings:
        settings = {"model_type": "timm_wrapper", "architectures": ["TimmWrapperForImageClassification"], **settings}
    return settings if isinstance(settings.get("model_type"), str) else None
