"""The white part of a floor: all that may be called noise without the user's word.

Spectra are log powers in the bands of a `Picture`. `shape` is the floor as it was read, and `continuum` is what the
record shows in each band apart from its brief and narrow parts.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.noise.picture import BANDS, WIDTHS

_UPPER_BANDS = BANDS > 0.25  # where a falling floor shows its white part
_MIDDLE_BANDS = (BANDS > 0.04) & ~_UPPER_BANDS  # where a rising one does
_FLAT = 0.35  # a plateau varies by less, and a continuum this near to it rests on it
_USUAL_EDGE, _LOWEST_EDGE = 0.2, 0.1  # cycles per sample. Anti-alias filters cut above the first.
_SPAN, _SPAN_BELOW_USUAL_EDGE = 1.8, 3.9  # ratios of frequency over which no brain's spectrum is flat
_CLIFF = 2.3  # the least fall in the octave above the edge: a gentler slope may be the signal's
_MOST_MISFIT = 2.5  # times what chance gives
_STILL_FALLING = 16  # in squared deviations: how much worse a level top must fit
_FALL_BANDS = BANDS > 0.025
_WALK = 1 / (2 * np.sin(np.pi * BANDS[_FALL_BANDS])) ** 2  # the spectrum of a random walk with unit steps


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


def white_part(shape: Array) -> Array:
    """What is left of a floor with no plateau when its slope is taken for signal."""
    return np.minimum(shape, min(np.median(shape[_UPPER_BANDS]), np.median(shape[_MIDDLE_BANDS])))


def white_under_a_walk(continuum: Array, samples: int) -> float:
    """The most white power that fits under a continuum which falls like a random walk's; else infinity.

    Any sampled spectrum levels off towards half the rate, and that is easily taken for a white floor.
    """
    seen = np.exp(continuum[_FALL_BANDS])
    if seen[:3].sum() < 20 * seen[-3:].sum():
        return np.inf
    scatter = np.hypot(np.sqrt(4 / (samples * WIDTHS[_FALL_BANDS])), 0.04)  # of each band's power
    parts = np.array([1 / seen, _WALK / seen]).T / scatter[:, None]
    white, walk = np.linalg.lstsq(parts, 1 / scatter)[0]
    misfits = (parts @ (white, walk) - 1 / scatter) ** 2
    # Sharp lines over white noise fall much as a walk does, but then level off early.
    upper = BANDS[_FALL_BANDS] > _USUAL_EDGE
    off_level = np.sum(((seen[upper] / seen[upper].mean() - 1) / scatter[upper]) ** 2)
    fits = misfits.mean() < _MOST_MISFIT and off_level > misfits[upper].sum() + _STILL_FALLING
    return max(white, 0.0) if fits and white < walk / 4 else np.inf
