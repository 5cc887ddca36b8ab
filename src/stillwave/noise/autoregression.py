"""Fills the gaps of a record with what an autoregressive model expects there."""

import numpy as np
from scipy import linalg

from stillwave.core.arrays import Array
from stillwave.core.pieces import cut
from stillwave.core.prediction import autocovariance, error_filter

_GAP_ORDER = 192
_GAP_PIECE = 2**14


def fill_gaps(x: Array, missing: Array) -> Array:
    """A copy of `x` in which the `missing` samples, now roughly bridged, continue the signal on both sides."""
    filled = x.copy()
    for piece in cut(len(x), _GAP_PIECE, 0):
        around = slice(max(piece.start - _GAP_ORDER, 0), piece.stop + _GAP_ORDER)
        if missing[piece].any() and np.ptp(filled[around]):
            for _ in range(2):  # the second model is no longer misled by the bridges
                _fill(filled[around], np.flatnonzero(missing[around]))
    return filled


def _fill(x: Array, places: Array) -> None:
    """Move the samples at `places` so that the model's prediction error is least."""
    order = int(np.clip(len(x) // 16, 1, _GAP_ORDER))
    lags = autocovariance(x, order)
    lags[0] *= 1 + 1e-6
    taps = error_filter(lags)
    precision = np.correlate(taps, taps, "full")
    pull = np.convolve(np.pad(x - x.mean(), order, "symmetric"), precision, "valid")[places]
    reach = int((np.searchsorted(places, places + order, "right") - np.arange(len(places))).max())
    bands = np.zeros((reach, len(places)))
    for k in range(reach):
        bands[k, : len(places) - k] = np.append(precision[order:], 0)[
            np.minimum(places[k:] - places[: len(places) - k], order + 1)
        ]
    x[places] -= linalg.cho_solve_banded((linalg.cholesky_banded(bands, lower=True), True), pull)
