"""Weighted least squares for one stretch, with the weights and the prior learnt along the way.

The wanted signal is what disturbs the fit, and it is absent from most of the time-frequency plane. So each cell is
weighted by the inverse of the residual's power near it. The taps have a Gaussian prior whose variance, an envelope
along the taps times a size for each function of time, follows MacKay's evidence update.
"""

from copy import copy
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.curvature import Curvature
from stillwave.cancelling.frames import excerpt
from stillwave.cancelling.problem import PREDICTED
from stillwave.cancelling.weighting import Plane, Samples, centred, deviance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

PRICE = 2.5
"""What a degree of freedom must take off the deviance. Pure chance takes off a little over 1."""
_CONVINCING, _CLEAR = 40.0, 5.0  # deviance, for a path and for one tap
_MARGINS = (0, 2, 16, 128, 1024)  # taps
_SETTLED = 0.98  # the share of its freedom that a round leaves once the prior has stopped pruning
_LONGEST_STEP = 1e4  # the model sees no curvature where the middle lag meets only silence, and its step would overflow


class Fit:
    """The path from `references` to `x`. Samples outside `known` do not count. It starts with no taps."""

    convolution: Convolution
    _weights: Array

    def __init__(self, x: Array, known: Array, references: References, weighing: type[Samples] = Samples) -> None:
        self.x, self.known, self.references, self.weighing = x, known, references, weighing
        self.span, self.freedom = Span(0, 0), np.inf
        self.coefficients = np.zeros((1, len(references.rows), 0), np.promote_types(x.dtype, float))
        self._envelope, self._sizes = np.zeros((len(references.rows), 0)), np.ones((1, 1, 1))

    @property
    def prior(self) -> Array:
        return self._sizes * self._envelope

    @property
    def functions(self) -> int:
        return len(self.coefficients)

    def reshaped(
        self, span: Span | None = None, functions: int = 0, weighing: type[Samples] | None = None, learn: bool = True
    ) -> "Fit":
        """A fit with other lags, functions of time or weights, which starts from what still applies of this one.

        Without `learn`, it keeps this one's prior.
        """
        fit = Fit(self.x, self.known, self.references, weighing or self.weighing)
        fit._resume(self, span or self.span, functions or self.functions)
        fit._improve(learn)
        return fit

    @cached_property
    def interference(self) -> Array:
        return self.convolution.apply(self.coefficients)

    @cached_property
    def residual(self) -> Array:
        return centred(self.x - self.interference, self.known)

    def weighted_residual(self) -> Array:
        return self.plane.adjoint(self.cells * self._weights)

    def _resume(self, old: "Fit", span: Span, functions: int) -> None:
        start, stop = span.first - old.span.first, span.stop - old.span.first
        same = span == old.span
        self.convolution = copy(old.convolution) if same else Convolution(self.references, len(self.x), span)
        functions = min(functions, max(self.convolution.blocks // 2, 1))
        self.convolution.use_functions(functions)
        added = max(functions - old.functions, 0)
        kept = excerpt(old.coefficients, start, stop)[:functions]
        self.span, self.coefficients = span, np.pad(kept, ((0, added), (0, 0), (0, 0)))
        residual = centred(self.x - self.convolution.apply(self.coefficients) if kept.any() else self.x, self.known)
        # What is new starts with a prior under which it could explain the residual, and with wary weights.
        unexplained = float(power(residual).mean()) + 1e-12
        envelope = excerpt(old._envelope, start, stop)
        news = added or not envelope.all() or self.weighing is not old.weighing
        self._caution = 10.0 if not kept.any() else 0.5 if news else 0.0
        self._envelope = np.where(envelope > 0, envelope, unexplained / span.taps)
        fresh = unexplained / max(added, 1) / self._envelope.sum()
        self._sizes = np.pad(old._sizes[:functions], ((0, added), (0, 0), (0, 0)), constant_values=fresh)
        self.plane = self.weighing(residual, self.known & self._heard(), functions)
        if self.weighing is Plane:  # the quiet cells rest at the median, and an offset would make them loud
            residual = residual - np.median(residual.real)
        self.cells = self.plane.cells(residual)
        self._last: list[tuple[Array, Array]] = []
        self._weights = self.plane.weights(self.cells, self._caution)

    def _improve(self, learn: bool) -> None:
        """Newton steps on the modelled curvature, each with an exact line search and new weights, until they settle."""
        wary, flat = False, self.weighing is not Plane
        for done in range(8):
            if not done or (not flat and (done % 2 == 0 or self._caution or wary)):
                self._measure_curvature()
            wary, before, freedom = self._caution > 0 and not flat, self._weights, self.freedom
            moved = self._step(learn)
            if flat:
                self.curvature.rescale(float(self._weights / before))
            if moved < 0.5 * (1 + self.freedom) and not wary and (flat or self.freedom > _SETTLED * freedom):
                break

    def _measure_curvature(self) -> None:
        middle = self.span.first + int(np.average(np.arange(self.span.taps), weights=self._envelope.sum(0)))
        weighted = self.plane.whitened(self.references.between(-middle, len(self.x) - middle), self._weights)
        self.curvature = Curvature(weighted, self.convolution)

    @cached_property
    def evidence(self) -> float:
        """Twice the log of how much likelier x is with this path than with none."""
        h = self.coefficients
        explained = np.vdot(h, self.curvature.times(h)).real + np.sum(power(h) / self.prior)
        return float(explained - self.curvature.determined(self.prior)[1].sum())

    @cached_property
    def deviance(self) -> float:
        return deviance(self.residual, self.known)

    def beats(self, other: "Fit", margin: float = 1.0) -> bool:
        """Whether this fit is the likelier, once each degree of freedom is paid for."""
        return other.deviance - self.deviance > margin * PRICE * (10 + max(self.freedom - other.freedom, 0))

    @property
    def convincing(self) -> bool:
        return self.evidence > _CONVINCING

    @cached_property
    def needed(self) -> Span | None:
        """The span without those taps at its ends that the data do not ask for, or None if that is unclear."""
        h, prior = self.coefficients, self.prior
        fixed = self.curvature.determined(prior)[0]
        # How much of the residual each tap explains, less what chance would.
        gains = (power(h) / (prior * np.maximum(1 - fixed, 1e-12)) - 2 * fixed).sum((0, 1)) - 0.5
        sums, peak = np.cumsum(np.r_[0, np.minimum(gains, 1e6)]), int(gains.argmax())
        first, stop = int(sums[: peak + 1].argmin()), peak + 1 + int(sums[peak + 1 :].argmax())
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
            return any(np.vdot(each, self.curvature.times(each)).real < allowed for each in (lost, change))

        start, end, taps = int(clear[0]), int(clear[-1]) + 1, self.span.taps
        if not enough(start, end):
            start = next((start - m for m in _MARGINS if m < start and enough(start - m, taps)), 0)
            end = next((end + m for m in _MARGINS[1:] if end + m < taps and enough(start, end + m)), taps)
        return Span(self.span.first + start, self.span.first + end)

    def strongest(self, taps: int) -> Span:
        """The run of so many taps that holds most of the path."""
        energy = np.cumsum(np.r_[0, power(self.coefficients).sum((0, 1))])
        return Span(0, taps) + self.span.first + int(np.argmax(energy[taps:] - energy[:-taps]))

    def _heard(self) -> Array:
        """The samples of x whose whole path lies on recorded reference, or all of them if those are few."""
        times = np.arange(len(self.x)) + self.references.origin
        end = self.references.rows.shape[1] - PREDICTED
        heard = (times - self.span.stop + 1 >= PREDICTED) & (times - self.span.first < end)
        return heard | (np.mean(heard & self.known) < 0.4 * np.mean(self.known))

    def _step(self, learn: bool) -> float:
        """One round. Returns how far it moved, in units of the fit's own variance."""
        h = self.coefficients
        prior = self.prior
        direction = self.curvature.solve(self.convolution.adjoint(self.weighted_residual()) - h / prior, prior)
        direction /= max(np.linalg.norm(direction) / _LONGEST_STEP, 1)
        steps = [(direction, self.plane.cells(self.convolution.apply(direction))), *self._last]
        self._caution = self._caution / 20 if self._caution > 0.1 else 0.0
        before = self.cells
        self._descend(steps, prior)
        fixed = self.curvature.determined(prior)[0]
        self.freedom = float(fixed.sum())
        if learn:
            self._learn_prior(h + direction, fixed)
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

    def _learn_prior(self, h: Array, fixed: Array) -> None:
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
