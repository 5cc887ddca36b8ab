"""Linear prediction. A model is its error filter, whose first tap is 1: it leaves what the past cannot predict."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_TAPERED = 0.05  # of the record at each end
_RIDGE = 1e-6  # of the variance: white noise that keeps a model of pure tones well posed


def autocovariance(x: Array, most: int) -> Array:
    """At lags 0 to `most`, with the ends of `x` tapered so that they add no broadband power."""
    n = len(x)
    window = np.sin(np.pi / 2 * np.minimum((n / 2 - np.abs(np.arange(n) - (n - 1) / 2)) / (_TAPERED * n), 1)) ** 2
    size = fft.next_fast_len(n + most, real=True)
    return fft.irfft(np.abs(fft.rfft((x - x.mean()) * window, size)) ** 2, size)[: most + 1] / (window @ window)


@kernel
def error_filter(lags: Array) -> Array:
    """The model with this autocovariance, by Levinson's recursion."""
    taps, before = np.zeros(len(lags)), np.zeros(len(lags))
    taps[0], error = 1.0, lags[0]
    for order in range(1, len(lags)):
        reflection = 0.0
        for k in range(order + 1):
            reflection -= taps[k] * lags[order - k] / error
        for k in range(order + 1):
            before[k] = taps[k]
        for k in range(1, order + 1):
            taps[k] += reflection * before[order - k]
        error *= 1 - reflection**2
    return taps


def fitted_error_filter(windows: Array, weights: Array | float = 1.0) -> Array:
    """The model that best predicts the last sample of each row. Unlike `error_filter`, it is exact on tones."""
    moments = (windows.conj().T * weights) @ windows
    return np.r_[1, -np.linalg.lstsq(moments[:-1, :-1], moments[:-1, -1])[0][::-1]]


def forecast(x: Array, order: int, count: int) -> Array:
    """The `count` samples that would follow `x`. Poles outside the unit circle are moved onto it, so none grows."""
    poles = np.roots(fitted_error_filter(sliding_window_view(x, order + 1)))
    taps = np.poly(poles / np.maximum(np.abs(poles), 1))
    taps, known = taps if np.iscomplexobj(x) else taps.real, np.zeros(count, x.dtype)
    known[:order] = -np.convolve(x[-order:], taps)[order:][:count]
    return scipy.linalg.solve_banded((order, 0), np.tile(taps[:, None], count), known, check_finite=False)


def expected_at(
    x: Array, places: Array, order: int, random: np.random.Generator | None = None, error: float = 0.0
) -> tuple[Array, Array]:
    """`x` with the values at `places` that its model expects from the others, and a `random` draw of their error.

    The model allows for an `error` of this deviation in the known samples, and so does not carry it into the gaps.
    """
    expected, draw = x.copy(), np.zeros(len(x))
    if not len(places) or not np.ptp(x):
        return expected, draw
    order = int(np.clip(len(x) // 16, 1, order))
    lags = autocovariance(x, order)
    lags[0] += _RIDGE * lags[0] + error**2
    taps = error_filter(lags)
    reach = int((np.searchsorted(places, places + order, "right") - np.arange(len(places))).max())
    ahead = sliding_window_view(np.pad(places, (0, reach - 1), constant_values=2 * len(x)), reach).T
    # Near an end, fewer of the taps' products add up to the inverse covariance (Gohberg and Semencul).
    products = np.cumsum(sliding_window_view(np.pad(taps, (0, order + 1)), order + 1) * taps, axis=1)
    bands = products[np.minimum(ahead - places, order + 1), np.minimum(places, len(x) - 1 - ahead).clip(0, order)]
    centred, half = x - x.mean(), len(x) // 2
    first, second = (
        np.correlate(np.pad(np.convolve(part, taps)[order : len(part)], (0, order)), taps)
        for part in (centred[: half + order][::-1], centred[half - order :])
    )
    pull = np.r_[first[::-1], second][places]
    factor = scipy.linalg.cholesky_banded(bands, lower=True, check_finite=False)
    expected[places] -= scipy.linalg.cho_solve_banded((factor, True), pull, check_finite=False)
    if random is not None:
        innovations = np.sqrt(taps @ lags) * random.standard_normal((len(places), 1))
        draw[places] = scipy.linalg.lapack.dtbtrs(factor, innovations, uplo="L", trans="T")[0][:, 0]
    return expected, draw


@kernel
def local_error_filters(x: Array, order: int, block: int) -> Array:
    """A model for each `block` of samples, fitted to it and its two neighbours."""
    filters, lags = np.empty((-(-len(x) // block), order + 1)), np.empty(order + 1)
    tapered = np.empty(3 * block)
    for i in range(len(filters)):
        around = x[max(i - 1, 0) * block : (i + 2) * block]
        n, mean = len(around), 0.0
        for t in range(n):
            mean += around[t] / n
        for t in range(n):
            tapered[t] = (around[t] - mean) * ((t + 0.5) * (n - t - 0.5))
        for k in range(order + 1):
            later, total = tapered[k:], 0.0
            for t in range(n - k):
                total += tapered[t] * later[t]
            lags[k] = total
        lags[0] = lags[0] * (1 + _RIDGE) or 1.0
        taps = error_filter(lags)
        for k in range(order + 1):
            filters[i, k] = taps[k]
    return filters
