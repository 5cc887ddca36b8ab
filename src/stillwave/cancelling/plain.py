"""Plain ridge least squares: the first fit of every record, and the last where it leaves nothing to gain."""

import numpy as np
from scipy import fft, special

from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.frames import framing, local_variance
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.weighting import Samples
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_MOST_WIDENINGS = 4
_TRIED_BEYOND = 3  # lengths past the best
_FALSE_ALARMS = 0.02
_FRAME, _FEWEST_FRAMES, _LOOKED_AT = 128, 8, 2**15
_UNEVEN = 0.2  # the log of the arithmetic over the geometric mean of the cells' variances; white noise has 0.12
_CLEAR = 4.0  # standard errors


def plain_fit(blank: Fit, lags: Lags, span: Span | None) -> Fit | None:
    """From `span` on to all the lags at which x goes with the references, until what is left no longer does."""
    fit = Fit(blank.x, blank.known, blank.references, Samples)
    span = span or lags.covering(fit.x, fit.span)
    for _ in range(_MOST_WIDENINGS):
        if not span:
            break
        fit.reshape(span)
        fit.improve()
        span = lags.covering(fit.cells, span)
    return fit if fit.span.taps and fit.convincing else None


def from_best_length(plain: Fit, lags: Lags) -> list[Fit]:
    """Fits with one ridge for all taps: that of the best length, and then longer ones that do not clearly beat it."""
    fits: list[Fit] = []
    for span in lags.lengths(lags.tightened(plain)):
        fit = (fits[-1] if fits else plain).reshaped(span, ridge=True)
        fits = [*fits, fit] if fits and not leaves_less(fit, fits[0].residual(), fits[0].freedom, True) else [fit]
        if len(fits) > _TRIED_BEYOND:
            break
    return fits


def leaves_less(fit: Fit, other: Array, freedom: float, nested: bool = False) -> bool:
    """Whether `fit` would leave less of unseen samples than a fit with the residual `other`, and not by chance.

    This is Mallows' Cp. By chance each tap takes one sample's worth of the signal. But where the signal is narrow, few
    taps take it all, and the sum varies as a chi-square of that few. The taps of a `nested` rival do so in both fits.
    """
    left, more = fit.residual(), fit.freedom - freedom
    saved = (power(other).sum() / power(left).sum() - 1) * (np.count_nonzero(fit.known) - fit.freedom)
    spectrum = power(framing(2 * max(fit.span.taps // 2, 2), left).forward(left)).mean(0, dtype=float)
    free = max(more if nested else fit.freedom, 1)
    few = max(free * spectrum.mean() ** 2 / power(spectrum).mean(), 1)
    return bool(saved > more + max(more, free * (special.chdtri(few, _FALSE_ALARMS) / few - 1)))


def has_empty_cells(fit: Fit) -> bool:
    """Whether what is left is quieter at some times or frequencies than at others, so that weights would help."""
    frames = framing(_FRAME, fit.x)
    inner = frames.frames(fit.cells)[:: 1 + len(fit.x) // _LOOKED_AT]
    inner = inner[inner.all(axis=1)]  # gaps and ends are zeros
    if len(inner) < _FEWEST_FRAMES:
        return True
    variance = local_variance(frames.spectra(inner), frames.hop)
    return bool(np.log(variance.mean()) - np.log(variance).mean() > _UNEVEN)


def seems_to_move(fit: Fit) -> bool:
    """Whether neighbouring blocks ask for like changes of the path. By chance their pulls would be white in time."""
    pulls = power(fft.dct(fft.fft(fit.convolution.block_correlations(fit.cells)), axis=1))[:, 1:]
    usual = pulls.mean(1, keepdims=True)
    weights = 1 / (usual + usual.mean() / 2 + 1e-30)  # weak frequencies hold only what leaks from the others
    excess = np.cumsum(((pulls - usual) * weights).sum((0, 2)))
    return bool(np.any(excess > _CLEAR * np.sqrt(2 * np.arange(1, len(excess) + 1) * power(usual * weights).sum())))
