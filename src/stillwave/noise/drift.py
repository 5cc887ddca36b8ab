"""Slow drift: what a zero-phase low-pass filter lets through.

The filter has the gain of a fourth-order Butterworth run forwards and backwards. With no phase shift, taking the
drift away does not tilt what follows a sharp event, such as the ST segment of a heartbeat.
"""

import numpy as np

from stillwave.core.arrays import Array

_KNOTS_PER_CYCLE = 32


def find_drift(samples: Array, fs: float, cutoff: float) -> float:
    """The share of the variance that lies below `cutoff` hertz."""
    variance = samples.var()
    return min(float(_knots(samples, fs / cutoff)[1].var() / variance), 1.0) if variance else 0.0


def drift_wave(samples: Array, fs: float, cutoff: float) -> Array:
    """The part of `samples` below `cutoff` hertz, their mean included."""
    hop, knots = _knots(samples, fs / cutoff)
    wave = np.diff(knots)[:, None] * (np.arange(hop) / hop)
    wave += knots[:-1, None]
    return wave.ravel()[: len(samples)]


def _knots(samples: Array, period: float) -> tuple[int, Array]:
    """The drift at every `hop`-th sample, from the first to beyond the last. `period` is in samples."""
    period = min(period, 8.0 * len(samples))
    hop = max(int(period / _KNOTS_PER_CYCLE), 1)
    coarse = _decimated(samples, hop)
    period /= hop
    # Each end is turned about its own trend: a plain mirror would put a corner in a slope.
    reach, fitted = min(int(8 * period) + 1, len(coarse) - 1), max(int(period), 2)
    before, after = (2 * _level_at_start(end[:fitted]) - end[reach:0:-1] for end in (coarse, coarse[::-1]))
    extended = np.concatenate([before, coarse, after[::-1]])
    size = 1 << int(len(extended) + 8 * period).bit_length()
    line = np.linspace(extended[0], extended[-1], len(extended))
    gain = 1 / (1 + (np.fft.rfftfreq(size) * period) ** 8)
    smooth = np.fft.irfft(np.fft.rfft(extended - line, size) * gain, size)[: len(line)] + line
    return hop, np.append(smooth, smooth[-1])[reach : reach + len(coarse) + 1]


def _decimated(samples: Array, hop: int) -> Array:
    """Means under overlapping triangles, which let far less fold down than plain blocks do."""
    whole = len(samples) // hop
    rising = np.arange(hop) / hop
    blocks = samples[: whole * hop].reshape(whole, hop)
    sums, weights = np.zeros((2, whole + 1))
    for place, slope in ((slice(whole), 1 - rising), (slice(1, None), rising)):
        sums[place] += blocks @ slope
        weights[place] += slope.sum()
    rest = samples[whole * hop :]
    sums[-1] += rest @ (1 - rising[: len(rest)])
    weights[-1] += (1 - rising[: len(rest)]).sum()
    return sums[weights > 0] / weights[weights > 0]


def _level_at_start(values: Array) -> float:
    time = np.arange(len(values)) - (len(values) - 1) / 2
    return float(values.mean() + time[0] * (time @ values) / (time @ time or 1))
