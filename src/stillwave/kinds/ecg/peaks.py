"""Moves each beat from the centre of its QRS complex to its R peak."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.kinds.ecg.bands import Bands, windows
from stillwave.kinds.ecg.families import Beats

_REACH, _LEEWAY = 0.08, 0.04  # seconds: from the centre to a family's peak, and from that to a beat's own
_SMALLEST_R = 0.5  # of the downward wave; where the upward one is smaller, the trough is taken


def r_peaks(cleaned: Array, beats: Beats, bands: Bands) -> Array:
    """The peaks in the lead of `cleaned` that has the tallest R waves."""
    reach, leeway = bands.count(_REACH), bands.count(_LEEWAY)
    means = beats.averages @ windows(cleaned, beats.places - 2 * reach, 4 * reach + 1)
    qrs = (means - np.median(means, axis=-1, keepdims=True))[:, beats.families, reach:-reach]
    heights = np.maximum(qrs, -_SMALLEST_R * qrs)
    lead = heights.max(axis=-1).sum(axis=-1).argmax()
    peaks = heights[lead].argmax(axis=-1)
    signs, first = np.sign(qrs[lead, np.arange(len(peaks)), peaks]), beats.places - reach + peaks - leeway
    return first + np.argmax(signs[:, None] * windows(cleaned[lead], first, 2 * leeway + 1), axis=-1)
