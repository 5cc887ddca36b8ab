"""What the blender is shown: a record with unit white noise, and each simpler method's estimate of that noise."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.denoising.auto.layers import Layer
from stillwave.dsp.smoothing import triangular

_TREND_PERIOD = 2048
_MOST_CONTEXT = 130_000  # the longest records that the blender was trained on


def blender_input(rows: Array, networks: Sequence[Sequence[Layer]], learned_from: int) -> Array:
    """For each row: itself less its trend, its noise by each of its layers and a spectral filter, and the context."""
    shown = np.empty((len(rows), len(networks[0]) + 3, rows.shape[1]), np.float32)
    shown[:, 0], shown[:, -2] = _trend_and_spectral(rows)
    for y, layers, signals in zip(rows, networks, shown[:, 1:], strict=True):
        for i, layer in enumerate(layers):
            signals[i] = signals[i - 1] if i and layer is layers[i - 1] else layer.apply(y)
    np.subtract(rows[:, None], shown[:, :-1], out=shown[:, :-1])
    shown[:, -1] = np.log(min(learned_from, _MOST_CONTEXT)) / 8
    return shown


def _trend_and_spectral(rows: Array) -> Array:
    """The slowest part of the output of one Wiener filter for the whole of each row, and all of that output."""
    n = rows.shape[1]
    size = fft.next_fast_len(n, real=True)
    cosines = fft.dct(np.concatenate([rows, rows[:, -2::-1][:, : size - n]], axis=1), norm="ortho")
    power = np.square(cosines)
    lines, continuum = np.maximum(triangular(power, 7), 1), triangular(np.minimum(power, 9), 49)
    kept, slow = np.zeros((2, *cosines.shape), np.float32), np.arange(1 + 4 * size // _TREND_PERIOD)
    kept[1] = cosines * np.maximum((1 - 1 / lines) * (lines - 2).clip(0, 1), 1 - 1.25 / np.maximum(continuum, 1.25))
    kept[0, :, : len(slow)] = kept[1, :, : len(slow)] * np.minimum(2 - slow * (_TREND_PERIOD / 2 / size), 1)
    return fft.idct(kept, norm="ortho", overwrite_x=True)[..., :n]
