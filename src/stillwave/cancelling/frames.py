"""The frames in which the solver looks at a signal, and the precision that it works in."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.stft import STFT, hann, power

_DEPTH = 2e-4  # how far below the average a variance may go; a wider range defeats the modelled curvature


def single(values: Array) -> Array:
    """Single precision leaves errors 130 dB down, and halves the time."""
    return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32, copy=False)


def excerpt(values: Array, start: int, stop: int) -> Array:
    """`values[..., start:stop]`, with zeros outside the array."""
    cut = np.zeros((*values.shape[:-1], stop - start), values.dtype)
    low, high = max(start, 0), min(stop, values.shape[-1])
    if low < high:
        cut[..., low - start : high - start] = values[..., low:high]
    return cut


def framing(size: int, like: Array) -> STFT:
    """Half-overlapping frames under the Vorbis window, for which the inverse is also the adjoint."""
    return STFT(np.sin(np.pi / 2 * hann(size)), size // 2, like.dtype.kind != "c")


def local_variance(cells: Array, hop: int) -> Array:
    """The variance per sample that each cell's neighbourhood shows."""
    local = power(cells)
    for _ in range(2):
        total = 2 * local
        total[1:] += local[:-1]
        total[:-1] += local[1:]
        total[0] += local[0]
        total[-1] += local[-1]
        local = total.T
    local *= 1 / (16 * hop)
    local += _DEPTH * local.mean() + 1e-11
    return local
