"""Spikes in an ECG. All are lifted off while the beats are found, and a pacemaker's are put back as they were."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.spikes import NARROW, WIDEST, find_spikes

_WIDEST = 0.006  # seconds
_TALL = 2  # deviations. What is lower may be the corner of a QRS complex.
_VENTRICULAR, _ATRIAL = (-0.04, 0.14), (0.14, 0.32)  # seconds by which a pacing spike leads the R peak
_PACED = 3  # spikes before beats, beyond those of chance, that show a pacemaker
_SAME_HEIGHT = 2.5  # sampling catches a pulse of a millisecond at very different heights


def without_spikes(x: Array, fs: float) -> Array:
    return find_spikes(x, plain=True, widest=min(max(round(_WIDEST * fs), NARROW), WIDEST)).mended


def foreign(spikes: Array, beats: Array, fs: float) -> Array:
    """The places of the tall `spikes` that no pacemaker explains. That has a height for each sample, mostly 0."""
    heights = spikes[places := np.flatnonzero(spikes)]
    lead = (np.append(beats, np.inf)[np.searchsorted(beats, places + _VENTRICULAR[0] * fs)] - places) / fs
    first = np.diff(places, prepend=-fs) > 2 * _WIDEST * fs  # a spike may be several samples wide
    free_seconds = np.maximum(np.diff(beats) / fs - _ATRIAL[1] + _VENTRICULAR[0], 0).sum()
    chance_rate = np.count_nonzero(first & (lead > _ATRIAL[1])) / max(free_seconds, 1)
    kept = np.abs(heights) <= _TALL
    for low, high in (_VENTRICULAR, _ATRIAL):
        inside, by_chance = (lead >= low) & (lead < high), chance_rate * (high - low) * len(beats)
        count = np.count_nonzero(inside & first)
        if count > 1.5 * by_chance:
            kept |= inside
        if count > 3 * by_chance + _PACED:  # then a like spike with no beat after it is one that failed to capture
            kept |= heights / np.median(heights[inside & first]) > 1 / _SAME_HEIGHT
    return places[~kept]
