"""The whole-record solver: takes out a skew between clocks, and solves the record stretch by stretch."""

from dataclasses import dataclass

import numpy as np

from stillwave.cancelling.clocks import find_skew, without_skew
from stillwave.cancelling.pieces import Piece, settle_end
from stillwave.cancelling.problem import CancelMethod, Problem, Solution
from stillwave.cancelling.stretch import Stretch
from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.notes import listing
from stillwave.core.parallel import in_threads
from stillwave.dsp.pieces import cut

STRETCH = 2**20
"""Longer records are solved in stretches of up to this many samples, which bounds the memory."""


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
        parts, notes = cut(len(problem.x), STRETCH, 0), []
        first = Stretch(problem, parts[0], self.moving)
        if skew := find_skew(problem) if self.moving and not first.is_plain else 0.0:
            problem = without_skew(problem, skew)
            first = Stretch(problem, parts[0], self.moving)
            notes.append(f"The clocks differ: the delay changes by {1e6 * skew:+.1f} samples in a million.")

        def solved(part: slice) -> list[Piece]:
            found = (Stretch(problem, part, self.moving) if part.start else first).pieces()
            progress.report("cancelling", part.stop / len(problem.x))
            return found

        pieces = [piece for found in in_threads(solved, parts) for piece in found]
        main = max(pieces, key=lambda piece: piece.evidence)
        if not main.evidence:
            return Solution.nothing(problem)
        interference = np.concatenate([piece.interference for piece in pieces])
        settle_end(problem, interference, pieces[0], at_start=True)
        settle_end(problem, interference, pieces[-1], at_start=False)
        jumps = sorted({piece.start for piece in pieces} - {part.start for part in parts})
        functions, fs = max(piece.functions for piece in pieces), problem.measured.fs
        if jumps:
            notes.append(f"The path changes abruptly at {listing([_moment(jump, fs) for jump in jumps])}.")
        if functions > 1:
            notes.append("The path changes gradually, and was followed.")
        if functions > 1 or len(pieces) > 1:
            notes.append(f"The response is the mean path from {_moment(main.start, fs)} to {_moment(main.stop, fs)}.")
        settings = {"jumps": jumps, "time_functions": functions, "skew_ppm": round(1e6 * skew, 2)}
        return Solution(interference, main.path[1], main.span.first, settings, tuple(notes))


def _moment(sample: int, fs: float | None) -> str:
    return f"{sample / fs:.6g} s" if fs else f"sample {sample}"
