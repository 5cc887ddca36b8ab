"""The slowest part of a record, where the user names no cut-off."""

import numpy as np

from stillwave.core.arrays import Array

_STEP, _REACH = 256, 8
_BELL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / 2) ** 2)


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
