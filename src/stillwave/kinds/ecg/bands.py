"""A bank of zero-phase filters that add up to the input. Each band is a complex envelope, with one value a frame."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.dsp.smoothing import triangular

_FRAME_RATE = 50  # hertz, at least. No band is wider, so none folds onto itself.
_CENTRES = np.array([0.25, 0.55, 1.1, 1.95, 3.2, 5.5, 10, 18, *range(32, 270, 23)])  # no heart has more above
_MARGIN_SECONDS = 2


class Bands:
    """The bank for one piece of a record. Band 0 is the baseline.

    Signals are (leads, samples), with a margin around the piece's own samples, which lie `inside`.
    A split is (bands, leads, frames).
    """

    def __init__(self, fs: float, samples: int) -> None:
        self.fs, self.hop = fs, max(int(fs / _FRAME_RATE), 1)
        self.centres = _CENTRES[: np.count_nonzero(fs > 2 * _CENTRES)].astype(np.float32)
        self.widths = np.gradient(self.centres)
        margin = self.count(_MARGIN_SECONDS)
        self.inside = slice(margin, margin + samples)
        self.inside_frames = slice(margin // self.hop, -(-(margin + samples) // self.hop))
        self.frames = fft.next_fast_len((samples + 2 * margin) // self.hop + 1)
        self._fade = np.sin(np.linspace(0, np.pi / 2, margin, dtype=np.float32)) ** 2

    def count(self, seconds: float) -> int:
        return round(seconds * self.fs)

    def within(self, low: float, high: float) -> slice:
        """The bands whose centres lie between two frequencies."""
        return slice(*np.searchsorted(self.centres, (low, high)).tolist())

    def span(self, seconds: float) -> int:
        """An odd number of frames that lasts about `seconds`."""
        return int(seconds * self.fs / self.hop) | 1

    def nearest(self, places: Array) -> Array:
        """The frames at these samples."""
        return (places + self.hop // 2) // self.hop

    def padded(self, x: Array) -> Array:
        """The piece's own samples, mirrored into margins that fade out."""
        margins = self.inside.start, self.frames * self.hop - self.inside.stop
        padded = np.pad(x.astype(np.float32, copy=False), ((0, 0), margins), "reflect")
        padded[:, : len(self._fade)] *= self._fade
        padded[:, -len(self._fade) :] *= self._fade[::-1]
        return padded

    def split(self, x: Array, frames: int = 0) -> Array:
        """The bands of `x`, which repeats: at once, or after zeros that make it so many `frames` long."""
        frames = frames or self.frames
        bins, gains = _plan(self.fs, self.hop, frames)
        spectra = fft.rfft(x, frames * self.hop).take(bins, axis=-1, mode="clip")
        spectra *= gains
        return np.moveaxis(fft.ifft(spectra, overwrite_x=True), -2, 0)

    def join(self, parts: Array, some: slice = slice(None)) -> Array:
        """The sum of `some` bands. One that was scaled in time has negative frequencies too."""
        frames = parts.shape[-1]
        bins, spectra = _plan(self.fs, self.hop, frames)[0][some], fft.fft(parts)
        total = np.zeros((*parts.shape[1:-1], bins.max() + frames), np.complex64)
        for start, spectrum in zip((bins[:, 0] + frames // 2).tolist(), spectra, strict=True):
            total[..., start : start + frames] += spectrum
        positive = total[..., frames // 2 :]
        positive[..., : frames // 2 + 1] += total[..., frames // 2 :: -1].conj()
        return fft.irfft(positive * np.float32(self.hop / 2), frames * self.hop)

    def smooth(self, frames: Array, seconds: float) -> Array:
        """A triangular average that is `seconds` wide at half its height."""
        return triangular(frames, size) if (size := self.span(seconds)) > 1 else frames

    def smooth_each(self, frames: Array, seconds: Array) -> Array:
        """`smooth`, with a width for each of the bands in `frames`."""
        return np.concatenate([self.smooth(frames[some], width) for some, width in _alike(seconds)])

    def local_mean(self, powers: Array, weight: Array) -> Array:
        """Around each frame under `weight`, over as short a time as each band's width allows."""
        means = np.empty_like(powers)
        for some, seconds in _alike(np.maximum(4 / self.widths, 0.4)):
            means[some] = self.smooth(powers[some] * weight, seconds) / (self.smooth(weight, seconds) + 1e-9) + 1e-12
        return means


def _alike(values: Array) -> list[tuple[slice, float]]:
    """The runs of equal `values`, each with its value."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return [(slice(start, stop), float(values[start])) for start, stop in pairwise(edges)]


@lru_cache(16)
def _plan(fs: float, hop: int, frames: int) -> tuple[Array, Array]:
    """For each band, the bin of the whole spectrum that lands in each bin of its own, and its gain there."""
    count, per_hertz = np.count_nonzero(fs > 2 * _CENTRES), frames * hop / fs
    bins = np.rint(_CENTRES[:count, None] * per_hertz).astype(int) + np.arange(frames) - frames // 2
    index = np.interp(
        np.log(np.maximum(bins, 0.01) / per_hertz), np.log(_CENTRES), np.arange(len(_CENTRES)), right=np.inf
    )
    index = np.minimum(index, count - 1) if count < len(_CENTRES) else index
    gains = 1 + np.cos(np.pi * np.minimum(np.abs(index - np.arange(count)[:, None]), 1))
    shares = (np.sign(bins) + 1) / 2 * (2 * bins <= frames * hop)
    return bins, (gains * shares / hop).astype(np.float32)


def power(parts: Array) -> Array:
    """Of the real signals that these bands stand for."""
    return np.square(np.abs(parts)) / 2


def windows(x: Array, starts: Array, length: int) -> Array:
    """`length` samples from each start, along a new last axis."""
    shape = (*x.shape[:-1], x.shape[-1] - length + 1, length)
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides, x.strides[-1]))[..., starts, :]


@kernel
def add_windows(total: Array, starts: Array, parts: Array) -> None:
    """The adjoint of `windows` for rows of samples, in place. One window in `parts` serves for all starts."""
    for row in range(len(total)):
        for i, start in enumerate(starts):
            into, part = total[row, start:], parts[row, i % parts.shape[1]]
            for at in range(min(len(part), len(into))):
                into[at] += part[at]
