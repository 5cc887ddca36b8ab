"""What the blender is shown: a record with unit white noise, and each simpler method's guess at that noise."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.denoising.layers import Layer

_TREND_PERIOD = 2048
_MOST_CONTEXT = 130_000  # the longest records that the blender was trained on


def blender_input(y: Array, layers: Sequence[Layer], learned_from: int) -> Array:
    """Rows: the record less its trend, the guess of each layer and of a spectral filter, and the context."""
    trend, spectral = _trend_and_spectral(y)
    context = np.full(len(y), np.log(min(learned_from, _MOST_CONTEXT)) / 8, np.float32)
    return np.stack([y - trend, *(y - layer.apply(y) for layer in layers), y - spectral, context])


def _trend_and_spectral(y: Array) -> tuple[Array, Array]:
    """One Wiener filter for the whole of `y`, and the slowest part of its output."""
    size = fft.next_fast_len(len(y), real=True)
    cosines = fft.dct(np.pad(y, (0, size - len(y)), "reflect"), norm="ortho")
    power = np.square(cosines)
    lines, continuum = _smoothed(power, 7), _smoothed(np.minimum(power, 9), 49)
    cosines *= np.maximum(
        (1 - 1 / np.maximum(lines, 1)) * np.clip(lines - 2, 0, 1), 1 - 1.25 / np.maximum(continuum, 1.25)
    )
    slow = cosines * np.clip(2 - np.arange(size, dtype=np.float32) * (_TREND_PERIOD / 2 / size), 0, 1)
    trend, spectral = fft.idct(np.stack([slow, cosines]), norm="ortho")[:, : len(y)]
    return trend, spectral


def _smoothed(power: Array, width: int) -> Array:
    return ndimage.uniform_filter1d(ndimage.uniform_filter1d(power, width), width)
