"""Solves one stretch of a record: by plain least squares, or else with weights, motion and jumps."""

import numpy as np

from stillwave.cancelling.bulk import with_bulk
from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import PRICE, Fit
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.motion import find_motion
from stillwave.cancelling.pieces import Piece, cost, joined
from stillwave.cancelling.plain import from_best_length, has_empty_cells, leaves_less, plain_fit, seems_to_move
from stillwave.cancelling.problem import Problem
from stillwave.cancelling.verdict import beyond_doubt, held_out, holds, improves
from stillwave.cancelling.weighting import centred, deviance
from stillwave.dsp.stft import power

_DEEPEST_SPLIT = 5
_MOST_STAGES = 5
_FOLDS = 6
_NEARLY = 1.1  # times the power that the whole path leaves


class Stretch:
    """The samples from `start` up to `stop`, which lie `depth` splits below the whole."""

    def __init__(self, problem: Problem, start: int, stop: int, moving: bool, depth: int = 0) -> None:
        self.problem, self.start, self.stop, self.moving, self.depth = problem, start, stop, moving, depth
        self.blank = Fit(problem.x[start:stop], problem.known[start:stop], problem.references.after(start))
        self.lags = Lags(self.blank, problem)
        self.plain = plain = plain_fit(self.blank, self.lags, self.lags.nearest() if self.lags.periodic else None)
        self.is_plain = bool(plain and not has_empty_cells(plain) and not (moving and seems_to_move(plain)))

    def pieces(self) -> list[Piece]:
        if self.plain and self.is_plain:
            return [Piece.of(self._tightened(self.plain), self.start, True)]
        pieces = self._weighted()
        if self.depth:
            return pieces
        return with_bulk(self.problem, self._or_ridge(self.plain, pieces) if self.plain else pieces, self.moving)

    def _or_ridge(self, plain: Fit, pieces: list[Piece]) -> list[Piece]:
        """Ridge least squares of the best length, with weights or without, where it leaves less than the `pieces`.

        A prior that is learnt tap by tap follows the many quiet bands, and so silences a tail in one loud band.
        """
        known, linked = self.blank.known, any(piece.evidence for piece in pieces)
        left = centred(self.blank.x - np.concatenate([piece.interference for piece in pieces]), known)
        freedom, fits = sum(piece.freedom for piece in pieces), from_best_length(plain, self.lags)
        best = fits[0]
        if not leaves_less(best, left, freedom) or not (linked or holds(self._tightened(plain))):
            return pieces
        # The quiet bands hear where a path is cut off, so weights may need more taps.
        for rough in (fit.reshaped(fit.span, weighted=True, ridge=True) for fit in fits[:3]):
            fit = rough.reshaped(rough.span, ridge=True)  # the first weights knew only what the plain fit left
            after, spared = fit.residual(), freedom - fit.freedom
            allowed = max(PRICE * spared, spared)  # added freedom must take off at least what chance does
            if leaves_less(fit, left, freedom) and deviance(after, known) < deviance(left, known) + allowed:
                pieces, left, freedom = [Piece.of(fit, self.start, True)], after, fit.freedom
            if not leaves_less(best, left, freedom):
                return pieces
        after = centred(best.x - sum(estimate * unseen for unseen, estimate in held_out(best, _FOLDS)), known)
        return [Piece.of(best, self.start, True)] if improves(left, after, known, freedom) else pieces

    def _tightened(self, fit: Fit) -> Fit:
        """On no more lags than it needs. A slow reference blurs even a single tap, so that is tried on its own."""
        fit.reshape(self.lags.tightened(fit))
        fit.improve()
        single, known = self.lags.single, self.blank.known
        if not single or fit.span.taps == 1 or fit.functions > 1:
            return fit
        heard = centred(fit.references.between(-single.first, len(known) - single.first), known)
        explained = power(heard.conj() @ fit.x) @ (1 / (power(heard).sum(1) + 1e-30))
        if power(fit.x).sum() - explained > _NEARLY * power(fit.residual()).sum():
            return fit
        trial = fit.reshaped(single)
        return fit if fit.beats(trial) else trial

    def _weighted(self) -> list[Piece]:
        fit, lags, problem = self._first_fit(), self.lags, self.problem
        # Motion shows only within the right lags. With a periodic reference, though, more lags can mimic motion.
        if not lags.periodic:
            fit = _with_settled_lags(fit, lags)
        rival: list[Piece] = []
        may_jump = self.depth < _DEEPEST_SPLIT
        for _ in range(_MOST_STAGES if self.moving else 0):
            motion = find_motion(fit, _most_functions(fit), may_jump)
            if motion.jump:
                rival, may_jump = self._split(motion.jump), False
                steady = all(piece.functions == 1 for piece in rival) and len(rival) < 2 * motion.functions
                if steady and cost(problem, rival) < cost(problem, [Piece.of(fit, self.start, fit.convincing)]):
                    return rival
            if (moved := _with_more_functions(fit, motion.functions, lags.periodic)) is fit:
                break
            fit = moved
        if lags.periodic and (span := lags.widened(fit)) != fit.span:
            fit = _tried(fit, span, 1)
        if fit.span.taps > lags.near.taps if lags.periodic else fit.functions > 1:
            fit = _with_settled_lags(fit, lags)
        fit = self._tightened(fit)
        whole = [Piece.of(fit, self.start, holds(fit))]
        return rival if rival and cost(problem, rival) < cost(problem, whole) else whole

    def _first_fit(self) -> Fit:
        fit = self.blank.reshaped(self.lags.first(self.blank))
        # Weights that start from nothing may take the tail of a resonance for signal, and never let go of it.
        if self.plain and not self.lags.periodic:
            resumed = self.plain.reshaped(self.plain.span, weighted=True)
            fit = resumed if resumed.beats(fit) else fit
        # Among many lags some match by chance, so a long delay must prove better than none.
        if self.lags.far(fit.span) and not beyond_doubt(fit):
            near = self.blank.reshaped(self.lags.nearest())
            return fit if fit.beats(near) else near
        return fit

    def _split(self, jump: tuple[int, int]) -> list[Piece]:
        """Each side is fitted without the samples that could belong to either."""
        sides = (self.start, self.start + jump[0]), (self.start + jump[1], self.stop)
        earlier, later = (Stretch(self.problem, *side, self.moving, self.depth + 1).pieces() for side in sides)
        return [*earlier[:-1], *joined(self.problem, earlier[-1], later[0]), *later[1:]]


def _tried(fit: Fit, span: Span, functions: int) -> Fit:
    """The fit in another shape, if that is likelier."""
    trial = fit.reshaped(span, functions)
    return trial if trial.beats(fit) else fit


def _with_more_functions(fit: Fit, wanted: int, periodic: bool) -> Fit:
    most = _most_functions(fit)
    if periodic:  # the tests are unsure of tones, but trials on their few taps cost little
        counts = [4 * fit.functions] if fit.functions > 4 else [4, 16, 64][: 2 + (not fit.convincing)]
    else:  # the prior silences a spare function, while a missing one is costly
        counts = [wanted + 1 + wanted // 4] if wanted > fit.functions else []
    for count in sorted({min(count, most) for count in counts}):
        if count > fit.functions and (trial := _tried(fit, fit.span, count)) is not fit:
            return trial
    return fit


def _with_settled_lags(fit: Fit, lags: Lags) -> Fit:
    searching = True
    for stage in range(_MOST_STAGES if fit.functions == 1 else 3):
        before = fit.span
        # The first reshaping also picks a plane that suits the residual, and so is never skipped.
        if (span := lags.adjusted(fit)) != before or not stage:
            fit.reshape(span)
            fit.improve()
        if searching and (span := lags.widened(fit)) != fit.span:
            fit = _tried(fit, span, fit.functions)
        searching = fit.span == span and fit.span != before
        if fit.span == before:
            break
    return fit


def _most_functions(fit: Fit) -> int:
    """Bounded by the samples per coefficient, and by the size of the modelled curvature."""
    _, references, taps = fit.coefficients.shape
    by_memory = int(np.sqrt(2**23 / max(2 * taps, 128)) / references)
    return max(min(len(fit.x) // (6 * references * taps), by_memory, 128), 1)
