"""Codes for "no reading" in a stream, where only the past can tell them from readings.

A value is one only if it is spelled like a code. Any other far value may be the start of something louder, or a rail.
"""

from collections.abc import Mapping

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.data.codes import LARGEST_READING, LIMIT_DISTANCE, NINES_DISTANCE, TYPE_LIMITS

_NINES = [(10**digits - 1) / 10**places for digits in range(2, 8) for places in range(digits - 1)] + [6999, 7999]
_CODES = np.array([*_NINES, *np.negative(_NINES), -999.25])
_CODES = np.union1d(_CODES, _CODES.astype("f4"))  # as single precision rounds them, too
_LIMITS = np.array([*TYPE_LIMITS, *np.negative(TYPE_LIMITS)], float)


class CodeGuard:
    """Makes gaps of a stream's codes on the way in, and puts those of `x` back on the way out, `latency` later."""

    def __init__(self, latency: int = 0, references: int = 0) -> None:
        self._ranges = np.tile([np.inf, -np.inf], (1 + references, 1))  # of the readings of each row so far
        self._delayed = np.full(latency, np.nan)
        self._waiting = False

    def passes(self, x: Array, reference: Array | None = None) -> bool:
        """A quick test that lets a block skip `blank` and `restore`: nothing in it, or in the delay, is unusual.

        It is false for infinity too. The arrays must be contiguous, and of the shapes that `blank` takes.
        """
        return not self._waiting and _within(x, x[:0] if reference is None else reference, self._ranges)

    def blank(self, x: Array) -> Array:
        """A copy of the next block of `x`, with NaN for its codes."""
        blanked = x.copy()
        _blank(blanked, self._ranges[0])
        return blanked

    def blank_references(self, reference: Array) -> Array:
        """The same for one row, or a row for each reference."""
        blanked = reference.copy()
        for row, known in zip(np.atleast_2d(blanked), self._ranges[1:], strict=True):
            _blank(row, known)
        return blanked

    def restore(self, cleaned: Array, x: Array, blanked: Array) -> Array:
        """Put the codes that are due into `cleaned`, the output for the block `x`, and return it."""
        gaps = np.isnan(blanked)
        if self._waiting or gaps.any():
            codes = np.concatenate([self._delayed, np.where(gaps, x.real, np.nan)])
            np.copyto(cleaned, codes[: len(x)], "same_kind", ~np.isnan(codes[: len(x)]))
            self._delayed = codes[len(x) :].copy()
            self._waiting = not np.isnan(self._delayed).all()
        return cleaned

    def arrays(self) -> dict[str, Array]:
        """The state, to be saved with the stream's."""
        return {"codes.ranges": self._ranges, "codes.delayed": self._delayed}

    def resume(self, saved: Mapping[str, Array]) -> None:
        """Go on from saved `arrays`. The oldest files have none, and start afresh."""
        for name, array in self.arrays().items():
            kept = saved.get(name, array)
            kept = kept[:, :2] if kept.ndim == 2 else kept  # format 2 kept more of each row than its range
            if kept.shape != array.shape:
                raise ValueError(f"{name} does not fit the settings")
            array[...] = kept
        self._waiting = not np.isnan(self._delayed).all()


@kernel
def _within(x: Array, references: Array, ranges: Array) -> bool:
    flat, outside = references.ravel(), False
    for row in range(len(ranges)):
        low, high = ranges[row, 0], ranges[row, 1]
        for sample in x if row == 0 else flat[(row - 1) * len(x) : row * len(x)]:
            outside |= (sample.real < low) | (sample.real > high) | (abs(sample.imag) > LARGEST_READING)
    return not outside


@kernel
def _blank(row: Array, known: Array) -> None:
    """The `known` range grows with each reading outside it."""
    for i in range(len(row)):
        value, low, high = np.float64(row[i].real), known[0], known[1]
        if value < low or value > high:
            distance = max(low - value, value - high) / (high - low) if high > low else np.inf
            nines = distance > NINES_DISTANCE and (abs(value) > LARGEST_READING or value in _CODES)
            if nines or (distance > LIMIT_DISTANCE and value in _LIMITS):
                row[i] = np.nan
            else:
                known[0], known[1] = min(low, value), max(high, value)
