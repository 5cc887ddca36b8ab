"""Filters rows by a matrix at each frequency of their short-time spectra."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads

_FRAMES_AT_ONCE = 32


def frames(rows: Array, length: int) -> Array:
    """A view (rows, frames, length) in which two frames cover each sample."""
    padded = np.pad(rows.astype(np.float32, copy=False), ((0, 0), (length // 2, length)))
    return sliding_window_view(padded, length, axis=1)[:, :: length // 2]


def window(length: int) -> Array:
    return (np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2).astype(np.float32)


def spectra(framed: Array) -> Array:
    return fft.rfft(framed * window(framed.shape[-1]), overwrite_x=True)


def filtered(matrices: Array, rows: Array) -> Array:
    """`rows` through `matrices` (outputs, inputs, frequencies)."""
    length = 2 * (matrices.shape[2] - 1)
    framed, taper, gains = frames(rows, length), window(length), matrices.astype(np.complex64)[:, :, None]
    taper /= taper**2 + np.roll(taper, length // 2) ** 2
    halves = np.empty((len(matrices), framed.shape[1] - 1, length // 2), np.float32)

    def fill(first: int) -> None:
        heard = spectra(framed[:, first : first + _FRAMES_AT_ONCE + 1])
        mixed = sum(gains[:, j] * heard[j] for j in range(len(heard)))
        waves = fft.irfft(mixed, overwrite_x=True) * taper
        halves[:, first : first + _FRAMES_AT_ONCE] = waves[:, :-1, length // 2 :] + waves[:, 1:, : length // 2]

    in_threads(fill, range(0, halves.shape[1], _FRAMES_AT_ONCE))
    return halves.reshape(len(matrices), -1)[:, : rows.shape[1]]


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
