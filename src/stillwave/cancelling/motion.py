"""Asks the residual whether the path glides or jumps."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from stillwave.cancelling.convolution import slow_functions
from stillwave.cancelling.fit import Fit
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_PRICE = 1.6  # of a degree of freedom, in units of the residual's variance
_CLEAR = 30.0
_MOST_PLACES = 64


@dataclass(frozen=True)
class Motion:
    """The functions of time that are worth trying, and the samples between which the path more likely jumps."""

    functions: int
    jump: tuple[int, int] | None = None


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
    # Where the model understates a block's scatter, that block would pass for motion, so it counts for less.
    scatter = uniform_filter1d(power(pulls), 5 * every)
    trust = precision / np.maximum(np.maximum(scatter / 1.5, precision), 1e-30)
    pulls, precision = ((trust * v)[..., ::every].transpose(1, 0, 2).reshape(blocks, -1) for v in (pulls, precision))
    # The prior keeps frequencies that the references barely reach from counting.
    loading = taps**2 / fit.unexplained + 1e-5 * precision.sum(0)
    evidence = _Evidence(
        pulls.astype(complex), precision.astype(float), loading, len(pulls[0]) / (taps * len(fit.prior[0]))
    )

    count = max(min(most_functions, blocks // 3, max(16, 4 * fit.functions)), fit.functions)
    functions, glide_gain = evidence.glide(fit.functions, count)
    functions = functions if glide_gain > _CLEAR else fit.functions
    if may_jump and fit.functions == 1:
        # Within a frame the weights mix the blocks, so a jump cannot be placed more finely.
        places = int(np.clip(len(fit.x) // max(2 * fit.plane.size, 128), 4, _MOST_PLACES))
        edges = np.unique(np.linspace(0, blocks, places + 1).astype(int))
        cut, single_gain, many_gain = evidence.jumps(edges)
        # One step fits at most three quarters of a trend.
        if single_gain > 2 * _CLEAR and (single_gain > 0.85 * glide_gain or many_gain > glide_gain):
            hop = fit.convolution.hop
            return Motion(functions, (int(edges[cut - 1]) * hop, int(edges[cut + 1]) * hop))
    return Motion(functions)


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

    def jumps(self, edges: Array) -> tuple[int, float, float]:
        """The index of the best single cut among `edges`, its gain, and that of the best set of cuts."""
        pulls, precision = (np.cumsum(np.add.reduceat(v, edges[:-1]), 0) for v in (self.pulls, self.precision))
        pulls, precision = (np.vstack([0 * v[0], v]) for v in (pulls, precision))
        gains, best = np.full((len(edges), len(edges)), -np.inf), np.zeros(len(edges))
        for stop in range(1, len(edges)):
            seen = np.maximum(precision[stop] - precision[:stop], 0)
            explained = power(pulls[stop] - pulls[:stop]) / (seen + self.loading)
            gains[:stop, stop] = self._net(explained, seen / (seen + self.loading))
            best[stop] = (best[:stop] + gains[:stop, stop]).max() - _CLEAR
        single = gains[0, 2:-2] + gains[2:-2, -1] - gains[0, -1]
        return 2 + int(single.argmax()), float(single.max()), float(best[-1] + _CLEAR - gains[0, -1])

    def _net(self, explained: Array, freedom: Array) -> Array:
        return (explained - _PRICE * freedom).sum(-1) / self.bins_per_tap
