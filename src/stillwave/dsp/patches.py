"""Fills a gap from the stretches of the same record that look most like its surroundings.

Those stretches make one Gaussian unit, as in an RBF network, but centred on the gap. Its mean, given the surroundings,
can hold a whole heartbeat, which no autoregressive model would expect.
"""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.dsp.scaling import bridge

_NEIGHBOURS = 60
_LEAST_LENGTH = 24  # samples: a shorter gap counts as so long
_RIDGE = 0.01  # of the unit's variance


def from_like_patches(x: Array, unknown: Array, gaps: Array, reach: float) -> Array:
    """A copy of `x` with new values in the `gaps`, each matched on `reach` times its length to either side.

    `x` holds a first guess wherever it is `unknown`. That stays where the record has too few whole stretches.
    """
    filled, size = x.copy(), fft.next_fast_len(len(x), real=True)
    values, squares = fft.rfft([x, x * x], size)
    unknown_before = np.cumsum(np.r_[0, unknown])
    for start, stop in gaps:
        context = round(reach * max(stop - start, _LEAST_LENGTH))
        low, high = max(start - context, 0), min(stop + context, len(x))
        starts = np.arange(len(x) - (high - low) + 1)
        starts = starts[unknown_before[starts + stop - low] == unknown_before[starts + start - low]]
        at, known = np.arange(low, high), ~unknown[low:high]
        if len(starts) < 2 * _NEIGHBOURS or not known.any():
            continue
        weights = known * np.exp(-2 * np.maximum(start - at, at - stop + 1).clip(0) / context)
        weights /= weights.sum()
        own = x[low:high] - weights @ x[low:high]
        plain, matched = fft.rfft([weights, weights * own], size).conj()
        levels, rest = fft.irfft([values * plain, squares * plain - 2 * values * matched], size)[:, starts]
        distances = np.maximum(rest - levels**2 + weights @ own**2, np.finfo(float).eps)
        nearest = np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]
        patches = x[starts[nearest, None] + at - low] - levels[nearest, None]
        expected = _conditional_mean(patches, distances[nearest], own, weights)
        expected += bridge(np.where(known, x[low:high] - expected, np.nan))  # so that it meets both edges
        filled[start:stop] = expected[start - low : stop - low]
    return filled


def _conditional_mean(patches: Array, distances: Array, own: Array, weights: Array) -> Array:
    """Of the Gaussian that the `patches` span, given the samples of `own` as far as they have `weights`."""
    shares = np.exp(-distances / np.median(distances))
    centre = np.average(patches, axis=0, weights=shares)
    spread = (patches - centre) * np.sqrt(shares)[:, None]
    gram = (spread * weights) @ spread.T
    gram += (_RIDGE * np.trace(gram) + np.finfo(float).eps) * np.eye(len(gram))
    return centre + np.linalg.solve(gram, spread @ (weights * (own - centre))) @ spread
