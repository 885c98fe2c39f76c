"""Running an ONNX model through onnxruntime, which is imported only here, and only when a run is asked for."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from .._errors import Error
from .._options import Names
from .runner import Arrays, Runner, execute, runtime

if TYPE_CHECKING:
    from .._model import Model


def run(model: Model, inputs: Any, tap: Names, providers: Sequence[Any] | None) -> Arrays:
    runner = Runner(model, inputs, providers)
    flow, wanted = runner.flow, set(runner.flow.outputs)
    computed = [value for node in flow.nodes for value in node.outputs if flow.values[value].is_array]
    for pattern in [tap] if isinstance(tap, str) else tap:
        # Brackets are common in names, and no wildcard.
        literal = pattern.replace("[", "[[]")
        names = ((value, flow.producers[value].name, flow.producers[value].module) for value in computed)
        found = [each[0] for each in names if any(fnmatchcase(name, literal) for name in each)]
        if not found and pattern != "*":
            raise Error(f"no value, node or module matches {pattern!r}", "nodes() lists the names")
        wanted.update(found)
    return {**runner.feeds, **dict(runner.values(wanted))}


def profile(model: Model, inputs: Any, runs: int, optimize: bool, providers: Sequence[Any] | None) -> dict[str, Any]:
    if runs < 1:
        raise Error(f"runs must be a whole number, 1 or more, not {runs}")
    runner, options = Runner(model, inputs, providers), runtime().SessionOptions()
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        path = os.path.join(folder, "model.onnx")
        runner.native.export(path, {"format": "onnx"})
        options.enable_profiling, options.profile_file_prefix = True, os.path.join(folder, "profile")
        session = runner.session(path, options, optimize=optimize)
        # The first run is only a warm-up, which readers of the profile leave out.
        for _ in range(1 + runs):
            execute(session, runner.feeds)
        with open(session.end_profiling(), encoding="utf-8") as file:
            return {"traceEvents": json.load(file)}
