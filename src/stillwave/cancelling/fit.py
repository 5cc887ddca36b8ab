"""Weighted least squares for one stretch, with the weights and the prior learnt along the way.

The wanted signal is what disturbs the fit, and it is absent from most of the time-frequency plane. So each cell is
weighted by the inverse of the residual's power near it. The taps have a Gaussian prior whose variance, an envelope
along the taps times a size for each function of time, follows MacKay's evidence update.
"""

import numpy as np
from scipy.ndimage import convolve1d

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.curvature import Curvature
from stillwave.cancelling.frames import excerpt, power, sparsest_frames
from stillwave.core.arrays import Array


class Fit:
    """The path from `references` to `x`. Samples outside `known` do not count."""

    def __init__(self, x: Array, known: Array, references: References) -> None:
        self.x, self.references = x, references
        self._known = None if known.all() else known
        self.span = Span(0, 0)
        self.coefficients = np.zeros((1, len(references.rows), 0), np.promote_types(x.dtype, float))
        self._envelope, self._sizes = np.zeros((len(references.rows), 0)), np.ones((1, 1, 1))
        self._use_residual(x)

    @property
    def prior(self) -> Array:
        return self._sizes * self._envelope

    @property
    def functions(self) -> int:
        return len(self.coefficients)

    def interference(self) -> Array:
        return self.convolution.apply(self.coefficients)

    def weighted_residual(self) -> Array:
        return self._masked(self._frames.join(self._cells * self._weights))

    def reshape(self, span: Span, functions: int | None = None) -> None:
        """Go on with other lags or another number of functions of time, keeping what still applies."""
        start, stop = span.first - self.span.first, span.stop - self.span.first
        if not self.span.taps or span != self.span:
            self.convolution = Convolution(self.references, len(self.x), span)
        functions = min(functions or self.functions, max(self.convolution.blocks // 2, 1))
        self.convolution.use_functions(functions)
        added = max(functions - self.functions, 0)
        kept = excerpt(self.coefficients, start, stop)[:functions]
        self.coefficients = np.pad(kept, ((0, added), (0, 0), (0, 0)))
        self._sizes = np.pad(self._sizes[:functions], ((0, added), (0, 0), (0, 0)), constant_values=0.01)
        envelope = excerpt(self._envelope, start, stop)
        fresh = 0.1 * self._envelope.mean() if self.span.taps else 1 / span.taps
        self._envelope = np.where(envelope > 0, envelope, fresh)
        self.span = span
        self._use_residual(self.x - self.interference() if self.coefficients.any() else self.x)

    def improve(self, rounds: int) -> None:
        """Newton steps on the modelled curvature, each with an exact line search and new weights."""
        for done in range(rounds):
            if done % 2 == 0:
                self.measure_curvature()
            if self._step() < 0.02 * (1 + self.freedom):
                break

    def measure_curvature(self) -> None:
        middle = self.span.first + int(np.average(np.arange(self.span.taps), weights=self._envelope.sum(0)))
        heard = self._masked(self.references.between(-middle, len(self.x) - middle))
        weighted = self._frames.join(self._frames.split(heard) * np.sqrt(self._weights))
        self.curvature = Curvature(weighted, self.convolution)

    @property
    def evidence(self) -> float:
        """Twice the log of how much likelier x is with this path than with none."""
        h = self.coefficients
        explained = np.vdot(h, self.curvature.times(h)).real + np.sum(power(h) / self.prior)
        return float(explained - self.curvature.determined(self.prior)[1].sum())

    def needed(self) -> Span:
        """The span without those taps at its ends that the data do not ask for."""
        h, prior = self.coefficients, self.prior
        fixed = self.curvature.determined(prior)[0]
        # Each coefficient over its own uncertainty, squared: about 1 where the truth is zero.
        scores = (power(h) / (prior * fixed * np.maximum(1 - fixed, 1e-12))).max(axis=(0, 1))
        chance = 2 + 2 * np.log(h.shape[0] * h.shape[1])
        gains = np.cumsum(np.r_[0, np.minimum(scores, 1e6) - chance])
        first, stop = int(gains[: scores.argmax() + 1].argmin()), int(scores.argmax() + 1)
        stop += int(gains[stop:].argmax())
        clear = first + np.flatnonzero(scores[first:stop] > chance + 8)
        if not clear.size:
            return self.span
        inside = (np.arange(self.span.taps) >= clear[0]) & (np.arange(self.span.taps) <= clear[-1])
        # Taps that are each uncertain may still be needed together, so the cut is tried on the model.
        right = self.curvature.times(h) + h / prior
        change = inside * self.curvature.solve(right, np.where(inside, prior, 1e-6 * prior.min()), h * inside) - h
        if np.vdot(change, self.curvature.times(change)).real > 10 + 3 * fixed[..., ~inside].sum():
            return self.span
        return Span(self.span.first + int(clear[0]), self.span.first + int(clear[-1]) + 1)

    def _step(self) -> float:
        """One round. Returns how far it moved, in units of the fit's own variance."""
        h = self.coefficients
        right = self.convolution.adjoint(self.weighted_residual()) + self.curvature.times(h)
        self._learn_prior(guess := self.curvature.solve(right, self.prior, h))
        prior = self.prior
        direction = self.curvature.solve(right, prior, guess) - h
        cells = self._frames.split(self._masked(self.convolution.apply(direction)))
        weighted = cells * self._weights
        slope = self._inner(weighted, self._cells) - np.vdot(direction, h / prior).real
        bend = self._inner(weighted, cells)
        length = slope / (bend + np.sum(power(direction) / prior)) if direction.any() else 0.0
        self.coefficients = h + length * direction
        self._cells -= np.float32(length) * cells
        self._weights = 1 / self._frames.variance(self._cells)
        return float(length**2 * bend)

    def _learn_prior(self, h: Array) -> None:
        fixed = self.curvature.determined(self.prior)[0]
        self.freedom = float(fixed.sum())
        window = np.hanning(2 * max(3, self.span.taps // 48) + 3)
        found, expected = (convolve1d(v.sum(0), window, mode="constant") for v in (power(h) / self._sizes, fixed))
        envelope = found / (expected + 1e-300)
        # A floor at the edge of notice lets a tap come back when the weights have sharpened.
        floor = 0.01 / (self.curvature.diagonal[0].mean(-1, keepdims=True) + 1e-3)
        self._envelope = np.maximum(envelope, floor)
        if self.functions > 1:
            sizes = (power(h) / self._envelope).sum((1, 2), keepdims=True) / fixed.sum((1, 2), keepdims=True)
            self._sizes = np.maximum(sizes / (sizes.max() or 1), 1e-10)
            self._envelope *= sizes.max() or 1

    def _use_residual(self, residual: Array) -> None:
        residual = self._masked(residual)
        self._frames = sparsest_frames(residual)
        self._cells = self._frames.split(residual)
        self._weights = 1 / self._frames.variance(self._cells)

    def _inner(self, a: Array, b: Array) -> float:
        """The inner product of two sets of cells, as that of the signals."""
        total, fourier = np.vdot(a, b).real, self._frames.fourier
        if fourier.real:
            total = 2 * total - np.vdot(a[:, [0, -1]], b[:, [0, -1]]).real
        return float(total) / fourier.size

    def _masked(self, values: Array) -> Array:
        return values if self._known is None else values * self._known
