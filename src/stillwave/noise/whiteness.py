"""Whether a record could be white noise alone."""

import numpy as np
from scipy.fft import dct

from stillwave.core.arrays import Array

_FRAMES = (16, 64, 256, 2048, 4, 1)  # those that most often show a signal come first


def has_signal(y: Array) -> bool:
    """False if, at every resolution in time and frequency, `y` could be white noise of about unit variance."""
    variance = y.var()
    if not variance or variance > 1.15 + 4 / np.sqrt(len(y)):
        return True
    y = (y - y.mean()) / np.sqrt(variance)
    return any(_stands_out(y, frame) for frame in (len(y), *(frame for frame in _FRAMES if frame < len(y))))


def _stands_out(y: Array, frame: int) -> bool:
    """Whether any cell, frequency or time of a spectrogram has more power than chance would give it."""
    power = np.square(dct(y[: len(y) // frame * frame].reshape(-1, frame), norm="ortho"))
    for means in (power, power.mean(axis=0), power.mean(axis=1)):
        # Wilson and Hilferty's cube root makes each mean of squares about normal.
        variance = 2 / 9 * means.size / power.size
        if (np.cbrt(means.max()) - 1 + variance) / np.sqrt(variance) > np.sqrt(2 * np.log(300 * means.size)):
            return True
    return False
