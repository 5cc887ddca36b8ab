"""The whole-record solver: finds the lags and the path's motion, then fits."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from stillwave.cancelling.convolution import References, Span, convolve
from stillwave.cancelling.fit import Fit
from stillwave.cancelling.frames import power, sparsest_frames
from stillwave.cancelling.motion import Motion, find_motion
from stillwave.cancelling.problem import MOST_TAPS, Outcome, Problem
from stillwave.cancelling.search import find_span, own_span
from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.core.parallel import in_threads

STRETCH = 2**20
"""Longer records are solved in stretches of up to this many samples, which bounds the memory."""
_CONVINCING = 40.0
_DEEPEST_SPLIT = 2


@dataclass(frozen=True)
class Piece:
    """What was found from sample `start` on. `path` holds the taps at its start, on average, and at its end."""

    start: int
    interference: Array
    span: Span
    path: Array
    functions: int
    evidence: float

    @property
    def stop(self) -> int:
        return self.start + len(self.interference)


@dataclass(frozen=True)
class Auto:
    """Finds the delay, the length and the motion of the path, and solves on the whole record.

    With `moving=False` one fixed path is fitted, as system identification wants.
    """

    moving: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.moving, bool):
            raise InputError(f"moving is {self.moving!r}; give True or False")

    def solve(self, problem: Problem) -> Outcome:
        samples = len(problem.x)
        edges = np.linspace(0, samples, -(-samples // STRETCH) + 1).astype(int).tolist()
        finished = []

        def stretch(ends: tuple[int, int]) -> list[Piece]:
            found = self._pieces(problem, *ends, depth=0)
            finished.append(ends)
            progress.report("cancelling", len(finished) / (len(edges) - 1))
            return found

        pieces = [piece for found in in_threads(stretch, pairwise(edges)) for piece in found]
        main = max(pieces, key=lambda piece: piece.evidence)
        if not main.evidence:
            return Outcome.nothing(problem)
        interference = np.concatenate([piece.interference for piece in pieces])
        for piece, end in ((pieces[0], 0), (pieces[-1], -1)):
            _settle_edge(problem, interference, piece.span, piece.path[end], at_start=end == 0)
        jumps = [piece.start for piece in pieces if piece.start not in edges]
        functions = max(piece.functions for piece in pieces)
        notes = []
        if jumps:
            shown = ", ".join(map(str, jumps[:8])) + (", ..." if len(jumps) > 8 else "")
            notes.append(f"The path changes abruptly at sample {shown}.")
        if functions > 1:
            notes.append("The path changes gradually, and was followed.")
        if functions > 1 or len(pieces) > 1:
            notes.append(f"The response is the mean path from sample {main.start} to {main.stop}.")
        settings = {"jumps": jumps, "time_functions": functions}
        return Outcome(interference, main.path[1], main.span.first, settings, tuple(notes))

    def _pieces(self, problem: Problem, start: int, stop: int, depth: int) -> list[Piece]:
        fit = Fit(problem.x[start:stop], problem.known[start:stop], problem.references.after(start))
        lags = _Lags(fit, problem)
        lags.begin()
        fit.improve(2)
        for stage in range(8):
            span = lags.review()
            if span != fit.span and stage < 2:  # motion shows only within the right lags
                fit.reshape(span)
                fit.improve(2)
                continue
            motion = Motion(fit.functions)
            if self.moving:
                motion = find_motion(fit, _most_functions(fit), depth < _DEEPEST_SPLIT)
            if motion.jumps:
                edges = [start, *(start + jump for jump in motion.jumps), stop]
                del fit, lags
                parts = [self._pieces(problem, a, b, depth + 1) for a, b in pairwise(edges)]
                for before, after in pairwise(parts):
                    before[-1], after[0] = _place_jump(problem, before[-1], after[0], motion.doubt)
                return [piece for part in parts for piece in part]
            if stage > 2 and (span, motion.functions) == (fit.span, fit.functions):
                break
            fit.reshape(span, motion.functions)
            fit.improve(3)
        fit.improve(6)
        if (span := lags.tighten()) != fit.span:
            fit.reshape(span)
            fit.improve(4)
        knots = fit.convolution.knots
        path = np.tensordot(np.stack([knots[0], knots.mean(0), knots[-1]]), fit.coefficients, 1)
        if (evidence := fit.evidence) < _CONVINCING:
            return [Piece(start, np.zeros_like(fit.x), fit.span, 0 * path, 1, 0.0)]
        return [Piece(start, fit.interference(), fit.span, path, fit.functions, evidence)]


class _Lags:
    """Chooses the span of a fit, within what the user has fixed."""

    def __init__(self, fit: Fit, problem: Problem) -> None:
        self.fit, self.taps, self.delay = fit, problem.taps, problem.delay
        self.samples = len(fit.x)
        self.most = self.taps or int(np.clip(self.samples // (6 * len(fit.references.rows)), 1, MOST_TAPS))

    def begin(self) -> None:
        near, narrow = own_span(self.fit.references, self.samples)
        if self.delay is not None:
            near = Span(self.delay, self.delay + near.taps)
        elif narrow or not (found := self._find(Span(-self.samples // 2, self.samples // 2))):
            half = min(near.stop, (self.most + 1) // 2)
            near = Span(1 - half, half)
            self._lost = True
        else:
            near = _padded(found)
        self.fit.reshape(self._allowed(near))

    _lost = False

    def review(self) -> Span:
        """The present span, widened to what the residual still shows, or narrowed where that saves much."""
        span = self.fit.span
        if self.taps and (self.delay is not None or not self._lost):
            return span
        reach = self.samples // 2 if self._lost else min(max(4 * span.taps, 4096), self.samples // 2)
        self._lost = False
        found = self._find(Span(span.first - reach, span.stop + reach))
        needed = self.fit.needed()
        if found and found | span != span:
            if (found | needed).taps <= self.most:
                return self._allowed(_padded(found | needed))
            return self._allowed(_padded(found) if self.fit.evidence < _CONVINCING else found | needed, needed)
        wanted = self._allowed(_padded(needed))
        margin = needed.taps // 16
        cramped = needed != span and (needed.first - margin < span.first or needed.stop + margin > span.stop)
        return wanted if 3 * wanted.taps < 2 * span.taps or cramped else span

    def tighten(self) -> Span:
        return self._allowed(self.fit.needed())

    def _find(self, lags: Span) -> Span | None:
        return find_span(self.fit.weighted_residual(), self.fit.references, lags)

    def _allowed(self, span: Span, core: Span | None = None) -> Span:
        first = span.first if self.delay is None else self.delay
        if self.delay is None and core and span.taps > self.most and core.stop <= span.stop:
            first = max(first, min(core.first, core.stop - self.most))
        return Span(first, first + (self.taps or int(np.clip(span.stop - first, 1, self.most))))


def _padded(span: Span) -> Span:
    return Span(span.first - 8 - span.taps // 16, span.stop + 8 + span.taps // 4)


def _most_functions(fit: Fit) -> int:
    """Bounded by the samples per coefficient, and by the size of the modelled curvature."""
    _, references, taps = fit.coefficients.shape
    by_memory = int(np.sqrt(2**23 / max(2 * taps, 64)) / references)
    return max(min(len(fit.x) // (6 * references * taps), by_memory, 128), 1)


def _misfits(residuals: Array) -> Array:
    """Each sample's squared error under two rival fits, whitened by the power of whichever fits better there."""
    frames = sparsest_frames(residuals[power(residuals).sum(1).argmin()])
    cells = frames.split(residuals)
    variance = np.minimum(frames.variance(cells[0]), frames.variance(cells[1]))
    return power(frames.join(cells / np.sqrt(variance)))


def _place_jump(problem: Problem, before: Piece, after: Piece, doubt: int) -> tuple[Piece, Piece]:
    """Move the border of two pieces to the sample at which the second path starts to fit better."""
    low = after.start - min(doubt, len(before.interference) - 1)
    high = after.start + min(doubt, len(after.interference) - 1)
    if low == high:
        return before, after
    references = problem.references.after(low)
    old, new = (convolve(references, high - low, p.span, p.path[end]) for p, end in ((before, -1), (after, 0)))
    residuals = (problem.x[low:high] - np.stack([old, new])) * problem.known[low:high]
    misfits = np.log1p(_misfits(residuals))
    cut = int(np.cumsum(np.r_[0, misfits[0] - misfits[1]]).argmin())
    border, at = after.start - low, low + cut
    head = np.r_[before.interference[: at - before.start], old[border:cut]]
    tail = np.r_[new[cut:border], after.interference[max(cut - border, 0) :]]
    return replace(before, interference=head), replace(after, start=at, interference=tail)


def _settle_edge(problem: Problem, interference: Array, span: Span, taps: Array, at_start: bool) -> None:
    """Beyond its ends the reference was predicted. Where silence explains x better, take that instead."""
    samples = len(problem.x)
    count = min((span.stop if at_start else -span.first) + 256, samples)
    if count <= 256 < samples:
        return
    edge = slice(0, count) if at_start else slice(samples - count, samples)
    recorded = problem.references.after(edge.start)
    outside = recorded.between(1 - span.stop, count - span.first)
    times = np.arange(1 - span.stop, count - span.first) + edge.start
    outside[:, (times >= 0) & (times < problem.recorded)] = 0
    predicted = convolve(References(outside, span.stop - 1), count, span, taps)
    rest = problem.x[edge] - interference[edge]
    misfits = _misfits(np.stack([rest, rest + predicted]) * problem.known[edge]).sum(1)
    if misfits[1] < misfits[0]:
        interference[edge] -= predicted
