"""Wiener filtering of short-time spectra."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.denoising.sure import sure_blend
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.denoising.windows import overlap_add, taper

_FRAMES = (32, 128, 512, 2048, 8192)


@dataclass(frozen=True)
class Spectral(WhiteNoiseMethod):
    """Wiener filters on short-time spectra: for sound, tones and vibration.

    Without a `frame`, in samples, five lengths are blended.
    """

    frame: int | None = None

    def __post_init__(self) -> None:
        if self.frame is not None:
            check_count("frame", self.frame, 8, 2**16)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        frames = [self.frame] if self.frame else [frame for frame in _FRAMES if frame <= 2 * len(y)]
        signal, weights = sure_blend(y, [partial(_wiener, frame) for frame in frames])
        return signal, {"frames": frames, "weights": weights.round(3).tolist()}


def _wiener(frame: int, y: Array) -> Array:
    padded, window = np.pad(y, frame, "symmetric"), taper(frame) ** 2
    starts = np.arange(0, len(padded) - frame + 1, frame // 4)
    spectra = fft.rfft(sliding_window_view(padded, frame)[:: frame // 4] * window)
    power = np.square(np.abs(spectra)) / (window @ window)
    # A cell is kept as far as it stands above the noise, and only if its surroundings show that something is there.
    near, wide = ndimage.uniform_filter(power, (5, 1)), ndimage.uniform_filter(power, (9, 5))
    presence = np.clip(np.maximum(near / 2.5 - 1, wide - 1.3), 0, 1)
    spectra *= presence * (1 - 1 / np.maximum((near + power) / 2, 1))
    total, cover = np.zeros((2, len(padded)), np.float32)
    overlap_add(fft.irfft(spectra, frame) / window, np.zeros(len(starts), np.float32), starts, window**2, total, cover)
    return total[frame:-frame] / cover[frame:-frame]
