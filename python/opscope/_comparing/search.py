"""Finding the places at which a module and its export start to differ.

The module runs with each tensor that matches a value of the export replaced by that value, so that no error builds up.
A tensor that should match and does not is a suspect. It is pinned to its value in another run: if what follows then
matches, a difference starts there, and the search goes on behind it. If not, the exporter has only rearranged things.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from .._arrays import as_array
from .._running.dataflow import Dataflow
from .distance import Distance, is_rescaled, measure
from .store import Store
from .watching import Place, Sighting, Visitor

MOST_RUNS = 24
# One value may be expected of a convolution, of the normalization that is folded into it, and of their reader.
_MOST_RIVALS = 3
# A value that is this close to a tensor, in decibels, is taken for it where names say nothing.
_LIKENESS = 20


@dataclass
class Trial:
    """One run of the module."""

    pins: dict[Place, str]
    distances: dict[Place, dict[str, Distance]] = field(default_factory=dict)
    matches: dict[Place, str] = field(default_factory=dict)
    claims: dict[Place, list[str]] = field(default_factory=dict)
    """The values that a place should match one of and does not, the closest first."""
    is_in_folded: bool = False
    """Whether the error at the last pin is older than a rescaling, with which it shares one operator."""

    @property
    def explained(self) -> dict[str, Place]:
        """Where each value is first matched or pinned."""
        return {value: place for place, value in reversed(self.matches.items())}


@dataclass
class Origin:
    place: Place
    value: str
    own: Distance
    module: str
    alternatives: list[str]


class Search:
    def __init__(
        self,
        run: Callable[[Visitor], None],
        sightings: Sequence[Sighting],
        candidates: Mapping[Place, list[str]],
        flow: Dataflow,
        store: Store,
        tolerance: float,
    ) -> None:
        self._run, self._candidates, self._flow, self._store, self._tolerance = run, candidates, flow, store, tolerance
        self._sightings = {sighting.place: sighting for sighting in sightings}
        self._order = {place: index for index, place in enumerate(self._sightings)}
        self._makers = {sighting.tensor: sighting.after_code_of for sighting in reversed(sightings)}
        self._runs = 0
        self._dismissed: set[tuple[int, str]] = set()
        self.origins: list[Origin] = []
        self.is_complete = True
        self.trial = self._try({})
        while self.is_complete and (suspect := next(self.suspects(), None)):
            self.is_complete = self._runs < MOST_RUNS and self._examine(*suspect)

    def suspects(self) -> Iterator[tuple[Place, str]]:
        trial, explained = self.trial, self.trial.explained
        for place, values in trial.claims.items():
            value = next((value for value in values if value not in explained), values[0])
            if (self._sightings[place].tensor, value) in self._dismissed:
                continue
            # What is folded into one operator matches at its end, and a module may return more than is exported.
            if (owner := explained.get(value)) and (self._order[owner] >= self._order[place] or owner[:3] == place[:3]):
                continue
            if not (verdicts := self._refutations(place, value)) or not all(verdicts):
                yield place, value

    def _refutations(self, place: Place, value: str) -> list[bool]:
        """For each of the next values that can tell, whether it shows that this one is right after all."""
        trial, explained = self.trial, self.trial.explained
        telling = {name for values in trial.claims.values() for name in values} | explained.keys()
        return [
            name in explained
            and trial.distances[place][value].is_refuted_by(trial.distances[explained[name]][name], self._tolerance)
            for name in self._flow.nearest_after(value, telling & self._store.floats)
        ]

    def _examine(self, place: Place, value: str) -> bool:
        """Returns whether the search can go on."""
        before, is_taken = self.trial, value in self.trial.explained
        rivals = [place] if is_taken else self._rivals(place, value)
        attempts = {rival: self._try({**before.pins, rival: value}) for rival in rivals}

        def gain(rival: Place) -> int:
            return len(attempts[rival].explained.keys() - {value}) - len(before.explained.keys() - {value})

        best = max(attempts, key=lambda rival: (gain(rival), attempts[rival].distances[rival][value].snr))
        own = attempts[best].distances[best][value]
        # A pin gains nothing if another fault follows at once. But a mask may be right in another spelling.
        is_doubtful = self._flow.readers[value] and (is_taken or len(np.unique(self._store[value])) <= 2)
        is_unopposed = not is_doubtful and not any(self._refutations(place, value))
        if not (own.not_finite or gain(best) > 0 or (gain(best) == 0 and is_unopposed)):
            self._dismissed.add((self._sightings[place].tensor, value))
            return True
        self.origins.append(self._origin(best, value, own, attempts[best]))
        # Nothing can be told from what follows an infinity.
        self.trial = before if own.not_finite else attempts[best]
        return not own.not_finite

    def _rivals(self, place: Place, value: str) -> list[Place]:
        """A place for each tensor that the value may stand for: its claimants, and a next one without a value."""
        suspect, claims = self._sightings[place], self.trial.claims
        rivals = {suspect.tensor: place}
        for other in list(self._sightings.values())[self._order[place] :]:
            is_next = other.tensor == suspect.tensor + 1 and other.shape == suspect.shape and other.place.is_output
            is_free = not self._candidates.get(other.place) and other.place not in self.trial.matches
            if value in claims.get(other.place, ()) or (is_next and is_free):
                rivals.setdefault(other.tensor, other.place)
        return list(rivals.values())[:_MOST_RIVALS]

    def _origin(self, place: Place, value: str, own: Distance, trial: Trial) -> Origin:
        tensor, earlier = self._sightings[place].tensor, list(self._sightings.values())[: self._order[place]]
        paired = {sighting.tensor for sighting in earlier if sighting.place in trial.matches}
        module = self._sightings[place].after_code_of if tensor in paired else self._makers[tensor]
        unpaired = [self._makers[number] for number in range(max(paired, default=-1) + 1, tensor)]
        modules = [*unpaired[-1:], module] if trial.is_in_folded else [module]
        inputs = [it.place for it in earlier if it.place[:2] == place[:2] and not it.place.is_output]
        if len(unpaired) >= _MOST_RIVALS and not any(given in trial.matches for given in inputs):
            # More lies unpaired than one operator can stand for, so all that is known is the module around it.
            modules = [_around([*unpaired, module]), *unpaired, module]
        others = [other for other in dict.fromkeys([*modules, *unpaired]) if other and other != modules[0]]
        return Origin(place, value, own, modules[0], others)

    def _try(self, pins: dict[Place, str]) -> Trial:
        trial, newest = Trial(pins), next(reversed(pins), None)
        previous: Any = None

        def visit(place: Place, _: object, tensor: torch.Tensor) -> None:
            nonlocal previous
            # Replaced values may send the module another way.
            if place not in self._sightings or self._sightings[place].shape != tensor.shape:
                return
            array = as_array(tensor, "a tensor of the module")
            self._measure(trial, place, array)
            if newest and self._sightings[place].tensor == self._sightings[newest].tensor - 1:
                previous = None if place in trial.matches else array.copy()
            if place == newest and previous is not None and is_rescaled(previous, array, self._tolerance):
                trial.is_in_folded = not is_rescaled(previous, self._store[pins[place]], self._tolerance)
            if place in pins or (place in trial.matches and tensor.is_floating_point()):
                # A tensor that is broadcast cannot be written to.
                with contextlib.suppress(RuntimeError):
                    tensor.copy_(torch.from_numpy(self._store[trial.matches[place]]).reshape(tensor.shape))

        self._runs += 1
        self._run(visit)
        return trial

    def _measure(self, trial: Trial, place: Place, array: Any) -> None:
        expected = [trial.pins[place]] if place in trial.pins else self._candidates.get(place, [])
        expected = [value for value in expected if (value in self._store.floats) == (array.dtype.kind == "f")]
        distances = trial.distances[place] = {value: measure(array, self._store[value]) for value in expected}
        expected = sorted(expected, key=lambda value: (distances[value].score, distances[value].snr), reverse=True)
        if place in trial.pins or (expected and distances[expected[0]].score >= self._tolerance):
            trial.matches[place] = expected[0]
            return
        if like := self._store.likest(array, _LIKENESS):
            distances[like] = distances.get(like) or measure(array, self._store[like])
            if distances[like].score >= self._tolerance:
                trial.matches[place] = like
            elif not expected and distances[like].snr >= _LIKENESS and like not in trial.matches.values():
                expected = [like]
        if expected:
            trial.claims[place] = expected


def _around(paths: Sequence[str]) -> str:
    """The innermost module that holds all of these."""
    levels = zip(*(path.split(".") for path in paths))
    return ".".join(names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
