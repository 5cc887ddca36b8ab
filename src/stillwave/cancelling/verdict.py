"""Whether a fit holds on data that it was not fitted to."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillwave.cancelling.fit import Fit
from stillwave.cancelling.frames import single
from stillwave.cancelling.weighting import centred, deviance
from stillwave.core.arrays import Array
from stillwave.dsp.prediction import fitted_error_filter
from stillwave.dsp.stft import power

_BEYOND_DOUBT = 20.0  # deviance for each degree of freedom; unrelated recordings reach about 6
_HELD = 10.0  # deviance that each half must lose
_ALIKE = 0.6  # the correlation of the halves' estimates; below a third, the whole fit would do harm
_BLOCKS = 4  # of each fold
_ORDER, _WINDOWS = 4, 8192  # of the whitening, and how many it is fitted to


def beyond_doubt(fit: Fit) -> bool:
    """Whether the fit gains so much more than its freedom could that no test is needed."""
    return fit.convincing and _gain(fit, fit.interference, fit.known) > _BEYOND_DOUBT * (10 + fit.freedom)


def holds(fit: Fit) -> bool:
    """Whether a fit of this shape to every other block makes the blocks between them likelier, and the reverse."""
    if not fit.convincing or beyond_doubt(fit):
        return fit.convincing
    estimates = []
    for unseen, estimate in held_out(fit):
        estimates.append(centred(estimate, fit.known))
        if _gain(fit, estimates[-1], fit.known & unseen) < _HELD:
            return False
    # One shared line can make the rest likelier while the bulk of what goes is chance, in which the halves differ.
    return bool(np.vdot(*estimates).real > _ALIKE * power(np.array(estimates)).sum() / 2)


def held_out(fit: Fit, folds: int = 2) -> Iterator[tuple[Array, Array]]:
    """For each fold, its blocks, and the interference that a fit of this shape to all the other blocks finds."""
    fold = np.arange(len(fit.x)) * max(_BLOCKS, 2 * fit.functions) * folds // len(fit.x) % folds
    for unseen in fold == np.arange(folds)[:, None]:
        blank = Fit(fit.x, fit.known & ~unseen, fit.references, fit.weighing)
        yield unseen, blank.reshaped(fit.span, fit.functions).interference


def _gain(fit: Fit, interference: Array, known: Array) -> float:
    """By how much `interference` lowers the deviance of the `known` samples.

    Each side is whitened first. Otherwise the slowest part of a smooth signal would leak into every cell, and a chance
    fit to it would count once in each.
    """
    whole = np.logical_and.reduce(sliding_window_view(known, len(known) - _ORDER))
    places = np.flatnonzero(whole)[:: 1 + len(whole) // _WINDOWS]
    before, after = (_whitened(centred(values, known), places) for values in (fit.x, fit.x - interference))
    return deviance(before, whole) - deviance(after, whole)


def _whitened(values: Array, places: Array) -> Array:
    """By a model of the windows that start at `places`."""
    windows = sliding_window_view(values, _ORDER + 1)[places].astype(np.promote_types(values.dtype, float))
    return single(np.convolve(values, fitted_error_filter(windows), "valid"))
