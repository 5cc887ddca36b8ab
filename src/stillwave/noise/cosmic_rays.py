"""Tells cosmic rays from a spectrum's narrow lines: a ray only adds, and lacks the flanks that the optics give."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.robust import robust_deviation

_REACH = 7  # points on each side
_NARROWEST_LINE = 1.4  # points at half height; a finer line would fall between them
_MISSHAPEN = 0.002  # of its energy: how far a line may be from every shape that is tried


def are_cosmic_rays(x: Array, mended: Array, spans: Array) -> Array:
    """For each spike, whether it points up, and fits its surroundings clearly better than any line on a slope."""
    offsets = np.arange(-_REACH, _REACH + 1)
    around = (spans.sum(axis=1, keepdims=True) - 1) // 2 + offsets
    given, without = (_detrended(values.take(around, mode="clip")) for values in (x, mended))
    centres, widths = np.meshgrid(np.linspace(-1, 1, 2 * len(offsets) + 1), np.geomspace(_NARROWEST_LINE, _REACH))
    distances = (2 * (offsets - centres.reshape(-1, 1)) / widths.reshape(-1, 1)) ** 2
    gaussian, lorentzian = 0.5**distances, 1 / (1 + distances)
    lines = _detrended(np.vstack([gaussian, lorentzian, gaussian + lorentzian]))
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    as_line = np.array([(1 - _MISSHAPEN) * each @ each - np.max(lines @ each) ** 2 for each in given])
    # Akaike's price for each free sample of the ray, and for its place.
    price = (spans[:, 1] - spans[:, 0] + 1) * robust_deviation(np.diff(mended)) ** 2
    adds = np.add.reduceat(x - mended, spans[:, 0]) > 0
    return adds & (np.vecdot(without, without) + price < as_line)


def _detrended(rows: Array) -> Array:
    ramp = np.arange(-_REACH, _REACH + 1)
    return rows - rows.mean(axis=1, keepdims=True) - np.outer(rows @ ramp / (ramp @ ramp), ramp)
