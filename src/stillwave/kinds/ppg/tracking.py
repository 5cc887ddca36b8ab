"""Follows the heart rate through the windows of a pulse wave."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.viterbi import viterbi
from stillwave.kinds.ppg.model import Solved

RATES = np.arange(36.0, 221.0)
"""In beats a minute."""
_SECOND_POWER, _SECOND_WEIGHT = 0.2, 0.6  # the second harmonic's share of the first's power, and of its say
_SATURATION = 3.0  # of a window's log likelihood ratio, beyond which it grows slowly: no one window decides
_STEP = 3.0  # beats a minute by which the rate usually changes from one window to the next


def follow(others: Solved, sizes: Array, fs: float) -> Array:
    """The likeliest rate in each window, for a pulse with the power `sizes` among the `others`.

    Where the motion could explain a frequency, the window says nothing for it or against it. So the track passes
    through the step rate, and is not drawn to it.
    """
    first = _evidence(others, RATES / 60 / fs, sizes)
    second = _evidence(others, RATES / 30 / fs, _SECOND_POWER * sizes)
    second[:, np.greater(RATES / 30, 0.45 * fs)] = 0  # it would alias
    changes = np.abs(RATES - RATES[:, None])
    steps = -3 * np.log1p((changes / _STEP) ** 2 / 5) - changes / 10  # heavy tails: a heart can speed up quickly
    return RATES[viterbi(first + _SECOND_WEIGHT * second, steps)]


def _evidence(others: Solved, cycles: Array, sizes: Array) -> Array:
    """(windows, frequencies): the log likelihood ratio for one more sinusoid, in cycles a sample."""
    samples = others.pulls.shape[1]
    taper = np.sin(np.pi * np.minimum(0.5, 1 - np.abs(np.linspace(-1, 1, samples)))) ** 2
    angles = 2 * np.pi * np.outer(np.arange(samples), cycles)
    waves = [(taper[:, None] * wave(angles)).astype(np.float32) for wave in (np.cos, np.sin)]
    seen = sizes[:, None] * sum((others.pulls[..., 0] @ wave) ** 2 for wave in waves) / 2
    visible = sizes[:, None] * np.maximum(sum((others.inverses @ wave * wave).sum(1) for wave in waves) / 2, 0)
    return _SATURATION * np.log1p(seen / (1 + visible) / _SATURATION) - np.log1p(visible) / 2
