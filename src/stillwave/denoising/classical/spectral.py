"""Wiener filtering of short-time spectra."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.core.errors import check_count
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.stft import STFT, hann
from stillwave.dsp.sure import sure_blend

_FRAMES = (32, 128, 512, 2048, 8192)


@dataclass(frozen=True)
class Spectral(WhiteNoiseMethod):
    """Wiener filters on short-time spectra: for sound, tones and vibration.

    Parameters
    ----------
    frame : int, optional
        In samples. By default five lengths are blended.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.Spectral(frame=128))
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
    stft = STFT(hann(frame), frame // 4)
    spectra = stft.forward(y, "symmetric")
    power = np.square(np.abs(spectra)) / (stft.window @ stft.window)
    # A cell is kept as far as it stands above the noise, and only if its surroundings show that something is there.
    near, wide = ndimage.uniform_filter(power, (5, 1)), ndimage.uniform_filter(power, (9, 5))
    presence = np.clip(np.maximum(near / 2.5 - 1, wide - 1.3), 0, 1)
    spectra *= presence * (1 - 1 / np.maximum((near + power) / 2, 1))
    return stft.inverse(spectra, len(y))
