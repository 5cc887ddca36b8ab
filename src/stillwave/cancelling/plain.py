"""Plain ridge least squares: the first fit of every record, and the last where it leaves nothing to gain."""

import numpy as np
from scipy import fft

from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.frames import framing, local_variance
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.weighting import Samples
from stillwave.dsp.stft import power

_MOST_WIDENINGS = 4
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
