"""Asks the residual whether the path glides or jumps."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from stillwave.cancelling.convolution import slow_functions
from stillwave.cancelling.fit import Fit
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_CLEAR = 4.0  # standard errors
_PRICE = 0.3  # what a function of time must explain beyond chance, which explains 1
_JUMP_PRICE, _JUMPS_WIN = 0.1, 0.9  # shares of what the best single jump gains, and of what a glide does
_MOST_FUNCTIONS, _MOST_PLACES = 128, 64


class Motion(NamedTuple):
    """The functions of time that are worth trying, and the samples between which the path more likely jumps."""

    functions: int
    jump: tuple[int, int] | None = None


def find_motion(fit: Fit) -> Motion:
    """Score tests on whether different blocks ask for like changes of the path."""
    blocks, hop, (present, references, taps) = fit.convolution.blocks, fit.convolution.hop, fit.coefficients.shape
    by_memory = int(np.sqrt(2**23 / max(2 * taps, 128)) / references)  # of the modelled curvature
    most = min(len(fit.x) // (6 * references * taps), by_memory, blocks // 3, _MOST_FUNCTIONS)
    if most <= present:
        return Motion(present)
    products, precision = _pulls(fit)
    shapes = slow_functions(precision, min(blocks // 3, _MOST_FUNCTIONS))[:, present:] / np.sqrt(blocks)
    explained = (products @ shapes * shapes).sum(0)
    chance = np.sqrt(2 * np.cumsum((products**2 @ shapes**2 * shapes**2).sum(0)))
    if np.all(np.cumsum(explained) <= _CLEAR * chance):
        return Motion(present)
    gains = np.cumsum(explained - _PRICE)
    needed = present + 1 + int(gains.argmax())
    # The prior silences a spare function, while a missing one is costly.
    functions = min(needed + 1 + needed // 4, most)
    edges = np.unique(np.linspace(0, blocks, _MOST_PLACES + 1).astype(int))
    cut, gain = _jumps(products, precision, edges)
    if present > 1 or gain < _JUMPS_WIN * gains.max():
        return Motion(functions)
    # Within a frame the weights mix the blocks, so a jump cannot be placed more finely.
    margin = min(max(fit.plane.size, int(edges[1]) * hop), cut * hop // 2, (len(fit.x) - cut * hop) // 2)
    return Motion(functions, (cut * hop - margin, cut * hop + margin))


def _pulls(fit: Fit) -> tuple[Array, Array]:
    """The products of different blocks' gradients, in units of their variance, and the precision of each block."""
    precision = (fit.curvature.own / (fit.curvature.own.mean(1, keepdims=True) + 1e-30)).mean((0, 2)) + 1e-3
    pulls = np.hstack(list(fft.fft(fit.convolution.block_correlations(fit.weighted_residual()))))
    usual = power(pulls).mean(0)
    pulls /= np.sqrt(usual + usual.mean() / 2 + 1e-30)  # weak frequencies hold only what leaks from the others
    products = (pulls @ pulls.conj().T).real
    products /= products.trace() / precision.sum() + 1e-30
    np.fill_diagonal(products, 0)
    return products, precision


def _jumps(products: Array, precision: Array, edges: Array) -> tuple[int, float]:
    """The block among `edges` at which a single jump gains most, and what the best set of jumps gains."""
    sums, seen = np.pad(products, (1, 0)).cumsum(0).cumsum(1)[np.ix_(edges, edges)], np.r_[0, precision].cumsum()[edges]
    between = sums.diagonal() + sums.diagonal()[:, None] - 2 * sums
    gains = between / (np.abs(seen - seen[:, None]) + 1e-9) - _PRICE  # of a path of its own from each edge to each
    single, best = gains[0] + gains[-1], np.zeros(len(edges))
    price = _JUMP_PRICE * single.max()
    for stop in range(1, len(edges)):
        best[stop] = (best[:stop] + gains[:stop, stop]).max() - price
    return int(edges[2 + single[2:-2].argmax()]), float(best[-1] + 2 * price - gains[0, -1])
