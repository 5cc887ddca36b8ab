"""Gives back to waves that alternate from beat to beat the part of them that lies among the wander.

A third of T-wave alternans is a sinusoid at half the heart rate, which no filter can tell from wander. But the waves
are brief, so that sinusoid is the one that makes the alternation vanish over most of the cycle.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular

_PHASES = np.arange(2, 23) / 24  # of a cycle, without its QRS complexes
_BEATS = 65  # over which alternans is taken to be steady
_REGULAR = 0.15  # how much an interval may differ from the next. Bigeminy is no alternans.
_REACH = 0.15  # of a cycle, on each side of the wave's peak
_EVIDENT = 4  # the wave's height over what alternates elsewhere, at which half of the sinusoid is added


def fundamental(cleaned: Array, beats: Array) -> Array:
    """What is to be added to a lead that is free of wander."""
    if len(beats) < _BEATS // 2:
        return np.zeros(len(cleaned))
    gaps, signs = np.diff(beats), (-1.0) ** np.arange(len(beats) - 1)[:, None]
    places = beats[:-1, None] + (gaps[:, None] * _PHASES).astype(int)
    regular = np.abs(np.log(gaps[1:] / gaps[:-1])) < _REGULAR
    swings = np.diff(cleaned[places], 2, axis=0) * (regular[1:] & regular[:-1])[:, None] / -4
    profiles = triangular((signs * np.pad(swings, ((1, 1), (0, 0)))).T, _BEATS).T
    basis = np.array([np.cos(np.pi * _PHASES), np.sin(np.pi * _PHASES)])
    peaks = np.abs(profiles - profiles @ np.linalg.pinv(basis) @ basis).argmax(axis=1)
    beside = np.abs(_PHASES - _PHASES[:, None]) > _REACH
    sinusoids = (profiles[:, None] @ (np.linalg.pinv(basis * beside[:, None]) @ basis)[peaks])[:, 0]
    rest = np.square(profiles - sinusoids)
    evidence = (rest.max(axis=1) / (np.average(rest, 1, beside[peaks]) + 1e-20) / _EVIDENT**2)[:, None] ** 2
    added = -signs * sinusoids * evidence / (1 + evidence)
    return np.interp(np.arange(len(cleaned)), places.ravel(), added.ravel(), 0, 0)
