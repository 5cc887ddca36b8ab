"""Weighted least squares for one stretch, with the weights and the prior learnt along the way.

The wanted signal is what disturbs the fit, and it is absent from most of the time-frequency plane. So each cell is
weighted by the inverse of the residual's power near it. The taps have a Gaussian prior whose variance, an envelope
along the taps times a size for each function of time, follows MacKay's evidence update.
"""

from copy import copy

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter1d

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.curvature import Curvature
from stillwave.cancelling.frames import excerpt, local_variance
from stillwave.cancelling.problem import PREDICTED
from stillwave.cancelling.search import best_run
from stillwave.cancelling.weighting import Plane, centred, deviance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

PRICE = 2.5
"""What a degree of freedom must take off the deviance. Pure chance takes off a little over 1."""
_CONVINCING = 40.0
_LONGEST_STEP = 1e4  # the model sees no curvature where the middle lag meets only silence, and its step would overflow


class Fit:
    """The path from `references` to `x`. Samples outside `known` do not count. `reshape` must come first."""

    convolution: Convolution
    _weights: Array

    def __init__(self, x: Array, known: Array, references: References) -> None:
        self.x, self.known, self.references = x, known, references
        self._caution = 10.0
        self.span = Span(0, 0)
        self.coefficients = np.zeros((1, len(references.rows), 0), np.promote_types(x.dtype, float))
        self._envelope, self._sizes = np.zeros((len(references.rows), 0)), np.ones((1, 1, 1))

    @property
    def prior(self) -> Array:
        return self._sizes * self._envelope

    @property
    def functions(self) -> int:
        return len(self.coefficients)

    def interference(self) -> Array:
        return self.convolution.apply(self.coefficients)

    def residual(self) -> Array:
        return centred(self.x - self.interference(), self.known)

    def weighted_residual(self) -> Array:
        return self.plane.adjoint(self._cells * self._weights)

    def reshape(self, span: Span, functions: int | None = None, final: bool = False) -> None:
        """Go on with other lags or another number of functions of time, keeping what still applies."""
        start, stop = span.first - self.span.first, span.stop - self.span.first
        # A copy of this fit must stay as it was, so nothing that they share is changed in place.
        same = span == self.span
        self.convolution = copy(self.convolution) if same else Convolution(self.references, len(self.x), span)
        functions = min(functions or self.functions, max(self.convolution.blocks // 2, 1))
        self.convolution.use_functions(functions)
        added = max(functions - self.functions, 0)
        kept = excerpt(self.coefficients, start, stop)[:functions]
        self.coefficients = np.pad(kept, ((0, added), (0, 0), (0, 0)))
        residual = self.residual() if kept.any() else self.x * self.known
        # What is new starts with a prior under which it could explain the residual, and with wary weights.
        unexplained = float(power(residual).mean()) + 1e-12
        envelope = excerpt(self._envelope, start, stop)
        if added or not envelope.all():
            self._caution = max(self._caution, 0.5 if 0 < self.functions - added < added else 0.025)
        self._envelope = np.where(envelope > 0, envelope, unexplained / span.taps)
        fresh = unexplained / max(added, 1) / self._envelope.sum()
        self._sizes = np.pad(self._sizes[:functions], ((0, added), (0, 0), (0, 0)), constant_values=fresh)
        self.span, self.unexplained = span, unexplained
        self.plane = Plane(residual, self.known & self._heard(), span.taps if final else 0, functions)
        self._cells = self.plane.cells(residual)
        self._last: list[tuple[Array, Array]] = []
        self._weigh()

    def improve(self, rounds: int = 8) -> None:
        """Newton steps on the modelled curvature, each with an exact line search and new weights, until they settle."""
        wary = False
        for done in range(rounds):
            if done % 2 == 0 or self._caution or wary:
                self.measure_curvature()
            wary = self._caution > 0
            if self._step() < 0.5 * (1 + self.freedom) and not wary:
                break

    def measure_curvature(self) -> None:
        middle = self.span.first + int(np.average(np.arange(self.span.taps), weights=self._envelope.sum(0)))
        cells = self.plane.cells(self.references.between(-middle, len(self.x) - middle))
        weighted = self.plane.frames.inverse(cells * np.sqrt(self._weights), len(self.x))
        self.curvature = Curvature(weighted, self.convolution)

    @property
    def evidence(self) -> float:
        """Twice the log of how much likelier x is with this path than with none."""
        h = self.coefficients
        explained = np.vdot(h, self.curvature.times(h)).real + np.sum(power(h) / self.prior)
        return float(explained - self.curvature.determined(self.prior)[1].sum())

    def beats(self, other: "Fit") -> bool:
        """Whether this fit is the likelier, once each degree of freedom is paid for."""
        gain = deviance(other.residual(), self.known) - deviance(self.residual(), self.known)
        return gain > PRICE * (10 + max(self.freedom - other.freedom, 0))

    @property
    def convincing(self) -> bool:
        return self.evidence > _CONVINCING

    def needed(self) -> Span | None:
        """The span without those taps at its ends that the data do not ask for, or None if that is unclear."""
        h, prior = self.coefficients, self.prior
        fixed = self.curvature.determined(prior)[0]
        # How much of the residual each tap explains, less what chance would.
        gains = (power(h) / (prior * np.maximum(1 - fixed, 1e-12)) - 2 * fixed).sum((0, 1)) - 0.5
        first, stop = best_run(np.minimum(gains, 1e6), int(gains.argmax()))
        clear = first + np.flatnonzero(gains[first:stop] > 5)
        if not clear.size:
            return None
        # Taps that are each uncertain may still be needed together, so each cut is tried on the model.
        lags = np.arange(self.span.taps)
        for margin in (0, 2, 6, 20):
            first, stop = max(int(clear[0]) - margin, 0), min(int(clear[-1]) + 1 + margin, self.span.taps)
            inside = (lags >= first) & (lags < stop)
            lost = h * ~inside
            narrow = np.where(inside, prior, 1e-6 * prior.min())
            change = inside * self.curvature.solve(inside * self.curvature.times(lost), narrow, 1e-6) - lost
            if np.vdot(change, self.curvature.times(change)).real < 10 + 4 * fixed[..., ~inside].sum():
                return Span(self.span.first + first, self.span.first + stop)
        return None

    def _heard(self) -> Array:
        """The samples of x whose whole path lies on recorded reference, or all of them if those are few."""
        times = np.arange(len(self.x)) + self.references.origin
        end = self.references.rows.shape[1] - PREDICTED
        heard = (times - self.span.stop + 1 >= PREDICTED) & (times - self.span.first < end)
        return heard | (np.mean(heard & self.known) < 0.4 * np.mean(self.known))

    def _step(self) -> float:
        """One round. Returns how far it moved, in units of the fit's own variance."""
        h = self.coefficients
        prior = self.prior
        direction = self.curvature.solve(self.convolution.adjoint(self.weighted_residual()) - h / prior, prior)
        direction /= max(np.linalg.norm(direction) / _LONGEST_STEP, 1)
        steps = [(direction, self.plane.cells(self.convolution.apply(direction))), *self._last]
        self._caution = self._caution / 20 if self._caution > 0.1 else 0.0
        before = self._cells
        self._descend(steps, prior)
        self._learn_prior(h + direction)
        self._last = [(self.coefficients - h, before - self._cells)]
        return self.plane.inner(self._last[0][1] * self._weights, self._last[0][1])

    def _descend(self, steps: list[tuple[Array, Array]], prior: Array) -> None:
        """Go to the least weighted error along `steps`, each a change of coefficients with its cells, and reweigh."""
        bends, slopes = np.empty((len(steps), len(steps))), np.empty(len(steps))
        for i, (change, cells) in enumerate(steps):
            weighted = cells * self._weights
            slopes[i] = self.plane.inner(weighted, self._cells) - np.vdot(change, self.coefficients / prior).real
            for j, (other, other_cells) in enumerate(steps[: i + 1]):
                bends[i, j] = bends[j, i] = (
                    self.plane.inner(weighted, other_cells) + np.vdot(change, other / prior).real
                )
        lengths = np.linalg.solve(bends + np.diag(1e-4 * np.diag(bends) + 1e-12), slopes)
        for length, (change, cells) in zip(lengths.tolist(), steps, strict=True):
            self.coefficients = self.coefficients + length * change
            self._cells = self._cells - length * cells
        self._weigh()

    def _weigh(self) -> None:
        """Each variance leans on its frequency's mean. It does so at first, since sharp weights from a poor fit would
        hold on to that fit, and for good where the variances differ no more than those of steady noise.
        """
        variance = local_variance(self._cells, self.plane.frames.hop)
        usual = variance.mean(0)
        some = variance[1 : -1 : 1 + len(variance) // 256]
        unsteady = uniform_filter1d(np.log(some.mean(0)) - np.log(some).mean(0), 9)
        leaning = np.float32(self._caution) + (0.15 / np.maximum(unsteady, 0.1)) ** 4
        self._weights = (1 + leaning) / (variance + leaning * usual)

    def _learn_prior(self, h: Array) -> None:
        fixed = self.curvature.determined(self.prior)[0]
        self.freedom = float(fixed.sum())
        window = np.hanning(2 * max(3, self.span.taps // 48) + 3)
        found, expected = (convolve1d(v.sum(0), window, mode="constant") for v in (power(h) / self._sizes, fixed))
        envelope = found / (expected + 1e-150)
        # A floor at the edge of notice lets a tap come back when the weights have sharpened.
        floor = 0.01 / (self.curvature.diagonal[0].mean(-1, keepdims=True) + 1e-3)
        self._envelope = np.clip(envelope, floor, 1e6)
        if self.functions > 1:
            sizes = (power(h) / self._envelope).sum((1, 2), keepdims=True) / fixed.sum((1, 2), keepdims=True)
            self._sizes = np.maximum(sizes / (sizes.max() or 1), 1e-10)
            self._envelope = self._envelope * (sizes.max() or 1)
