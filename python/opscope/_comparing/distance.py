"""How far apart two arrays are."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model import counted

_CHUNK_ELEMENTS = 1 << 16
# Masks are filled with -inf or with the lowest number of their type, which all mean the same.
_LOWEST_SINGLE, _LOWEST_HALF = -1e30, -6e4
# A true error does not shrink by this many decibels from one value to the next.
_RECOVERY = 40


@dataclass(frozen=True)
class Distance:
    snr: float
    """In decibels, over the finite elements."""
    largest: float
    not_finite: int
    """How many elements differ where either is NaN or infinite."""
    is_discrete: bool

    @property
    def score(self) -> float:
        """What to hold against a tolerance. Indices that differ at all are wrong."""
        return -math.inf if self.not_finite or (self.is_discrete and self.largest) else self.snr

    def is_refuted_by(self, later: Distance, tolerance: float) -> bool:
        """Whether a value that is computed from this one is too right for this one to be wrong."""
        return not self.not_finite and later.score >= max(tolerance, self.score + _RECOVERY)

    def __str__(self) -> str:
        if self.not_finite:
            return f"{counted(self.not_finite, 'element')} NaN or infinite"
        if math.isfinite(self.snr):
            return f"SNR {self.snr:.1f} dB"
        return f"up to {self.largest:.3g} in place of 0" if self.largest else "equal"


def measure(reference: Any, other: Any) -> Distance:
    """They have equally many elements."""
    is_discrete = reference.dtype.kind != "f"
    reference, other = np.asarray(reference).reshape(-1), np.asarray(other).reshape(-1)
    signal = noise = largest = 0.0
    not_finite = 0
    with np.errstate(all="ignore"):
        for start in range(0, reference.size, _CHUNK_ELEMENTS):
            old, new = (array[start : start + _CHUNK_ELEMENTS].astype(np.float64) for array in (reference, other))
            error = np.abs(new - old)
            if not (error.max() < math.inf and min(old.min(), new.min()) > _LOWEST_SINGLE):
                is_masked = (np.minimum(old, new) <= _LOWEST_SINGLE) & (np.maximum(old, new) <= _LOWEST_HALF)
                # An overflow to -inf is no mask.
                is_masked &= (old <= _LOWEST_SINGLE) | np.isfinite(new)
                is_same = is_masked | (old == new) | (np.isnan(old) & np.isnan(new))
                not_finite += int((~np.isfinite(error) & ~is_same).sum())
                counts = np.isfinite(error) & ~is_masked
                old, error = old[counts], error[counts]
            signal += float(np.square(old).sum())
            noise += float(np.square(error).sum())
            largest = max(largest, float(error.max(initial=0.0)))
    ratio = signal / noise if noise else math.inf
    return Distance(10 * math.log10(ratio) if ratio > 0 else -math.inf, largest, not_finite, is_discrete)


def is_rescaled(source: Any, result: Any, tolerance: float) -> bool:
    """Whether one is the other with each channel scaled and shifted, as a batch normalization does."""
    if source.shape != result.shape or source.ndim < 2:
        return False
    x, y = (np.moveaxis(array, 1, 0).reshape(array.shape[1], -1).astype(np.float64) for array in (source, result))
    with np.errstate(all="ignore"):
        x -= x.mean(axis=1, keepdims=True)
        slopes = np.nan_to_num((x * y).sum(axis=1, keepdims=True) / (x * x).sum(axis=1, keepdims=True))
        return measure(y, slopes * x + y.mean(axis=1, keepdims=True)).score >= tolerance


def usual_tolerance(dtypes: Iterable[str | None]) -> float:
    """Some way below the noise of rounding in one module."""
    types = set(dtypes)
    return 25 if "bfloat16" in types else 40 if "float16" in types else 90
