"""The values of an export that should be each module's inputs and outputs, going by where its operators are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch

from .._running.dataflow import Boundary, Dataflow, Node
from .watching import Place, Sighting

Path = tuple[str, ...]

# What was exported may be a wrapper around the module, or a part of it, this many levels away.
_MOST_WRAPPERS = 2
_LATER_CALL = re.compile(r"_\d+$")


def find(
    module: torch.nn.Module, sightings: Sequence[Sighting], flow: Dataflow, shapes: Mapping[str, tuple[int, ...]]
) -> dict[Place, list[str]]:
    of_sightings, of_nodes = _paths(module, sightings, flow)
    boundaries = flow.boundaries(lambda node: _prefixes(of_nodes[node]))
    calls: dict[tuple[Path, bool, tuple[int, ...]], dict[tuple[str, int], list[Place]]] = defaultdict(dict)
    for sighting, path in zip(sightings, of_sightings):
        place = sighting.place
        calls[path, place.is_output, sighting.shape].setdefault((place.module, place.call), []).append(place)
    found = {}
    for (path, is_output, shape), places in calls.items():
        boundary = boundaries.get(path, Boundary())
        values = [name for name in (boundary.outputs if is_output else boundary.inputs) if shapes.get(name) == shape]
        # Unless each call has as many, nothing tells which are whose.
        each, rest = divmod(len(values), len(places))
        for index, of_call in enumerate([] if rest else places.values()):
            found.update(dict.fromkeys(of_call, values[index * each : (index + 1) * each]))
    for result in (sighting for sighting in sightings if not sighting.place.module):
        found[result.place] = [name for name in flow.outputs if shapes.get(name) == result.shape]
    return found


def _paths(
    module: torch.nn.Module, sightings: Sequence[Sighting], flow: Dataflow
) -> tuple[list[Path], dict[Node, Path]]:
    """The module of each sighting and of each node, spelled alike."""
    has_scopes = any(node.scope for node in flow.nodes)
    is_traced = not has_scopes and any(node.name.startswith("/") for node in flow.nodes)
    if is_traced:
        called = [tuple(map(_last_name, (*it.callers, it.place.module)))[1:] for it in sightings]
        exported = {node: tuple(node.name.split("/")[1:-1]) for node in flow.nodes}
    else:
        called = [_split(sighting.place.module) for sighting in sightings]
        exported = {node: _split((node.scope or "") if has_scopes else node.module) for node in flow.nodes}

    def overlap(skipped: tuple[int, int]) -> int:
        known = {prefix for path in set(exported.values()) for prefix in _prefixes(path[skipped[1] :])}
        return len(known & {path[skipped[0] :] for path in called})

    levels = range(1, _MOST_WRAPPERS + 1)
    own, theirs = max([(0, 0), *((0, level) for level in levels), *((level, 0) for level in levels)], key=overlap)
    called, exported = [path[own:] for path in called], {node: path[theirs:] for node, path in exported.items()}
    if is_traced:
        known = set(called)
        for node, path in exported.items():
            if path and path not in known:
                exported[node] = (*path[:-1], _LATER_CALL.sub("", path[-1]))
    else:
        # A module that is shared has several paths, and is seen under its first.
        firsts = {part: _split(path)[own:] for path, part in module.named_modules()}
        aliases = {_split(path)[own:]: firsts[part] for path, part in module.named_modules(remove_duplicate=False)}
        exported = {node: aliases.get(path, path) if path else path for node, path in exported.items()}
    return called, exported


def _split(path: str) -> Path:
    return tuple(filter(None, path.split(".")))


def _prefixes(path: Path) -> list[Path]:
    return [path[: end + 1] for end in range(len(path))]


def _last_name(path: str) -> str:
    """As the tracing exporter has it, with the indices that follow: `layers.3` of `encoder.layers.3`."""
    names = path.split(".")
    start = max((index for index, name in enumerate(names) if not name.isdigit()), default=0)
    return ".".join(names[start:])
