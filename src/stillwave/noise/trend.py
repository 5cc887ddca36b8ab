"""The slowest part of a record, where the user names no cut-off."""

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.noise.drift import find_drift

NOTABLE_DRIFT = 0.25  # of the variance
_STEP = 256


def slow_part(x: Array) -> Array:
    """What changes over some thousand samples or more, following a straight line to the ends."""
    count = len(x) // _STEP
    if count < 4:
        return np.full_like(x, x.mean())
    means = np.pad(x[: count * _STEP].reshape(count, _STEP).mean(axis=1), 8, "reflect", reflect_type="odd")
    return np.interp(np.arange(len(x)), _STEP * (np.arange(-8, count + 8) + 0.5), ndimage.gaussian_filter1d(means, 2))


def usual_drift_cutoff(fs: float) -> float:
    """In hertz, where no kind names one: 0.5, or less in a slowly sampled record."""
    return min(0.5, fs / 200)


def drift_share(x: Array, fs: float) -> float | None:
    """The share of the variance below the usual cut-off, or None where the record is too short to tell."""
    cutoff = usual_drift_cutoff(fs)
    return float(find_drift(x, fs, cutoff)) if len(x) * cutoff > 2 * fs else None
