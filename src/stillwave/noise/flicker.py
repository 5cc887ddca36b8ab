"""Noise smaller than one step of the converter, which shows only as a flicker between neighbouring values."""

import numpy as np
import scipy

from stillwave.core.arrays import Array

_LOOKED_AT = 2**16
_FEWEST_LEVELS = 8  # fewer are the states of a logic or marker channel


def flicker_sample(x: Array) -> Array | None:
    """A sample of the noise, if `x` mostly rests on one value and otherwise flickers to the next. Else None.

    Such a record looks like noise-free steps to every other test.
    """
    x = x[max(len(x) - _LOOKED_AT, 0) // 2 :][:_LOOKED_AT]
    moves = np.diff(x)
    moves = moves[moves != 0]
    if not 32 <= len(moves) < 0.35 * len(x):
        return None
    step = np.abs(moves).min()
    flickers = (np.abs(moves[1:] + moves[:-1]) < 0.1 * step) & (np.abs(moves[1:]) < 1.1 * step)
    if flickers.mean() < 0.4 or len(np.unique(x)) < _FEWEST_LEVELS:
        return None
    for width in (513, 257, 129, 65, 33, 17, 9):  # the widest smoothing that stays within the converter's error
        rest = x - scipy.ndimage.uniform_filter1d(x, width)
        if width < len(x) // 4 and np.mean(np.abs(rest) > 1.2 * step) < 0.03:
            return np.clip(rest, -step, step)
    return None
