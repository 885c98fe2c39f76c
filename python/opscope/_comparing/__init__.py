"""Finding where an ONNX model starts to compute something else than its module, or than another model."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

from .._errors import Error, warn
from .._loading import load
from .._model import Model
from .._running.runner import Runner, runtime
from .report import Comparison


def compare(
    reference: Any,
    onnx: Any,
    example_inputs: Any,
    *,
    tolerance: float | None = None,
    onnx_inputs: Any = None,
    providers: Sequence[Any] | None = None,
) -> Comparison:
    """Runs both, and names the first module that diverges under `["first"]`, which is `None` if they agree.

    It needs onnxruntime. A module runs several times, in the mode that it is in, and is left as it was.

    Args:
        reference: An `nn.Module`, or an ONNX model in any form that `load` takes.
        onnx: The ONNX model to hold against it, likewise, or what `torch.onnx.export` returns.
        example_inputs: What to call the module with, as for `load` but with real values; for an ONNX model, what
            `Model.run` takes.
        tolerance: The signal-to-noise ratio, in decibels, that each step must reach: by default 90, or 40 if any value
            has 16 bits.
        onnx_inputs: The inputs of `onnx`, as `Model.run` takes them, if they are not the example's tensors.
        providers: onnxruntime's execution providers; by default the CPU.
    """
    runtime()
    if tolerance is not None and not (isinstance(tolerance, (int, float)) and math.isfinite(tolerance)):
        raise Error(f"tolerance must be a finite number of decibels, not {tolerance!r}")
    if _is_module(onnx):
        raise Error("the second model must be the ONNX one", "call compare(module, onnx, example_inputs)")
    model = _model(onnx)
    if _is_module(reference):
        from . import with_module

        findings = with_module.compare(reference, model, example_inputs, onnx_inputs, tolerance, providers)
    else:
        from . import two_models

        old = Runner(_model(reference), example_inputs, providers)
        if onnx_inputs is None:
            onnx_inputs = two_models.same_inputs(old, model)
        findings = two_models.compare(old, Runner(model, onnx_inputs, providers), tolerance)
    warn(*findings.warnings)
    return Comparison._of(findings, model)


def _is_module(source: Any) -> bool:
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module)


def _model(source: Any) -> Model:
    is_program = type(source).__name__ == "ONNXProgram"
    return load(source.model_proto if is_program else source)
