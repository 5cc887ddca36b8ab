"""A path that may change with time, as a linear map from its coefficients to the interference."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from stillwave.cancelling.frames import excerpt, single
from stillwave.core.arrays import Array
from stillwave.dsp.stft import Fourier, framed

_MOST_BLOCKS = 512


@dataclass(frozen=True)
class Span:
    """The lags from `first` up to `stop`. A positive lag means that the reference comes first."""

    first: int
    stop: int

    @property
    def taps(self) -> int:
        return self.stop - self.first

    def __add__(self, lags: int) -> "Span":
        return Span(self.first + lags, self.stop + lags)

    def __or__(self, other: "Span") -> "Span":
        return Span(min(self.first, other.first), max(self.stop, other.stop))


@dataclass(frozen=True)
class References:
    """Rows of references, in which sample `origin` falls together with the first sample of x."""

    rows: Array
    origin: int = 0

    def between(self, start: int, stop: int) -> Array:
        return excerpt(self.rows, self.origin + start, self.origin + stop)

    def after(self, start: int) -> "References":
        return References(self.rows, self.origin + start)


def slow_functions(weights: Array, count: int) -> Array:
    """(points, count) functions of time, orthogonal with unit power under `weights`. Each adds detail to those before.

    Three polynomials come before the cosines, which alone would be slow to fit a trend.
    """
    time, root = np.linspace(0, 1, len(weights))[:, None], np.sqrt(weights)[:, None]
    shapes = np.hstack([time ** np.arange(3), np.cos(np.pi * time * np.arange(1, count))])[:, :count]
    orthogonal, triangle = np.linalg.qr(root * shapes)
    return orthogonal * np.sign(np.diag(triangle)) * np.sqrt(len(weights)) / root


class Convolution:
    """Overlap-save filtering with taps that move in a straight line within each block.

    Coefficients have the shape (functions of time, references, taps).
    """

    def __init__(self, references: References, samples: int, span: Span) -> None:
        self.samples, self.span = samples, span
        self.blocks = int(np.clip(samples // max(2 * span.taps, 32), 2, _MOST_BLOCKS))
        self.hop = -(-samples // self.blocks)
        self.blocks = -(-samples // self.hop)
        heard = references.between(1 - span.stop, self.blocks * self.hop - span.first)
        width, real = self.hop + span.taps - 1, heard.dtype.kind != "c"
        self._fourier = Fourier(fft.next_fast_len(width, real), real)
        self._spectra = self._fourier.forward(framed(heard, width, self.hop))
        self._valid = slice(span.taps - 1, width)
        self._ramp = single((np.arange(self.hop) + 0.5) / self.hop - 0.5)
        self.use_functions(1)

    def use_functions(self, count: int) -> None:
        self.knots = slow_functions(np.ones(self.blocks + 1), count)
        self.middles = single((self.knots[1:] + self.knots[:-1]) / 2)
        self._slopes = single(np.diff(self.knots, axis=0))

    def apply(self, coefficients: Array) -> Array:
        taps = self._fourier.forward(single(coefficients)).transpose(1, 0, 2)
        if len(coefficients) == 1:
            blocks = self._filtered(taps)
        else:
            blocks = self._filtered(self.middles @ taps) + self._ramp * self._filtered(self._slopes @ taps)
        return blocks.ravel()[: self.samples]

    def adjoint(self, values: Array) -> Array:
        blocks = self._in_blocks(values)
        spectra = self.middles.T @ self._products(blocks)
        if self.knots.shape[1] > 1:
            spectra += self._slopes.T @ self._products(blocks * self._ramp)
        return self._fourier.inverse(spectra)[..., : self.span.taps].transpose(1, 0, 2)

    def block_correlations(self, values: Array) -> Array:
        """(references, blocks, taps): what each block adds to the adjoint for a fixed path."""
        return self._fourier.inverse(self._products(self._in_blocks(values)))[..., : self.span.taps]

    def _filtered(self, taps: Array) -> Array:
        spectra = self._spectra[0] * taps[0]
        for heard, more in zip(self._spectra[1:], taps[1:], strict=True):
            spectra += heard * more
        return self._fourier.inverse(spectra)[:, self._valid]

    def _in_blocks(self, values: Array) -> Array:
        return excerpt(values, 0, self.blocks * self.hop).reshape(self.blocks, self.hop)

    def _products(self, blocks: Array) -> Array:
        padded = np.zeros((self.blocks, self._fourier.size), blocks.dtype)
        padded[:, self._valid] = blocks
        return self._spectra.conj() * self._fourier.forward(padded)


def convolve(references: References, samples: int, span: Span, taps: Array) -> Array:
    """`samples` of what a fixed path with (references, taps) makes of the references."""
    return Convolution(references, samples, span).apply(taps[None])
