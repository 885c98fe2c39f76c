"""Computing a model's values in stages, so that neither they nor its weights are all in memory at once."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .._arrays import as_array, numpy
from .._errors import Error
from .._sources.failures import cause
from .dataflow import Dataflow, Node

if TYPE_CHECKING:
    from .._model import Model

Arrays = dict[str, Any]

# A stage ends once its results and weights take this much.
STAGE_BYTES = 256 << 20
_ONLY_FATAL_LOGS = 4


def runtime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise Error("running a model needs onnxruntime", "pip install onnxruntime") from error
    module: ModuleType = onnxruntime
    return module


class Runner:
    """A model with its inputs."""

    def __init__(self, model: Model, inputs: Any, providers: Sequence[Any] | None) -> None:
        runtime()
        # Sizes that were set for looking at the model do not bind a run.
        self.native = model._inner.resize({})
        self.flow = Dataflow(self.native)
        self.feeds = _feeds(self.flow, inputs)
        self._providers = providers or ["CPUExecutionProvider"]

    def values(self, wanted: Collection[str]) -> Iterator[tuple[str, Any]]:
        """The wanted results in the order of execution."""
        flow, held = self.flow, dict(self.feeds)
        constant = [name for name in flow.outputs if name in wanted and name not in flow.producers and name not in held]
        stages = self.stages()
        last_reads = {value: index for index, stage in enumerate(stages) for node in stage for value in node.inputs}
        for index, stage in enumerate(stages):
            results = [value for node in stage for value in node.outputs]
            results = [value for value in results if value in wanted or last_reads.get(value, 0) > index]
            given = {value: held[value] for node in stage for value in node.inputs if value in held}
            computed = self.compute(given, results)
            yield from ((name, array) for name, array in computed.items() if name in wanted)
            held = {name: array for name, array in (held | computed).items() if last_reads.get(name, 0) > index}
            del given, computed
        yield from self.compute({}, constant).items()

    def stages(self) -> list[list[Node]]:
        """The nodes in runs, between which only values pass that can be inputs."""
        flow, sized = self.flow, self._sized()
        stages: list[list[Node]] = [[]]
        size = typical = 0
        unfit: set[Node] = set()
        for node in flow.nodes:
            if size >= STAGE_BYTES and not unfit:
                stages.append([])
                size = 0
            stages[-1].append(node)
            unfit.discard(node)
            unfit.update(*(flow.readers[value] for value in node.outputs if not flow.values[value].can_be_input))
            known = [sized.values[value].bytes for value in node.outputs]
            typical = max([typical, *filter(None, known)])
            size += node.weight_bytes + sum(typical if each is None else each for each in known)
        return stages

    def _sized(self) -> Dataflow:
        shapes = {name: array.shape for name, array in self.feeds.items() if hasattr(array, "shape")}
        try:
            return Dataflow(self.native.resize({"input_shapes": shapes}))
        except Error:
            # The runtime is the judge of whether the inputs fit.
            return self.flow

    def compute(self, given: Mapping[str, Any], results: Sequence[str]) -> Arrays:
        """Runs the part of the model that lies between these values."""
        if not results:
            return {}
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            path, options = os.path.join(folder, "part.onnx"), runtime().SessionOptions()
            self.native.extract(path, {"inputs": list(given), "outputs": results})
            options.enable_cpu_mem_arena = False
            return execute(self.session(path, options, optimize=False), given)

    def session(self, path: str, options: Any, *, optimize: bool) -> Any:
        options.log_severity_level = _ONLY_FATAL_LOGS
        if not optimize:
            options.graph_optimization_level = runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            return runtime().InferenceSession(path, options, providers=self._providers)
        except Exception as failure:
            reason = cause(failure).replace(path, "its copy")
            raise Error(f"onnxruntime cannot load the model: {reason}", "check() may find the fault") from failure


def execute(session: Any, feeds: Mapping[str, Any]) -> Arrays:
    try:
        arrays = session.run(None, dict(feeds))
    except Exception as failure:
        raise Error(f"onnxruntime cannot run the model on these inputs: {cause(failure)}") from failure
    return {output.name: array for output, array in zip(session.get_outputs(), arrays)}


def _feeds(flow: Dataflow, inputs: Any) -> Arrays:
    """An array of the right type for each input."""
    takes = f"the model takes {', '.join(flow.inputs) or 'no inputs'}"
    if isinstance(inputs, (str, os.PathLike)):
        inputs = _saved(inputs)
    if not isinstance(inputs, Mapping):
        ordered = inputs if isinstance(inputs, (tuple, list)) else [inputs]
        if len(ordered) != len(flow.inputs):
            raise Error(f"{takes}, and got {len(ordered)}", "give one array for each, in a tuple or a dict by name")
        inputs = dict(zip(flow.inputs, ordered))
    if missing := [name for name in flow.inputs if name not in inputs]:
        raise Error(f"the inputs lack {', '.join(missing)}", takes)
    feeds = {name: inputs[name] for name in flow.inputs}
    for name in (name for name in feeds if flow.values[name].is_tensor):
        array, dtype = as_array(feeds[name], f"the input {name!r}"), flow.values[name].dtype
        if flow.values[name].can_be_input and not numpy().can_cast(array.dtype, dtype, "same_kind"):
            raise Error(f"the input {name!r} must be {dtype}, not {array.dtype}")
        feeds[name] = array.astype(dtype if flow.values[name].can_be_input else array.dtype, order="C")
    return feeds


def _saved(path: Any) -> Any:
    try:
        content = numpy().load(path)
        if not isinstance(content, Mapping):
            return content
        with content as archive:  # type: ignore[attr-defined]
            return dict(archive)
    except Exception as failure:
        raise Error(f"cannot read the inputs in {os.fsdecode(path)}: {cause(failure)}") from failure
