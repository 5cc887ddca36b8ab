"""The delay line before a filter. It takes off offsets and units, fills gaps, and measures levels.

An offset is a running mean that stands out from chance. Means and levels change only between segments, whose ends
are fixed by the sample count and not by the caller's blocks.
"""

from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

CHUNK = 8192
_MEMORY = 65536  # samples over which offsets and usual levels are averaged
_SEGMENT = 256
_AHEAD = 4  # samples that a rule may read beyond its chunk

# The columns of `cues`, which hold for each sample: the power in the taps; its usual value; the usual power of x;
# 1 where the filter may learn, else 0; and the squared error that counts as a burst.
POWER, USUAL, LEVEL, LEARN, LIMIT = range(5)
_MEAN, _LAST, _OFFSET = range(3)
_SQUARE, _GAIN, _COUNT, _SCATTER, _IS_OFFSET, _WAS_WILD = range(6)
_SEEN, _FILLED, _PLACE, _HOLD, _STALE = range(5)
_WINDOW, _PEAK = range(2)


class DelayLine:
    """Holds the recent references side by side, oldest first, so that the taps of one sample are one slice.

    That slice starts at `first + n * references` for sample n of a chunk, and `spare` more samples lie before it.
    Each reference is multiplied by a gain that keeps it near unit power and changes only when it is far off.
    """

    def __init__(self, taps: int, spare: int, references: int, dtype: np.dtype[Any], textbook: bool) -> None:
        self.references, self.first = references, (spare + 1) * references
        self.samples = np.zeros((taps + spare + CHUNK + _AHEAD) * references, dtype)
        self.wanted = np.zeros(CHUNK, dtype)
        self.cues = np.zeros((CHUNK + 40, 5), order="F")  # columns a power of two apart would clash in the cache
        self._segment = np.zeros((references + 1, _SEGMENT), dtype)  # here and below, the last row is for x
        self._centres = np.zeros((references + 1, 3), np.promote_types(dtype, float))
        self._centres[:, _LAST] = np.nan
        self._levels = np.zeros((references + 1, 6))
        self._levels[:, _GAIN] = textbook
        self._clock, self._sums = np.zeros(5, np.int64), np.zeros(2)
        self._taps, self._kept, self._textbook = taps, taps + spare, textbook

    @property
    def gains(self) -> Array:
        return self._levels[:-1, _GAIN]

    @property
    def seen(self) -> int:
        return int(self._clock[_SEEN])

    def arrays(self) -> dict[str, Array]:
        _slide(self.samples, self._clock, self._kept, self.references)
        return {
            "history": self.samples[: self._kept * self.references],
            "segment": self._segment,
            "centres": self._centres,
            "levels": self._levels,
            "clock": self._clock,
            "sums": self._sums,
        }

    def feed(self, x: Array, references: Array, out: Array, start: int, learn: bool) -> tuple[int, bool]:
        """Take in one chunk from `start` on. Returns where it ended, and whether the gains need a change.

        `out` gets what the filter's error is to be added to: the offset of x, and NaN in its gaps.
        """
        return _feed(
            x, references, out, start, learn, self.samples, self.wanted, self.cues.T, self._segment, self._centres,
            self._levels, self._clock, self._sums, self._taps, self._kept, self._textbook,
        )  # fmt: skip

    def regain(self) -> Array:
        """Bring each reference back to unit power, and return the factors that did it."""
        power = self._levels[:-1, _SQUARE] * self.gains**2
        factors = np.where(power > 0, power, 1) ** -0.5
        self.gains[:] *= factors
        history = self.arrays()["history"].reshape(-1, self.references)
        history *= factors
        self._sums[_WINDOW] = _energy(history[-self._taps :].reshape(-1))
        return factors


@kernel
def _square(value: Any) -> float:
    real, imaginary = np.float64(value.real), np.float64(value.imag)
    return real * real + imaginary * imaginary


@kernel
def _energy(values: Array) -> float:
    total = 0.0
    for j in range(len(values)):
        total += _square(values[j])
    return total


@kernel
def _slide(samples: Array, clock: Array, kept: int, width: int) -> None:
    """Move the end of the last chunk to the front."""
    ending = samples[clock[_FILLED] % (CHUNK + 1) * width :]
    for j in range(kept * width):
        samples[j] = ending[j]
    clock[_FILLED] = 0


@kernel
def _feed(
    x: Array, references: Array, out: Array, start: int, learn: bool, samples: Array, wanted: Array, cues: Array,
    segment: Array, centres: Array, levels: Array, clock: Array, sums: Array, taps: int, kept: int, textbook: bool,
) -> tuple[int, bool]:  # fmt: skip
    width = len(references)
    _slide(samples, clock, kept, width)
    n, total, off_gain = 0, min(len(x) - start, CHUNK), False
    while n < total and not off_gain:
        length = _SEGMENT if textbook else max(min(1 + int(levels[width, _COUNT]) // 8, _SEGMENT), 1)
        place = clock[_PLACE] % length
        count, usual, gaps = min(total - n, length - place), 0.0, False
        for r in range(width):
            block, line = references[r, start + n : start + n + count], samples[(kept + n) * width + r :]
            gaps |= _centre(block, centres[r, _OFFSET], levels[r, _GAIN], segment[r, place:], line, width)
            usual += taps * levels[r, _GAIN] ** 2 * levels[r, _SQUARE]
        block, mean, level = x[start + n : start + n + count], centres[width, _OFFSET], levels[width, _SQUARE]
        holes = _centre(block, mean, 1.0, segment[width, place:], wanted[n:], 1)
        line, offsets = samples[(kept + n - taps) * width :], out[start + n :]
        _cue(line, width, taps, wanted[n : n + count], cues, n, sums, usual, level, learn, textbook)
        offset = mean * levels[width, _IS_OFFSET]
        for i in range(count):
            offsets[i] = offset
        if gaps or holes or clock[_HOLD]:
            _mark_gaps(segment, place, taps, cues.T[n : n + count], offsets, clock)
        n += count
        clock[_PLACE] = (place + count) % length
        clock[_STALE] += count
        if not clock[_PLACE]:
            if clock[_STALE] > 4 * taps:  # a running sum drifts
                sums[_WINDOW], clock[_STALE] = _energy(samples[(kept + n - taps) * width : (kept + n) * width]), 0
            off_gain = not textbook and _close_segment(segment, length, centres, levels, sums)
    clock[_SEEN] += n
    clock[_FILLED] = n
    return start + n, off_gain


@kernel
def _centre(block: Array, mean: Any, gain: float, copy: Array, centred: Array, stride: int) -> bool:
    """Returns whether the block has gaps, which become zeros."""
    gaps = False
    for i in range(len(block)):
        copy[i] = block[i]
        gaps |= np.isnan(block[i])
    if stride == 1:  # only this form is vectorised
        for i in range(len(block)):
            centred[i] = 0 if np.isnan(block[i]) else gain * (block[i] - mean)
    else:
        for i in range(len(block)):
            centred[i * stride] = 0 if np.isnan(block[i]) else gain * (block[i] - mean)
    return gaps


@kernel
def _cue(
    line: Array, width: int, taps: int, wanted: Array, cues: Array, start: int, sums: Array,
    usual: float, level: float, learn: bool, textbook: bool,
) -> None:  # fmt: skip
    window, peak = sums[_WINDOW], sums[_PEAK]
    overshoot = np.inf if not learn else 1e12 if textbook else 4.0
    # Below this power the reference is as good as silent, and has nothing to teach.
    least = np.inf if not learn else -1.0 if textbook else 1e-4 * usual if usual else np.inf
    first, count, reach = np.uint64(start), np.uint64(len(wanted)), np.uint64(taps * width)
    if width == 1:  # only this form is vectorised
        for i in range(count):
            cues[POWER, first + i] = _square(line[reach + i]) - _square(line[i])
    else:
        for i in range(count):
            change = 0.0
            for j in range(i * np.uint64(width), (i + np.uint64(1)) * np.uint64(width)):
                change += _square(line[reach + j]) - _square(line[j])
            cues[POWER, first + i] = change
    for i in range(count):
        cues[LIMIT, first + i] = _square(wanted[i]) + 1e-300
    for i in range(first, first + count):  # the only loop in which a sample waits for the one before
        window += cues[POWER, i]
        peak = cues[LIMIT, i] if cues[LIMIT, i] > peak else peak
        cues[POWER, i], cues[LIMIT, i] = window, peak
    for i in range(first, first + count):
        cues[LEARN, i] = 1.0 if cues[POWER, i] > least else 0.0
        cues[POWER, i], cues[LIMIT, i] = abs(cues[POWER, i]), overshoot * cues[LIMIT, i]
    for i in range(first, first + count):
        cues[USUAL, i], cues[LEVEL, i] = usual, level
    sums[_WINDOW], sums[_PEAK] = window, peak


@kernel
def _mark_gaps(segment: Array, place: int, taps: int, cues: Array, offsets: Array, clock: Array) -> None:
    """Nothing is learnt in a gap of x, nor while a gap of a reference is in the taps."""
    for i in range(len(cues)):
        clock[_HOLD] = max(clock[_HOLD] - 1, 0)
        for r in range(len(segment) - 1):
            if np.isnan(segment[r, place + i]):
                clock[_HOLD] = taps
        if np.isnan(segment[-1, place + i]):
            offsets[i], cues[i, LEARN], cues[i, LIMIT] = np.nan, 0, np.inf
        elif clock[_HOLD]:
            cues[i, LEARN] = 0


@kernel
def _close_segment(segment: Array, length: int, centres: Array, levels: Array, sums: Array) -> bool:
    """Update the means and levels, which wait while a reference stands still. Returns whether a gain is far off."""
    awake = off_gain = shifted = False
    for r in range(len(segment)):
        values, is_x = segment[r], r == len(segment) - 1
        if np.isnan(centres[r, _LAST]):
            centres[r, _LAST] = values[0]
        last = centres[r, _LAST]
        known, total, spread = 0.0, 0 * centres[r, _MEAN], 0.0
        for i in range(length):
            change = values[i] - last
            known += 0.0 if np.isnan(change) else 1.0
            change = 0 if np.isnan(change) else change
            total += change
            spread += _square(change)
        if not np.isnan(values[length - 1]):
            centres[r, _LAST] = values[length - 1]
        # One wild segment is taken for a glitch, and two in a row for a new level.
        wild = levels[r, _COUNT] > 64 and spread > 1000 * known * levels[r, _SQUARE] and not levels[r, _WAS_WILD]
        levels[r, _WAS_WILD] = wild
        if wild or not known or not (awake if is_x else spread > 0):
            shifted |= centres[r, _OFFSET] != 0
            continue
        if not is_x and not levels[r, _COUNT]:
            levels[r, _GAIN] = np.sqrt(known / spread)
        awake, levels[r, _COUNT] = True, min(levels[r, _COUNT] + known, _MEMORY)
        rate, shift = known / levels[r, _COUNT], last - centres[r, _MEAN] + total / known
        within = max(spread / known - _square(total / known), 0.0)
        levels[r, _SQUARE] = (1 - rate) * (levels[r, _SQUARE] + rate * _square(shift)) + rate * within
        centres[r, _MEAN] += rate * shift
        levels[r, _SCATTER] += rate * (known * _square(shift) * (rate < 1) - levels[r, _SCATTER])
        chance = min(25 * max(levels[r, _SCATTER], levels[r, _SQUARE]) / levels[r, _COUNT], 4 * levels[r, _SQUARE])
        levels[r, _IS_OFFSET] = _square(centres[r, _MEAN]) > chance * (0.5 if levels[r, _IS_OFFSET] else 1.0)
        # Once a reference loses its mean, x must lose its own too, or the path between them would change.
        centres[r, _OFFSET] = centres[r, _MEAN] if levels[r, _IS_OFFSET] or (is_x and shifted) else 0
        shifted |= centres[r, _OFFSET] != 0
        power = levels[r, _SQUARE] * levels[r, _GAIN] ** 2
        off_gain |= power > 4 or 0 < power < 0.25
    sums[_PEAK] *= 1 - length / 8192 if levels[-1, _COUNT] > 1 else 0
    return off_gain
