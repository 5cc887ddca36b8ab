"""Autoregressive models of a record: their taps, and the values that they expect in its gaps."""

import numpy as np
from scipy import fft, linalg

from stillwave.core.arrays import Array
from stillwave.core.pieces import cut

_GAP_ORDER = 192
_GAP_PIECE = 2**14


def covariances(x: Array, most: int) -> Array:
    """The autocovariance of `x` at lags 0 to `most`, with its ends tapered so that they add no broadband power."""
    n = len(x)
    window = np.sin(np.pi / 2 * np.minimum((n / 2 - np.abs(np.arange(n) - (n - 1) / 2)) / (0.05 * n), 1)) ** 2
    size = fft.next_fast_len(n + most, real=True)
    return fft.irfft(np.abs(fft.rfft((x - x.mean()) * window, size)) ** 2, size)[: most + 1] / (window @ window)


def error_taps(lags: Array) -> Array:
    """The filter that leaves what the past `len(lags) - 1` samples cannot predict."""
    return np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]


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
    lags = covariances(x, order)
    lags[0] *= 1 + 1e-6
    taps = error_taps(lags)
    precision = np.correlate(taps, taps, "full")
    pull = np.convolve(np.pad(x - x.mean(), order, "symmetric"), precision, "valid")[places]
    reach = int((np.searchsorted(places, places + order, "right") - np.arange(len(places))).max())
    bands = np.zeros((reach, len(places)))
    for k in range(reach):
        bands[k, : len(places) - k] = np.append(precision[order:], 0)[
            np.minimum(places[k:] - places[: len(places) - k], order + 1)
        ]
    x[places] -= linalg.cho_solve_banded((linalg.cholesky_banded(bands, lower=True), True), pull)
