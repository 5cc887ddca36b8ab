"""Weighted least squares for one stretch, with the weights and the prior learnt along the way.

The wanted signal is what disturbs the fit, and it is absent from most of the time-frequency plane. So each cell is
weighted by the inverse of the residual's power near it. The taps have a Gaussian prior whose variance, an envelope
along the taps times a size for each function of time, follows MacKay's evidence update.
"""

from copy import copy

import numpy as np
from scipy.ndimage import convolve1d

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.curvature import Curvature
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.problem import PREDICTED
from stillwave.cancelling.search import best_run
from stillwave.cancelling.weighting import Plane, Samples, centred, deviance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

PRICE = 2.5
"""What a degree of freedom must take off the deviance. Pure chance takes off a little over 1."""
_CONVINCING, _CLEAR = 40.0, 5.0  # deviance, for a path and for one tap
_MARGINS = (0, 2, 16, 128, 1024)  # taps
_LONGEST_STEP = 1e4  # the model sees no curvature where the middle lag meets only silence, and its step would overflow


class Fit:
    """The path from `references` to `x`. Samples outside `known` do not count. `reshape` must come first."""

    convolution: Convolution
    _weights: Array

    def __init__(self, x: Array, known: Array, references: References, weighing: type[Samples] = Plane) -> None:
        self.x, self.known, self.references, self.weighing = x, known, references, weighing
        self._caution = 10.0
        self._ridge = False  # whether all taps have one prior
        self.span = Span(0, 0)
        self.coefficients = np.zeros((1, len(references.rows), 0), np.promote_types(x.dtype, float))
        self._envelope, self._sizes = np.zeros((len(references.rows), 0)), np.ones((1, 1, 1))

    @property
    def prior(self) -> Array:
        return self._sizes * self._envelope

    @property
    def functions(self) -> int:
        return len(self.coefficients)

    def reshaped(self, span: Span, functions: int = 1, weighted: bool = False, ridge: bool = False) -> "Fit":
        """A copy that is fitted anew in this shape, and with `weighted` weighs its cells even if this fit does not."""
        fit = copy(self)
        fit.weighing, fit._ridge = Plane if weighted else self.weighing, ridge
        fit.reshape(span, functions)
        fit.improve(6)
        return fit

    def interference(self) -> Array:
        return self.convolution.apply(self.coefficients)

    def residual(self) -> Array:
        return centred(self.x - self.interference(), self.known)

    def weighted_residual(self) -> Array:
        return self.plane.adjoint(self.cells * self._weights)

    def reshape(self, span: Span, functions: int | None = None) -> None:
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
        self.plane = self.weighing(residual, self.known & self._heard(), functions)
        self.cells = self.plane.cells(residual)
        self._last: list[tuple[Array, Array]] = []
        self._weights = self.plane.weights(self.cells, self._caution)

    def improve(self, rounds: int = 8) -> None:
        """Newton steps on the modelled curvature, each with an exact line search and new weights, until they settle."""
        wary, flat = False, self.weighing is Samples
        for done in range(rounds):
            if not done or (not flat and (done % 2 == 0 or self._caution or wary)):
                self.measure_curvature()
            wary, before = self._caution > 0 and not flat, self._weights
            moved = self._step()
            if flat:
                self.curvature.rescale(float(self._weights / before))
            if moved < 0.5 * (1 + self.freedom) and not wary:
                break

    def measure_curvature(self) -> None:
        middle = self.span.first + int(np.average(np.arange(self.span.taps), weights=self._envelope.sum(0)))
        weighted = self.plane.whitened(self.references.between(-middle, len(self.x) - middle), self._weights)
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
        clear = first + np.flatnonzero(gains[first:stop] > _CLEAR)
        if not clear.size:
            return None
        lags = np.arange(self.span.taps)

        def enough(first: int, stop: int) -> bool:
            """Taps that are each uncertain may be needed together, so a cut is tried on the model."""
            inside = (lags >= first) & (lags < stop)
            lost, narrow = h * ~inside, np.where(inside, prior, 1e-6 * prior.min())
            allowed = _CLEAR + 1.5 * fixed[..., ~inside].sum()
            change = inside * self.curvature.solve(inside * self.curvature.times(lost), narrow, 0, allowed / 50) - lost
            return bool(np.vdot(change, self.curvature.times(change)).real < allowed)

        start, end, taps = int(clear[0]), int(clear[-1]) + 1, self.span.taps
        if not enough(start, end):
            start = next((start - m for m in _MARGINS if m < start and enough(start - m, taps)), 0)
            end = next((end + m for m in _MARGINS[1:] if end + m < taps and enough(start, end + m)), taps)
        return Span(self.span.first + start, self.span.first + end)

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
        before = self.cells
        self._descend(steps, prior)
        self._learn_prior(h + direction)
        self._last = [(self.coefficients - h, before - self.cells)]
        return self.plane.inner(self._last[0][1] * self._weights, self._last[0][1])

    def _descend(self, steps: list[tuple[Array, Array]], prior: Array) -> None:
        """Go to the least weighted error along `steps`, each a change of coefficients with its cells, and reweigh."""
        bends, slopes = np.empty((len(steps), len(steps))), np.empty(len(steps))
        for i, (change, cells) in enumerate(steps):
            weighted = cells * self._weights
            slopes[i] = self.plane.inner(weighted, self.cells) - np.vdot(change, self.coefficients / prior).real
            for j, (other, other_cells) in enumerate(steps[: i + 1]):
                bends[i, j] = bends[j, i] = (
                    self.plane.inner(weighted, other_cells) + np.vdot(change, other / prior).real
                )
        lengths = np.linalg.solve(bends + np.diag(1e-4 * np.diag(bends) + 1e-12), slopes)
        for length, (change, cells) in zip(lengths.tolist(), steps, strict=True):
            self.coefficients = self.coefficients + length * change
            self.cells = self.cells - length * cells
        self._weights = self.plane.weights(self.cells, self._caution)

    def _learn_prior(self, h: Array) -> None:
        fixed = self.curvature.determined(self.prior)[0]
        self.freedom = float(fixed.sum())
        window = np.hanning(2 * max(3, self.span.taps // 48) + 3)
        found, expected = (convolve1d(v.sum(0), window, mode="constant") for v in (power(h) / self._sizes, fixed))
        if self._ridge:
            found, expected = (np.broadcast_to(v.sum(-1, keepdims=True), v.shape) for v in (found, expected))
        envelope = found / (expected + 1e-150)
        # A floor at the edge of notice lets a tap come back when the weights have sharpened.
        floor = 0.01 / (self.curvature.diagonal[0].mean(-1, keepdims=True) + 1e-3)
        self._envelope = np.clip(envelope, floor, 1e6)
        if self.functions > 1:
            sizes = (power(h) / self._envelope).sum((1, 2), keepdims=True) / fixed.sum((1, 2), keepdims=True)
            self._sizes = np.maximum(sizes / (sizes.max() or 1), 1e-10)
            self._envelope = self._envelope * (sizes.max() or 1)
