"""A run's values, kept on disk."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

_SAMPLED_ELEMENTS = 64


class Store:
    """It takes arrays of plain numbers, and passes over anything else."""

    def __init__(self, folder: str, values: Iterable[tuple[str, Any]]) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.floats: set[str] = set()
        self._paths: dict[str, str] = {}
        self._samples: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, array in values:
            if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
                self.shapes[name], self._paths[name] = array.shape, os.path.join(folder, f"{len(self.shapes)}.npy")
                np.save(self._paths[name], array)
                if array.dtype.kind == "f" and array.size:
                    self.floats.add(name)
                    self._samples[array.size][name] = _sample(array)

    def __getitem__(self, name: str) -> Any:
        return np.load(self._paths[name])

    def likest(self, array: Any, least_snr: float) -> str | None:
        """The first of the values that come closest to this, by a sample, if that is close enough to tell."""
        samples = self._samples.get(array.size)
        if not samples or array.dtype.kind != "f" or np.ptp(own := _sample(array)) == 0:
            return None
        errors = np.square(np.array(list(samples.values())) - own).sum(axis=1)
        is_close = errors.min() <= np.square(own).sum() * 10 ** (-least_snr / 10)
        return list(samples)[int(errors.argmin())] if is_close else None


def _sample(array: Any) -> Any:
    return np.nan_to_num(array.flat[_places(array.size)].astype(np.float64)).clip(-1e30, 1e30)


@cache
def _places(size: int) -> Any:
    return np.random.default_rng(0).integers(size, size=_SAMPLED_ELEMENTS)
