"""Least squares on what the weighted fit left, judged on blocks of the record that it was not fitted to.

The weighted fit counts quiet cells most. Where no path is exact, as with a plant that is not linear or a sensor on a
moving arm, it fits those and misses the bulk.
"""

from collections.abc import Iterable

import numpy as np
from scipy import fft

from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.pieces import Piece, left_by
from stillwave.cancelling.problem import Problem
from stillwave.cancelling.verdict import held_out
from stillwave.cancelling.weighting import Plane, Tempered, centred, deviance
from stillwave.core.arrays import Array
from stillwave.dsp.stft import power

_LENGTHS = (1, 2, 4)  # times that of the path so far
_FUNCTIONS, _SAMPLES_A_TAP = 32, 200  # of a path that moves, and what it takes to fit one
_FOLDS = 4  # for a fixed path. One that moves needs short gaps, and so has two.
_FEWEST_SAMPLES = 192
_BLOCK, _BLOCKS = 512, (12, 64)  # the usual length of those that vote on a prediction, and their number
_PROMISING, _WORTHWHILE, _DECISIVE = (
    0.9,
    0.98,
    0.5,
)  # shares of the power that are left; the last two on held-out blocks
_MOST_GAIN = 4.0  # times the power gain that would take out as much with a white reference
_HINT, _CLEAR = 3.0, 4.0  # standard errors
_RANGE = 1e-3  # of the strongest frequency; weaker ones hold mostly what leaks from a block's ends


def with_bulk(problem: Problem, pieces: list[Piece], lags: Lags, moving: bool) -> list[Piece]:
    """The `pieces` of a stretch, with whatever a fit without weights clearly finds in what they leave."""
    left, known = left_by(problem, pieces)
    if len(left) < _FEWEST_SAMPLES:
        return pieces
    main, start = max(pieces, key=lambda piece: piece.evidence), pieces[0].start
    span = main.span if main.evidence or problem.taps else lags.near
    blank, lengths = Fit(left, known, problem.references.after(start)), _LENGTHS[: 1 if problem.taps else None]
    fits = [blank.reshaped(lags.allowed(Span(0, times * span.taps) + span.first, span)) for times in lengths]
    if moving and not problem.taps and len(left) > _SAMPLES_A_TAP * lags.near.taps:
        fits.append(blank.reshaped(lags.near, _FUNCTIONS, Tempered))
    best, after, folds = blank, left, []
    for fit in fits:
        # A path of high gain lives on the reference's weak bands, which hold what leaks in from the signal.
        modest = power(fit.coefficients).sum() < _MOST_GAIN * (left.var() - fit.residual.var())
        if modest and fit.residual.var() < min(_PROMISING * left.var(), after.var()):
            tried = list(held_out(fit, _FOLDS if fit.functions == 1 else 2))
            unseen = centred(left - sum(estimate * blocks for blocks, estimate in tried), known)
            if unseen.var() < _WORTHWHILE * after.var():
                best, after, folds = fit, unseen, tried
    if best is blank:
        return pieces
    # A reference that hears a little of the signal predicts that by a fixed path, and fills its quiet cells with noise.
    harmless = not main.evidence or best.functions > 1 or deviance(after, known) < deviance(left, known)
    found = harmless and _agreement(best, folds, 1) > _CLEAR
    if not found and after.var() < _DECISIVE * left.var():
        # A slow plant's record holds too few swings to be clear, so there the quiet cells must vouch for the link.
        found = main.evidence > 0 or _agreement(best, held_out(best.reshaped(weighing=Plane), _FOLDS), 2) > _HINT
    return [piece.plus(Piece.of(best, start, True)) for piece in pieces] if found else pieces


def _agreement(fit: Fit, folds: Iterable[tuple[Array, Array]], order: int) -> float:
    """By how many standard errors the held-out estimates of `folds` go with the fit's x more than chance would.

    Two slow signals agree by chance over long stretches, so their differences of this `order` are compared, and each
    frequency counts alike. One event that both hold by chance covers many frequencies, so each block has one vote.
    """
    predicted = sum(np.diff(estimate, order) * (unseen & fit.known)[order:] for unseen, estimate in folds)
    both, blocks = np.array([np.diff(fit.x, order), predicted]), np.clip(len(fit.x) // _BLOCK, *_BLOCKS)
    seen, guess = fft.dct(both[:, : both.shape[1] // blocks * blocks].reshape(2, blocks, -1))
    level = (power(seen) + power(guess)).mean(0)
    products = (seen * guess.conj()).real / (level + _RANGE * level.max() + 1e-30)
    scores = products.sum(1) / (np.linalg.norm(products, axis=1) + 1e-30)
    return float(scores.mean() / max(scores.std(ddof=1), 1) * np.sqrt(blocks))
