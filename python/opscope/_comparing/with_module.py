"""Comparing a PyTorch module with its export."""

from __future__ import annotations

import inspect
import itertools
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from .._arrays import as_array
from .._errors import Error
from .._model import Model
from .._running.dataflow import Dataflow
from .._running.runner import Runner
from .._sources import pytorch
from .._sources.failures import cause
from .._sources.pytorch import calls
from . import candidates
from .distance import Distance, measure, usual_tolerance
from .report import Finding, Findings, Status, listed
from .search import MOST_RUNS, Search
from .store import Store
from .watching import Place, Sighting, Visitor, survey, watch

# Rounding alone seldom leaves outputs this many decibels below the tolerance.
_USUAL_GROWTH = 30


def compare(
    module: torch.nn.Module,
    model: Model,
    example_inputs: Any,
    onnx_inputs: Any,
    tolerance: float | None,
    providers: Sequence[Any] | None,
) -> Findings:
    module, call = pytorch.unwrapped(module), calls.arguments(example_inputs)
    if any(torch.nn.parameter.is_lazy(weight) or weight.is_meta for weight in module.parameters()):
        raise Error(f"{type(module).__name__} has weights without values", "load or initialize them first")
    with pytorch.ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        try:
            sightings = survey(module, call)
        except Exception as failure:
            place = calls.failing_part(module, failure) or "fails"
            hint = f"{calls.advice(module, example_inputs)}; a shape does not stand for a tensor here"
            raise Error(f"{type(module).__name__} {place}: {cause(failure)}", hint) from failure
        inputs = _inputs(module, call, Dataflow(model._inner)) if onnx_inputs is None else onnx_inputs
        runner = Runner(model, inputs, providers)
        flow, run = runner.flow, partial(watch, module, call)
        if tolerance is None:
            tolerance = usual_tolerance(each.dtype for each in [*sightings, *flow.values.values()])  # type: ignore[attr-defined]
        wanted = {name for name, value in flow.values.items() if value.is_array}
        store = Store(folder, itertools.chain(runner.feeds.items(), runner.values(wanted)))
        search = Search(run, sightings, candidates.find(module, sightings, flow, store.shapes), flow, store, tolerance)
        pairs = _pairs(sightings, search)
        findings = _findings(sightings, search, pairs, _totals(run, pairs, store), tolerance)
    _add_outputs(findings, flow)
    if any(part.training and _minds_training(part) for part in module.modules()):
        findings.warnings.append("the module is in training mode, which an export is not as a rule; call eval() first")
    if not search.is_complete and not (search.origins and search.origins[-1].own.not_finite):
        findings.warnings.append(f"the search ended after {MOST_RUNS} runs, so more differences may start further on")
    return findings


def _minds_training(part: torch.nn.Module) -> bool:
    is_dropout = isinstance(part, torch.nn.modules.dropout._DropoutNd)
    return part.p > 0 if is_dropout else isinstance(part, torch.nn.modules.batchnorm._BatchNorm)


def _inputs(module: torch.nn.Module, call: calls.Arguments, flow: Dataflow) -> Any:
    """The example's tensors by name, or else in the order of the parameters of `forward`."""
    order = {name: index for index, name in enumerate(inspect.signature(module.forward).parameters)}
    keywords = dict(sorted(call[1].items(), key=lambda item: order.get(item[0], len(order))))
    tensors = dict(calls.named_tensors(module, (call[0], keywords)))
    if set(flow.inputs) <= tensors.keys():
        return tensors
    if len(flow.inputs) != len(tensors):
        raise Error(
            f"the export takes {listed(flow.inputs)}, but the example has {listed(list(tensors)) or 'no tensor'}",
            "give the export's inputs by name with onnx_inputs=",
        )
    return tuple(tensors.values())


def _pairs(sightings: Sequence[Sighting], search: Search) -> dict[Place, str]:
    """The value of each output, and of each origin."""
    of_origins = {origin.place: origin.value for origin in search.origins}
    pinned = {it.tensor: of_origins[it.place] for it in sightings if it.place in of_origins}
    unexamined = dict(search.suspects())
    pairs = {
        it.place: search.trial.matches.get(it.place) or pinned.get(it.tensor) or unexamined.get(it.place)
        for it in sightings
        if it.place.is_output
    }
    return {place: value for place, value in pairs.items() if value} | of_origins


def _totals(run: Callable[[Visitor], None], pairs: dict[Place, str], store: Store) -> dict[Place, Distance]:
    """The distances when the module is left alone."""
    totals = {}

    def visit(place: Place, _: object, tensor: torch.Tensor) -> None:
        if place in pairs and (value := store[pairs[place]]).size == tensor.numel():
            totals[place] = measure(as_array(tensor, "a tensor of the module"), value)

    run(visit)
    return totals


def _findings(
    sightings: Sequence[Sighting],
    search: Search,
    pairs: dict[Place, str],
    totals: dict[Place, Distance],
    tolerance: float,
) -> Findings:
    origins, trial = {origin.value: origin for origin in search.origins}, search.trial
    blamed = {(origin.module, origin.value) for origin in search.origins}
    rows, has_started = [], False
    for place in (sighting.place for sighting in sightings if sighting.place in pairs):
        value, total = pairs[place], totals.get(place)
        # An origin is listed where its tensor first appears, which may be before the place that was pinned.
        origin = origins.get(value)
        if origin and (place == origin.place or place not in trial.matches):
            has_started = True
            del origins[value]
            rows.append(Finding(value, origin.module, "starts", total, origin.own, origin.alternatives))
        if place.is_output and (place.module, value) not in blamed and total:
            is_pinned = place in trial.pins or (origin and origin.value not in origins)
            own = trial.distances[place][value] if trial.matches.get(place) == value and not is_pinned else None
            is_close = total.score >= tolerance or (own and not has_started)
            status: Status = "agrees" if is_close else "carried" if own or is_pinned else "differs"
            rows.append(Finding(value, place.module, status, total, own))
    paired = {place.module for place in pairs if place.is_output}
    unpaired = [it for it in dict.fromkeys(sighting.place.module for sighting in sightings) if it and it not in paired]
    return Findings(tolerance, rows, {}, unpaired)


def _add_outputs(findings: Findings, flow: Dataflow) -> None:
    totals = {row.name: row.total for row in findings.values if row.total}
    findings.outputs = {name: totals[name] for name in flow.outputs if name in totals}
    has_started = any(row.status == "starts" for row in findings.values)
    if not findings.outputs and flow.outputs:
        findings.values.append(Finding(flow.outputs[0], "", "starts", None, None))
    elif alone := [name for name in flow.outputs if name not in totals]:
        findings.warnings.append(f"nothing that the module returns matches the outputs {listed(alone)}")
    worst = min(findings.outputs.values(), key=lambda distance: distance.score, default=None)
    if worst and worst.score < findings.tolerance - _USUAL_GROWTH and not has_started:
        findings.warnings.append(f"no step was found to differ, and yet the outputs do: {worst}")
