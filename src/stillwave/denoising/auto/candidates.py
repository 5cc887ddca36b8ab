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
    trends, spectral = _trend_and_spectral(rows)
    by_layers = [{layer: layer.apply(y) for layer in set(layers)} for y, layers in zip(rows, networks, strict=True)]
    shown = np.empty((len(rows), len(networks[0]) + 3, rows.shape[1]), np.float32)
    shown[:, 0], shown[:, -2] = trends, spectral
    shown[:, 1:-2] = [[signals[layer] for layer in layers] for signals, layers in zip(by_layers, networks, strict=True)]
    np.subtract(rows[:, None], shown[:, :-1], out=shown[:, :-1])
    shown[:, -1] = np.log(min(learned_from, _MOST_CONTEXT)) / 8
    return shown


def _trend_and_spectral(rows: Array) -> Array:
    """The slowest part of the output of one Wiener filter for the whole of each row, and all of that output."""
    n = rows.shape[1]
    size = fft.next_fast_len(n, real=True)
    cosines = fft.dct(np.hstack([rows, rows[:, -2::-1][:, : size - n]]), norm="ortho")
    power = np.square(cosines)
    lines, continuum = np.maximum(triangular(power, 7), 1), triangular(np.minimum(power, 9), 49)
    kept = np.empty((2, *cosines.shape), np.float32)
    kept[1] = cosines * np.maximum((1 - 1 / lines) * np.clip(lines - 2, 0, 1), 1 - 1.25 / np.maximum(continuum, 1.25))
    kept[0] = kept[1] * np.clip(2 - np.arange(size, dtype=np.float32) * (_TREND_PERIOD / 2 / size), 0, 1)
    return fft.idct(kept, norm="ortho", overwrite_x=True)[..., :n]
