"""Linear prediction. A model is its error filter, whose first tap is 1: it leaves what the past cannot predict."""

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel

_TAPERED = 0.05  # of the record at each end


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
    poles = np.roots(fitted_error_filter(np.lib.stride_tricks.sliding_window_view(x, order + 1)))
    taps = -np.poly(poles / np.maximum(np.abs(poles), 1))[:0:-1]
    values = np.r_[x[-order:], np.zeros(count)]
    taps = taps if np.iscomplexobj(x) else taps.real
    for n in range(count):
        values[order + n] = taps @ values[n : n + order]
    return values[order:]
