"""Codes for "no reading" in a stream, where only the past can tell them from readings."""

from collections.abc import Mapping

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.data.codes import LARGEST_READING, LEVEL_SHARE, LIMIT_DISTANCE, NINES_DISTANCE

# What is kept of each row: the range of its readings, how often that grew, how many samples there were, and the last
# value that lay far outside, with its count and when it first came.
_LOW, _HIGH, _GROWN, _SEEN, _SUSPECT, _REPEATS, _SINCE = range(7)
_SOON = 64  # samples
_SETTLED = 4  # growths after which the range says something
# In ranges so far. These are wider than for a whole record, since a quiet start says little of what may come.
_SUSPECT_DISTANCE = 5
_ABSURD_DISTANCE = 1e3
_NINES = (99, 999, 999.9, 999.99, 999.999, 6999, 7999, 9999, 9999.9, 9999.99, 9999.999, 99999, 99999.9, 999999, 9999999)
_CODES = np.array([*_NINES, *np.negative(_NINES), -99.9, -99.99, -99.999, -999.25])
_RAILS = 2.0 ** np.array([8, 10, 11, 12, 14]) - 1  # where logic levels and pulses clip on a small converter
_LIMITS = np.array(
    [sign * (2.0**bits - less) for bits in (15, 16, 23, 24, 31, 32) for less in (0, 1) for sign in (1, -1)]
)


class CodeGuard:
    """Makes gaps of a stream's codes on the way in, and puts those of `x` back on the way out, `latency` later."""

    def __init__(self, latency: int = 0, references: int = 0) -> None:
        self._ranges = np.tile([np.inf, -np.inf, 0, 0, np.nan, 0, -np.inf], (1 + references, 1))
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
        """Go on from saved `arrays`. Files of earlier releases have none, and start afresh."""
        for name, array in self.arrays().items():
            if saved.get(name, array).shape != array.shape:
                raise ValueError(f"{name} does not fit the settings")
            array[...] = saved.get(name, array)
        self._waiting = not np.isnan(self._delayed).all()


@kernel
def _within(x: Array, references: Array, ranges: Array) -> bool:
    flat, outside = references.ravel(), False
    for row in range(len(ranges)):
        samples, low, high = (
            x if row == 0 else flat[(row - 1) * len(x) : row * len(x)],
            ranges[row, _LOW],
            ranges[row, _HIGH],
        )
        for i in range(len(samples)):
            outside |= (samples[i].real < low) | (samples[i].real > high) | (abs(samples[i].imag) > LARGEST_READING)
    if not outside:
        for row in range(len(ranges)):
            ranges[row, _SEEN] += len(x)
    return not outside


@kernel
def _blank(row: Array, known: Array) -> None:
    low, high, before = known[_LOW], known[_HIGH], known[_SEEN]
    for i in range(len(row)):
        value = np.float64(row[i].real)
        if value < low or value > high:
            known[_SEEN] = before + i + 1
            if _is_code(value, known):
                row[i] = np.nan
            low, high = known[_LOW], known[_HIGH]
    known[_SEEN] = before + len(row)


@kernel
def _is_code(value: float, known: Array) -> bool:
    """For a value outside the range so far, which grows if this is a reading."""
    low, high, settled = known[_LOW], known[_HIGH], known[_GROWN] >= _SETTLED
    distance = max(low - value, value - high) / (high - low) if high > low else np.inf
    if (distance > NINES_DISTANCE and _among(value, _CODES)) or (distance > LIMIT_DISTANCE and _among(value, _LIMITS)):
        return True
    huge = abs(value) > LARGEST_READING
    if distance > _SUSPECT_DISTANCE and (settled or huge) and not _among(value, _RAILS):
        if value == known[_SUSPECT]:
            known[_REPEATS] += 1
            if huge or known[_REPEATS] <= max(LEVEL_SHARE * known[_SEEN], 2):
                return True
        # Two far values that differ and come close together are the start of something louder.
        elif known[_SEEN] - known[_SINCE] > _SOON or (huge and not abs(known[_SUSPECT]) > LARGEST_READING):
            known[_SUSPECT], known[_REPEATS], known[_SINCE] = value, 1, known[_SEEN]
            round_among_fractions = value % 1 == 0 and low % 1 != 0 and high % 1 != 0
            return distance > _ABSURD_DISTANCE or round_among_fractions
    known[_LOW], known[_HIGH] = min(low, value), max(high, value)
    known[_GROWN] += 1
    return False


@kernel
def _among(value: float, listed: Array) -> bool:
    found = False
    for each in listed:
        found |= abs(value - each) <= 1e-7 * abs(each)  # float32 rounds them
    return found
