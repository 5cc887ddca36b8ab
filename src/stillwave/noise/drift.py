"""Slow drift: what a zero-phase low-pass filter lets through.

The filter has the gain of a fourth-order Butterworth run forwards and backwards. With no phase shift, taking the
drift away does not tilt what follows a sharp event, such as the ST segment of a heartbeat.
"""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array

NOTABLE_DRIFT = 0.25  # of the variance
_KNOTS_PER_CYCLE = 32
_REACH = 4  # cycles, within which the filter's response dies away


def usual_drift_cutoff(fs: float) -> float:
    """In hertz, where no kind names one: 0.5, or less in a slowly sampled record."""
    return min(0.5, fs / 200)


def drift_share(x: Array, fs: float) -> float | None:
    """The share of the variance below the usual cut-off, or None where the record is too short to tell."""
    period = fs / usual_drift_cutoff(fs)
    if len(x) <= 2 * period:
        return None
    cosines = fft.dct(_blocks(x, period).mean(axis=1), norm="forward")[1 : round(2 * len(x) / period)]
    return float(2 * cosines @ cosines / (x.var() or 1))


def drift_wave(samples: Array, fs: float, cutoff: float) -> Array:
    """The part of `samples` below `cutoff` hertz, their mean included."""
    period = min(fs / cutoff, _KNOTS_PER_CYCLE * len(samples) / 4)
    hop = (blocks := _blocks(samples, period)).shape[1]
    # Means under overlapping triangles let far less fold down than those of plain blocks do.
    rising = np.arange(hop) / hop
    means = (blocks[:-1] @ rising + blocks[1:] @ (1 - rising)) / hop if len(blocks) > 1 else samples
    knots = _low_passed(means, period / hop)
    return (knots[:-1, None] + np.diff(knots)[:, None] * rising).ravel()[: len(samples)]


def _blocks(x: Array, period: float) -> Array:
    hop = max(int(period / _KNOTS_PER_CYCLE), 1)
    return x[: len(x) // hop * hop].reshape(-1, hop)


def _low_passed(values: Array, period: float) -> Array:
    """From one step before the `values` to two steps after them."""
    reach = round(_REACH * period)
    taps = fft.fftshift(fft.irfft(1 / (1 + (fft.rfftfreq(2 * reach + 1) * period) ** 8), 2 * reach + 1))
    # Each end is turned about its own trend: a plain mirror would put a corner in a slope.
    first, last = (_level_before(end[: int(period) + 1]) for end in (values, values[::-1]))
    extended = np.pad(np.concatenate([[first], values, [last]]), (reach, reach + 1), "reflect", reflect_type="odd")
    return np.convolve(extended, taps, "valid")


def _level_before(values: Array) -> float:
    time = np.arange(len(values)) - (len(values) - 1) / 2
    return float(values.mean() + (time[0] - 1) * (time @ values) / (time @ time or 1))
