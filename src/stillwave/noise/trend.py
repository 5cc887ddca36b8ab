"""The slowest part of a record, where the user names no cut-off."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.drift import find_drift

NOTABLE_DRIFT = 0.25  # of the variance
_STEP, _REACH = 256, 8
_BELL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / 2) ** 2)
_MOST_LOOKED_AT = 2**17


def slow_part(x: Array) -> Array:
    """What changes over some thousand samples or more, following a straight line to the ends."""
    count = len(x) // _STEP
    if count < 4:
        return np.full_like(x, x.mean())
    means = x[: count * _STEP].reshape(count, _STEP).mean(axis=1)
    mirrored = np.minimum(np.arange(1, 2 * _REACH + 1), count - 1)
    means = np.concatenate([2 * means[0] - means[mirrored[::-1]], means, 2 * means[-1] - means[-1 - mirrored]])
    places = _STEP * (np.arange(-_REACH, count + _REACH) + 0.5)
    return np.interp(np.arange(len(x)), places, np.convolve(means, _BELL / _BELL.sum(), "valid"))


def usual_drift_cutoff(fs: float) -> float:
    """In hertz, where no kind names one: 0.5, or less in a slowly sampled record."""
    return min(0.5, fs / 200)


def drift_share(x: Array, fs: float) -> float | None:
    """The share of the variance below the usual cut-off, or None where the record is too short to tell."""
    cutoff = usual_drift_cutoff(fs)
    stride = min(len(x) // _MOST_LOOKED_AT | 1, 5)  # more would fold too much of the rest down
    return float(find_drift(x[::stride].copy(), fs / stride, cutoff)) if len(x) * cutoff > 2 * fs else None
