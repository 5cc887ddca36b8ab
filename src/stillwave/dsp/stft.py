"""The short-time Fourier transform of real or complex signals, along their last axis."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


@dataclass(frozen=True)
class Fourier:
    """A transform of one size. Real signals keep half of the spectrum."""

    size: int
    real: bool = True

    def forward(self, values: Array) -> Array:
        return (fft.rfft if self.real else fft.fft)(values, self.size)

    def inverse(self, spectrum: Array) -> Array:
        return (fft.irfft if self.real else fft.ifft)(spectrum, self.size)


@lru_cache(maxsize=32)
def hann(length: int) -> Array:
    """In single precision, and sampled between its zeros. Callers share the array."""
    return (np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2).astype(np.float32)


def power(values: Array) -> Array:
    return np.square(np.abs(values))


def framed(x: Array, length: int, hop: int) -> Array:
    """A view of the whole frames along the last axis, at a tenth of the cost of `sliding_window_view`."""
    x = np.ascontiguousarray(x)
    shape = (*x.shape[:-1], (x.shape[-1] - length) // hop + 1, length)
    return np.ndarray(shape, x.dtype, x, 0, (*x.strides[:-1], hop * x.itemsize, x.itemsize))


def periodograms(x: Array, window: Array, count: int, size: int | None = None) -> Array:
    """The power in `count` evenly spread frames of real `x`, each less its mean. White noise gives its variance."""
    if len(x) < len(window):
        raise ValueError("the window is longer than the samples")
    frames = np.empty((count, len(window)), x.dtype)
    _fill_frames(np.ascontiguousarray(x), window.astype(x.dtype, copy=False), frames)
    return power(fft.rfft(frames, size, overwrite_x=True))


@kernel
def _fill_frames(x: Array, window: Array, frames: Array) -> None:
    count, length = frames.shape
    total = energy = 0.0
    for j in range(length):
        total, energy = total + window[j], energy + window[j] * window[j]
    for i in range(count):
        frame, given, mean = frames[i], x[i * (len(x) - length) // max(count - 1, 1) :], 0.0
        for j in range(length):
            mean += given[j] * window[j]
        offset, gain = x.dtype.type(mean / total), x.dtype.type(1 / np.sqrt(energy))
        for j in range(length):
            frame[j] = (given[j] - offset) * window[j] * gain


class STFT:
    """Frames `hop` apart, which reach past both ends so that `inverse` undoes `forward` at every sample."""

    def __init__(self, window: Array, hop: int, real: bool = True) -> None:
        self.window, self.hop, self.fourier = window, hop, Fourier(len(window), real)
        self._overlap = -(-len(window) // hop)
        squares = np.pad(window**2, (0, -len(window) % hop)).reshape(-1, hop).sum(axis=0)
        self._dual = window / np.resize(squares, len(window))

    def frames(self, x: Array, padding: Any = "constant") -> Array:
        """A view of (..., frames, samples). `padding` is a mode of `numpy.pad`."""
        ends = (self._overlap - 1) * self.hop, -x.shape[-1] % self.hop + len(self.window) - self.hop
        padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [ends], padding)
        return framed(padded, len(self.window), self.hop)

    def spectra(self, frames: Array) -> Array:
        return self.fourier.forward(frames * self.window)

    def forward(self, x: Array, padding: str = "constant") -> Array:
        return self.spectra(self.frames(x, padding))

    def inverse(self, spectra: Array, samples: int | None = None) -> Array:
        """The first `samples` of those that these frames cover in full."""
        frames = self.fourier.inverse(spectra)
        frames *= self._dual
        first = self._overlap - 1
        hops = frames[..., first:, : self.hop].copy()
        for k in range(1, self._overlap):
            part = frames[..., first - k : -k, k * self.hop : (k + 1) * self.hop]
            hops[..., : part.shape[-1]] += part
        return hops.reshape(*spectra.shape[:-2], -1)[..., :samples]
