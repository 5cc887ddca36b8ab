"""Moves each beat from the centre of its QRS complex to its R peak."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, windows
from stillwave.kinds.ecg.families import Beats

_REACH, _LEEWAY = 0.08, 0.03  # seconds: from the centre to a family's peak, and from that to a beat's own
_SMALLEST_R = 0.5  # of the downward wave; where the upward one is smaller, the trough is taken


def r_peaks(cleaned: Array, beats: Beats, seen: Array, bands: Bands) -> Array:
    """The peaks in the lead of `cleaned` that has the tallest R waves, unless far from where the beats were `seen`."""
    reach, leeway = bands.count(_REACH), bands.count(_LEEWAY)
    around = windows(cleaned, beats.places - 2 * reach, 4 * reach + 1)
    around = around - np.median(around, axis=-1, keepdims=True)
    qrs = around[..., reach:-reach]
    lead = np.argmax(np.median(np.maximum(qrs, -_SMALLEST_R * qrs).max(axis=-1), axis=-1))
    peaks = beats.places - 2 * reach
    for family in range(beats.families.max() + 1):
        own = beats.families == family
        shape = qrs[lead, own].mean(axis=0)
        sign = 1 if shape.max() > -_SMALLEST_R * shape.min() else -1
        first = reach + np.argmax(sign * shape) - leeway
        peaks[own] += first + np.argmax(sign * around[lead, own, first : first + 2 * leeway + 1], axis=1)
    return np.where(np.abs(peaks - seen) <= reach + leeway, peaks, seen)
