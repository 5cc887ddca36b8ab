"""Asks the residual whether the path glides or jumps."""

from dataclasses import dataclass

import numpy as np

from stillwave.cancelling.convolution import slow_functions
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.frames import power
from stillwave.core.arrays import Array

_PRICE = 1.6  # of a degree of freedom, in units of the residual's variance
_CLEAR = 30.0
_MOST_PLACES = 64


@dataclass(frozen=True)
class Motion:
    """The functions of time that are worth having, or else the samples near which the path jumps."""

    functions: int
    jumps: tuple[int, ...] = ()
    doubt: int = 0
    """How far a jump may be from its place."""


def find_motion(fit: Fit, most_functions: int, may_jump: bool) -> Motion:
    """Score tests, frequency by frequency, on each block's correlation of the residual with the references."""
    blocks, taps = fit.convolution.blocks, fit.span.taps
    if blocks < 4:
        return Motion(fit.functions)
    fit.measure_curvature()
    fourier = fit.curvature.fourier
    pulls = fourier.forward(fit.convolution.block_correlations(fit.weighted_residual()))
    # Cutting a correlation to the span blurs its spectrum, and its variance is blurred alike.
    lags = np.minimum(np.arange(fourier.size), np.arange(fourier.size, 0, -1))
    blur = np.maximum(taps - lags, 0).astype(np.float32)
    precision = np.maximum(fourier.forward(fourier.inverse(fit.curvature.own) * blur).real, 0)
    every = max(fourier.size // taps, 1)
    pulls, precision = (v[..., ::every].transpose(1, 0, 2).reshape(blocks, -1) for v in (pulls, precision))
    # The prior keeps frequencies that the references barely reach from counting.
    loading = taps / fit.prior[0].mean() + 1e-5 * precision.sum(0)
    evidence = _Evidence(
        pulls.astype(complex), precision.astype(float), loading, len(pulls[0]) / (taps * len(fit.prior[0]))
    )

    count = max(min(most_functions, blocks // 3, max(16, 4 * fit.functions)), fit.functions)
    functions, glide_gain = evidence.glide(fit.functions, count)
    if may_jump and fit.functions == 1:
        edges = np.unique(np.linspace(0, blocks, _MOST_PLACES + 1).astype(int))
        cuts, jump_gain = evidence.jumps(edges)
        if jump_gain > max(glide_gain, 2 * _CLEAR):
            hop = fit.convolution.hop
            return Motion(1, tuple(cut * hop for cut in cuts), 2 * hop * int(np.diff(edges).max()))
    return Motion(functions if glide_gain > _CLEAR else fit.functions)


@dataclass(frozen=True)
class _Evidence:
    pulls: Array
    precision: Array
    loading: Array
    bins_per_tap: float

    def glide(self, present: int, most: int) -> tuple[int, float]:
        """The best number of slow functions, and what it gains over the present one."""
        shapes = slow_functions(len(self.pulls), most)
        pairs = (shapes[:, :, None] * shapes[:, None, :]).reshape(len(shapes), -1)
        matrices = (self.precision.T @ pairs).reshape(-1, most, most) + self.loading[:, None, None] * np.eye(most)
        factors, rest = np.linalg.cholesky(matrices), self.pulls.T @ shapes
        gains = np.zeros(most)
        for k in range(most):
            pivot = factors[:, k, k]
            part = rest[:, k] / pivot
            rest -= factors[:, :, k] * part[:, None]
            gains[k] = self._net(power(part), 1 - self.loading / pivot**2) if k >= present else 0
        total = np.cumsum(gains)
        return max(int(total.argmax()) + 1, present), float(total.max())

    def jumps(self, edges: Array) -> tuple[list[int], float]:
        """The best cuts among `edges`, by dynamic programming, and what they gain over no cut."""
        pulls, precision = (np.cumsum(np.add.reduceat(v, edges[:-1]), 0) for v in (self.pulls, self.precision))
        pulls, precision = (np.vstack([0 * v[0], v]) for v in (pulls, precision))
        best, previous, whole = np.zeros(len(edges)), np.zeros(len(edges), int), 0.0
        for stop in range(1, len(edges)):
            seen = np.maximum(precision[stop] - precision[:stop], 0)
            gains = self._net(power(pulls[stop] - pulls[:stop]) / (seen + self.loading), seen / (seen + self.loading))
            totals = best[:stop] + gains - _CLEAR
            totals[max(stop - 2, 0) + 1 :] = -np.inf  # a piece of one place would only hide the jump inside it
            if stop == 1:
                totals[:] = -np.inf
            best[stop], previous[stop], whole = totals.max(), totals.argmax(), gains[0] - _CLEAR
        cuts, at = [], previous[-1]
        while at:
            cuts.append(int(edges[at]))
            at = previous[at]
        return cuts[::-1], float(best[-1] - whole)

    def _net(self, explained: Array, freedom: Array) -> Array:
        return (explained - _PRICE * freedom).sum(-1) / self.bins_per_tap
