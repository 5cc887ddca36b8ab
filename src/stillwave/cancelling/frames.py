"""Fourier transforms of real or complex signals, whole and in frames."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from stillwave.core.arrays import Array

_DEPTH = 2e-4  # how far below the average a variance may go; a wider range defeats the modelled curvature


@dataclass(frozen=True)
class Fourier:
    """A transform of one size along the last axis. Real signals keep half of the spectrum."""

    size: int
    real: bool

    def forward(self, values: Array) -> Array:
        return (fft.rfft if self.real else fft.fft)(values, self.size)

    def inverse(self, spectrum: Array) -> Array:
        return (fft.irfft if self.real else fft.ifft)(spectrum, self.size)


def power(values: Array) -> Array:
    return np.square(np.abs(values))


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


class Frames:
    """Half-overlapping frames under the Vorbis window, so that `join` undoes `split` and is its adjoint."""

    def __init__(self, size: int, samples: int, real: bool) -> None:
        self.fourier, self.hop, self.samples = Fourier(size, real), size // 2, samples
        self.count = -(-samples // self.hop) + 1
        self._window = single(np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2))

    def split(self, values: Array) -> Array:
        padded = excerpt(values, -self.hop, self.count * self.hop)
        frames = sliding_window_view(padded, 2 * self.hop, axis=-1)[..., :: self.hop, :]
        return self.fourier.forward(frames * self._window)

    def join(self, cells: Array) -> Array:
        frames = self.fourier.inverse(cells)
        frames *= self._window
        halves = frames[..., :-1, self.hop :] + frames[..., 1:, : self.hop]
        return halves.reshape(*cells.shape[:-2], -1)[..., : self.samples]

    def variance(self, cells: Array) -> Array:
        """The variance per sample that each cell's neighbourhood shows."""
        local = power(cells)
        for _ in range(2):
            total = 2 * local
            total[1:] += local[:-1]
            total[:-1] += local[1:]
            total[0] += local[0]
            total[-1] += local[-1]
            local = total.T
        local *= 1 / (16 * self.hop)
        local += _DEPTH * local.mean() + 1e-11
        return local
