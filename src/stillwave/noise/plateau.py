"""White noise behind a low-pass filter: the one colour that may be called noise without the user's word.

Spectra are log powers in the `BANDS`. `shape` is the floor as it was estimated, and `continuum` is what the record
shows in each band apart from its brief and narrow parts.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.floor_features import BANDS

_FLAT = 0.35  # a plateau varies by less, and a continuum this near to it rests on it
_USUAL_EDGE, _LOWEST_EDGE = 0.2, 0.1  # cycles per sample. Anti-alias filters cut above the first.
_SPAN, _SPAN_BELOW_USUAL_EDGE = 1.8, 3.9  # ratios of frequency over which no brain's spectrum is flat
_CLIFF = 2.3  # the least fall in the octave above the edge: a gentler slope may be the signal's


def plateau(shape: Array, continuum: Array) -> float | None:
    """The level of white noise behind a low-pass filter, if the record is seen to be flat up to the filter's edge."""
    for edge in np.flatnonzero(BANDS > _LOWEST_EDGE)[::-1]:
        span = _SPAN if BANDS[edge] > _USUAL_EDGE else _SPAN_BELOW_USUAL_EDGE
        flat = slice(int(np.searchsorted(BANDS, BANDS[edge] / span, "right")) - 1, edge + 1)
        if np.ptp(shape[flat]) < _FLAT:
            level = float(np.median(shape[flat]))
            ends = BANDS[edge] > 0.3 or np.interp(2 * BANDS[edge], BANDS, shape) < level - _CLIFF
            if ends and np.mean(np.abs(continuum[flat] - level) < _FLAT) >= 0.75:
                return level
    return None
