"""Comparing two ONNX models.

Each step of the reference is run again on the other model's values, so that the error that is left is the step's own.
"""

from __future__ import annotations

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import Error
from .._model import Model
from .._running.dataflow import Dataflow, Node
from .._running.runner import Runner
from .distance import Distance, measure, usual_tolerance
from .report import Finding, Findings, Status, listed
from .store import Store

# From the reference's values to the other model's.
Pairs = dict[str, str]


def same_inputs(old: Runner, model: Model) -> Any:
    """By name, or else by position."""
    return old.feeds if set(Dataflow(model._inner).inputs) <= old.feeds.keys() else tuple(old.feeds.values())


def compare(old: Runner, new: Runner, tolerance: float | None) -> Findings:
    if tolerance is None:
        tolerance = usual_tolerance(value.dtype for runner in (old, new) for value in runner.flow.values.values())
    pairs, ends = _pair(old.flow, new.flow), _pair_outputs(old.flow, new.flow)
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        store = Store(folder, new.values(set(pairs.values())))
        totals = {
            name: measure(array, store[pairs[name]])
            for name, array in old.values(pairs)
            if store.shapes.get(pairs[name]) == getattr(array, "shape", None) and pairs[name] in store.shapes
        }
        _drop_false_pairs(old.flow, totals, store.floats, pairs, ends, tolerance)
        steps = _steps(old.flow, totals)
        owns = dict(_own_distances(old, steps, pairs, store))
    if not totals and not ends:
        raise Error("the two models have no value or output in common")

    findings = Findings(tolerance, [], {new: totals[old] for old, new in ends.items() if old in totals}, [])
    has_started = False
    for node, (sources, between) in steps.items():
        for name in (name for name in node.outputs if name in totals):
            is_spoilt = any(totals[source].not_finite for source in sources if source in totals)
            status: Status = "carried" if has_started and totals[name].score < tolerance else "agrees"
            if owns[name].score < tolerance and not is_spoilt:
                status, has_started = "starts", True
            modules = list(dict.fromkeys(inner.module for inner in [node, *between]))
            made_in = _maker(new.flow, pairs[name]).module
            module = made_in if made_in in modules else node.module
            others = [other for other in modules if other and other != module and status == "starts"]
            findings.values.append(Finding(pairs[name], module, status, totals[name], owns[name], others))
    misshapen = [name for name in ends if name not in totals and name in pairs and old.flow.values[name].is_array]
    findings.values += [Finding(ends[name], "", "starts", None, None) for name in misshapen]
    paired = {module for node in steps for module in _modules_around(node)}
    findings.unpaired = [it for it in dict.fromkeys(node.module for node in old.flow.nodes) if it and it not in paired]
    alone = [name for name in old.flow.outputs if name not in ends]
    if alone := alone + [name for name in new.flow.outputs if name not in ends.values()]:
        findings.warnings.append(f"only one of the models has the outputs {listed(alone)}")
    return findings


def _pair(old: Dataflow, new: Dataflow) -> Pairs:
    """By the order of the outputs, by names, and by what modules give, in that order of trust."""
    pairs = _pair_outputs(old, new)
    taken = set(pairs.values())
    for name, other in itertools.chain(_by_name(old, new).items(), _by_module(old, new)):
        if name not in pairs and other not in taken and old.values[name].can_be_input and new.values[other].is_array:
            pairs[name] = other
            taken.add(other)
    return {name: other for name, other in pairs.items() if name in old.producers and other in new.producers}


def _pair_outputs(old: Dataflow, new: Dataflow) -> Pairs:
    pairs = {name: name for name in old.outputs if name in new.outputs}
    rest = [[name for name in flow.outputs if name not in pairs] for flow in (old, new)]
    return pairs | (dict(zip(*rest)) if len(rest[0]) == len(rest[1]) else {})


def _by_name(old: Dataflow, new: Dataflow) -> Pairs:
    pairs = {name: _as_read(new, name, old) for name in old.producers if name in new.producers}
    for name, other in pairs.items():
        scopes = {old.producers[name].scope, new.producers[name].scope}
        # An exporter that numbers its values has shifted their names.
        if name == other and len(scopes) > 1 and None not in scopes:
            return {}
    return pairs


def _by_module(old: Dataflow, new: Dataflow) -> Iterator[tuple[str, str]]:
    before, after = (flow.boundaries(_modules_around) for flow in (old, new))
    for module in (module for module in before if module in after):
        ends = [
            [name for name in boundary[module].outputs if (flow.values[name].dtype or "").startswith("float")]
            for flow, boundary in ((old, before), (new, after))
        ]
        if len(ends[0]) == len(ends[1]):
            yield from ((name, _as_read(new, other, old)) for name, other in zip(*ends))


def _modules_around(node: Node) -> Iterator[str]:
    return itertools.accumulate(filter(None, node.module.split(".")), "{}.{}".format)


def _as_read(flow: Dataflow, name: str, reference: Dataflow) -> str:
    """The value after quantizing and dequantizing, if only that is read. It may stand for an activation too."""
    value = name
    for _ in ("quantize", "dequantize"):
        readers = flow.readers[value]
        if not readers or not all(it.quantizes and it.outputs[0] not in reference.values for it in readers):
            return name
        value = readers[0].outputs[0]
    return value


def _maker(flow: Dataflow, name: str) -> Node:
    node = flow.producers[name]
    while node.quantizes and node.inputs[0] in flow.producers:
        node = flow.producers[node.inputs[0]]
    return node


def _drop_false_pairs(
    flow: Dataflow, totals: dict[str, Distance], floats: set[str], pairs: Pairs, ends: Pairs, tolerance: float
) -> None:
    """A value may have a namesake in another layout, which what follows gives away."""
    witnesses = {name for name in totals if pairs[name] in floats}
    for name in reversed([name for name in totals if totals[name].score < tolerance and name not in ends]):
        later = flow.nearest_after(name, witnesses)
        if later and all(totals[name].is_refuted_by(totals[other], tolerance) for other in later):
            witnesses.discard(name)
            del totals[name]


def _steps(flow: Dataflow, totals: dict[str, Distance]) -> dict[Node, tuple[set[str], list[Node]]]:
    """Each node with paired results, the paired values or inputs that it is computed from, and the nodes between."""

    def is_whole(node: Node) -> bool:
        return all(name in totals and flow.values[name].can_be_input for name in node.outputs if flow.readers[name])

    steps = {}
    for node in (node for node in flow.nodes if any(name in totals for name in node.outputs)):
        sources, between, waiting = set(), {}, list(node.inputs)
        while waiting:
            producer = flow.producers.get(name := waiting.pop())
            if producer is None or is_whole(producer):
                sources.add(name)
            elif producer not in between:
                between[producer] = True
                waiting += producer.inputs
        steps[node] = (sources, list(between))
    return steps


def _own_distances(
    old: Runner, steps: dict[Node, tuple[set[str], list[Node]]], pairs: Pairs, store: Store
) -> Iterator[tuple[str, Distance]]:
    """A value cannot be both given and computed in one run, so steps that follow each other go into different ones."""
    flow, turns = old.flow, dict[Node, int]()
    for stage in old.stages():
        batches = defaultdict(list)
        for node in (node for node in stage if node in steps):
            taken = {turns.get(flow.producers[source]) for source in steps[node][0] if source in flow.producers}
            turns[node] = next(turn for turn in itertools.count() if turn not in taken)
            batches[turns[node]].append(node)
        for nodes in batches.values():
            sources = sorted({source for node in nodes for source in steps[node][0]})
            with np.errstate(over="ignore", invalid="ignore"):
                given = {
                    name: old.feeds[name] if name in old.feeds else store[pairs[name]].astype(flow.values[name].dtype)
                    for name in sources
                }
            results = [name for node in nodes for name in node.outputs if pairs.get(name) in store.shapes]
            for name, array in old.compute(given, results).items():
                other = store[pairs[name]]
                # A length may depend on the data.
                yield name, measure(array, other) if array.size == other.size else Distance(0, 0, 0, False)
