"""The whole-record solver: finds the lags and the path's motion, then fits."""

from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stillwave.cancelling.clocks import find_skew, without_skew
from stillwave.cancelling.convolution import Span
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.lags import Lags
from stillwave.cancelling.motion import find_motion, steepest_change
from stillwave.cancelling.pieces import Piece, cost, joined, settle_end
from stillwave.cancelling.plain import with_plain_fit
from stillwave.cancelling.problem import CancelMethod, Problem, Solution
from stillwave.cancelling.verdict import beyond_doubt, holds
from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.parallel import in_threads

STRETCH = 2**20
"""Longer records are solved in stretches of up to this many samples, which bounds the memory."""
_DEEPEST_SPLIT = 5
_MOST_STAGES = 5


@dataclass(frozen=True)
class Auto(CancelMethod):
    """Finds the delay, the length and the motion of the path, and solves on the whole record.

    Parameters
    ----------
    moving : bool
        With False one fixed path is fitted, as system identification wants.

    Examples
    --------
    >>> reference = sw.signals.noise(2000)
    >>> sw.cancel(0.5 * reference, reference, method=sw.cancelling.Auto(moving=False)).ok
    True
    """

    moving: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.moving, bool):
            raise InputError(f"moving is {self.moving!r}; give True or False")

    def estimate(self, problem: Problem) -> Solution:
        return self.solve(problem).in_units(problem.measured)

    def solve(self, problem: Problem) -> Solution:
        """The solution on the problem's own scale."""
        samples, notes = len(problem.x), []
        if skew := find_skew(problem) if self.moving else 0.0:
            problem = without_skew(problem, skew)
            notes.append(f"The clocks differ: the delay changes by {1e6 * skew:+.1f} samples in a million.")
        edges = np.linspace(0, samples, -(-samples // STRETCH) + 1).astype(int).tolist()
        finished = []

        def stretch(ends: tuple[int, int]) -> list[Piece]:
            found = with_plain_fit(problem, self._pieces(problem, *ends, depth=0), self.moving)
            finished.append(ends)
            progress.report("cancelling", len(finished) / (len(edges) - 1))
            return found

        pieces = [piece for found in in_threads(stretch, pairwise(edges)) for piece in found]
        main = max(pieces, key=lambda piece: piece.evidence)
        if not main.evidence:
            return Solution.nothing(problem)
        interference = np.concatenate([piece.interference for piece in pieces])
        settle_end(problem, interference, pieces[0], at_start=True)
        settle_end(problem, interference, pieces[-1], at_start=False)
        jumps = [piece.start for piece in pieces if piece.start not in edges]
        functions = max(piece.functions for piece in pieces)
        if jumps:
            shown = ", ".join(map(str, jumps[:8])) + (", ..." if len(jumps) > 8 else "")
            notes.append(f"The path changes abruptly at sample {shown}.")
        if functions > 1:
            notes.append("The path changes gradually, and was followed.")
        if functions > 1 or len(pieces) > 1:
            notes.append(f"The response is the mean path from sample {main.start} to {main.stop}.")
        settings = {"jumps": jumps, "time_functions": functions, "skew_ppm": round(1e6 * skew, 2)}
        return Solution(interference, main.path[1], main.span.first, settings, tuple(notes))

    def _pieces(self, problem: Problem, start: int, stop: int, depth: int) -> list[Piece]:
        blank = Fit(problem.x[start:stop], problem.known[start:stop], problem.references.after(start))
        lags = Lags(blank, problem)
        fit = _first_fit(blank, lags)
        # Motion shows only within the right lags. With a periodic reference, though, more lags can mimic motion.
        if not lags.periodic:
            fit = _with_settled_lags(fit, lags)
        rival: list[Piece] = []
        may_jump = depth < _DEEPEST_SPLIT
        for _ in range(_MOST_STAGES if self.moving else 0):
            motion = find_motion(fit, _most_functions(fit), may_jump)
            if motion.jump:
                rival, may_jump = self._split(problem, start, stop, motion.jump, depth), False
                steady = all(piece.functions == 1 for piece in rival) and len(rival) < 2 * motion.functions
                if steady and cost(problem, rival) < cost(problem, [Piece.of(fit, start, fit.convincing)]):
                    return rival
            if (moved := _with_more_functions(fit, motion.functions, lags.periodic)) is fit:
                break
            fit = moved
        if lags.periodic and (span := lags.widened(fit)) != fit.span:
            fit = _tried(fit, span, 1)
        if fit.span.taps > lags.near.taps if lags.periodic else fit.functions > 1:
            fit = _with_settled_lags(fit, lags)
        fit.reshape(lags.tightened(fit), final=True)
        fit.improve()
        if may_jump and (jump := steepest_change(fit)):
            rival = self._split(problem, start, stop, jump, depth + 2)
        whole = [Piece.of(fit, start, holds(fit))]
        return rival if rival and cost(problem, rival) < cost(problem, whole) else whole

    def _split(self, problem: Problem, start: int, stop: int, jump: tuple[int, int], depth: int) -> list[Piece]:
        """Each side is fitted without the samples that could belong to either."""
        *earlier, before = self._pieces(problem, start, start + jump[0], depth + 1)
        after, *later = self._pieces(problem, start + jump[1], stop, depth + 1)
        return [*earlier, *joined(problem, before, after), *later]


def _first_fit(blank: Fit, lags: Lags) -> Fit:
    """Among many lags some match by chance, so a long delay must prove better than none."""
    fit = _reshaped(blank, lags.first(blank), 1)
    if lags.far(fit.span) and not beyond_doubt(fit) and not fit.beats(near := _reshaped(blank, lags.nearest(), 1)):
        return near
    return fit


def _reshaped(fit: Fit, span: Span, functions: int) -> Fit:
    trial = copy(fit)
    trial.reshape(span, functions)
    trial.improve(6)
    return trial


def _tried(fit: Fit, span: Span, functions: int) -> Fit:
    """The fit in another shape, if that is likelier."""
    trial = _reshaped(fit, span, functions)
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
