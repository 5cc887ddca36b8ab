"""The delay line before every filter. It takes off offsets and units, fills gaps, and measures levels."""

from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

CHUNK = 4096
_MEMORY = 65536.0  # samples over which offsets and usual levels are averaged
_CHECK = 64  # samples between looks at the gains

# The columns of `cues`, which hold for each sample: the power in the taps; its usual value; the usual power of x;
# 1 where the filter may learn, else 0; and the squared error that counts as a burst.
POWER, USUAL, LEVEL, LEARN, LIMIT = range(5)
_MEAN, _LAST = range(2)
_SQUARE, _GAIN, _COUNT, _STILL = range(4)
_SEEN, _FILLED, _HOLD, _WINDOW, _PEAK = range(5)


class DelayLine:
    """Holds the recent references side by side, oldest first, so that the taps of one sample are one slice.

    That slice starts at `first + n * references` for sample n of a chunk, and `spare` more samples lie before it.
    Each reference is multiplied by a gain that keeps it near unit power and changes only when it is far off.
    """

    def __init__(self, taps: int, spare: int, references: int, dtype: np.dtype[Any], textbook: bool) -> None:
        self.references, self.first = references, (spare + 1) * references
        self.samples = np.zeros((taps + spare + CHUNK) * references, dtype)
        self.wanted = np.zeros(CHUNK, dtype)
        self.cues = np.zeros((CHUNK, 5))
        self._centres = np.zeros((references + 1, 2), np.promote_types(dtype, float))  # the last row is for x
        self._levels = np.zeros((references + 1, 4))
        self._levels[:, _GAIN] = textbook
        self._levels[:, _STILL] = 0 if textbook else taps + 1
        self._centres[:, _LAST] = np.nan
        self._clock = np.zeros(5)
        self._taps, self._kept, self._textbook = taps, taps + spare, textbook

    @property
    def gains(self) -> Array:
        return self._levels[:-1, _GAIN]

    @property
    def seen(self) -> int:
        return int(self._clock[_SEEN])

    def arrays(self) -> dict[str, Array]:
        _slide(self.samples, self._clock, self._kept, self.references)
        history = self.samples[: self._kept * self.references]
        return {"history": history, "centres": self._centres, "levels": self._levels, "clock": self._clock}

    def feed(self, x: Array, references: Array, out: Array, start: int, learn: bool) -> tuple[int, bool]:
        """Take in one chunk from `start` on. Returns where it ended, and whether the gains need a change.

        `out` gets what the filter's error is to be added to: the offset of x, and NaN in its gaps.
        """
        return _feed(
            *(x, references, out, start, learn, self.samples, self.wanted, self.cues),
            *(self._centres, self._levels, self._clock, self._taps, self._kept, self._textbook),
        )

    def regain(self) -> Array:
        """Bring each reference back to unit power, and return the factors that did it."""
        power = self._levels[:-1, _SQUARE] * self.gains**2
        factors = np.where(power > 0, power, 1) ** -0.5
        self.gains[:] *= factors
        history = self.arrays()["history"].reshape(-1, self.references)
        history *= factors
        self._clock[_WINDOW] = np.sum(np.abs(history[-self._taps :]) ** 2, dtype=float)
        return factors


@kernel
def has_infinity(x: Array, references: Array) -> bool:
    found = False
    for value in x:
        found |= np.isinf(value)
    for value in references.ravel():
        found |= np.isinf(value)
    return found


@kernel
def _square(value: Any) -> float:
    return np.float64(value.real) ** 2 + np.float64(value.imag) ** 2


@kernel
def _slide(samples: Array, clock: Array, kept: int, width: int) -> None:
    """Move the end of the last chunk to the front."""
    ending = samples[int(clock[_FILLED]) % (CHUNK + 1) * width :]
    for j in range(kept * width):
        samples[j] = ending[j]
    clock[_FILLED] = 0


@kernel
def _feed(
    x: Array, references: Array, out: Array, start: int, learn: bool, samples: Array, wanted: Array, cues: Array,
    centres: Array, levels: Array, clock: Array, taps: int, kept: int, textbook: bool,
) -> tuple[int, bool]:  # fmt: skip
    width = len(references)
    _slide(samples, clock, kept, width)
    seen, hold, window, peak = int(clock[_SEEN]), clock[_HOLD], clock[_WINDOW], clock[_PEAK]
    mean, level, count = centres[width, _MEAN], levels[width, _SQUARE], levels[width, _COUNT]
    fading = 1.0 if textbook else 1 - 1 / (4096 + 8 * taps)
    headroom = 1e12 if textbook else 4.0
    refresh = _CHECK * (1 + taps // 8)
    n, total, off_gain = 0, min(len(x) - start, CHUNK), False
    while n < total and not off_gain:
        stop = min(total, n + _CHECK - seen % _CHECK)
        cues[n:stop, :4] = 0
        for r in range(width):
            _feed_reference(
                references[r, start + n : start + stop], samples[(kept + n - taps) * width + r :], width, taps,
                cues[n:stop], centres[r], levels[r], textbook,
            )  # fmt: skip
        block, kept_offset, target, notes = x[start + n : start + stop], out[start + n :], wanted[n:], cues[n:]
        for i in range(len(block)):
            window += notes[i, POWER]
            hold = taps if notes[i, LEVEL] else max(hold - 1, 0)
            value, awake = block[i], notes[i, LEARN] > 0
            if np.isnan(value):
                target[i], kept_offset[i], awake, limit = 0, value, False, np.inf
            else:
                if awake and not textbook:
                    count = min(count + 1, _MEMORY)
                    rate = 1 / count
                    mean = mean * (1 - rate) + rate * value
                    level = level * (1 - rate) + rate * _square(value - mean)
                target[i] = value - mean
                peak = max(peak * fading, _square(value - mean))
                limit = headroom * peak if learn else np.inf
                # A mean within chance of zero is the interference's own, not an offset, so it is not put back.
                chance, found = 64 * level, count * _square(mean)
                kept_offset[i] = mean * (1 - chance / found) if found > chance else 0
            notes[i, POWER], notes[i, LEVEL], notes[i, LIMIT] = max(window, 0.0), level, limit
            notes[i, LEARN] = learn and awake and hold == 0 and (textbook or notes[i, USUAL] > 0)
        seen += stop - n
        n = stop
        if seen % refresh == 0:  # a running sum drifts
            window = 0.0
            for value in samples[(kept + n - taps) * width : (kept + n) * width]:
                window += _square(value)
        if seen % _CHECK == 0:
            peak = peak if peak > 1e-290 else 0.0  # subnormal numbers are slow
            for r in range(width):
                power = levels[r, _SQUARE] * levels[r, _GAIN] ** 2
                off_gain |= power > 4 or 0 < power < 0.25
    clock[_SEEN], clock[_FILLED], clock[_HOLD], clock[_WINDOW], clock[_PEAK] = seen, n, hold, window, peak
    centres[width, _MEAN], levels[width, _SQUARE], levels[width, _COUNT] = mean, level, count
    return start + n, off_gain


@kernel
def _feed_reference(
    block: Array, samples: Array, width: int, taps: int, cues: Array, centres: Array, levels: Array, textbook: bool
) -> None:
    """Add one reference's share to the cues. For now POWER holds its change, and LEVEL marks a gap."""
    mean, last = centres[_MEAN], centres[_LAST]
    square, gain, count, still = levels[_SQUARE], levels[_GAIN], levels[_COUNT], levels[_STILL]
    for i in range(len(block)):
        value, leaving, entering = block[i], np.uint64(i * width), np.uint64((i + taps) * width)
        if np.isnan(value):
            samples[entering] = 0
            cues[i, LEVEL] = 1
        else:
            if not textbook:
                change = _square(value - last)
                if change > 0 and gain == 0:
                    gain = 1 / np.sqrt(change)
                still = 0 if change > 0 else still + 1
                last = value
            if still <= taps:  # a reference that has stood still for longer teaches nothing, and its levels wait
                cues[i, LEARN] = 1
                if not textbook:
                    count = min(count + 1, _MEMORY)
                    rate = 1 / count
                    mean = mean * (1 - rate) + rate * value
                    square = square * (1 - rate) + rate * _square(value - mean)
            samples[entering] = gain * (value - mean)
        cues[i, POWER] += _square(samples[entering]) - _square(samples[leaving])
        cues[i, USUAL] += taps * gain * gain * square
    centres[_MEAN], centres[_LAST] = mean, last
    levels[_SQUARE], levels[_GAIN], levels[_COUNT], levels[_STILL] = square, gain, count, still
