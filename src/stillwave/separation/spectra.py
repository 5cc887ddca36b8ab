"""Filters rows by a matrix at each frequency of their short-time spectra."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.dsp.stft import STFT, hann

_FRAMES_AT_ONCE = 32


def framing(length: int) -> STFT:
    return STFT(hann(length), length // 2)


def filtered(matrices: Array, rows: Array) -> Array:
    """`rows` through `matrices` (outputs, inputs, frequencies)."""
    stft, gains = framing(2 * (matrices.shape[2] - 1)), matrices.astype(np.complex64)[:, :, None]
    frames = stft.frames(rows.astype(np.float32, copy=False))
    output = np.empty((len(matrices), (frames.shape[1] - 1) * stft.hop), np.float32)

    def fill(first: int) -> None:
        heard = stft.spectra(frames[:, first : first + _FRAMES_AT_ONCE + 1])
        mixed = sum((gains[:, j] * heard[j] for j in range(1, len(heard))), gains[:, 0] * heard[0])
        output[:, first * stft.hop : (first + _FRAMES_AT_ONCE) * stft.hop] = stft.inverse(mixed)

    in_threads(fill, range(0, frames.shape[1] - 1, _FRAMES_AT_ONCE))
    return output[:, : rows.shape[1]]


@dataclass(frozen=True, eq=False)
class Filters:
    """The unmixer of a convolutive mixture."""

    matrices: Array
    """(frequencies, sources, rows)"""
    gains: Array
    """(frequencies, sources): how each source is to be heard."""
    instantaneous: ClassVar[bool] = False

    def unmix(self, white: Array) -> Array:
        return filtered((self.gains[:, :, None] * self.matrices).transpose(1, 2, 0), white)

    def share(self, white: Array, chosen: Array) -> Array:
        images = np.linalg.inv(self.matrices)[:, :, chosen] @ self.matrices[:, chosen]
        return filtered(images.transpose(1, 2, 0), white)

    def arranged(self, order: Array, signs: Array) -> "Filters":
        return replace(self, matrices=self.matrices[:, order], gains=self.gains[:, order] * signs)
