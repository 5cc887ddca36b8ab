"""What the blender is shown: a record with unit white noise, and each simpler method's guess at that noise."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.denoising.auto.layers import Layer
from stillwave.dsp.smoothing import triangular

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
    cosines = fft.dct(np.concatenate([y, y[-2::-1][: size - len(y)]]), norm="ortho")
    power = np.square(cosines)
    lines, continuum = triangular(power, 7), triangular(np.minimum(power, 9), 49)
    kept = np.empty((2, size), np.float32)
    _wiener(cosines, lines, continuum, kept)
    trend, spectral = fft.idct(kept, norm="ortho", overwrite_x=True)[:, : len(y)]
    return trend, spectral


@kernel
def _wiener(cosines: Array, lines: Array, continuum: Array, kept: Array) -> None:
    """Fills kept[1] with the filtered cosines, and kept[0] with the slowest of them."""
    for i in range(len(cosines)):
        as_line = (1 - 1 / max(lines[i], 1)) * min(max(lines[i] - 2, 0), 1)
        kept[1, i] = cosines[i] * max(as_line, 1 - 1.25 / max(continuum[i], 1.25))
        kept[0, i] = kept[1, i] * min(max(2 - i * (_TREND_PERIOD / 2 / len(cosines)), 0), 1)
